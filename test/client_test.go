package test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// client is one channel, whose helpers fail the test on any error.
type client struct {
	*amqp.Channel
	t          *testing.T
	address    string
	conn       *amqp.Connection
	closed     chan *amqp.Error
	confirming bool
}

func connect(t *testing.T, address string) *client {
	t.Helper()
	return connectAs(t, "guest:guest", address, "")
}

func connectAs(t *testing.T, login, address, vhost string) *client {
	t.Helper()
	conn, err := amqp.Dial("amqp://" + login + "@" + address + "/" + vhost)
	if err != nil {
		t.Fatal(err)
	}
	return clientOf(t, conn, address)
}

func clientOf(t *testing.T, conn *amqp.Connection, address string) *client {
	t.Helper()
	// The library's calls take no deadline, so a broker that never answers is cut off here.
	const lifetime = 10 * harness.Patience
	hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }
	watchdog := time.AfterFunc(lifetime, hangUp)
	t.Cleanup(func() {
		watchdog.Stop()
		hangUp()
	})
	return (&client{t: t, conn: conn, address: address}).newChannel()
}

func (c *client) newChannel() *client {
	c.t.Helper()
	ch, err := c.conn.Channel()
	c.must(err)
	return &client{Channel: ch, t: c.t, address: c.address, conn: c.conn, closed: ch.NotifyClose(make(chan *amqp.Error, 1))}
}

func (c *client) newConnection() *client {
	c.t.Helper()
	return connect(c.t, c.address)
}

func (c *client) url() string { return "amqp://guest:guest@" + c.address + "/" }

func (c *client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func uniqueName() string { return "test-" + rand.Text()[:10] }

// queue declares a durable queue with a new name, and returns the name.
func (c *client) queue(args amqp.Table) string {
	c.t.Helper()
	name := uniqueName()
	c.must(errorOf(c.QueueDeclare(name, true, false, false, false, args)))
	return name
}

// exchange declares a durable exchange with a new name, and returns the name.
func (c *client) exchange(kind string, args amqp.Table) string {
	c.t.Helper()
	name := uniqueName()
	c.must(c.ExchangeDeclare(name, kind, true, false, false, false, args))
	return name
}

// boundQueue declares a queue and binds it.
func (c *client) boundQueue(exchange, key string, args amqp.Table) string {
	c.t.Helper()
	queue := c.queue(nil)
	c.must(c.QueueBind(queue, key, exchange, false, args))
	return queue
}

func persistent(body string) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
}

func withHeaders(body string, headers amqp.Table) amqp.Publishing {
	m := persistent(body)
	m.Headers = headers
	return m
}

// start publishes in confirm mode, and does not wait.
func (c *client) start(exchange, key string, m amqp.Publishing) *amqp.DeferredConfirmation {
	c.t.Helper()
	if !c.confirming {
		c.must(c.Confirm(false))
		c.confirming = true
	}
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, m)
	c.must(err)
	return confirm
}

// acked waits for a confirm, and reports whether it was positive.
func (c *client) acked(confirm *amqp.DeferredConfirmation) bool {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	ack, err := confirm.WaitContext(ctx)
	c.must(err)
	return ack
}

// publish sends messages and waits until all are confirmed.
func (c *client) publish(exchange, key string, messages ...amqp.Publishing) {
	c.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for _, m := range messages {
		confirms = append(confirms, c.start(exchange, key, m))
	}
	for i, confirm := range confirms {
		if !c.acked(confirm) {
			c.t.Fatalf("message %d was not confirmed (channel closed: %v)", i, c.IsClosed())
		}
	}
}

// send puts persistent, confirmed messages in a queue.
func (c *client) send(queue string, bodies ...string) {
	c.t.Helper()
	var messages []amqp.Publishing
	for _, body := range bodies {
		messages = append(messages, persistent(body))
	}
	c.publish("", queue, messages...)
}

