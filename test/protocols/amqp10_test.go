package protocols

import (
	"context"
	"testing"
	"time"

	amqp "github.com/Azure/go-amqp"

	"github.com/weftmq/weft/test/harness"
)

type amqp10Client struct {
	ctx      context.Context
	session  *amqp.Session
	senders  map[string]*amqp.Sender
	arrivals chan<- note
}

func dialAMQP10(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	ctx := patiently(t)
	conn, err := amqp.Dial(ctx, "amqp://"+w.AMQP, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("guest", "guest")})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	return &amqp10Client{ctx, session, map[string]*amqp.Sender{}, arrivals}, err
}

func (c *amqp10Client) subscribe(topic string) error {
	_, err := c.receive("topic://" + topic)
	return err
}

func (c *amqp10Client) listen() (string, error) { return c.receive("") }

func (c *amqp10Client) receive(address string) (string, error) {
	receiver, err := c.session.NewReceiver(c.ctx, address, &amqp.ReceiverOptions{DynamicAddress: address == "", Credit: 64})
	if err != nil {
		return "", err
	}
	go func() {
		for m, err := receiver.Receive(c.ctx, nil); err == nil; m, err = receiver.Receive(c.ctx, nil) {
			c.arrivals <- fromAMQP10(m)
		}
	}()
	return receiver.Address(), nil
}

func fromAMQP10(m *amqp.Message) note {
	n := newNote()
	if p := m.Properties; p != nil {
		n.CorrelationID, _ = p.CorrelationID.(string)
		if p.ContentType != nil {
			n.ContentType = *p.ContentType
		}
		if p.ReplyTo != nil {
			n.ReplyTo = *p.ReplyTo
		}
	}
	if text, ok := m.Value.(string); ok {
		n.Body, n.Text = []byte(text), true
	} else {
		n.Body, n.Text = m.GetData(), isTextual(n.ContentType)
	}
	if m.Header != nil {
		n.TTL = m.Header.TTL.Milliseconds()
	}
	n.addTyped(m.ApplicationProperties)
	return n
}

func (c *amqp10Client) publish(topic string, n note) error { return c.reply("topic://"+topic, n) }

func (c *amqp10Client) reply(to string, n note) (err error) {
	if c.senders[to] == nil {
		if c.senders[to], err = c.session.NewSender(c.ctx, to, nil); err != nil {
			return err
		}
	}
	m := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 4, TTL: time.Duration(n.TTL) * time.Millisecond}, Properties: new(amqp.MessageProperties),
		ApplicationProperties: n.typedHeaders(), Data: [][]byte{n.Body},
	}
	if n.Text {
		m.Data, m.Value = nil, string(n.Body)
	}
	if n.CorrelationID != "" {
		m.Properties.CorrelationID = n.CorrelationID
	}
	if n.ContentType != "" {
		m.Properties.ContentType = &n.ContentType
	}
	if n.ReplyTo != "" {
		m.Properties.ReplyTo = &n.ReplyTo
	}
	return c.senders[to].Send(c.ctx, m, nil)
}
