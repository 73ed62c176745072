package network_test

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func TestMessagesFollowTheirConsumerThereAndBack(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	connect(t, a).declare("q", nil).send("", "q", numbers(0, 200)...)
	for _, w := range []*harness.Weft{b, a, b} {
		visitor := connect(t, w).declare("q", nil)
		in := visitor.consume("q", 200)
		for range 200 {
			in.hold()
		}
		visitor.disconnect()
	}
	if here, there := connect(t, a).depth("q"), connect(t, b).depth("q"); here+there != 200 {
		t.Errorf("the parts hold %d and %d of 200 messages", here, there)
	}
	connect(t, a).consume("q", 10).expectInAnyOrder(numbers(0, 200)...)
	awaitEmpty(t, a, b)
}

func TestConsumersGetEqualSharesWhereverTheyAre(t *testing.T) {
	t.Parallel()
	const consumers, each = 5, 200
	a, hub, b := chain(t)
	var inboxes []inbox
	for _, w := range [consumers]*harness.Weft{hub, a, b, b, b} {
		inboxes = append(inboxes, connect(t, w).declare("q", nil).consume("q", consumers*each))
	}
	all, producer := merge(t, inboxes...), connect(t, hub)
	served := map[string]bool{}
	harness.Eventually(t, "every consumer to be served", func() bool {
		producer.send("", "q", probe)
		served[all.next().ConsumerTag] = true
		return len(served) == consumers
	})

	producer.send("", "q", numbers(0, consumers*each)...)
	shares := map[string]int{}
	for range consumers * each {
		shares[all.next().ConsumerTag]++
	}
	for tag := range served {
		if shares[tag] < each*7/10 || shares[tag] > each*13/10 {
			t.Fatalf("the shares are %v", shares)
		}
	}
}

func TestAFullQueueHoldsUpOnlyItsOwnMessages(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	consumer := connect(t, b).declare("full", amqp.Table{"x-max-length": 10, "x-overflow": "reject-publish"})
	other := connect(t, b).declare("other", nil).consume("other", 0)
	spread(t, b, a)

	producer := connect(t, a)
	producer.send("", "full", numbers(0, 100)...)
	harness.Eventually(t, "the queue to fill", func() bool { return consumer.depth("full") >= 10 })
	producer.send("", "other", numbers(0, 100)...)
	other.expect(numbers(0, 100)...)
	if depth := consumer.depth("full"); depth != 10 {
		t.Errorf("a queue limited to 10 holds %d", depth)
	}
	awaitMetric(t, a, "weft_messages_outboxed", 90)
	consumer.consume("full", 5).expect(numbers(0, 100)...)
	awaitEmpty(t, a, b)
}

func TestAMessageLargerThanAnyWindowCrosses(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	in := connect(t, b).declare("q", nil).consume("q", 1)
	spread(t, b, a)
	large := make([]byte, 15<<20)
	for i := range large {
		large[i] = byte(i % 251)
	}
	connect(t, a).send("", "q", string(large), "small")
	if got := in.next().Body; string(got) != string(large) {
		t.Errorf("%d bytes arrived, which differ from the %d sent", len(got), len(large))
	}
	in.expect("small")
}

func TestGetReachesARemotePart(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	connect(t, a).declare("q", nil).send("", "q", numbers(0, 3)...)
	getter := connect(t, b).declare("q", nil)
	spread(t, a, b)
	spread(t, b, a)
	for _, want := range append(numbers(0, 3), "") {
		if got, _, err := getter.Get("q", true); err != nil || string(got.Body) != want {
			t.Fatalf("Get() = %q, %v; want %q", got.Body, err, want)
		}
	}
}

func TestPurgeEmptiesEveryPart(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	here, there := connect(t, a).declare("q", nil), connect(t, b).declare("q", nil)
	here.send("", "q", numbers(0, 3)...)
	there.send("", "q", numbers(0, 4)...)
	spread(t, b, a)
	if purged, err := here.QueuePurge("q", false); err != nil || purged != 7 {
		t.Errorf("QueuePurge() = %d, %v; want 7", purged, err)
	}
	if left := here.depth("q") + there.depth("q"); left != 0 {
		t.Errorf("%d messages are left", left)
	}
}

