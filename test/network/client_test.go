package network_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// probe is the body that routes publishes. An inbox's expect passes over it.
const probe = "probe"

// client is one channel in confirm mode, on a connection of its own. Its
// methods end the test on an error.
type client struct {
	*amqp.Channel
	t       *testing.T
	conn    *amqp.Connection
	returns chan amqp.Return
}

func connect(t *testing.T, w *harness.Weft) *client {
	t.Helper()
	return connectTo(t, w.URL())
}

func connectTo(t *testing.T, url string) *client {
	t.Helper()
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.Confirm(false))
	return &client{Channel: ch, t: t, conn: conn, returns: ch.NotifyReturn(make(chan amqp.Return, 1))}
}

func (c *client) disconnect() {
	c.t.Helper()
	must(c.t, c.conn.Close())
}

// declare makes a durable queue.
func (c *client) declare(queue string, args amqp.Table) *client {
	c.t.Helper()
	_, err := c.QueueDeclare(queue, true, false, false, false, args)
	must(c.t, err)
	return c
}

func (c *client) declareExclusive() string {
	c.t.Helper()
	q, err := c.QueueDeclare("", false, true, true, false, nil)
	must(c.t, err)
	return q.Name
}

func (c *client) bind(queue, exchange, key string) {
	c.t.Helper()
	must(c.t, c.QueueBind(queue, key, exchange, false, nil))
}

// depth returns the messages ready in this broker's part of a queue.
func (c *client) depth(queue string) int {
	c.t.Helper()
	q, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	must(c.t, err)
	return q.Messages
}

// send publishes persistent messages, and returns once all are confirmed.
func (c *client) send(exchange, key string, bodies ...string) {
	c.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for _, body := range bodies {
		confirms = append(confirms, c.publish(exchange, key, false, persistent(body)))
	}
	for _, confirm := range confirms {
		c.awaitConfirm(confirm)
	}
}

// routes publishes a probe, and reports whether any queue took it.
func (c *client) routes(exchange, key string) bool {
	c.t.Helper()
	c.awaitConfirm(c.publish(exchange, key, true, amqp.Publishing{Body: []byte(probe)}))
	select {
	case <-c.returns: // A return comes before its confirm.
		return false
	default:
		return true
	}
}

func (c *client) publish(exchange, key string, mandatory bool, message amqp.Publishing) *amqp.DeferredConfirmation {
	c.t.Helper()
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, mandatory, false, message)
	must(c.t, err)
	return confirm
}

func (c *client) awaitConfirm(confirm *amqp.DeferredConfirmation) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), harness.Patience)
	defer cancel()
	if acked, err := confirm.WaitContext(ctx); !acked {
		c.t.Fatalf("message %d was not confirmed: %v", confirm.DeliveryTag, err)
	}
}

// exists reports whether the broker has a part of the queue.
func (c *client) exists(queue string) bool {
	c.t.Helper()
	ch, err := c.conn.Channel()
	must(c.t, err)
	_, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	if refusal := new(amqp.Error); errors.As(err, &refusal) && refusal.Code == amqp.NotFound {
		return false
	}
	must(c.t, errors.Join(err, ch.Close()))
	return true
}

func persistent(body string) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
}

// numbers returns the bodies from first up to, and not including, end.
func numbers(first, end int) []string {
	var bodies []string
	for n := first; n < end; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

// inbox is a consumer.
type inbox struct {
	t          *testing.T
	deliveries <-chan amqp.Delivery
}

func (c *client) consume(queue string, prefetch int) inbox {
	c.t.Helper()
	must(c.t, c.Qos(prefetch, 0, false))
	deliveries, err := c.Consume(queue, "", false, false, false, false, nil)
	must(c.t, err)
	return inbox{c.t, deliveries}
}

// hold returns the next delivery without acknowledging it.
func (in inbox) hold() amqp.Delivery {
	in.t.Helper()
	select {
	case d, open := <-in.deliveries:
		if !open {
			in.t.Fatal("the consumer was closed")
		}
		return d
	case <-time.After(harness.Patience):
		in.t.Fatalf("no delivery within %v", harness.Patience)
		panic("unreachable")
	}
}

// next acknowledges and returns the next delivery.
func (in inbox) next() amqp.Delivery {
	in.t.Helper()
	d := in.hold()
	must(in.t, d.Ack(false))
	return d
}

// expect requires these bodies next, in this order.
func (in inbox) expect(bodies ...string) {
	in.t.Helper()
	for _, want := range bodies {
		got := probe
		for got == probe {
			got = string(in.next().Body)
		}
		if got != want {
			in.t.Fatalf("received %q, want %q", got, want)
		}
	}
}

// expectInAnyOrder requires these bodies next, each once.
func (in inbox) expectInAnyOrder(bodies ...string) {
	in.t.Helper()
	for missing := slices.Clone(bodies); len(missing) > 0; {
		got := string(in.next().Body)
		i := slices.Index(missing, got)
		if i < 0 {
			in.t.Fatalf("received %q, which is repeated or was never sent", got)
		}
		missing = slices.Delete(missing, i, i+1)
	}
}

// merge returns one inbox for the deliveries of several, which ConsumerTag tells apart.
func merge(t *testing.T, inboxes ...inbox) inbox {
	merged := make(chan amqp.Delivery)
	for _, in := range inboxes {
		go func() {
			for d := range in.deliveries {
				select {
				case merged <- d:
				case <-t.Context().Done():
				}
			}
		}()
	}
	return inbox{t, merged}
}
