package amqp10

import (
	"testing"
	"time"

	amqp "github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func get(t *testing.T, ch *amqp091.Channel, queue string) (d amqp091.Delivery) {
	t.Helper()
	harness.Eventually(t, "a message", func() (found bool) {
		var err error
		d, found, err = ch.Get(queue, true)
		must(t, err)
		return found
	})
	return d
}

func TestAMQP091ClientAnswersARequest(t *testing.T) {
	w := shared(t)
	c, ch := connect(t, w), channel(t, w)
	q, replies := declare(t, ch, nil), c.receiver("", amqp.ReceiverOptions{DynamicAddress: true})
	c.sendMessages(q, &amqp.Message{
		Properties:            &amqp.MessageProperties{MessageID: uint64(7), Subject: new("order"), ReplyTo: new(replies.Address())},
		ApplicationProperties: map[string]any{"n": int32(5)}, Value: map[string]any{"a": []any{int64(1), "two"}},
	})
	d := get(t, ch, q)
	same(t, "the request", [4]any{d.MessageId, d.Type, d.Headers["n"], string(d.Body)}, [4]any{"7", "order", int32(5), `{"a":[1,"two"]}`})
	must(t, ch.Publish("", d.ReplyTo, false, false, amqp091.Publishing{CorrelationId: d.MessageId, Body: []byte("answer")}))
	m := replies.next()
	same(t, "the answer", [2]any{m.Properties.CorrelationID, string(m.GetData())}, [2]any{"7", "answer"})
}

func TestAMQP091ClientGetsAnAnswer(t *testing.T) {
	w := shared(t)
	c, ch := connect(t, w), channel(t, w)
	q, sent := declare(t, ch, nil), time.Unix(1_700_000_000, 0)
	replies, err := ch.QueueDeclare("", false, false, true, false, nil)
	must(t, err)
	must(t, ch.Publish("", q, false, false, amqp091.Publishing{
		ReplyTo: replies.Name, ContentType: "text/plain", Timestamp: sent, Priority: 7, DeliveryMode: amqp091.Persistent, Expiration: "3600000",
		Headers: amqp091.Table{"n": int16(5), "x-trace": "t", "list": []any{"a"}}, Body: []byte("question"),
	}))
	m := c.from(q).next()
	same(t, "the header", *m.Header, amqp.MessageHeader{Durable: true, Priority: 7, TTL: time.Hour, FirstAcquirer: true})
	same(t, "the request",
		[6]any{m.ApplicationProperties["n"], m.ApplicationProperties["list"], m.Annotations["x-trace"], *m.Properties.ContentType, m.Properties.CreationTime.Unix(), string(m.GetData())},
		[6]any{int16(5), `["a"]`, "t", "text/plain", sent.Unix(), "question"})
	c.sendMessages(*m.Properties.ReplyTo, &amqp.Message{Value: "answer"})
	d := get(t, ch, replies.Name)
	same(t, "the answer", d.ContentType+" "+string(d.Body), "text/plain answer")
}
