package protocols

import (
	"errors"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

type amqp091Client struct {
	ch       *amqp.Channel
	arrivals chan<- note
}

func dialAMQP091(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	conn, err := amqp.Dial(w.URL())
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	return &amqp091Client{ch, arrivals}, ch.Confirm(false)
}

func (c *amqp091Client) listen() (string, error) {
	q, err := c.ch.QueueDeclare("", false, true, true, false, nil)
	if err != nil {
		return "", err
	}
	deliveries, err := c.ch.Consume(q.Name, "", true, false, false, false, nil)
	go func() {
		for d := range deliveries {
			n := newNote()
			n.Body, n.Text, n.ContentType, n.CorrelationID, n.ReplyTo = d.Body, isTextual(d.ContentType), d.ContentType, d.CorrelationId, d.ReplyTo
			n.TTL, _ = strconv.ParseInt(d.Expiration, 10, 64)
			n.addTyped(d.Headers)
			c.arrivals <- n
		}
	}()
	return q.Name, err
}

func (c *amqp091Client) subscribe(topic string) error {
	queue, err := c.listen()
	if err != nil {
		return err
	}
	return c.ch.QueueBind(queue, topic, "amq.topic", false, nil)
}

func (c *amqp091Client) publish(topic string, n note) error {
	return c.send("amq.topic", topic, false, n)
}

func (c *amqp091Client) reply(to string, n note) error { return c.send("", to, false, n) }

func (c *amqp091Client) send(exchange, key string, mandatory bool, n note) error {
	p := amqp.Publishing{
		Body: n.Body, ContentType: n.statedType(), CorrelationId: n.CorrelationID, ReplyTo: n.ReplyTo, Headers: n.typedHeaders(), DeliveryMode: amqp.Persistent,
	}
	if n.TTL > 0 {
		p.Expiration = strconv.FormatInt(n.TTL, 10)
	}
	confirmation, err := c.ch.PublishWithDeferredConfirm(exchange, key, mandatory, false, p)
	if err == nil && !confirmation.Wait() {
		return errors.New("not confirmed")
	}
	return err
}
