package amqp10

import (
	"testing"
	"time"

	amqp "github.com/Azure/go-amqp"

	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/test/amqp10/raw"
)

// This file holds what real clients do, and the specification forbids or leaves open.

func TestFlowAfterADetachIsIgnored(t *testing.T) {
	w, q := shared(t), newName()
	p := open(t, w, raw.Roomy)
	must(t, p.Attach(0, true, q, wire.SendUnsettled))
	must(t, p.Send(wire.Compose(wire.CodeDetach, uint32(0), true)))
	p.write(p.AppendFlow(nil, wire.Flow{HasHandle: true, Credit: 1}))
	p.await(wire.CodeDetach)
	connect(t, w).send(q, "x")
	must(t, p.Attach(0, true, q, wire.SendUnsettled))
	got, flow := p.untilFlow(wire.Flow{HasHandle: true, Echo: true})
	same(t, "what the handle's next link has", [2]int{len(got), int(flow.Credit)}, [2]int{})
}

func TestFooterBeforeTheBodyIsMovedBehindIt(t *testing.T) {
	w, q := shared(t), newName()
	p := open(t, w, raw.Roomy)
	must(t, p.Attach(0, false, q, wire.SendUnsettled))
	const header, footer, body = "\x00\x53\x70\x45", "\x00\x53\x78\xc1\x01\x00", "\x00\x53\x75\xa0\x01b"
	p.transfer(wire.Transfer{}, []byte(header+footer+body))
	same(t, "the outcome", p.outcome().Outcome, wire.CodeAccepted)
	must(t, p.Attach(1, true, q, wire.SendSettled))
	got, _ := p.untilFlow(wire.Flow{HasHandle: true, Handle: 1, Credit: 1, Drain: true})
	_, got, err := wire.Cut(got)
	must(t, err)
	same(t, "the message", string(got), body+footer)
}

func TestCommaMakesAListOnlyInAJMSAddress(t *testing.T) {
	w := shared(t)
	c, a, b := connect(t, w), newName(), newName()
	both := a + ", " + b
	c.send(both, "bare")
	c.send("/queue/"+both, "RabbitMQ's")
	c.send("queue://"+both, "list")
	c.from(both).expectOnly(both, "bare", "RabbitMQ's")
	c.from(a).expectOnly(a, "list")
	c.from(b).expectOnly(b, "list")

	clerk := connectWith(t, w, amqp.ConnOptions{SASLType: amqp.SASLTypePlain("clerk", "secret")})
	_, err := clerk.session.NewSender(c.ctx, both, nil)
	refused(t, err, amqp.ErrCondUnauthorizedAccess)
}

func TestAbsoluteExpiryOutranksTheTTLButForRabbitMQ(t *testing.T) {
	c, q := connect(t, shared(t)), newName()
	expiring := func(body string, in time.Duration) *amqp.Message {
		m := durable(body)
		m.Header.TTL, m.Properties = time.Hour, &amqp.MessageProperties{AbsoluteExpiryTime: new(time.Now().Add(in))}
		return m
	}
	c.sendMessages(q, expiring("stale", -time.Minute), expiring("extended", 3*time.Hour))
	c.sendMessages("/queues/"+q, expiring("RabbitMQ's", -time.Minute))
	in := c.from(q)
	same(t, "more than two hours to live", in.next().Header.TTL > 2*time.Hour, true)
	in.expect("RabbitMQ's")
}

func TestSelectorNamesAnAnnotationAsOnArtemis(t *testing.T) {
	c, q := connect(t, shared(t)), newName()
	marked := durable("marked")
	marked.Annotations = amqp.Annotations{"x-opt-n": int32(2)}
	c.sendMessages(q, durable("plain"), marked)
	c.receiver(q, amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter(`"m.x-opt-n" = 2`)}}).expect("marked")
}

func TestDurableSubscriptionOutlastsAnotherOrderOfFilters(t *testing.T) {
	w, topic := shared(t), "topic://"+newName()
	p := open(t, w, raw.Roomy)
	selector := wire.Entry{Key: wire.Symbol("jms-selector"), Value: wire.Described{Descriptor: uint64(wire.CodeSelector), Value: "n IS NULL"}}
	noLocal := wire.Entry{Key: wire.Symbol("no-local"), Value: wire.Described{Descriptor: uint64(wire.CodeNoLocal), Value: "NoLocalFilter{}"}}
	attach := func(filters wire.Map) (answer wire.Terminus) {
		a := wire.Attach{Name: topic, Receiver: true}
		if filters != nil {
			a.Source = (&wire.Terminus{Code: wire.CodeSource, Address: topic, Durable: 2, Filter: wire.Append(nil, filters)}).Encode()
		}
		must(t, p.Send(a.Compose()))
		must(t, a.Parse(p.await(wire.CodeAttach).Fields))
		must(t, answer.Parse(a.Source))
		return answer
	}
	detach := func() {
		must(t, p.Send(wire.Compose(wire.CodeDetach, uint32(0))))
		p.await(wire.CodeDetach)
	}
	attach(wire.Map{selector, noLocal})
	detach()
	connect(t, w).send(topic, "kept")
	attach(wire.Map{noLocal, selector})
	detach()
	same(t, "the filters that a lookup gives", string(attach(nil).Filter), string(wire.Append(nil, wire.Map{noLocal, selector})))
	got, _ := p.untilFlow(wire.Flow{HasHandle: true, Credit: 1, Drain: true})
	same(t, "the message is there", len(got) > 0, true)
}
