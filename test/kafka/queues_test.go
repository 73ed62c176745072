package kafka

import (
	"bufio"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/test/harness"
)

// This file tests streams together with exchanges, queues and their protocols.

func (s site) declare(ch *amqp.Channel, name string, args amqp.Table) string {
	s.t.Helper()
	_, err := ch.QueueDeclare(name, true, false, false, false, args)
	s.must(err)
	return name
}

func (s site) publish(ch *amqp.Channel, exchange, key string, all ...amqp.Publishing) {
	s.t.Helper()
	s.must(ch.Confirm(false))
	for _, m := range all {
		confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
		s.must(err)
		s.want(fmt.Sprint(confirmation.WaitContext(s.ctx)), "true <nil>")
	}
}

// subscribe returns what waits for a number of deliveries, and acknowledges them.
func (s site) subscribe(queue string, args amqp.Table) func(count int) []amqp.Delivery {
	s.t.Helper()
	ch := s.Channel(s.t)
	s.must(ch.Qos(50, 0, false))
	deliveries, err := ch.Consume(queue, "", false, false, false, false, args)
	s.must(err)
	return func(count int) (all []amqp.Delivery) {
		s.t.Helper()
		for len(all) < count {
			select {
			case d := <-deliveries:
				s.must(d.Ack(false))
				all = append(all, d)
			case <-s.ctx.Done():
				s.t.Fatalf("%d messages of %d came from %s", len(all), count, queue)
			}
		}
		return all
	}
}

func bodies(all []amqp.Delivery) (texts []string) {
	for _, d := range all {
		texts = append(texts, string(d.Body))
	}
	return texts
}

func TestAnExchangeFeedsKafkaConsumers(t *testing.T) {
	s := shared(t)
	topic, ch := s.topic(unique("log"), 1), s.Channel(t)
	s.must(ch.QueueBind(topic, topic+".*", "amq.topic", false, nil))
	s.publish(ch, "amq.topic", topic+".eu", amqp.Publishing{Body: []byte("hello"), CorrelationId: "c1", Headers: amqp.Table{"n": int32(7)}})
	r := s.read(topic, 1)[0]
	s.want(fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers), topic+".eu hello [{n 7} {correlation-id c1}]")
	d := s.subscribe(topic, amqp.Table{"x-stream-offset": "first"})(1)[0]
	s.want(fmt.Sprintf("%#v %s %s", d.Headers, d.CorrelationId, d.RoutingKey), `amqp091.Table{"n":7, "x-stream-offset":0} c1 `+topic+".eu")
}

