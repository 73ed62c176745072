package rocketmq

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// This file holds what Java's client asks and Go's does not.

func (s site) packed(kind int, body []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch kind {
	case 1:
		w = lz4.NewWriter(&out)
	case 2:
		w, _ = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1)) // The option is valid.
	default:
		w = zlib.NewWriter(&out)
	}
	_, err := w.Write(body)
	s.must(err)
	s.must(w.Close())
	return out.Bytes()
}

func TestJavasRequestsWithEitherHeader(t *testing.T) {
	s := serve(t, quick)
	for _, topic := range []string{"json", "binary"} {
		c := s.dial()
		c.binary = topic == "binary"
		s.refused(c.call(route, fields{"topic": topic}, nil), noTopic, topic)
		for kind := range 4 {
			sent := c.succeed(sendShort, sendTo(topic, "UNIQ_KEY", "id", "WAIT", "true").and(fields{"f": 1 | kind<<8}), s.packed(kind, []byte("packed")))
			s.equal("the offset", sent.Fields["queueOffset"], fmt.Sprint(kind))
		}
		c.succeed(sendBatch, sendTo(topic, "WAIT", "true").and(fields{"m": true}), slices.Concat(text(topic, "x").Marshal(), text(topic, "y").Marshal()))

		// A push consumer's pulls rely on its heartbeat, and carry its offset.
		group := topic + "-readers"
		queue := firstQueue(group, topic)
		pushed := pullFrom(topic, 3).and(queue).and(fields{"sysFlag": 3, "commitOffset": 3, "subVersion": 1})
		s.refused(c.call(queryOffset, queue, nil), noOffset, "no offset")
		s.refused(c.call(pull, pushed, nil), noSubscription, "heartbeat")
		s.equal("the heartbeat", c.join("10.0.0.1@1", group, topic).Code, 0)
		pulled := c.succeed(pull, pushed, nil)
		s.equal("the pull", []any{pulled.bodies(), pulled.Fields}, []any{
			[]string{"packed", "x", "y"}, map[string]string{"nextBeginOffset": "6", "minOffset": "0", "maxOffset": "6", "suggestWhichBrokerId": "0"},
		})
		m := pulled.messages()[0]
		s.equal("the message", []any{m.BodyCRC, m.BornTimestamp, m.MsgId, be.Uint32(pulled.body[4:])},
			[]any{int32(crc32.ChecksumIEEE(m.Body) &^ (1 << 31)), int64(1700000000000), "id", uint32(0xDAA320A7)})
		s.equal("the message by its id", c.succeed(viewMessage, fields{"offset": m.CommitLogOffset}, nil).body, pulled.body[:m.StoreSize])

		for code, want := range map[int]string{queryOffset: "3", minOffset: "0", maxOffset: "6", searchOffset: "6"} {
			s.equal(fmt.Sprint("request ", code), c.succeed(code, queue.and(fields{"timestamp": 1 << 50}), nil).Fields["offset"], want)
		}
		oldest := c.succeed(pull, pullFrom(topic, 0), nil).messages()[0]
		s.equal("the earliest time", c.succeed(earliestTime, queue, nil).Fields["timestamp"], fmt.Sprint(oldest.StoreTimestamp))
		key := `{"topic":"` + topic + `","brokerName":"broker-a","queueId":0}:`
		for code, want := range map[int]string{
			consumeStats: key + `{"brokerOffset":6,"consumerOffset":3,`, topicStats: `"maxOffset":6,"minOffset":0}`,
			listConsumers: `["10.0.0.1@1"]`, clusterInfo: `"brokerAddrs":{"0":"` + s.Address("rocketmq") + `"}`,
		} {
			if body := string(c.succeed(code, queue, nil).body); !strings.Contains(body, want) {
				t.Errorf("request %d got %s, want %s", code, body, want)
			}
		}

		c.succeed(unregister, fields{"clientID": "10.0.0.1@1", "consumerGroup": group}, nil)
		s.refused(c.call(listConsumers, queue, nil), failed, "no consumer")
		c.succeed(deleteGroup, fields{"groupName": group, "removeOffset": true}, nil)
		s.refused(c.call(queryOffset, queue, nil), noOffset, "no offset")
	}
}

