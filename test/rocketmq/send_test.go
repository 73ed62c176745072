package rocketmq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

func TestEveryWayOfSending(t *testing.T) {
	s := serve(t, "")
	p, began := s.producer(), time.Now().UnixMilli()
	full := with(text("orders", "sync").WithTag("paid").WithKeys([]string{"k1", "k2"}), "note", "a \"quote\", \\ <é> 😀\n")
	full.Flag = 7
	first := p.send(full)
	batch := p.send(text("orders", "batch 1").WithTag("b"), text("orders", "batch 2"), text("orders", ""))
	s.equal("the offsets", []int64{first.QueueOffset, batch.QueueOffset}, []int64{0, 1})

	long := text("orders", strings.Repeat("long ", 200_000))
	p.send(long)
	s.equal("whether the client compressed", long.Compress, true)
	answered := make(chan error, 2)
	s.must(p.SendAsync(t.Context(), func(_ context.Context, _ *primitive.SendResult, err error) { answered <- err }, inQueue(1, text("orders", "async"))))
	s.must(<-answered)
	s.must(p.SendOneWay(t.Context(), inQueue(3, text("orders", "one-way"))))

	got := s.consume("readers", "orders").expect("sync", "batch 1", "batch 2", "", string(long.Body), "async", "one-way")
	m := got["sync"]
	s.equal("the message", []any{m.Topic, m.GetTags(), m.GetKeys(), m.GetProperty("note"), m.Flag, m.MsgId, m.OffsetMsgId, m.StoreHost},
		[]any{"orders", "paid", "k1 k2", full.GetProperty("note"), int32(7), first.MsgID, first.OffsetMsgID, s.Address("rocketmq")})
	if m.BornTimestamp < began || m.StoreTimestamp < m.BornTimestamp || m.StoreTimestamp > time.Now().UnixMilli() || !strings.HasPrefix(m.BornHost, "127.") {
		t.Errorf("since %d: %v", began, m)
	}
	s.equal("the batch's ids", batch.OffsetMsgID, got["batch 1"].OffsetMsgId+","+got["batch 2"].OffsetMsgId+","+got[""].OffsetMsgId)
	s.equal("the batch's tags", []string{got["batch 1"].GetTags(), got["batch 2"].GetTags()}, []string{"b", ""})
	s.equal("the queues", []int{got["async"].Queue.QueueId, got["one-way"].Queue.QueueId}, []int{1, 3})
	s.equal("the streams", s.ctl("list_streams", "name", "partitions", "messages"), "%RETRY%readers\t1\t0\norders\t4\t7\n")
}

func TestLargeBatchesArriveWhole(t *testing.T) {
	s := serve(t, "")
	p, want := s.producer(), []string(nil)
	for _, count := range []int{100, 3000, 70} {
		var batch []*primitive.Message
		for range count {
			want = append(want, fmt.Sprintf("%01000d", len(want)))
			batch = append(batch, text("bulk", want[len(want)-1]))
		}
		p.send(batch...)
	}
	for body, m := range s.consume("readers", "bulk").expect(want...) {
		s.equal("the body at its offset", body, want[m.QueueOffset])
	}
}

func TestADelayedMessageWaitsForItsLevelAcrossAKill(t *testing.T) {
	s := serve(t, quick)
	p, sent := s.producer(), time.Now()
	p.send(inQueue(2, text("later", "level 2").WithDelayTimeLevel(2).WithTag("slow")))
	p.send(inQueue(2, text("later", "past the last").WithDelayTimeLevel(99)))
	p.send(inQueue(2, text("later", "at once")))
	s.restart()
	got := s.consume("readers", "later").expect("level 2", "past the last", "at once")
	for body, wait := range map[string]time.Duration{"level 2": time.Second, "past the last": 600 * time.Millisecond} {
		if m := got[body]; m.at.Sub(sent) < wait-time.Millisecond || m.Queue.QueueId != 2 {
			t.Errorf("%q came after %v in queue %d", body, m.at.Sub(sent), m.Queue.QueueId)
		}
	}
	s.equal("the tag", got["level 2"].GetTags(), "slow")
}