func TestDeleteRemovesEveryPart(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	there := connect(t, b).declare("q", nil)
	there.send("", "q", numbers(0, 4)...)
	here := connect(t, a).declare("q", nil)
	spread(t, b, a, hub)

	_, err := connect(t, a).QueueDelete("q", false, true, false)
	if refusal := new(amqp.Error); !errors.As(err, &refusal) || refusal.Code != amqp.PreconditionFailed {
		t.Fatalf("deleting a queue with remote messages if empty: %v", err)
	}
	if deleted, err := here.QueueDelete("q", false, false, false); err != nil || deleted != 4 {
		t.Errorf("QueueDelete() = %d, %v; want 4", deleted, err)
	}
	if there.exists("q") {
		t.Error("the remote part outlived the delete")
	}
	bystander := connect(t, hub)
	harness.Eventually(t, "the name to stop routing", func() bool { return !bystander.routes("", "q") })

	in := there.declare("q", nil).consume("q", 0)
	spread(t, b, a)
	here.send("", "q", "to the new queue")
	in.expect("to the new queue")
}

func TestDeleteAndUnbindReachABrokerThatWasAway(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	for _, w := range []*harness.Weft{a, b} {
		connect(t, w).declare("doomed", nil).declare("kept", nil).bind("kept", "amq.direct", "key")
	}
	connect(t, b).send("", "doomed", "old")
	spread(t, b, a)
	b.Kill()
	awaitLinks(t, 1, a)

	deleter := connect(t, a)
	_, err := deleter.QueueDelete("doomed", false, false, false)
	must(t, err)
	must(t, deleter.QueueUnbind("kept", "key", "amq.direct", nil))
	if deleter.routes("", "doomed") || deleter.routes("amq.direct", "key") {
		t.Error("the absent broker's queue or binding still routes")
	}
	// The deleter alone must remember, across a crash.
	hub.Kill()
	a.Kill()
	for _, w := range []*harness.Weft{a, b, hub} {
		must(t, w.Start())
	}

	returned := connect(t, b)
	harness.Eventually(t, "the delete", func() bool { return !returned.exists("doomed") })
	harness.Eventually(t, "the unbind", func() bool { return !returned.routes("amq.direct", "key") })
	if !returned.exists("kept") {
		t.Error("the unbound queue went too")
	}
}

func TestOneConsumerIsActiveInTheWholeNetwork(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	args := amqp.Table{"x-single-active-consumer": true}
	producer := connect(t, hub).declare("q", args)
	active, standby := connect(t, a).declare("q", args), connect(t, b).declare("q", args)
	for _, w := range []*harness.Weft{hub, b} {
		spread(t, w, a)
	}
	first := active.consume("q", 10)
	producer.send("", "q", "hello")
	first.expect("hello")
	second := standby.consume("q", 10)
	spread(t, b, a, hub)

	producer.send("", "q", numbers(0, 100)...)
	first.expect(numbers(0, 100)...)
	standby.send("", "q", "from the standby's broker")
	first.expect("from the standby's broker")
	active.disconnect()
	producer.send("", "q", numbers(100, 200)...)
	second.expectInAnyOrder(numbers(100, 200)...)
	awaitEmpty(t, a, hub, b)
}

func TestAutoDeleteWaitsForTheLastConsumerAnywhere(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	leaver, stayer := connect(t, a), connect(t, b)
	var in inbox
	for _, c := range []*client{leaver, stayer} {
		_, err := c.QueueDeclare("q", true, true, false, false, nil)
		must(t, err)
		in = c.consume("q", 0)
	}
	spread(t, b, a)
	leaver.disconnect()
	spread(t, a, b)

	here, there := connect(t, a), connect(t, b)
	here.send("", "q", "still wanted")
	in.expect("still wanted")
	stayer.disconnect()
	harness.Eventually(t, "both parts to go", func() bool { return !here.exists("q") && !there.exists("q") })
}
