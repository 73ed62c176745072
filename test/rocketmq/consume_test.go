package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	client "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/weftmq/weft/test/harness"
)

func (s site) awaitGroup(row string) {
	s.Helper()
	s.eventually("the group "+row, func() bool { return slices.Contains(strings.Split(s.ctl("list_groups"), "\n"), row) })
}

func TestAGroupDividesItsQueuesAsMembersComeAndGo(t *testing.T) {
	s := serve(t, "")
	s.createTopic("work", 4)
	p, round := s.producer(), 0
	// divided sends one message to each queue, and reports whether each member got as many of those as it should.
	divided := func(want map[*inbox]int) func() bool {
		return func() bool {
			round++
			for queue := range 4 {
				p.send(inQueue(queue, text("work", strconv.Itoa(round))))
			}
			var even bool
			s.eventually("a message from each queue", func() bool {
				queues := map[int]bool{}
				even = true
				for member, share := range want {
					got := slices.DeleteFunc(member.all(), func(d delivery) bool { return string(d.Body) != strconv.Itoa(round) })
					for _, d := range got {
						queues[d.Queue.QueueId] = true
					}
					even = even && len(got) == share
				}
				return len(queues) == 4
			})
			return even
		}
	}
	began, a := time.Now(), s.consume("workers", "work")
	s.eventually("one member to have all", divided(map[*inbox]int{a: 4}))
	b := s.consume("workers", "work")
	s.eventually("two members to have half each", divided(map[*inbox]int{a: 2, b: 2}))
	s.must(a.Shutdown())
	s.eventually("the last member to have all", divided(map[*inbox]int{b: 4}))
	if time.Since(began) > 19*time.Second {
		t.Error("the members were not told, and found out by their own timers")
	}
}

func TestAGroupGoesOnFromItsOffsetsAndShowsItsLag(t *testing.T) {
	s := serve(t, "")
	p := s.producer()
	p.send(text("work", "1"), text("work", "2"))
	first := s.consume("workers", "work")
	first.expect("1", "2")
	s.eventually("the client to note its offset", func() bool {
		lag, known := first.GetOffsetDiffMap()["work"]
		return known && lag == 0
	})
	s.eventually("a member", func() bool { return strings.HasPrefix(s.ctl("list_groups"), "workers\trocketmq\tStable\t1\t") })
	s.must(first.Shutdown())
	s.awaitGroup("workers\trocketmq\tEmpty\t0\t0")
	p.send(text("work", "3"), text("work", "4"), text("work", "5"))
	s.restart()
	s.awaitGroup("workers\trocketmq\tEmpty\t0\t3")
	if status := s.ctl("group_status", "workers"); !strings.Contains(status, "work\t0\t2\t5\t3\n") {
		t.Errorf("the group's status is\n%s", status)
	}
	s.consume("workers", "work").expect("3", "4", "5")
	var group struct {
		Protocol string
		Members  []struct{ Host string }
	}
	s.API(t, "GET", "stream-groups/%2F/workers", "", &group)
	s.equal("the group in the API", fmt.Sprint(group), "{rocketmq [{127.0.0.1}]}")
}

func TestBroadcastingGivesEachMemberAll(t *testing.T) {
	s := serve(t, "")
	s.createTopic("news", 2)
	broadcasting := consumer.WithConsumerModel(consumer.BroadCasting)
	a, b, p := s.consume("screens", "news", broadcasting), s.consume("screens", "news", broadcasting), s.producer()
	p.send(text("news", "left"))
	p.send(inQueue(1, text("news", "right")))
	a.expect("left", "right")
	b.expect("left", "right")
	s.must(a.Shutdown())
	if files, _ := filepath.Glob(filepath.Join(os.Getenv(offsetsVariable), "screens", "*", "offset.json")); len(files) == 0 {
		t.Error("the client keeps its offsets outside the tests' directory")
	}
}

