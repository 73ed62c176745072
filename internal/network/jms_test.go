package network

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestMessagesGoOnlyWhereASelectorMatchesAndFollowASwap(t *testing.T) {
	a, hub, b := star(t)
	onA, onB, sender := a.app().listen("q", "red"), b.app().listen("q", "blue"), hub.app().use("q")
	for _, n := range numbers(0, 100) {
		for _, colour := range []string{"red", "blue", "green"} {
			sender.send(letter{to: "q", colour: colour}, colour+n)
		}
	}
	named := func(colour string, from, to int) (bodies []string) {
		for _, n := range numbers(from, to) {
			bodies = append(bodies, colour+n)
		}
		return bodies
	}
	onA.expect(named("red", 0, 50)...)
	onB.expect(named("blue", 0, 50)...)
	onA.Close()
	onB.Close()
	onA, onB = a.app().listen("q", "blue"), b.app().listen("q", "red")
	onA.expectInAnyOrder(named("blue", 50, 100)...)
	onB.expectInAnyOrder(named("red", 50, 100)...)
	if got := []int{a.ready("q"), hub.ready("q"), b.ready("q")}; !slices.Equal(got, []int{0, 100, 0}) {
		t.Errorf("the parts hold %v; what nobody selects should have stayed on the hub", got)
	}
}

func TestOtherBrokersHearWhatKindOfConsumersAQueueHas(t *testing.T) {
	a, hub, b := star(t)
	a.app().use("q").subscribe(broker.Subscription{Queue: "q", Selector: parsed(t, "red"), Bridged: true})
	b.app().use("q").subscribe(broker.Subscription{Queue: "q", Selector: parsed(t, "blue"), Sole: true})
	heard := func() (text string) {
		agree(a, hub, b)
		hub.broker.VHost("/").Watch(func(e broker.Event) {
			if e.Kind == broker.RemoteQueueChanged && e.Remote != nil {
				text = fmt.Sprintf("%+v", e.Remote.Consumers)
			}
		})()
		return text
	}
	want := broker.Consumers{Count: 2, Bridged: 1, Sole: true, Selectors: []string{selectorOf("blue"), selectorOf("red")}}
	if got := heard(); got != fmt.Sprintf("%+v", want) {
		t.Errorf("the hub heard of %s, want %+v", got, want)
	}
	b.app().listen("q", "")
	if want.Count, want.Selectors = 3, nil; heard() != fmt.Sprintf("%+v", want) {
		t.Errorf("the hub heard of %s, want %+v", heard(), want)
	}
}

func TestFetchBringsOnlyWhatThePullerSelects(t *testing.T) {
	a, hub, b := star(t)
	hub.app().use("q").send(letter{to: "q", colour: "blue"}, numbers(0, 5)...)
	sender := a.app().use("q")
	sender.send(letter{to: "q", colour: "blue"}, numbers(0, 5)...)
	sender.send(letter{to: "q", colour: "red"}, "wanted")
	puller := b.app().use("q")
	flow := puller.session.NewFlow(0)
	c := puller.subscribe(broker.Subscription{Queue: "q", Selector: parsed(t, "red"), Flow: flow})
	agree(a, hub, b)
	c.Fetch(func() bool { return false })
	if got := []int{a.ready("q"), hub.ready("q"), b.ready("q")}; !slices.Equal(got, []int{5, 5, 1}) {
		t.Fatalf("after a fetch the parts hold %v", got)
	}
	flow.AddCredit(1)
	puller.expect("wanted")
}

func TestABrowserGoesOnIntoOtherParts(t *testing.T) {
	a, hub, b := star(t)
	large := strings.Repeat("x", 3<<20)
	want := slices.Concat(numbers(0, 1000), []string{large, "last"})
	b.app().use("q").send(letter{to: "q", colour: "red"}, want[:10]...)
	far, near := a.app().use("q"), hub.app().use("q")
	near.send(letter{to: "q", colour: "blue"}, numbers(0, 1500)...)
	near.send(letter{to: "q", colour: "red"}, want[10:900]...)
	far.send(letter{to: "q", colour: "red"}, want[900:]...)
	agree(a, hub, b)
	browser, err := b.app().Browse("q", parsed(t, "red"))
	must(t, err)
	var got []string
	for page := browser.Next(64); len(page) > 0; page = browser.Next(64) {
		for _, d := range page {
			got = append(got, string(d.Message.Body()))
		}
	}
	if !slices.Equal(got, want) || a.ready("q") != 102 || hub.ready("q") != 2390 {
		t.Errorf("browsed %d messages of %d, and the other parts hold %d and %d", len(got), len(want), a.ready("q"), hub.ready("q"))
	}
}