// get waits for a message by basic.get, and leaves it unacknowledged.
func (c *client) get(queue string) (d amqp.Delivery) {
	c.t.Helper()
	harness.Eventually(c.t, "a message in "+queue, func() (ok bool) {
		var err error
		d, ok, err = c.Get(queue, false)
		c.must(err)
		return ok
	})
	return d
}

// expectQueue takes exactly these bodies, in order, and finds the queue empty after them.
func (c *client) expectQueue(queue string, bodies ...string) []amqp.Delivery {
	c.t.Helper()
	var got []amqp.Delivery
	for range bodies {
		got = append(got, c.get(queue))
		c.must(got[len(got)-1].Ack(false))
	}
	extra, more, err := c.Get(queue, true)
	c.must(err)
	if more {
		got = append(got, extra)
	}
	c.expectBodies(got, bodies)
	return got
}

func (c *client) expectBodies(got []amqp.Delivery, want []string) {
	c.t.Helper()
	var bodies []string
	for _, d := range got {
		bodies = append(bodies, string(d.Body))
	}
	if !slices.Equal(bodies, want) {
		c.t.Fatalf("got the messages %.40q, want %.40q", bodies, want)
	}
}

// consume starts a consumer that must acknowledge. Its tag is the queue's name.
func (c *client) consume(queue string, prefetch int, args amqp.Table) <-chan amqp.Delivery {
	c.t.Helper()
	c.must(c.Qos(prefetch, 0, false))
	deliveries, err := c.Consume(queue, queue, false, false, false, false, args)
	c.must(err)
	return deliveries
}

// expectDeliveries waits for these bodies, in order, and leaves them unacknowledged.
func (c *client) expectDeliveries(deliveries <-chan amqp.Delivery, bodies ...string) []amqp.Delivery {
	c.t.Helper()
	var got []amqp.Delivery
	for range bodies {
		got = append(got, next(c.t, deliveries))
	}
	c.expectBodies(got, bodies)
	return got
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case received, open := <-from:
		if !open {
			t.Fatalf("closed while waiting for a %T", value)
		}
		return received
	case <-time.After(harness.Patience):
		t.Fatalf("no %T came within %v", value, harness.Patience)
		return value
	}
}

func (c *client) inspect(queue string) amqp.Queue {
	c.t.Helper()
	state, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	c.must(err)
	return state
}

// awaitReady waits until exactly n messages wait in the queue.
func (c *client) awaitReady(queue string, n int) {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprintf("%d ready messages in %s", n, queue), func() bool { return c.inspect(queue).Messages == n })
}

// awaitNotFound waits until a passive declaration is answered with 404.
func (c *client) awaitNotFound(what string, declare func(*client) error) {
	c.t.Helper()
	harness.Eventually(c.t, what+" to go", func() bool {
		probe := c.newChannel()
		defer func() { _ = probe.Close() }()
		refusal, ok := errors.AsType[*amqp.Error](declare(probe))
		return ok && refusal.Code == amqp.NotFound
	})
}

func (c *client) awaitQueueGone(queue string) {
	c.t.Helper()
	c.awaitNotFound("queue "+queue, func(probe *client) error {
		return errorOf(probe.QueueDeclarePassive(queue, true, false, false, false, nil))
	})
}

func (c *client) awaitExchangeGone(exchange string) {
	c.t.Helper()
	c.awaitNotFound("exchange "+exchange, func(probe *client) error {
		return probe.ExchangeDeclarePassive(exchange, "direct", true, false, false, false, nil)
	})
}

// expectRefusal waits for the broker to close the channel, or its connection,
// with this code and a text that begins so. The error of the call that
// provoked it says the same or nothing, and is taken only to read well.
func (c *client) expectRefusal(_ error, code int, text string) {
	c.t.Helper()
	if got := next(c.t, c.closed); got.Code != code || !strings.HasPrefix(got.Reason, text) {
		c.t.Errorf("closed with %d %q\nwant        %d %q", got.Code, got.Reason, code, text)
	}
}

func numbered(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, fmt.Sprint(i))
	}
	return bodies
}
