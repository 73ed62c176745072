package network

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestMessagesCrossAHubInOrderAndLeaveNothingBehind(t *testing.T) {
	a, hub, b := star(t)
	bodies := append(numbers(0, 3000), strings.Repeat("larger than a piece ", 200_000), "last")
	a.client().declare("q", nil).publish("", "q", bodies...)
	consumer := b.client().declare("q", nil)
	expect(t, consumer.consume("q"), bodies...)
	if s := hub.Stats(); s.RelayedFrames == 0 || s.Received != 0 || s.LinksUp != 2 {
		t.Errorf("the hub has %+v, want two links that only relayed", s)
	}
	must(t, consumer.conn.Close())
	for _, s := range []*site{a, b} {
		eventually(t, s.name+" has no lanes, in memory or on disk", s.inspect(func(h *host) bool {
			stored := 0
			count := func(_, _ []byte) error { stored++; return nil }
			lanes := h.member.Transfer.Stats()
			return h.store.Scan(lanesTable, nil, count) == nil && h.store.Scan(numbersTable, nil, count) == nil &&
				stored+lanes.Inbound+lanes.Outbound == 0
		}))
	}
	if sent, received := a.Stats().Sent, b.Stats().Received; sent != uint64(len(bodies)) || received != sent {
		t.Errorf("%d sent and %d received, want %d", sent, received, len(bodies))
	}
}

func TestRestartsInMidStreamLoseAndRepeatNothing(t *testing.T) {
	a, _, b := star(t)
	b.client().declare("q", nil)
	a.awaitNews(b)
	const round = 2000
	for i, victim := range []*site{a, b, a, b} {
		a.client().publish("", "q", numbers(i*round, (i+1)*round)...)
		victim.stop()
		victim.start()
	}
	a.client().publish("", "q", "last")
	expect(t, b.client().consume("q"), append(numbers(0, 4*round), "last")...)
}

func TestGetFetchesOneMessageAtATime(t *testing.T) {
	a, _, b := star(t)
	a.client().declare("q", nil).publish("", "q", numbers(0, 5)...)
	b.awaitNews(a)
	getter := b.client()
	for i, want := range numbers(0, 5) {
		d, ok, err := getter.Get("q", true)
		if must(t, err); !ok || string(d.Body) != want || a.ready("q") != 4-i {
			t.Fatalf("got %q, %t, leaving %d; want %q, leaving %d", d.Body, ok, a.ready("q"), want, 4-i)
		}
	}
	if _, ok, err := getter.Get("q", true); ok || err != nil {
		t.Errorf("a get from the empty queue gave %t, %v", ok, err)
	}
}

func TestPurgeAndDeleteReachEveryPart(t *testing.T) {
	a, hub, b := star(t)
	for _, s := range []*site{a, hub, b} {
		s.client().declare("q", nil).publish("", "q", "1", "2")
	}
	a.awaitNews(b)
	a.awaitNews(hub)
	if n, err := a.client().QueuePurge("q", false); n != 6 || err != nil || b.ready("q") != 0 {
		t.Fatalf("purged %d, %v, leaving %d on b; want all 6", n, err, b.ready("q"))
	}
	b.client().publish("", "q", "3")
	if _, err := a.client().QueueDelete("q", false, true, false); err == nil {
		t.Fatal("delete-if-empty overlooked a message in another part")
	}
	if n, err := a.client().QueueDelete("q", false, false, false); n != 1 || err != nil {
		t.Fatalf("deleted %d, %v; want 1", n, err)
	}
	if b.ready("q") != -1 || hub.ready("q") != -1 {
		t.Error("a part outlived the answer to the delete")
	}
}

func TestAnAbsentBrokerObeysADeleteAndSparesTheSuccessor(t *testing.T) {
	a, _, b := star(t)
	old := b.client().declare("q", nil)
	must(t, old.QueueBind("q", "key", "amq.direct", false, nil))
	old.publish("", "q", "old")
	a.awaitNews(b)
	b.stop()
	a.awaitReach("b", false)
	_, err := a.client().QueueDelete("q", false, false, false)
	must(t, err)
	a.stop()
	c := a.start().client().declare("q", nil)
	c.publish("amq.direct", "key", "by the dead binding")
	c.publish("", "q", "new")

	b.start().awaitReady("q", -1)
	b.awaitNews(a)
	expect(t, b.client().consume("q"), "new")
	eventually(t, "the tombstones are gone", a.inspect(func(h *host) bool {
		found := false
		return h.store.Scan(tombstonesTable, nil, func(_, _ []byte) error { found = true; return nil }) == nil && !found
	}))
}