func TestABindingsSelectorAppliesWhereAMessageIsPublished(t *testing.T) {
	a, hub, b := star(t)
	red := topic("news")
	red.Args = message.Table{broker.SelectorArgument: selectorOf("red")}
	passing, lasting := b.app().listenTo(exclusive, red), b.app().listenTo(durable("s"), red)
	agree(a, hub, b)
	sender := a.app()
	sender.send(letter{to: "topic://news", colour: "blue"}, numbers(0, 20)...)
	sender.send(letter{to: "topic://news", colour: "red"}, "wanted")
	passing.expect("wanted")
	lasting.expect("wanted")
	eventually(t, "exactly two messages have crossed", func() bool { return b.Stats().Received == 2 })
}

func TestOthersStandByForASoleConsumer(t *testing.T) {
	a, hub, b := star(t)
	var running atomic.Int32
	sole := broker.Subscription{Queue: "q", Sole: true, Active: func(on bool) {
		if on {
			running.Add(1)
		} else {
			running.Add(-1)
		}
	}}
	plain, first, second := hub.app().listen("q", ""), a.app().use("q"), b.app().use("q")
	agree(a, hub, b)
	first.subscribe(sole)
	eventually(t, "the first runs", func() bool { return running.Load() == 1 })
	agree(a, hub, b)
	second.subscribe(sole)
	agree(a, hub, b)
	sender := hub.app()
	for i, next := range []*app{first, second, plain} {
		sender.send(letter{to: "q"}, numbers(50*i, 50*i+50)...)
		next.expect(numbers(50*i, 50*i+50)...)
		next.Close()
		agree(a, hub, b)
	}
}

func TestEachGroupHasOneConsumerAndAllShareTheGroups(t *testing.T) {
	a, hub, b := star(t)
	const groups, rounds = 30, 4
	workers := []*app{a.app().listen("q", ""), a.app().listen("q", ""), b.app().listen("q", "")}
	senders := []*app{hub.app().use("q"), b.app()}
	agree(a, hub, b)
	for n := range groups * rounds {
		senders[n/groups%2].send(letter{to: "q", group: strconv.Itoa(n % groups)}, "")
	}
	owners, shares, left := map[string]int{}, make([]int, len(workers)), groups*rounds
	eventually(t, "every message has come", func() bool {
		for i, w := range workers {
			if m := w.poll(); m != nil {
				if owner, known := owners[m.Group()]; known && owner != i {
					t.Fatalf("group %s went to workers %d and %d", m.Group(), owner, i)
				}
				owners[m.Group()], shares[i], left = i, shares[i]+1, left-1
			}
		}
		return left == 0
	})
	if onB := shares[2]; onB != groups*rounds/3 {
		t.Errorf("the workers got %v, but the broker with one of the three should have a third", shares)
	}
}

func TestAGroupKeepsItsOrderWhileItsConsumerHops(t *testing.T) {
	a, hub, b := star(t)
	const total = 240
	for _, s := range []*site{a, hub, b} {
		s.app().use("q")
	}
	agree(a, hub, b)
	hub.app().send(letter{to: "q", group: "g"}, numbers(0, total)...)
	for n := 0; n < total; n += 30 {
		worker := []*site{a, b}[n/30%2].app().listen("q", "")
		worker.expect(numbers(n, n+30)...)
		worker.Close()
	}
}

func TestAGroupThatComesHomeIsNotOvertakenByItsLaterMessages(t *testing.T) {
	a, hub, b := star(t)
	sender, first := b.app().use("q"), a.app().listen("q", "")
	agree(a, hub, b)
	sender.send(letter{to: "q", group: "g"}, numbers(0, 200)...)
	first.expect(numbers(0, 20)...)
	first.Close()
	b.app().listen("q", "").expect(numbers(20, 200)...)
}