func TestAPullWaitsWithoutHoldingUpItsConnection(t *testing.T) {
	s := serve(t, "")
	s.createTopic("log", 1)
	c := s.dial()
	s.refused(c.call(pull, pullFrom("log", 0).and(fields{"sysFlag": 6, "suspendTimeoutMillis": 20}), nil), nothingNew, "")
	c.write(c.encode(pull, pullFrom("log", 0).and(fields{"sysFlag": 6, "subscription": "wanted", "suspendTimeoutMillis": 60_000}), nil))
	c.succeed(maxOffset, firstQueue("", "log"), nil)
	s.dial().succeed(sendShort, sendTo("log", "TAGS", "wanted"), []byte("news"))
	s.equal("the pull", c.response().bodies(), []string{"news"})
	s.refused(c.call(pull, pullFrom("log", 2), nil), offsetMoved, "OVERFLOW")
}

func TestMessagesGivenUpAfterARestartAreStillFound(t *testing.T) {
	s := serve(t, quick)
	c := s.dial()
	id, err := primitive.UnmarshalMsgID([]byte(c.succeed(sendShort, sendTo("jobs").and(fields{"e": 3}), []byte("by id")).Fields["msgId"]))
	s.must(err)
	c.succeed(updateOffset, firstQueue("workers", "jobs").and(fields{"commitOffset": 0}), nil)
	s.restart()

	c = s.dial() // A consumer that has outlived the broker is hurried to its next heartbeat.
	s.refused(c.call(pull, pullFrom("jobs", 0).and(fields{"consumerGroup": "workers", "sysFlag": 2}), nil), noSubscription, "")
	if len(c.told) != 1 || c.told[0].Code != membersChanged {
		t.Errorf("the client was told %v", c.told)
	}
	c.succeed(sendBack, fields{"group": "workers", "offset": id.Offset, "delayLevel": -1}, nil)
	s.refused(c.call(sendBack, fields{"group": "workers", "offset": id.Offset + 1, "delayLevel": 0}, nil), failed, "no message is kept")
	// An orderly consumer sends to the retry topic itself.
	c.succeed(sendShort, sendTo("%RETRY%workers", "DELAY", "2", "RETRY_TOPIC", "jobs").and(fields{"j": 5, "l": 5}), []byte("by send"))
	s.equal("the dead letters", c.succeed(pull, pullFrom("%DLQ%workers", 0), nil).bodies(), []string{"by id", "by send"})
}

func TestAGroupThatIsOlderThanItsTopicMissesNothing(t *testing.T) {
	s := serve(t, "")
	join := func() *raw {
		c := s.dial()
		c.succeed(heartbeat, nil, c.json(fields{"clientID": "early", "consumerDataSet": []fields{{
			"groupName": "readers", "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING", "consumeFromWhere": "CONSUME_FROM_LAST_OFFSET",
			"subscriptionDataSet": []fields{{"topic": "other", "subString": "*"}, {"topic": "new", "subString": "*"}},
		}}}))
		return c
	}
	join().succeed(sendShort, sendTo("new"), []byte("first"))
	s.restart()
	s.equal("the offset", join().succeed(queryOffset, firstQueue("readers", "new"), nil).Fields["offset"], "0")
}

func TestRoutesNameTheAdvertisedAddress(t *testing.T) {
	s := serve(t, "[rocketmq]\nadvertise = { rocketmq = '127.0.0.9:1' }\nqueues = 2")
	c := s.dial()
	id, err := primitive.UnmarshalMsgID([]byte(c.succeed(sendShort, sendTo("orders"), nil).Fields["msgId"]))
	s.must(err)
	s.equal("the host in an id", fmt.Sprint(id.Addr, ":", id.Port), "127.0.0.9:1")
	if body := string(c.succeed(route, fields{"topic": "orders"}, nil).body); !strings.Contains(body, `{"0":"127.0.0.9:1"}`) || !strings.Contains(body, `"writeQueueNums":2`) {
		t.Errorf("the route is %s", body)
	}
}