func TestUnbindHoldsEverywhereOnceItIsAnswered(t *testing.T) {
	a, _, b := star(t)
	there := b.client().declare("q", nil)
	must(t, there.QueueBind("q", "key", "amq.direct", false, nil))
	a.awaitNews(b)
	must(t, a.client().QueueUnbind("q", "key", "amq.direct", nil))
	there.publish("amq.direct", "key", "unbound")
	there.publish("", "q", "direct")
	expect(t, there.consume("q"), "direct")
}

func TestBindingsLeadThroughAnotherBrokersExchanges(t *testing.T) {
	a, _, b := star(t)
	there := b.client().declare("shared", nil)
	private, err := there.QueueDeclare("", false, true, true, false, nil)
	must(t, err)
	must(t, there.ExchangeDeclare("inner", "topic", true, false, false, false, nil))
	must(t, there.ExchangeBind("inner", "", "amq.fanout", false, nil))
	queues := []string{"shared", private.Name}
	for _, q := range queues {
		must(t, there.QueueBind(q, "a.*", "inner", false, nil))
	}
	a.awaitNews(b)
	here := a.client()
	here.publish("amq.fanout", "b.1", "unwanted")
	here.publish("amq.fanout", "a.1", "wanted")
	for _, q := range queues {
		expect(t, there.consume(q), "wanted")
	}
}

func TestAFullQueueHoldsBackOnlyItsOwnMessages(t *testing.T) {
	a, _, b := star(t)
	b.client().declare("full", amqp.Table{"x-max-length": 5, "x-overflow": "reject-publish"}).declare("free", nil)
	a.awaitNews(b)
	producer := a.client()
	producer.publish("", "full", numbers(0, 50)...)
	b.awaitReady("full", 5)
	producer.publish("", "free", numbers(0, 50)...)
	if b.awaitReady("free", 50); b.ready("full") != 5 {
		t.Errorf("the full queue has %d messages, above its limit of 5", b.ready("full"))
	}
	expect(t, b.client().consume("full"), numbers(0, 50)...)
}

func TestRepliesFindQueuesThatHaveOnlyJustBeenDeclared(t *testing.T) {
	a, _, b := star(t)
	server, caller := b.client().declare("rpc", nil), a.client()
	requests := server.consume("rpc")
	a.awaitNews(b)
	size := 0
	b.inspect(func(h *host) bool { size = h.member.Demand.Size(); return true })()
	for _, body := range numbers(0, 1000) {
		q, err := caller.QueueDeclare("", false, true, true, false, nil)
		must(t, err)
		replies := caller.consume(q.Name)
		must(t, caller.Publish("", "rpc", false, false, amqp.Publishing{ReplyTo: q.Name}))
		must(t, server.Publish("", next(t, requests).ReplyTo, false, false, amqp.Publishing{Body: []byte(body)}))
		expect(t, replies, body)
	}
	must(t, caller.conn.Close())
	const replyOutbox = 1
	eventually(t, "b has forgotten the reply queues", b.inspect(func(h *host) bool { return h.member.Demand.Size() == size+replyOutbox }))
}

func TestOneBrokerAtATimeRunsASingleActiveConsumer(t *testing.T) {
	a, hub, b := star(t)
	single := amqp.Table{"x-single-active-consumer": true}
	first := a.client().declare("q", single)
	active := first.consume("q")
	b.awaitNews(a)
	standby := b.client().declare("q", single).consume("q")
	hub.awaitNews(a)
	hub.awaitNews(b)
	for _, s := range []*site{hub, b} {
		s.client().declare("q", single).publish("", "q", numbers(0, 100)...)
		expect(t, active, numbers(0, 100)...)
	}
	must(t, first.conn.Close())
	hub.client().publish("", "q", "after")
	expect(t, standby, "after")
}

func TestAFilterKeepsQueuesApartUntilItIsLifted(t *testing.T) {
	t.Parallel()
	hub := newSite(t, "hub").start()
	a, b := newSite(t, "a", hub).start(), newSite(t, "b", hub)
	b.links[0].Exclude = []string{"private.#"}
	there := b.start().client().declare("private.q", nil).declare("public", nil)
	private, public := there.consume("private.q"), there.consume("public")
	a.awaitNews(b)
	if _, err := a.client().QueueDeclarePassive("private.q", true, false, false, false, nil); err == nil {
		t.Error("a queue can be seen through a filter")
	}
	here := a.client().declare("private.q", nil)
	here.publish("", "private.q", "secret")
	here.publish("", "public", "open")
	if expect(t, public, "open"); a.ready("private.q") != 1 {
		t.Fatal("a message crossed a filter")
	}
	b.SetLinks([]Link{hub.link()})
	expect(t, private, "secret")
}