func TestGroupsReachConsumersWhoseSelectorsDiffer(t *testing.T) {
	a, hub, b := star(t)
	onA, onB, sender := a.app().listen("q", "red"), b.app().listen("q", "blue"), hub.app().use("q")
	agree(a, hub, b)
	for _, n := range numbers(0, 20) {
		sender.send(letter{to: "q", colour: "red", group: "r" + n}, n)
		sender.send(letter{to: "q", colour: "blue", group: "b" + n}, n)
	}
	onA.expectInAnyOrder(numbers(0, 20)...)
	onB.expectInAnyOrder(numbers(0, 20)...)
}

func TestADurableSubscriptionFollowsItsSubscriber(t *testing.T) {
	a, hub, b := star(t)
	spec, news := durable("s"), letter{to: "topic://news"}
	a.app().listenTo(spec, topic("news")).Close()
	agree(a, hub, b)
	sender := hub.app()
	sender.send(news, numbers(0, 100)...)
	a.awaitReady(spec.Name, 100)

	// This one is routed to the old part, and is committed only after that has gone.
	late := a.app()
	must(t, late.session.PublishTrusted(news.with("late")))
	subscriber := b.app().listenTo(spec, topic("news"))
	sender.send(news, numbers(100, 200)...)
	subscriber.expect(numbers(0, 200)...)
	a.awaitReady(spec.Name, -1)
	late.send(news)
	subscriber.expect("late")

	a.stop()
	if a.start(); a.ready(spec.Name) != -1 {
		t.Error("the old part came back with a restart")
	}
	a.app().send(news, "after")
	subscriber.expect("after")
	if state, _ := subscriber.Lookup(spec.Name); len(state.Bindings) != 1 {
		t.Errorf("the subscription has the bindings %v", state.Bindings)
	}
}

func TestUnsubscribingWhileTheHomeIsAwayLeavesNoDemand(t *testing.T) {
	a, hub, b := star(t)
	spec := durable("s")
	a.app().listenTo(spec, topic("news")).Close()
	agree(a, hub, b)
	a.stop()
	b.stop()
	b.start().awaitReach("hub", true)
	b.app().send(letter{to: "topic://news"}, numbers(0, 10)...)
	must(t, hub.app().DeleteSubscription(spec.Name, false))
	forgotten := func(s *site) {
		eventually(t, s.name+" has forgotten the subscription", func() bool {
			state, exists := s.app().Lookup(spec.Name)
			return !exists && len(state.Bindings) == 0 && s.inspect(func(h *host) bool { return len(h.queues) == 0 })()
		})
	}
	forgotten(b)
	forgotten(a.start())
}

func TestARequestNeverOutrunsItsTemporaryDestination(t *testing.T) {
	a, hub, b := star(t)
	const requests = 1000
	var known sync.Map
	defer b.broker.VHost("/").Watch(func(e broker.Event) {
		if e.Kind == broker.RemoteQueueChanged {
			known.Store(e.Name, true)
		}
	})()
	server, client := b.app().use("q"), a.app().use("q")
	server.subscribe(broker.Subscription{Queue: "q", Flow: server.session.NewFlow(broker.Unlimited)})
	server.onDelivery = func(m *message.Message) {
		if _, ok := known.Load(m.ReplyTo()); !ok {
			t.Errorf("a request came before the news of %s", m.ReplyTo())
		}
	}
	agree(a, hub, b)
	for n := range requests {
		spec, bindings := broker.QueueSpec{Name: fmt.Sprint("temp-queue://", n), Exclusive: true}, []broker.Binding(nil)
		if n%2 == 1 {
			spec.Name = fmt.Sprint("temp-topic://", n)
			bindings = []broker.Binding{{Source: message.TempTopicExchange, Key: spec.Name}}
		}
		_, err := client.DeclareSubscription(spec, bindings)
		must(t, err)
		_, err = client.session.Subscribe(broker.Subscription{Queue: spec.Name, Tag: spec.Name})
		must(t, err)
		m := letter{to: "q", replyTo: spec.Name}.with(strconv.Itoa(n))
		m.Durable = false
		must(t, client.session.PublishTrusted(m))
		client.Client.Flush()
	}
	for range requests {
		m := server.receive()
		server.send(letter{to: m.ReplyTo()}, string(m.Body()))
	}
	client.expectInAnyOrder(numbers(0, requests)...)
}

