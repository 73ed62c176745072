package amqp10

import (
	"bufio"
	"fmt"
	"net"
	"strings"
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

func TestSTOMPClientAnswersOnListenersOfTheirOwn(t *testing.T) {
	t.Parallel()
	var config string
	addresses := map[string]string{}
	for _, protocol := range []string{"amqp10", "auto"} {
		address, err := harness.FreeAddress()
		must(t, err)
		addresses[protocol] = address
		config += fmt.Sprintf("[[listener]]\nprotocol = %q\naddress = %q\n", protocol, address)
	}
	harness.Serve(t, harness.Options{Config: config})
	c := connect(t, &harness.Weft{AMQP: addresses["amqp10"]})
	replies := c.receiver("", amqp.ReceiverOptions{DynamicAddress: true})
	connect(t, &harness.Weft{AMQP: addresses["auto"]}).sendMessages("requests", &amqp.Message{
		Properties: &amqp.MessageProperties{ReplyTo: new(replies.Address())}, Value: "question",
	})

	socket, err := net.Dial("tcp", addresses["auto"])
	must(t, err)
	defer func() { _ = socket.Close() }()
	must(t, socket.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = fmt.Fprint(socket, "CONNECT\n\n\x00SUBSCRIBE\ndestination:/queue/requests\n\n\x00")
	frames, frame := bufio.NewReader(socket), ""
	for err == nil && !strings.HasSuffix(frame, "\n\nquestion\x00") {
		frame, err = frames.ReadString(0)
	}
	must(t, err)
	_, replyTo, _ := strings.Cut(frame, "reply-to:")
	replyTo, _, _ = strings.Cut(replyTo, "\n")
	_, err = fmt.Fprintf(socket, "SEND\ndestination:%s\ncolour:red\n\nanswer\x00", replyTo)
	must(t, err)
	m := replies.next()
	same(t, "the answer", [2]any{m.Value, m.ApplicationProperties["colour"]}, [2]any{"answer", "red"})
}