func TestTheAdminClientManagesTopics(t *testing.T) {
	s := serve(t, "[rocketmq]\nauto_create = false\nbroker_name = 'east'")
	if _, err := s.producer().SendSync(t.Context(), text("made", "early")); err == nil {
		t.Error("a send made a topic")
	}
	s.refused(s.dial().call(sendShort, sendTo("made"), nil), noTopic, "made")
	a, err := admin.NewAdmin(admin.WithResolver(primitive.NewPassthroughResolver(s.names)))
	s.must(err)
	defer func() { _ = a.Close() }()
	for _, count := range []int{3, 5} {
		s.must(a.CreateTopic(t.Context(), admin.WithTopicCreate("made"), admin.WithBrokerAddrCreate(s.Address("rocketmq")), admin.WithReadQueueNums(count), admin.WithWriteQueueNums(count)))
	}
	queues, err := a.FetchPublishMessageQueues(t.Context(), "made")
	s.must(err)
	s.equal("the last queue", *queues[len(queues)-1], primitive.MessageQueue{Topic: "made", BrokerName: "east", QueueId: 4})
	s.producer().send(inQueue(4, text("made", "kept")))
	s.consume("readers", "made").expect("kept")
	groups, err := a.GetAllSubscriptionGroup(t.Context(), s.Address("rocketmq"), time.Minute)
	s.must(err)
	s.equal("the group", groups.SubscriptionGroupTable["readers"].RetryMaxTimes, 16)

	for _, want := range []bool{true, false} {
		topics, err := a.FetchAllTopicList(t.Context())
		s.must(err)
		s.equal("whether it is listed", slices.Contains(topics.TopicList, "made"), want)
		s.must(a.DeleteTopic(t.Context(), admin.WithTopicDelete("made"), admin.WithBrokerAddrDelete(s.Address("rocketmq"))))
	}
}

func TestTopicsGetTheQueuesAndSettingsThatAreAskedFor(t *testing.T) {
	s := serve(t, "[rocketmq]\ntopics = { max.message.bytes = 100 }")
	p := s.producer(producer.WithDefaultTopicQueueNums(6), producer.WithNamespace("shop"))
	p.send(text("small", "1"), text("small", "2")) // With a single message, the client always asks for 4 queues.
	p.send(text("small", strings.Repeat("x", 100)))
	if _, err := p.SendSync(t.Context(), text("small", strings.Repeat("x", 101))); err == nil || !strings.Contains(err.Error(), "limit of 100 bytes") {
		t.Errorf("got %v", err)
	}
	s.equal("the streams", s.ctl("list_streams", "name", "partitions", "messages"), "shop%small\t6\t3\n")
}

func TestARequestGetsItsReply(t *testing.T) {
	s := serve(t, "")
	s.createTopic("questions", 1)
	replier, replied := s.producer(), make(chan error, 2)
	s.subscribe(subscription{group: "oracles", topic: "questions", handle: func(ctx context.Context, m *primitive.MessageExt) consumer.ConsumeResult {
		// Passing the request on must not draw its reply here.
		_, err := replier.SendSync(ctx, with(text("audit", "copy"), "REPLY_TO_CLIENT", consumer.GetReplyToClient(m)))
		reply, _ := consumer.CreateReplyMessage(m, nil)
		if reply.Body = bytes.ToUpper(m.Body); err == nil {
			_, err = replier.SendSync(ctx, reply)
		}
		replied <- err
		return consumer.ConsumeSuccess
	}})
	asker := s.dial()
	asker.succeed(sendShort, sendTo("questions", "REPLY_TO_CLIENT", "asker", "CORRELATION_ID", "1", "TTL", "20000"), []byte("who"))
	if len(asker.told) == 0 {
		asker.told = append(asker.told, asker.read())
	}
	s.equal("the reply", string(asker.told[0].body), "WHO")

	reply, err := s.producer().Request(t.Context(), 20*time.Second, text("questions", "why"))
	s.must(err)
	s.equal("the reply", string(reply.Body), "WHY")
	s.must(errors.Join(<-replied, <-replied))
}
