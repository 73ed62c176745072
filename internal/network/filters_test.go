package network

import (
	"slices"
	"testing"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/transfer"
)

// linked starts a spoke with one link to the hub for each edit, and waits until all are up.
func linked(t *testing.T, hub *site, edits ...func(*Link)) *site {
	spoke := newSite(t, "spoke")
	for _, edit := range edits {
		l := hub.link()
		edit(&l)
		spoke.links = append(spoke.links, l)
	}
	spoke.start()
	eventually(t, "the links are up", func() bool { return spoke.Stats().LinksUp == len(edits) && hub.Stats().LinksUp == len(edits) })
	return spoke
}

func excluding(patterns ...string) func(*Link) { return func(l *Link) { l.Exclude = patterns } }
func including(patterns ...string) func(*Link) { return func(l *Link) { l.Include = patterns } }

func TestWhatCrossesParallelLinks(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name   string
		links  []func(*Link)
		queue  bool
		topics []string
	}{
		{"queues on one and topics on the other", []func(*Link){excluding("queue:#"), excluding("topic:#")}, true, []string{"a.x", "b.x", "c"}},
		{"no topics", []func(*Link){excluding("topic:#")}, true, nil},
		{"no queues", []func(*Link){excluding("queue:#")}, false, []string{"a.x", "b.x", "c"}},
		{"all but one topic", []func(*Link){excluding("topic:b.*")}, true, []string{"a.x", "c"}},
		{"a path for each topic", []func(*Link){including("topic:a.#"), including("topic:b.#")}, false, []string{"a.x", "b.x"}},
		{"a queue is not the topic of its name", []func(*Link){including("queue:a.x")}, true, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			hub := newSite(t, "hub").start()
			spoke := linked(t, hub, tc.links...)
			passing, lasting := hub.app().listenTo(exclusive, topic("#")), hub.app().listenTo(durable("s"), topic("#"))
			worker := hub.app().listen("a.x", "")
			tempQueue := hub.app().listenTo(broker.QueueSpec{Name: "temp-queue://t", Exclusive: true})
			tempTopic := hub.app().listenTo(exclusive, broker.Binding{Source: message.TempTopicExchange, Key: "temp-topic://t"})
			agree(hub, spoke)

			sender := spoke.app()
			for _, name := range []string{"a.x", "b.x", "c"} {
				sender.send(letter{to: "topic://" + name}, name)
			}
			for _, to := range []string{"a.x", "temp-queue://t", "temp-topic://t"} {
				sender.send(letter{to: to}, to)
			}
			passing.expectInAnyOrder(tc.topics...)
			lasting.expectInAnyOrder(tc.topics...)
			tempQueue.expect("temp-queue://t")
			tempTopic.expect("temp-topic://t")
			crossed := 2*len(tc.topics) + 2
			if tc.queue {
				worker.expect("a.x")
				crossed++
			}
			eventually(t, "nothing else has crossed or waits to", func() bool {
				return hub.Stats().Received == uint64(crossed) && spoke.Stats().Sent == uint64(crossed) && spoke.inspect(holdsNothing)()
			})
		})
	}
}

func holdsNothing(h *host) bool {
	for _, q := range h.queues {
		if counts := q.Counts(); counts.Ready+counts.Unsettled > 0 {
			return false
		}
	}
	return true
}

func TestASubscriptionMovesOverALinkThatPassesItsTopic(t *testing.T) {
	t.Parallel()
	hub := newSite(t, "hub").start()
	spoke, spec := linked(t, hub, including("topic:news.#")), durable("s")
	first := hub.app().listenTo(spec, topic("news.*"))
	first.Close()
	hub.app().send(letter{to: "topic://news.eu"}, numbers(0, 30)...)
	spoke.app().listenTo(spec, topic("news.*")).expect(numbers(0, 30)...)
	hub.awaitReady(spec.Name, -1)
}