func TestAGroupStartsFromFirstLastOrATime(t *testing.T) {
	s := serve(t, "")
	p := s.producer()
	p.send(text("log", "old"))
	second := time.Now().Truncate(time.Second).Add(time.Second) // The client's times have no fractions.
	time.Sleep(time.Until(second))
	p.send(text("log", "recent"))
	first := s.consume("first", "log")
	last := s.consume("last", "log", consumer.WithConsumeFromWhere(consumer.ConsumeFromLastOffset))
	timed := s.consume("timed", "log", consumer.WithConsumeFromWhere(consumer.ConsumeFromTimestamp), consumer.WithConsumeTimestamp(second.UTC().Format("20060102150405")))
	p.send(text("log", "new"))
	first.expect("old", "recent", "new")
	timed.expect("recent", "new")
	last.expect("new")
}

func TestAPullConsumerReadsByOffsetAndByPolling(t *testing.T) {
	s := serve(t, "")
	s.producer().send(text("log", "0"), text("log", "1"), text("log", "2"), text("log", "3"))
	c, err := client.NewPullConsumer(s.consumerOptions("pullers", consumer.WithPullBatchSize(32))...)
	s.must(err)
	s.must(c.Subscribe("log", consumer.MessageSelector{}))
	s.start(c)
	polled, err := c.Poll(t.Context(), harness.Patience)
	s.must(err)
	s.equal("the messages polled", len(polled.GetMsgList()), 4)

	result, err := c.PullFrom(t.Context(), polled.GetMQ(), 1, 2)
	s.must(err)
	s.equal("the pull", []any{frame{body: result.GetBody()}.bodies(), result.NextBeginOffset, result.MinOffset, result.MaxOffset}, []any{[]string{"1", "2"}, int64(3), int64(0), int64(4)})
	result, err = c.PullFrom(t.Context(), polled.GetMQ(), 99, 2)
	s.must(err)
	s.equal("a pull past the end", result.Status, primitive.PullOffsetIllegal)

	c.ACK(t.Context(), polled, consumer.ConsumeSuccess)
	s.must(c.PersistOffset(t.Context(), "log"))
	asker := s.dial()
	s.eventually("the offset", func() bool { return asker.call(queryOffset, firstQueue("pullers", "log"), nil).Fields["offset"] == "4" })
}

func TestTheBrokerFiltersByTagAndSQL(t *testing.T) {
	s := serve(t, "")
	s.producer().send(
		with(with(text("shop", "a").WithTag("A"), "price", "5"), "rush", "true"),
		with(text("shop", "b").WithTag("B"), "price", "10.5"),
		with(text("shop", "c").WithTag("C").WithKeys([]string{"k"}), "price", "100"),
		with(text("shop", "d"), "region", "it's"))
	c := s.dial()
	for i, tc := range []struct {
		kind             consumer.ExpressionType
		expression, want string
	}{
		{consumer.TAG, "A || C", "a c"},
		{consumer.TAG, "*", "a b c d"},
		{consumer.SQL92, "price > 9", "b c"},
		{consumer.SQL92, "price BETWEEN 5 AND 11 AND TAGS IN ('B', 'C')", "b"},
		{consumer.SQL92, "rush = TRUE OR region = 'it''s'", "a d"},
		{consumer.SQL92, "TAGS IS NULL OR KEYS = 'k'", "c d"},
		{consumer.SQL92, "price = 100 OR price = '5'", "a c"},
	} {
		want := strings.Fields(tc.want)
		pulled := c.succeed(pull, pullFrom("shop", 0).and(fields{"expressionType": tc.kind, "subscription": tc.expression}), nil)
		s.equal("what the broker sends for "+tc.expression, pulled.bodies(), want)
		s.subscribe(subscription{group: fmt.Sprint("group", i), topic: "shop", filter: consumer.MessageSelector{Type: tc.kind, Expression: tc.expression}}).expect(want...)
	}
	none := c.call(pull, pullFrom("shop", 0).and(fields{"subscription": "Z"}), nil)
	s.equal("a pull that nothing matches", []any{none.Code, none.Fields["nextBeginOffset"]}, []any{pullAgain, "4"})
}

