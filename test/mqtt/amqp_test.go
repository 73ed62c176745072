package mqtt_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func channel(t *testing.T, w *harness.Weft, bindings ...string) (ch *amqp.Channel, queue string, deliveries <-chan amqp.Delivery) {
	ch = w.Channel(t)
	q, err := ch.QueueDeclare("", false, true, true, false, nil)
	must(t, err)
	for _, key := range bindings {
		must(t, ch.QueueBind(q.Name, key, "amq.topic", false, nil))
	}
	deliveries, err = ch.Consume(q.Name, "", true, false, false, false, nil)
	must(t, err)
	return ch, q.Name, deliveries
}

func TestBesideAMQP(t *testing.T) {
	t.Parallel()
	const rules = `
[[composite]]
topic = "orders.new"
forward = [{ topic = "audit.orders" }]
`
	together(t, harness.Serve(t, options("", rules)), map[string]func(*testing.T, *harness.Weft){
		"an AMQP client answers a request":        requestToAMQP,
		"an MQTT client answers a request":        requestFromAMQP,
		"a bound stream keeps what devices send":  boundStream,
		"a composite topic forwards":              composite,
		"a queue that refuses is no false PUBACK": refusingQueue,
	})
}

func requestToAMQP(t *testing.T, w *harness.Weft) {
	topic, correlation := unique(), "\x00\xff\x01"
	ch, _, requests := channel(t, w, topic+".v1/2.*")
	c := connect(t, w.Address("mqtt"), paho.Connect{}).subscribe(topic+"/answers.in", 1)
	c.put(paho.Publish{Topic: topic + "/v1.2/x", Payload: []byte("{}"), Properties: &paho.PublishProperties{
		ContentType: "application/json", CorrelationData: []byte(correlation), ResponseTopic: topic + "/answers.in", MessageExpiry: new(uint32(60)),
		User: paho.UserProperties{{Key: "site", Value: "north"}, {Key: "site", Value: "second"}},
	}})
	d := receive(t, requests)
	if got := fmt.Sprint(d.ContentType, " ", d.Expiration, " ", d.Headers, " ", d.DeliveryMode); got != "application/json 60000 map[site:north] 2" {
		t.Errorf("the request has %s", got)
	}
	must(t, ch.Publish("", d.ReplyTo, false, false, amqp.Publishing{CorrelationId: d.CorrelationId, Body: []byte("answer")}))
	if m := c.expect("answer"); string(m.Properties.CorrelationData) != correlation || m.QoS != 0 {
		t.Errorf("the answer is %v", m)
	}
}

func requestFromAMQP(t *testing.T, w *harness.Weft) {
	topic := unique()
	ch, queue, answers := channel(t, w)
	c := connect(t, w.Address("mqtt"), paho.Connect{}).subscribe(topic+"/#", 2)
	must(t, ch.Publish("amq.topic", topic+".#.a+\x00\xff", false, false, amqp.Publishing{
		DeliveryMode: amqp.Persistent, ReplyTo: queue, CorrelationId: "7", ContentType: "text/plain", Expiration: "59500", Body: []byte("request"),
		Headers: amqp.Table{"n": int32(3), "nul\x00": "a\x00b", "huge": strings.Repeat("x", 70_000)},
	}))
	m := c.expect("request")
	p := m.Properties
	if got, want := fmt.Sprint(m.Topic, " ", m.QoS, *p.PayloadFormat, p.User), topic+"/%23/a%2B%00%FF 1 1 [{n 3} {nul\ufffd a\ufffdb}]"; got != want || *p.MessageExpiry-30 > 30 {
		t.Errorf("got %q with %d s left, want %q", got, *p.MessageExpiry, want)
	}
	answer := paho.Publish{Topic: p.ResponseTopic, QoS: 1, Payload: []byte("answer"), Properties: &paho.PublishProperties{CorrelationData: p.CorrelationData}}
	c.put(answer)
	if d := receive(t, answers); d.CorrelationId != "7" || string(d.Body) != "answer" {
		t.Errorf("the answer is %+v", d)
	}
	_, err := ch.QueueDelete(queue, false, false, false)
	if must(t, err); c.send(answer) >= 0x80 {
		t.Error("the responder is refused because its requester has gone")
	}
}

func boundStream(t *testing.T, w *harness.Weft) {
	stream := unique()
	ch := w.Channel(t)
	_, err := ch.QueueDeclare(stream, true, false, false, false, amqp.Table{"x-queue-type": "stream"})
	must(t, errors.Join(err, ch.QueueBind(stream, stream+".*.heat", "amq.topic", false, nil), ch.Qos(10, 0, false)))
	c := connect(t, w.Address("mqtt"), paho.Connect{})
	for qos := range byte(3) {
		properties := &paho.PublishProperties{User: paho.UserProperties{{Key: "unit", Value: "C"}}}
		for _, kind := range []string{"light", "heat"} {
			c.send(paho.Publish{Topic: fmt.Sprint(stream, "/", qos, "/", kind), QoS: qos, Payload: []byte{0xff, qos}, Properties: properties})
		}
	}
	records, err := ch.Consume(stream, "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
	must(t, err)
	for qos := range byte(3) {
		d := receive(t, records)
		if got, want := fmt.Sprint(d.Headers["x-stream-offset"], d.Body, d.Headers["unit"], d.RoutingKey), fmt.Sprint(qos, []byte{0xff, qos}, "C", stream, ".", qos, ".heat"); got != want {
			t.Errorf("the stream has %s, want %s", got, want)
		}
	}
}

func composite(t *testing.T, w *harness.Weft) {
	c := connect(t, w.Address("mqtt"), paho.Connect{}).subscribe("audit/+", 1)
	c.publish("orders/new", "order")
	if m := c.expect("order"); m.Topic != "audit/orders" {
		t.Errorf("the topic is %q", m.Topic)
	}
}

func refusingQueue(t *testing.T, w *harness.Weft) {
	topic := unique()
	ch := w.Channel(t)
	_, err := ch.QueueDeclare(topic, true, false, false, false, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	must(t, err)
	must(t, ch.QueueBind(topic, topic, "amq.topic", false, nil))
	c := connect(t, w.Address("mqtt"), lasting(unique()))
	c.publish(topic, "fits")
	for qos := byte(1); qos <= 2; qos++ {
		if reason := c.send(paho.Publish{Topic: topic, QoS: qos}); reason != 0x97 {
			t.Errorf("QoS %d: the reason is %#x", qos, reason)
		}
	}
}
