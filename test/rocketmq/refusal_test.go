package rocketmq

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestARefusalNamesItsCauseAndKeepsTheConnection(t *testing.T) {
	s := serve(t, "")
	s.createTopic("orders", 2)
	c, good := s.dial(), text("orders", "good").Marshal()
	sized := func(queues, permission int) fields {
		return fields{"topic": "orders", "readQueueNums": queues, "writeQueueNums": queues, "perm": permission}
	}
	for _, tc := range []struct {
		request int
		fields  fields
		body    []byte
		code    int
		remark  string
	}{
		{9999, nil, nil, notSupported, "request type 9999 not supported"},
		{12, fields{"topic": "orders", "key": "k"}, nil, notSupported, "not supported"},
		{sendShort, fields{"e": 0}, nil, failed, "lacks the field b"},
		{sendShort, sendTo("orders").and(fields{"e": "first"}), nil, failed, "not a whole number"},
		{sendShort, sendTo("orders").and(fields{"e": 2}), nil, failed, "no queue 2"},
		{sendShort, sendTo("two words"), nil, failed, "cannot name a topic"},
		{sendShort, sendTo(strings.Repeat("t", 128)), nil, failed, "1 to 127"},
		{sendShort, sendTo("TBW102"), nil, failed, "the broker's own"},
		{sendShort, sendTo("orders"), make([]byte, 4<<20+1), illegalMessage, "limit of 4194304 bytes"},
		{sendShort, sendTo("orders").and(fields{"f": 1}), s.packed(0, make([]byte, 4<<20+1)), illegalMessage, "limit of 4194304 bytes"},
		{sendShort, sendTo("orders").and(fields{"f": 1 | 2<<8}), s.packed(2, make([]byte, 4<<20+1)), illegalMessage, "compressed body"},
		{sendShort, sendTo("orders").and(fields{"f": 1}), good, illegalMessage, "compressed body"},
		{sendShort, sendTo("orders", "p", strings.Repeat("x", 32_000)), nil, illegalMessage, "the limit is 32000"},
		{sendShort, sendTo("orders", "DELAY", "soon"), nil, illegalMessage, "delay level"},
		{sendBatch, sendTo("orders"), nil, illegalMessage, "empty"},
		{sendBatch, sendTo("orders"), slices.Concat(good, good[:len(good)-1]), illegalMessage, "cut short"},
		{sendBatch, sendTo("orders"), slices.Concat(good, text("orders", "").WithDelayTimeLevel(1).Marshal()), illegalMessage, "delayed"},
		{sendBatch, sendTo("orders"), slices.Repeat(good, 100_001), illegalMessage, "at most 100000"},
		{pull, pullFrom("absent", 0), nil, noTopic, "absent"},
		{pull, pullFrom("orders", 0).and(fields{"consumerGroup": "a b"}), nil, failed, "cannot name a group"},
		{pull, pullFrom("orders", 0).and(fields{"sysFlag": 12}), nil, badFilter, "Java class"},
		{checkFilter, nil, []byte(`{"subscriptionData":{"expressionType":"SQL92","subString":"a >"}}`), badFilter, ""},
		{heartbeat, nil, []byte("{"), failed, "malformed"},
		{heartbeat, nil, make([]byte, 2<<20+1), failed, "the limit is 2097152"},
		{unlock, nil, []byte("{}"), failed, "a client's id"},
		{updateTopic, sized(1, 6), nil, failed, "cannot have fewer"},
		{updateTopic, sized(2, 4), nil, failed, "always readable and writable"},
		{updateTopic, sized(1<<30, 6), nil, failed, "queues"},
	} {
		s.refused(c.call(tc.request, tc.fields, tc.body), tc.code, tc.remark)
	}
	s.equal("the offset after all those", c.succeed(sendShort, sendTo("orders"), make([]byte, 4<<20)).Fields["queueOffset"], "0")
	s.equal("the largest body", len(c.succeed(pull, pullFrom("orders", 0), nil).messages()[0].Body), 4<<20)
}

func TestAMalformedFrameCostsOnlyItsConnection(t *testing.T) {
	s := serve(t, "")
	p := s.producer()
	p.send(text("orders", "before"))
	in, want := s.consume("readers", "orders"), []string{"before", "after"}
	for name, data := range map[string][]byte{
		"too long":              {0x7f, 0xff, 0xff, 0xff, 0, 0, 0, 0},
		"too short":             {0, 0, 0, 1, 0, 0, 0, 0},
		"no kind of header":     framed(7, []byte("{}"), nil),
		"header past the frame": {0, 0, 0, 8, 0, 0, 1, 0, 0, 0, 0, 0},
		"not JSON":              framed(0, []byte(`{"code":`), nil),
		"deep JSON":             framed(0, []byte(`{"code":10,"x":`+strings.Repeat("[", 100_000)), nil),
		"binary cut short":      framed(1, []byte{0, 10, 0}, nil),
	} {
		c := s.dial()
		c.write(append(c.encode(sendShort, sendTo("orders"), []byte(name)), data...))
		s.equal("the send before a frame that is "+name, c.response().Code, 0)
		if rest, err := io.ReadAll(c); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: got %q, %v", name, rest, err)
		}
		want = append(want, name)
	}
	p.send(text("orders", "after"))
	in.expect(want...)
	s.equal("the warnings", strings.Count(s.Weft.Log(), "RocketMQ connection closed"), len(want)-2)
}

func TestAConnectionHasOnlySoManyPullsWaiting(t *testing.T) {
	const limit, busy = 20_000, 2
	s := serve(t, "")
	s.createTopic("log", 1)
	c := s.dial()
	waiting := pullFrom("log", 0).and(fields{"sysFlag": 6, "suspendTimeoutMillis": 60_000})
	c.write(slices.Repeat(c.encode(pull, waiting, nil), limit-100))
	c.write(c.encode(pull, waiting.and(fields{"subscription": strings.Repeat("t", 99*256)}), nil))
	s.refused(c.call(pull, waiting, nil), busy, "20000 pulls")
	s.must(c.Close())
	s.must(s.Stop())
}

func TestDuringAnAlarmSendsAreRefusedAndConsumersGoOn(t *testing.T) {
	s := serve(t, "")
	s.producer().send(text("orders", "before"))
	s.must(s.Configure(options("[limits]\nfree_disk = '900000GiB'")))
	s.restart()
	c := s.dial()
	s.eventually("the alarm", func() bool { return c.call(sendShort, sendTo("others"), nil).Code == unavailable })
	s.refused(c.call(sendShort, sendTo("orders"), nil), unavailable, "disk")
	s.equal("joining", c.join("both", "mixed", "orders").Code, 0)
	c.write(framed(0, c.json(frame{Code: sendShort, Flag: 2, Fields: map[string]string{"b": "orders", "e": "0"}}), nil))
	s.equal("a pull behind a one-way send", c.succeed(pull, pullFrom("orders", 0), nil).bodies(), []string{"before"})
	s.consume("readers", "orders").expect("before")
}