func TestEachHopChecksItsOwnLinksUser(t *testing.T) {
	t.Parallel()
	hub := newSite(t, "hub")
	hub.users = append(hub.users, auth.UserSpec{
		Name: "edge", Password: "secret", Tags: []string{auth.TagLink},
		Permissions: map[string]auth.Permission{"/": {Read: "^allowed$", Write: "^allowed$"}},
	})
	hub.start()
	edge, inner := newSite(t, "edge"), newSite(t, "inner", hub).start()
	edge.links = []Link{{Address: hub.address, User: "edge", Password: "secret"}}
	edge.start().awaitReach("inner", true)
	inner.awaitReach("edge", true)
	for from, to := range map[*site]*site{edge: inner, inner: edge} {
		denied := "denied to " + to.name
		producer := from.client().declare(denied, nil).declare("allowed", nil)
		producer.publish("", denied, "stays")
		producer.publish("", "allowed", "goes")
		to.awaitNews(from)
		consumer := to.client()
		consumer.consume(denied)
		// This lane opens after the other, over the same links.
		if expect(t, consumer.consume("allowed"), "goes"); from.ready(denied) != 1 {
			t.Errorf("a message went from %s to %s without permission", from.name, to.name)
		}
		must(t, consumer.conn.Close())
		eventually(t, "the lanes close", from.inspect(func(h *host) bool { return h.member.Transfer.Stats().Outbound == 0 }))
	}
	if n, err := edge.client().QueuePurge("denied to edge", false); n != 0 || err != nil || inner.ready("denied to edge") != 1 {
		t.Errorf("the edge purged %d messages that it may not read, %v", n, err)
	}
	if _, err := edge.client().QueueDelete("denied to edge", false, false, false); err != nil || inner.ready("denied to edge") != 1 {
		t.Errorf("the edge deleted a queue that it may not configure, %v", err)
	}

	inner.stop()
	edge.awaitReach("inner", false)
	_, err := edge.client().QueueDelete("denied to edge", false, false, false)
	must(t, err)
	inner.start().awaitNews(edge)
	if inner.awaitNews(hub); inner.ready("denied to edge") != 1 {
		t.Error("the edge's tombstone deleted a queue that it may not configure")
	}
}

func TestAVirtualHostIsSharedOnlyByBrokersThatHaveIt(t *testing.T) {
	t.Parallel()
	hub := newSite(t, "hub").start()
	a, b := newSite(t, "a", hub), newSite(t, "b", hub).start()
	a.vhosts = append(a.vhosts, "extra")
	a.start().clientOf("extra").declare("q", nil).publish("", "q", "1")
	b.awaitNews(a)
	b.broker.AddVHost("extra")
	b.awaitNews(a)
	expect(t, b.clientOf("extra").consume("q"), "1")
}

func TestAnUnreadableMessageIsSetAsideAndItsLaneMovesOn(t *testing.T) {
	a, _, b := star(t)
	producer := a.client().declare("q", nil)
	bad := &message.Message{Key: "q", Extra: &message.Extra{Deaths: make([]message.Death, message.MaxDeaths+1)}}
	batch, stored := a.broker.NewBatch(), make(chan error, 1)
	batch.Arrive(a.broker.VHost("/").Queue("q"), broker.Arrival{Message: bad, Way: broker.Pushed})
	batch.Commit(nil, func(err error) { stored <- err })
	must(t, <-stored)
	producer.publish("", "q", "good")

	consumer := b.client().declare("q", nil)
	expect(t, consumer.consume("q"), "good")
	if d := next(t, consumer.consume(UnreadableQueue)); d.RoutingKey != "q" || !bytes.Equal(d.Body, bad.AppendTo(nil)) {
		t.Errorf("set aside %q under key %q, want the bytes that came", d.Body, d.RoutingKey)
	}
}

func TestABrokerThatReturnsWithAnEmptyDiskGetsWhatWaitedForIt(t *testing.T) {
	a, hub, b := star(t)
	b.client().declare("q", nil)
	a.awaitNews(b)
	b.stop()
	a.awaitReach("b", false)
	a.client().publish("", "q", numbers(0, 10)...)

	successor := newSite(t, "b", hub).start()
	a.awaitReady("q", 10)
	successor.awaitNews(a)
	expect(t, successor.client().consume("q"), numbers(0, 10)...)
	if brokers := a.Status().Brokers; len(brokers) != 3 {
		t.Errorf("a knows %+v, want the old b forgotten", brokers)
	}
}

func TestStatusGivesTheReasonWhyAnotherBrokersLinkIsDown(t *testing.T) {
	a, hub, b := star(t)
	b.SetLinks([]Link{hub.link(), {Address: a.address, User: "guest", Password: "not this"}})
	eventually(t, "the hub shows the refusal", func() bool {
		return slices.ContainsFunc(hub.Status().Links, func(l LinkStatus) bool {
			return l.From == "b" && l.Address == a.address && !l.Up && strings.Contains(l.Reason, "password")
		})
	})
	if s := b.Stats(); s.LinksUp != 1 || s.LinksDown != 1 {
		t.Errorf("b has %+v, want one link up and one down", s)
	}
}
