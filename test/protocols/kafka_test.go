package protocols

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/test/harness"
)

// kafkaClient knows only its own topics. Bindings and policies, which an operator would make, join them to the rest.
type kafkaClient struct {
	ctx      context.Context
	weft     *harness.Weft
	conn     *kgo.Client
	outlets  map[string]string // A topic for each exchange that it publishes to.
	arrivals chan<- note
}

func dialKafka(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	conn, err := kgo.NewClient(kgo.SeedBrokers(w.Address("kafka")), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return nil, err
	}
	t.Cleanup(conn.Close)
	return &kafkaClient{patiently(t), w, conn, map[string]string{}, arrivals}, nil
}

func (c *kafkaClient) create() (string, error) {
	name := unique("log")
	_, err := kadm.NewClient(c.conn).CreateTopic(c.ctx, 1, 1, nil, name)
	return name, err
}

// listen gives a topic's address, since a stream's own name does not cross a link.
func (c *kafkaClient) listen() (string, error) {
	topic := unique("answers.n")
	return "topic://" + topic, c.subscribe(topic)
}

func (c *kafkaClient) consume() (string, error) {
	name, err := c.create()
	c.conn.AddConsumeTopics(name)
	go func() {
		for c.ctx.Err() == nil {
			fetches := c.conn.PollFetches(c.ctx)
			if fetches.IsClientClosed() {
				return
			}
			fetches.EachRecord(func(r *kgo.Record) { c.arrivals <- fromKafka(r) })
		}
	}()
	return name, err
}

func fromKafka(r *kgo.Record) note {
	n := newNote()
	for _, h := range r.Headers {
		switch value := string(h.Value); h.Key {
		case "content-type":
			n.ContentType, n.Text = value, isTextual(value)
		case "correlation-id":
			n.CorrelationID = value
		case "reply-to":
			n.ReplyTo = value
		case "expires":
			at, _ := strconv.ParseInt(value, 10, 64)
			n.TTL = millisUntil(time.UnixMilli(at))
		case "message-id", "priority":
		default:
			n.Headers[h.Key] = value
		}
	}
	n.Body = r.Value
	return n
}

func (c *kafkaClient) subscribe(topic string) error {
	name, err := c.consume()
	if err != nil {
		return err
	}
	operator, err := amqp.Dial(c.weft.URL())
	if err != nil {
		return err
	}
	ch, err := operator.Channel()
	if err == nil {
		err = ch.QueueBind(name, topic, "amq.topic", false, nil)
	}
	return errors.Join(err, operator.Close())
}

func (c *kafkaClient) publish(topic string, n note) error { return c.send("amq.topic", topic, n) }

func (c *kafkaClient) reply(to string, n note) error { return c.send("", to, n) }

func (c *kafkaClient) send(exchange, key string, n note) error {
	if c.outlets[exchange] == "" {
		name, err := c.create()
		if err == nil {
			err = put(c.weft, "policies/%2F/"+name, fmt.Sprintf(`{"pattern":"^%s$","definition":{"publish-exchange":%q}}`, name, exchange))
		}
		if c.outlets[exchange] = name; err != nil {
			return err
		}
	}
	r := &kgo.Record{Topic: c.outlets[exchange], Key: []byte(key), Value: append([]byte{}, n.Body...)}
	headers := n.textHeaders()
	for name, value := range map[string]string{"content-type": n.statedType(), "correlation-id": n.CorrelationID, "reply-to": n.ReplyTo} {
		if value != "" {
			headers[name] = value
		}
	}
	if n.TTL > 0 {
		headers["expires"] = strconv.FormatInt(time.Now().UnixMilli()+n.TTL, 10)
	}
	for name, value := range headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return c.conn.ProduceSync(c.ctx, r).FirstErr()
}