func TestTenThousandTemporaryDestinationsLeaveNothing(t *testing.T) {
	a, hub, b := star(t)
	sizes := func() (sizes []int) {
		agree(a, hub, b)
		for _, s := range []*site{a, hub, b} {
			s.inspect(func(h *host) bool {
				records := 0
				for range h.member.Routing.Records(a.host.self) {
					records++
				}
				sizes = append(sizes, records, h.member.Demand.Size(), len(h.queues))
				return true
			})()
		}
		return sizes
	}
	before := sizes()
	for round := range 10 {
		client := a.app()
		for n := range 1000 {
			name := fmt.Sprint("temp-topic://", round, "-", n)
			_, err := client.DeclareSubscription(broker.QueueSpec{Name: name, Exclusive: true}, []broker.Binding{{Source: message.TempTopicExchange, Key: name}})
			must(t, err)
		}
		b.awaitNews(a)
		client.Close()
	}
	if after := sizes(); !slices.Equal(before, after) {
		t.Errorf("records, table entries and queues went from %v to %v", before, after)
	}
}

// smallQueues makes producers wait at 100 kB.
type smallQueues struct{}

func (smallQueues) Queue(string, broker.QueueSpec) broker.QueuePolicy {
	return broker.QueuePolicy{WaitBytes: 100_000}
}

func (smallQueues) DeadLetterQueue(string, broker.QueueSpec, *message.Message, message.Reason) string {
	return ""
}

func TestAQueueAtItsPolicysLimitLeavesMessagesAtTheirSource(t *testing.T) {
	t.Parallel()
	far := newSite(t, "far")
	far.policy = smallQueues{}
	near := newSite(t, "near", far.start()).start()
	far.app().use("full").use("other")
	near.awaitReach("far", true)
	near.awaitNews(far)
	bodies, sender := slices.Repeat([]string{strings.Repeat("x", 1000)}, 500), near.app()
	sender.send(letter{to: "full"}, bodies...)
	far.awaitReady("full", 100)
	sender.send(letter{to: "other"}, "passes")
	if far.awaitReady("other", 1); far.ready("full") != 100 {
		t.Errorf("the full queue has taken %d messages", far.ready("full"))
	}
	far.app().listen("full", "").expect(bodies...)
}

func TestABrokersOwnQueuesStayApartButCanElect(t *testing.T) {
	t.Parallel()
	hub := newSite(t, "hub").start()
	spoke := linked(t, hub, func(l *Link) { l.Exclude, l.OneWay = []string{"#"}, true })
	var running atomic.Int32
	stand := func(s *site) *app {
		c := s.app().use("weft://mine")
		_, err := c.DeclareSubscription(broker.QueueSpec{Name: "weft://vote", Args: message.Table{"x-single-active-consumer": true}}, nil)
		must(t, err)
		agree(hub, spoke)
		c.subscribe(broker.Subscription{Queue: "weft://vote", Active: func(on bool) {
			if on {
				running.Add(1)
			}
		}})
		return c
	}
	first := stand(hub)
	eventually(t, "the first is elected", func() bool { return running.Load() == 1 })
	agree(hub, spoke)
	if spoke.app().QueueExists("weft://mine") {
		t.Error("another broker heard of a private queue")
	}
	stand(spoke)
	agree(hub, spoke)
	if agree(hub, spoke); running.Load() != 1 {
		t.Error("two consumers were elected")
	}
	first.Close()
	eventually(t, "the second is elected", func() bool { return running.Load() == 2 })
}

func TestAStalledGroupDoesNotFillAQueuePastItsLimit(t *testing.T) {
	t.Parallel()
	far := newSite(t, "far")
	far.policy = smallQueues{}
	near := newSite(t, "near", far.start()).start()
	workers, sender := []*app{far.app().listen("q", ""), far.app().listen("q", "")}, near.app().use("q").use("other")
	other := far.app().listen("other", "")
	near.awaitReach("far", true)
	agree(near, far)
	const total = 1000
	sender.send(letter{to: "q", group: "g"}, slices.Repeat([]string{strings.Repeat("x", 1000)}, total)...)
	eventually(t, "the queue is full", func() bool { return far.ready("q") >= 100 })
	for _, n := range numbers(0, 30) { // Each gives the full queue time to pull again.
		sender.send(letter{to: "other"}, n)
		other.expect(n)
	}
	if got := far.ready("q"); got > 120 {
		t.Errorf("the idle consumer's room drew %d messages into a queue for 100", got)
	}
	left := total
	eventually(t, "all have come", func() bool {
		for _, w := range workers {
			for w.poll() != nil {
				left--
			}
		}
		return left == 0
	})
}
