package network

import (
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/network/demand"
)

// cutOffConsumer leaves a with an auto-delete queue whose only consumer is on b, out of reach.
func cutOffConsumer(t *testing.T) (a, b *site, consumer client) {
	t.Parallel()
	b = newSite(t, "b").start()
	a = newSite(t, "a", b).start()
	consumer = b.client()
	for _, c := range []client{a.client(), consumer} {
		_, err := c.QueueDeclare("q", true, true, false, false, nil)
		must(t, err)
	}
	consumer.consume("q")
	a.awaitNews(b)
	a.SetLinks(nil)
	a.awaitReach("b", false)
	b.awaitReach("a", false)
	if a.ready("q") < 0 {
		t.Fatal("the queue was deleted though its consumer is still there")
	}
	return a, b, consumer
}

func TestAutoDeleteOutlastsACutLink(t *testing.T) {
	a, b, consumer := cutOffConsumer(t)
	must(t, consumer.Close())
	a.SetLinks([]Link{b.link()})
	a.awaitReady("q", -1)
}

func TestAutoDeleteGivesUpOnABrokerThatStaysAway(t *testing.T) {
	a, _, _ := cutOffConsumer(t)
	a.inspect(func(h *host) bool { h.member.Demand.Tick(time.Now().Add(demand.LapseAfter)); return true })()
	a.awaitReady("q", -1)
}

func TestADurableQueueCannotBeDeclaredTransientOnAnotherBroker(t *testing.T) {
	a, _, b := star(t)
	a.client().declare("q", nil)
	b.awaitNews(a)
	_, err := b.client().QueueDeclare("q", false, false, false, false, nil)
	if err == nil || !strings.Contains(err.Error(), "inequivalent arg 'durable'") {
		t.Fatalf("the declaration gave %v", err)
	}
}
