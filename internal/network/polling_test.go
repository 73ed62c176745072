package network

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/network/transfer"
)

func TestAGetOnAnotherBrokerKeepsAPartFromExpiring(t *testing.T) {
	const unused = 2 * time.Second
	a, _, b := star(t)
	producer, poller := a.client(), b.client()
	producer.declare("q", amqp.Table{"x-expires": unused.Milliseconds()})
	b.awaitNews(a)
	for began := time.Now(); time.Since(began) < unused+unused/4; time.Sleep(unused / 20) {
		_, _, err := poller.Get("q", true)
		must(t, err)
	}
	if a.ready("q") < 0 {
		t.Fatal("the part expired while its queue was in use")
	}
}

func TestMessagesInDoubtComeBackForAClientThatOnlyGets(t *testing.T) {
	t.Parallel()
	b := newSite(t, "b").start()
	a := newSite(t, "a", b)
	a.doubt = time.Millisecond
	c := a.start().client().declare("q", nil)
	b.client().declare("q", nil).consume("q")
	id := transfer.SourceID(a.broker.VHost("/").Queue("q").Born())
	eventually(t, "b pulls", a.inspect(func(h *host) bool { return h.member.Transfer.Takes(id, b.host.self) }))

	b.host.loop.stop() // It will never acknowledge.
	c.publish("", "q", "in doubt")
	a.awaitReady("q", 0)
	b.stop()
	eventually(t, "a get finds the message", func() bool {
		d, found, err := c.Get("q", true)
		must(t, err)
		return found && string(d.Body) == "in doubt"
	})
}