func TestQueueConsumersReadAStreamFromAnOffset(t *testing.T) {
	s := shared(t)
	name, c := s.declare(s.Channel(t), unique("log"), amqp.Table{"x-queue-type": "stream"}), s.client(kgo.ProducerLinger(0))
	for i, value := range numbers(4) {
		s.must(c.ProduceSync(s.ctx, &kgo.Record{Topic: name, Value: []byte(value), Timestamp: time.Now().Add(time.Duration(i-3) * time.Hour)}).FirstErr())
	}
	aborter := s.client(kgo.TransactionalID(name))
	s.must(aborter.BeginTransaction())
	readers := map[string]func(int) []amqp.Delivery{}
	for want, offset := range map[string]any{"01234": "first", "1234": int64(1), "234": "90m", "34": "last", "4": "next"} {
		readers[want] = s.subscribe(name, amqp.Table{"x-stream-offset": offset})
	}
	s.must(s.produce(aborter, name, "aborted"))
	s.must(aborter.EndTransaction(s.ctx, kgo.TryAbort))
	s.must(s.produce(c, name, "4"))
	for want, take := range readers {
		s.want(strings.Join(bodies(take(len(want))), ""), want)
	}

	conn, err := amqp10.Dial(s.ctx, s.URL(), nil)
	s.must(err)
	defer func() { _ = conn.Close() }()
	session, err := conn.NewSession(s.ctx, nil)
	s.must(err)
	receiver, err := session.NewReceiver(s.ctx, "/queues/"+name, &amqp10.ReceiverOptions{Filters: []amqp10.LinkFilter{amqp10.NewLinkFilter("rabbitmq:stream-offset-spec", 0, uint64(2))}})
	s.must(err)
	m, err := receiver.Receive(s.ctx, nil)
	s.must(err)
	s.want(string(m.GetData()), "2")

	socket, err := net.Dial("tcp", s.Address("stomp"))
	s.must(err)
	defer func() { _ = socket.Close() }()
	s.must(socket.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = fmt.Fprintf(socket, "CONNECT\naccept-version:1.2\n\n\x00SUBSCRIBE\nid:1\ndestination:/queue/%s\nack:client\nprefetch-count:5\nx-stream-offset:offset=3\n\n\x00", name)
	s.must(err)
	frames := bufio.NewReader(socket)
	_, _ = frames.ReadString(0)
	if frame, err := frames.ReadString(0); !regexp.MustCompile("(?s)MESSAGE.*\nx-stream-offset:3\n.*\n3\x00").MatchString(frame) {
		t.Errorf("STOMP got %q (%v)", frame, err)
	}
}

func TestAStreamIsNoQueue(t *testing.T) {
	s := shared(t)
	topic, queue := s.topic(unique("log"), 1), s.declare(s.Channel(t), unique("queue"), nil)
	_, _, got := s.Channel(t).Get(topic, true)
	_, purged := s.Channel(t).QueuePurge(topic, false)
	_, declared := s.Channel(t).QueueDeclare(topic, true, false, false, false, nil)
	_, limited := s.Channel(t).QueueDeclare(unique("log"), true, false, false, false, amqp.Table{"x-queue-type": "stream", "x-message-ttl": int32(5)})
	_, consumed := s.Channel(t).Consume(queue, "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
	for i, err := range []error{got, purged, declared, limited, consumed} {
		if err == nil || !strings.Contains(err.Error(), "stream") {
			t.Errorf("case %d: got %v, want a refusal that speaks of streams", i, err)
		}
	}
	s.refused(s.produce(s.client(kgo.AllowAutoTopicCreation()), queue, "v"), kerr.InvalidTopicException)
}

func TestAPolicyPublishesEachRecordOnceThroughCrashes(t *testing.T) {
	s := own(t, "")
	s.declare(s.Channel(t), "orders", nil)
	s.API(t, "PUT", "policies/%2F/feed", `{"pattern":"^log$","apply-to":"streams","definition":{"publish-exchange":"amq.default","publish-routing-key":"orders"}}`, nil)
	s.produceThrough(s.topic("log", 1), s.crash, s.crash)
	s.must(s.produce(s.client(), "log", "end"))
	count := s.stored("log")
	if got := bodies(s.subscribe("orders", nil)(count)); fmt.Sprint(got) != fmt.Sprint(append(numbers(count-1), "end")) {
		t.Errorf("the queue does not hold the %d records once each, in order", count)
	}
}

func TestAPolicyWaitsForAFullQueue(t *testing.T) {
	s := shared(t)
	topic, queue := s.topic(unique("log"), 1), s.declare(s.Channel(t), unique("short"), amqp.Table{"x-max-length": int32(10), "x-overflow": "reject-publish"})
	s.must(s.produce(s.client(), topic, numbers(100)...))
	s.API(t, "PUT", "policies/%2F/"+topic, `{"pattern":"^`+topic+`$","definition":{"publish-exchange":"amq.default","publish-routing-key":"`+queue+`"}}`, nil)
	var groups []struct {
		Name string
		Lag  int
	}
	harness.Eventually(t, "the policy to fill the queue", func() bool {
		s.API(t, "GET", "stream-groups?protocol=policy", "", &groups)
		return strings.Contains(fmt.Sprint(groups), "{"+topic+" 90}")
	})
	s.want(bodies(s.subscribe(queue, nil)(100)), fmt.Sprint(numbers(100)))
}

func TestRecordsCrossALinkBothWaysAndDoNotGoRound(t *testing.T) {
	t.Parallel()
	o := options("")
	o.Name = "near"
	near := at(t, harness.Serve(t, o))
	o.Name, o.Config = "far", harness.LinkTo(near.Weft)
	far := at(t, harness.Serve(t, o))
	for _, s := range []site{near, far} {
		s.must(s.Channel(t).QueueBind(s.topic("log", 1), "", "amq.fanout", false, nil))
		s.API(t, "PUT", "policies/%2F/feed", `{"pattern":"^log$","definition":{"publish-exchange":"amq.fanout"}}`, nil)
	}
	for s, other := range map[site]site{near: far, far: near} {
		// Bindings travel in order, so once this one is known the stream's is.
		ch, probe := s.Channel(t), unique("probe")
		s.must(ch.QueueBind(s.declare(ch, probe, nil), probe, "amq.direct", false, nil))
		harness.Eventually(t, "the link", func() bool {
			var answer struct{ Routed bool }
			other.API(t, "POST", "exchanges/%2F/amq.direct/publish", `{"routing_key":"`+probe+`","payload":"","payload_encoding":"string","properties":{}}`, &answer)
			return answer.Routed
		})
	}
	var want []string
	for _, s := range []site{near, far, near} {
		want = append(want, unique("record"))
		s.must(s.produce(s.client(), "log", want[len(want)-1]))
		near.want(values(near.read("log", len(want))), fmt.Sprint(want))
		far.want(values(far.read("log", len(want))), fmt.Sprint(want))
	}
}