func TestAOneWayLinkCarriesGroupsOutAndOnlyRepliesBack(t *testing.T) {
	t.Parallel()
	hub := newSite(t, "hub").start()
	spoke := linked(t, hub, func(l *Link) { l.OneWay = true })
	server, client := hub.app().listen("q", ""), spoke.app().use("q").listenTo(broker.QueueSpec{Name: "temp-queue://t", Exclusive: true})
	local := spoke.app().listen("back", "")
	agree(hub, spoke)
	client.send(letter{to: "q", group: "g", replyTo: "temp-queue://t"}, "request")
	server.use("back").send(letter{to: "back"}, "stays")
	server.send(letter{to: server.receive().ReplyTo()}, "reply")
	client.expect("reply")

	// Whichever broker is the arbiter, the one that the other cannot reach serves its own.
	for _, name := range numbers(0, 8) {
		hub.app().use(name)
		sole := spoke.app().use(name)
		agree(hub, spoke)
		sole.subscribe(broker.Subscription{Queue: name, Sole: true})
		sole.send(letter{to: name, group: "g"}, name)
		sole.expect(name)
	}
	browser, err := hub.app().Browse("back", nil)
	must(t, err)
	if local.poll() != nil || len(browser.Next(10)) != 1 {
		t.Error("a message went against the link's direction")
	}
}

func TestAHopLimitEndsAMessagesReach(t *testing.T) {
	t.Parallel()
	far := newSite(t, "far").start()
	middle := linked(t, far, func(l *Link) { l.MaxHops = 1 })
	near := newSite(t, "near", middle).start()
	far.app().use("q")
	near.awaitReach("far", true)
	agree(near, middle, far)
	if !middle.app().QueueExists("q") || near.app().QueueExists("q") {
		t.Error("the queue should be known one hop away, and not two")
	}
}

func TestALinkTurnsToItsStandbyAddress(t *testing.T) {
	t.Parallel()
	master, standby := newSite(t, "master").start(), newSite(t, "standby").start()
	spoke := linked(t, master, func(l *Link) { l.Standby = []string{standby.address} })
	if standby.Stats().LinksUp != 0 {
		t.Error("the standby was dialled while the first address answered")
	}
	master.stop()
	spoke.awaitReach("standby", true)
}

func TestAnAnonymousLinkIsBoundByItsGroupsRules(t *testing.T) {
	t.Parallel()
	everything := auth.Grant{Admin: []string{"g"}, Write: []string{"g"}, Read: []string{"g"}}
	userWith := func(patterns ...string) auth.UserSpec {
		rights := &auth.Rights{}
		for _, p := range patterns {
			rights.Rules = append(rights.Rules, auth.Rule{Pattern: message.ParseAddress(p), Grant: everything})
		}
		return auth.UserSpec{
			Name: "anonymous", Login: auth.WithNothing, Tags: []string{auth.TagLink}, Unrestricted: true, Groups: []string{"g"}, Rights: rights,
		}
	}
	lanes := map[string]transfer.Destination{
		"open queue":   {Way: transfer.Pull, Name: "open.q"},
		"other queue":  {Way: transfer.Pull, Name: "secret"},
		"disguised":    {Way: transfer.Pull, Name: "secret", Topic: "open.t"},
		"subscription": {Way: transfer.Push, Name: "durable://s", Topic: "open.t"},
		"topics":       {Way: transfer.Home, Name: message.TopicExchange},
		"temporary":    {Way: transfer.Home, Temporary: true},
		"any by name":  {Way: transfer.Home},
	}
	for _, tc := range []struct{ rules, allowed []string }{
		{[]string{"open.>", "topic://open.>"}, []string{"open queue", "temporary"}},
		{[]string{"open.>", "topic://>"}, []string{"open queue", "subscription", "topics", "temporary"}},
	} {
		hub := newSite(t, "hub")
		hub.users = []auth.UserSpec{userWith(tc.rules...)}
		spoke := linked(t, hub.start(), func(l *Link) { l.User, l.Password = "", "" })
		worker := hub.app().listen("open.q", "")
		spoke.app().use("open.q").send(letter{to: "open.q"}, "passes")
		worker.expect("passes")
		for _, p := range *hub.host.ports.Load() {
			access, _ := p.conn.User.Access("/")
			for name, d := range lanes {
				if got := allows(access, auth.Write, d); got != slices.Contains(tc.allowed, name) {
					t.Errorf("with rules %v, a lane for %s is allowed: %t", tc.rules, name, got)
				}
			}
		}
	}
}