func TestMetricsCountWhatIsSentAndWhatPassesTheFilter(t *testing.T) {
	s := serve(t, "")
	s.producer().send(text("shop", "1"), text("shop", "2").WithTag("A"), text("shop", "3"), text("shop", "4").WithTag("A"), text("shop", "5").WithTag("A"))
	s.dial().succeed(pull, pullFrom("shop", 0).and(fields{"subscription": "A"}), nil)
	response, err := http.Get("http://guest:guest@" + s.HTTP + "/metrics")
	s.must(err)
	metrics, err := io.ReadAll(response.Body)
	s.must(errors.Join(err, response.Body.Close()))
	for _, want := range []string{"weft_messages_published_total 5", "weft_messages_delivered_total 3"} {
		s.equal("whether there is "+want, strings.Contains(string(metrics), "\n"+want+"\n"), true)
	}
}

func TestAnOrderlyConsumerKeepsEachQueueInOrderAndLocked(t *testing.T) {
	const queues, each = 3, 100
	s := serve(t, "")
	s.createTopic("steps", queues)
	p := s.producer()
	for queue := range queues {
		var batch []*primitive.Message
		for n := range each {
			batch = append(batch, inQueue(queue, text("steps", strconv.Itoa(n))))
		}
		p.send(batch...)
	}
	var stumbled atomic.Bool
	in := s.subscribe(subscription{group: "walkers", topic: "steps", handle: func(ctx context.Context, m *primitive.MessageExt) consumer.ConsumeResult {
		if m.Queue.QueueId == 0 && m.QueueOffset == 40 && !stumbled.Swap(true) {
			orderly, _ := primitive.GetOrderlyCtx(ctx)
			orderly.SuspendCurrentQueueTimeMillis = 10
			return consumer.SuspendCurrentQueueAMoment
		}
		return consumer.ConsumeSuccess
	}}, consumer.WithConsumerOrder(true))
	var got [queues][]string
	for _, d := range in.await(queues*each + 1) {
		got[d.Queue.QueueId] = append(got[d.Queue.QueueId], string(d.Body))
	}
	for _, bodies := range got {
		for n, body := range slices.Compact(bodies) {
			s.equal("the next step", body, strconv.Itoa(n))
		}
	}

	rival := s.dial()
	granted := func(group string) bool {
		request := fields{"consumerGroup": group, "clientId": "rival", "mqSet": []fields{{"topic": "steps", "brokerName": "broker-a", "queueId": 1}}}
		return strings.Contains(string(rival.succeed(lock, nil, rival.json(request)).body), `"queueId":1`)
	}
	s.equal("the locks of this group and another", []bool{granted("walkers"), granted("others")}, []bool{false, true})
	s.must(in.Shutdown())
	s.equal("the lock once it is given up", granted("walkers"), true)
}

func TestRetriesRiseAndEndInTheDeadLetterTopic(t *testing.T) {
	s := serve(t, quick)
	sent := s.producer().send(inQueue(2, with(text("jobs", "poison").WithTag("t"), "note", "kept")))
	fail := func(context.Context, *primitive.MessageExt) consumer.ConsumeResult { return consumer.ConsumeRetryLater }
	in := s.subscribe(subscription{group: "workers", topic: "jobs", handle: fail}, consumer.WithMaxReconsumeTimes(3))
	bystander := s.consume("others", "jobs")
	tries := in.await(4)
	for i, wait := range []time.Duration{100 * time.Millisecond, 300 * time.Millisecond, 600 * time.Millisecond} {
		m := tries[i+1]
		s.equal("the retry", []any{m.Topic, m.ReconsumeTimes, m.MsgId, m.GetTags(), m.GetProperty("note"), m.BornTimestamp}, []any{"jobs", int32(i + 1), sent.MsgID, "t", "kept", tries[0].BornTimestamp})
		if waited := m.at.Sub(tries[i].at); waited < wait-time.Millisecond {
			t.Errorf("retry %d came after %v, and not %v", i+1, waited, wait)
		}
	}
	c := s.dial()
	s.eventually("the dead-letter topic", func() bool { return c.call(route, fields{"topic": "%DLQ%workers"}, nil).Code == 0 })
	dead := s.consume("undertakers", "%DLQ%workers").expect("poison")["poison"]
	s.equal("the dead letter", []string{dead.GetProperty("RETRY_TOPIC"), dead.GetProperty("ORIGIN_MESSAGE_ID")}, []string{"jobs", sent.OffsetMsgID})
	s.equal("the tries of this group and another", []int{len(in.all()), len(bystander.await(1))}, []int{4, 1})
}
