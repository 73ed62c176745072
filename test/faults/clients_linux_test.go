//go:build interop

package faults

import (
	"context"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	redialPause   = 50 * time.Millisecond
	tick          = 20 * time.Millisecond // Between a publisher's bursts.
	confirmWindow = 256
)

// client connects again and again, each time to any of its nodes.
type client struct {
	clock clock
	nodes []*node
	queue string
	// heartbeat is how patient it is with a node that has gone silent.
	heartbeat time.Duration

	progress atomic.Int64 // The Time of its latest delivery, or of its latest send that was confirmed.
	trouble  atomic.Pointer[error]
}

// run calls use with a channel of each new connection, until ctx ends.
func (c *client) run(ctx context.Context, use func(ch *amqp.Channel, node string, opened Time) error) {
	c.redial(ctx, func(n *node) error { return c.connect(ctx, n, use) })
}

func (c *client) redial(ctx context.Context, connect func(*node) error) {
	for ctx.Err() == nil {
		err := connect(c.nodes[rand.IntN(len(c.nodes))])
		if c.trouble.Store(&err); err != nil {
			time.Sleep(redialPause)
		}
	}
}

func (c *client) connect(ctx context.Context, n *node, use func(*amqp.Channel, string, Time) error) error {
	opened := c.clock.now()
	socket, err := amqp.DefaultDial(c.heartbeat)("tcp", n.AMQP)
	if err != nil {
		return err
	}
	hangUp := func() { _ = socket.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	connection, err := amqp.DialConfig("amqp://"+n.AMQP, amqp.Config{
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: user, Password: password}}, Heartbeat: c.heartbeat,
		Dial: func(string, string) (net.Conn, error) { return socket, nil },
	})
	if err != nil {
		return err
	}
	ch, err := connection.Channel()
	if err != nil {
		return err
	}
	return use(ch, n.Name, opened)
}

// publisher sends new messages at a steady pace, and never the same one twice.
type publisher struct {
	client
	id    int
	burst int // Messages in each tick.
	// replays, if it is set, is the numbers that it sends in turn, in place of new ones.
	replays []int

	connections int
	sends       []Send
	confirmed   atomic.Int64
}

// next notes a send that is about to begin, and returns its body.
func (p *publisher) next(node string) []byte {
	p.sends = append(p.sends, Send{Connection: p.connections, Node: node, At: p.clock.now()})
	number := len(p.sends) - 1
	if p.replays != nil {
		number = p.replays[number%len(p.replays)]
	}
	return Body(ID{p.id, number})
}

func (p *publisher) confirm(number int) {
	send := &p.sends[number]
	send.Confirmed = p.clock.now()
	p.progress.Store(int64(send.At))
	p.confirmed.Add(1)
}

func (p *publisher) publish(ch *amqp.Channel, node string, _ Time) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	p.connections++
	confirms := ch.NotifyPublish(make(chan amqp.Confirmation, confirmWindow))
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for first, unanswered := len(p.sends), 0; ; {
		select {
		case confirm, open := <-confirms:
			if !open {
				return amqp.ErrClosed
			}
			if unanswered--; confirm.Ack {
				p.confirm(first + int(confirm.DeliveryTag) - 1)
			}
		case <-ticker.C:
			for range min(p.burst, confirmWindow-unanswered) {
				body := p.next(node)
				unanswered++
				if ch.Publish("", p.queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}) != nil {
					ticker.Stop() // Confirms that came before the end still count.
					break
				}
			}
		}
	}
}

// consumer acknowledges in runs, and now and then closes its channel in good order.
type consumer struct {
	client
	exclusive bool
	prefetch  int
	pause     time.Duration // After each message.
	// last, if it is set, is called with each delivery and ends the session by returning true.
	last func(Delivery) bool

	sessions []Session
}

func (c *consumer) consume(ch *amqp.Channel, node string, opened Time) error {
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := ch.Qos(c.prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(c.queue, "", false, c.exclusive, false, false, nil)
	if err != nil {
		return err
	}
	c.sessions = append(c.sessions, Session{Queue: c.queue, Node: node, Exclusive: c.exclusive, Opened: opened})
	s := &c.sessions[len(c.sessions)-1]
	const longestSession = 6 * time.Second
	leave := opened + rand.N(longestSession)
	for d := range deliveries {
		id, altered := Identify(d.Body)
		now := c.clock.now()
		read := Delivery{ID: id, At: now, Redelivered: d.Redelivered, Altered: altered}
		s.Deliveries = append(s.Deliveries, read)
		c.progress.Store(int64(now))
		leaving := c.last != nil && c.last(read) || now > leave
		if leaving || len(s.Deliveries)%(c.prefetch/4) == 0 {
			if err := d.Ack(true); err != nil {
				return err
			}
		}
		if leaving {
			// Close also returns nil for a channel that had failed.
			if ch.Close() == nil && <-closed == nil {
				s.Settled = c.clock.now()
			}
			return nil
		}
		time.Sleep(c.pause)
	}
	return amqp.ErrClosed
}
