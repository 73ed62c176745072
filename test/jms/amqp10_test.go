//go:build interop

package jms

import (
	"testing"
	"time"

	amqp "github.com/Azure/go-amqp"

	"github.com/weftmq/weft/test/harness"
)

type amqp10Party struct {
	t       *testing.T
	session *amqp.Session
	inbox   chan *amqp.Message
}

func dialAMQP10(t *testing.T, address string) amqp10Party {
	t.Helper()
	conn, err := amqp.Dial(t.Context(), "amqp://guest:guest@"+address, nil)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(t.Context(), nil)
	must(t, err)
	return amqp10Party{t, session, make(chan *amqp.Message, 16)}
}

// consume returns the address, which the broker chooses if there is none.
func (p amqp10Party) consume(address string) string {
	ctx := p.t.Context()
	receiver, err := p.session.NewReceiver(ctx, address, &amqp.ReceiverOptions{
		DynamicAddress: address == "", RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr(),
	})
	must(p.t, err)
	go func() {
		for m, err := receiver.Receive(ctx, nil); err == nil; m, err = receiver.Receive(ctx, nil) {
			p.inbox <- m
		}
	}()
	return receiver.Address()
}

func (p amqp10Party) listen(destination string) { p.consume(destination) }

func (p amqp10Party) send(to any, l letter) {
	m := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 4, TTL: l.lifetime}, Properties: &amqp.MessageProperties{},
		ApplicationProperties: l.headers, Value: l.body,
	}
	if l.binary {
		m.Value, m.Data = nil, [][]byte{[]byte(l.body)}
	}
	if l.correlation != "" {
		m.Properties.CorrelationID = l.correlation
	}
	if l.asks {
		m.Properties.ReplyTo = new(p.consume(""))
	}
	sender, err := p.session.NewSender(p.t.Context(), to.(string), nil)
	must(p.t, err)
	must(p.t, sender.Send(p.t.Context(), m, nil))
}

func (p amqp10Party) next() letter {
	select {
	case m := <-p.inbox:
		l := letter{headers: m.ApplicationProperties, lifetime: m.Header.TTL}
		text, isText := m.Value.(string)
		l.body, l.binary = text+string(m.GetData()), !isText && m.Properties.ContentType == nil
		if l.correlation, _ = m.Properties.CorrelationID.(string); m.Properties.ReplyTo != nil {
			l.replyTo = *m.Properties.ReplyTo
		}
		return l
	case <-time.After(harness.Patience):
		p.t.Fatalf("no message came in %v", harness.Patience)
		return letter{}
	}
}

func (p amqp10Party) nextReply() letter { return p.next() }
