package network

import (
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/network/demand"
)

// A puller that is offered a message waits for it.
func TestAPullerIsOfferedOnlyWhatMayLeave(t *testing.T) {
	t.Parallel()
	never := balance.Rules{
		Rules:           []balance.Rule{{Mode: balance.OnDemand, MaxHops: balance.Unlimited}},
		Redistributions: []balance.Redistribution{{Match: "#", Delay: balance.Never}},
	}
	a := newSite(t, "a")
	a.rules = never
	b := newSite(t, "b", a.start())
	b.rules = never
	b.start().awaitReach("a", true)
	sender, puller := a.app().use("q"), b.app().use("q")
	sender.send(letter{to: "q"}, numbers(0, 50)...)
	flow := puller.session.NewFlow(0)
	c := puller.subscribe(broker.Subscription{Queue: "q", Flow: flow})
	agree(a, b)
	offers := a.inspect(func(h *host) bool { return h.Offers(demand.Name{VHost: "/", Name: "q"}, "", b.host.self) })
	for _, body := range numbers(50, 53) {
		if offers() {
			t.Fatal("a message that must stay is offered")
		}
		sender.send(letter{to: "q"}, body)
		c.Fetch(func() bool { return false })
		b.awaitReady("q", 1)
		flow.AddCredit(1)
		puller.expect(body)
	}
}
