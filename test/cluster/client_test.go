package cluster_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// client is an AMQP 0-9-1 channel in confirm mode, on a connection of its own.
type client struct {
	*amqp.Channel
	t       *testing.T
	conn    *amqp.Connection
	returns chan amqp.Return
}

func (b *broker) connect() *client { return dial(b.t, b.URL()) }

func dial(t *testing.T, url string) *client {
	t.Helper()
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.Confirm(false))
	return &client{ch, t, conn, ch.NotifyReturn(make(chan amqp.Return, 1))}
}

func (c *client) disconnect() { must(c.t, c.conn.Close()) }

func (c *client) declare(queue string, args amqp.Table) *client {
	c.t.Helper()
	_, err := c.QueueDeclare(queue, true, false, false, false, args)
	must(c.t, err)
	return c
}

func (c *client) exclusive() string {
	c.t.Helper()
	q, err := c.QueueDeclare("", false, false, true, false, nil)
	must(c.t, err)
	return q.Name
}

// send publishes persistent messages to a queue, and waits for their confirms.
func (c *client) send(queue string, bodies ...string) { c.sendWith("", queue, nil, bodies...) }

func (c *client) sendWith(exchange, key string, headers amqp.Table, bodies ...string) {
	c.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for _, body := range bodies {
		confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: headers, Body: []byte(body)})
		must(c.t, err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		c.await(confirm)
	}
}

func (c *client) await(confirm *amqp.DeferredConfirmation) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), harness.Patience)
	defer cancel()
	if acked, err := confirm.WaitContext(ctx); !acked {
		c.t.Fatalf("message %d was not confirmed: %v", confirm.DeliveryTag, err)
	}
}

// routes publishes "probe", and reports whether any queue took it.
func (c *client) routes(exchange, key string) bool {
	c.t.Helper()
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, true, false, amqp.Publishing{Body: []byte("probe")})
	must(c.t, err)
	c.await(confirm)
	select {
	case <-c.returns: // A return comes before its confirm.
		return false
	default:
		return true
	}
}

func numbers(first, end int) (bodies []string) {
	for n := first; n < end; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

// inbox is the bodies that a consumer of any protocol has acknowledged.
type inbox struct {
	t      *testing.T
	bodies chan string
}

func newInbox(t *testing.T) inbox { return inbox{t, make(chan string, 1<<14)} }

// subscribe returns deliveries that the caller must acknowledge.
func (c *client) subscribe(queue string, prefetch int) <-chan amqp.Delivery {
	c.t.Helper()
	must(c.t, c.Qos(prefetch, 0, false))
	deliveries, err := c.Consume(queue, "", false, false, false, false, nil)
	must(c.t, err)
	return deliveries
}

func (c *client) consume(queue string) inbox { return c.consumeAt(queue, 100, 0) }

// consumeAt spends work on each message.
func (c *client) consumeAt(queue string, prefetch int, work time.Duration) inbox {
	c.t.Helper()
	in, deliveries := newInbox(c.t), c.subscribe(queue, prefetch)
	go func() {
		for d := range deliveries {
			if time.Sleep(work); d.Ack(false) == nil {
				in.bodies <- string(d.Body)
			}
		}
	}()
	return in
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case item, open := <-from:
		if !open {
			t.Fatal("the consumer was closed")
		}
		return item
	case <-time.After(harness.Patience):
		t.Fatalf("no delivery within %v", harness.Patience)
		panic("unreachable")
	}
}

// expect requires these bodies next, in this order.
func (in inbox) expect(bodies ...string) {
	in.t.Helper()
	for _, want := range bodies {
		if got := receive(in.t, in.bodies); got != want {
			in.t.Fatalf("received %.40q, want %.40q", got, want)
		}
	}
}

// shares requires each of the bodies once, and returns how many each inbox got.
func shares(t *testing.T, bodies []string, inboxes ...inbox) []int {
	t.Helper()
	missing, counts := map[string]bool{}, make([]int, len(inboxes))
	for _, body := range bodies {
		missing[body] = true
	}
	harness.Eventually(t, "all the messages", func() bool {
		for i, in := range inboxes {
			for ; len(in.bodies) > 0; counts[i]++ {
				body := <-in.bodies
				if !missing[body] {
					t.Fatalf("received %.40q, which is repeated or was never sent", body)
				}
				delete(missing, body)
			}
		}
		return len(missing) == 0
	})
	return counts
}

func requireEven(t *testing.T, counts []int, total int) {
	t.Helper()
	if even := total / len(counts); slices.Min(counts) < even*9/10 || slices.Max(counts) > even*11/10 {
		t.Errorf("the shares are %v, want each within 10%% of %d", counts, even)
	}
}

// stomp is a STOMP connection.
type stomp struct {
	inbox
	socket   net.Conn
	receipts chan string
}

func (b *broker) stomp(connectHeaders ...string) *stomp {
	b.t.Helper()
	socket, err := net.Dial("tcp", b.auto)
	must(b.t, err)
	b.t.Cleanup(func() { _ = socket.Close() })
	s := &stomp{newInbox(b.t), socket, make(chan string, 1)}
	go s.read()
	s.do("CONNECT", "", append(connectHeaders, "accept-version:1.2", "host:/")...)
	return s
}

// do sends a frame and waits for its answer.
func (s *stomp) do(command, body string, headers ...string) *stomp {
	s.t.Helper()
	_, err := fmt.Fprintf(s.socket, "%s\nreceipt:r\n%s\n\n%s\x00", command, strings.Join(headers, "\n"), body)
	must(s.t, err)
	if answer := receive(s.t, s.receipts); strings.HasPrefix(answer, "ERROR") {
		s.t.Fatalf("%s was answered by %q", command, answer)
	}
	return s
}

func (s *stomp) subscribe(destination string, headers ...string) *stomp {
	s.t.Helper()
	return s.do("SUBSCRIBE", "", append(headers, "id:1", "ack:client-individual", "destination:"+destination)...)
}

func (s *stomp) read() {
	defer close(s.receipts)
	for in := bufio.NewReader(s.socket); ; {
		frame, err := in.ReadString(0)
		if err != nil {
			return
		}
		head, body, _ := strings.Cut(strings.TrimLeft(frame[:len(frame)-1], "\n"), "\n\n")
		if !strings.HasPrefix(head, "MESSAGE") {
			s.receipts <- head
			continue
		}
		_, id, _ := strings.Cut(head, "\nack:")
		id, _, _ = strings.Cut(id, "\n")
		if _, err := fmt.Fprintf(s.socket, "ACK\nid:%s\n\n\x00", id); err == nil {
			s.bodies <- body
		}
	}
}
