//go:build interop

package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weftmq/weft/test/foreign"
)

// protocol is how a real client sends and receives durably.
type protocol struct {
	name string
	// prepare makes what a flow needs and its clients do not make themselves.
	prepare func(f *flow) error
	// publish connects, and passes a function that sends one message to c.sendAll.
	// Both it and consume return when ctx ends, with their connection closed.
	// They are nil for AMQP 0-9-1, whose clients are those of the other runs.
	publish func(ctx context.Context, c *connection) error
	// consume gives each message to c.receive, and acknowledges it afterwards.
	consume func(ctx context.Context, c *connection) error
	// queue names the one from which a flow's consumer takes, if not by the flow's own name.
	queue func(flow string) string

	streams bool // Its clients find the leader themselves, and consuming removes nothing.
}

func startProtocols(t *testing.T) []protocol {
	return []protocol{
		{name: "amqp091", prepare: declareQueue},
		{name: "amqp10", prepare: declareQueue, publish: publishAMQP10, consume: consumeAMQP10},
		foreignProtocol("openwire", foreign.StartJMS[foreignMessage](t)),
		foreignProtocol("stomp", foreign.StartSTOMP[foreignMessage](t)),
		mqttProtocol("mqtt1", 1),
		mqttProtocol("mqtt2", 2),
		{name: "xmpp", publish: publishXMPP, consume: consumeXMPP, queue: xmppInbox},
		{name: "kafka", prepare: declareStreams, publish: publishKafka, consume: consumeKafka, streams: true},
		{name: "rocketmq", prepare: declareStreams, publish: publishRocketMQ, consume: consumeRocketMQ, streams: true},
	}
}

// flow is one publisher, and one consumer at another broker.
type flow struct {
	name      string
	protocol  protocol
	publisher *publisher
	consumer  *consumer
	unflagged atomic.Int64 // Counts such arrivals.

	// A client in another process may deliver after its connection was given up.
	mu      sync.Mutex
	arrived map[int]bool
	// first is the number of the first arrival. Earlier messages may have been sent
	// before their broker had heard of the consumer's, and so carry no promise.
	first   int
	offsets map[int64]ID
}

func (n *network) addFlow(p protocol, name string, from, to []*node) {
	f := &flow{name: name, protocol: p, publisher: n.newPublisher(name, 1, patient, from...), arrived: map[int]bool{}, offsets: map[int64]ID{}}
	f.consumer = &consumer{client: client{clock: n.clock, nodes: to, queue: name, heartbeat: patient}, prefetch: 7} // It acknowledges each.
	f.consumer.last = func(d Delivery) bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.note(d)
		return false
	}
	if p.prepare != nil {
		n.await(func() error { return p.prepare(f) })
	}
	n.flows = append(n.flows, f)
}

func (f *flow) note(d Delivery) {
	if len(f.arrived) == 0 {
		f.first = d.ID.Number
	}
	if f.arrived[d.ID.Number] = true; !d.Redelivered {
		f.unflagged.Add(1)
	}
}

// incomplete reports whether a confirmed message has yet to arrive. The publisher must have stopped.
func (f *flow) incomplete() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for number, s := range slices.Backward(f.publisher.sends) {
		if number >= f.first && s.Confirmed != 0 && !f.arrived[number] {
			return true
		}
	}
	return false
}

func (f *flow) addTo(h *History) {
	f.mu.Lock()
	defer f.mu.Unlock()
	sends := slices.Clone(f.publisher.sends)
	for number := range f.first {
		sends[number].Confirmed = 0
	}
	h.Publishers, h.Sessions = append(h.Publishers, Publisher{Queue: f.name, Sends: sends}), append(h.Sessions, f.consumer.sessions...)
}

func (f *flow) publish(ctx context.Context) { f.publishAs(ctx, f.publisher) }

func (f *flow) publishAs(ctx context.Context, p *publisher) {
	if f.protocol.publish == nil {
		p.run(ctx, p.publish)
		return
	}
	p.redial(ctx, func(n *node) error { return f.connect(ctx, &connection{node: n, sender: p}, f.protocol.publish) })
}

func (f *flow) consume(ctx context.Context) {
	if f.protocol.consume == nil {
		f.consumer.run(ctx, f.consumer.consume)
		return
	}
	f.consumer.redial(ctx, func(n *node) error {
		return f.connect(ctx, &connection{node: n, opened: f.consumer.clock.now()}, f.protocol.consume)
	})
}

// connection is one of a flow's publisher or consumer.
type connection struct {
	*flow
	node   *node
	hangUp context.CancelCauseFunc
	// watchdog hangs up unless it is stopped when the broker has answered.
	watchdog *time.Timer

	sender  *publisher
	opened  Time
	session int // One more than its place among the consumer's, once it has one.
}

const (
	answerLimit = 5 * time.Second
	meanPause   = 70 * time.Millisecond // Between two sends.
)

var (
	errSilent  = errors.New("the broker has not answered")
	errRefused = errors.New("the broker refused a message")
	errLost    = errors.New("the connection is lost")
)

// connect ends every other connection at a whim. The rest last as long as they can,
// so that a broker which forgets one stalls the run.
func (f *flow) connect(ctx context.Context, c *connection, use func(context.Context, *connection) error) error {
	ctx, c.hangUp = context.WithCancelCause(ctx)
	defer c.hangUp(nil)
	c.flow, c.watchdog = f, time.AfterFunc(answerLimit, func() { c.hangUp(errSilent) })
	defer c.watchdog.Stop()
	if rand.IntN(2) == 0 {
		const longest = 10 * time.Second
		defer time.AfterFunc(rand.N(longest), func() { c.hangUp(nil) }).Stop()
	}
	return errors.Join(use(ctx, c), context.Cause(ctx))
}

// through names the node by which the client talks, if that is known.
func (c *connection) through() string {
	if c.protocol.streams {
		return ""
	}
	return c.node.Name
}

// sendAll sends one new message after another. send returns nil for a confirm.
func (c *connection) sendAll(ctx context.Context, send func(body []byte) error) error {
	for c.sender.connections++; ctx.Err() == nil; time.Sleep(rand.N(2 * meanPause)) {
		c.watchdog.Reset(answerLimit)
		if err := send(c.sender.next(c.through())); err != nil {
			return err
		}
		c.sender.confirm(len(c.sender.sends) - 1)
	}
	return nil
}

// listen says that a consumer is set up, and waits for the connection's end.
func (c *connection) listen(ctx context.Context) error {
	c.watchdog.Stop()
	<-ctx.Done()
	return nil
}

func (c *connection) receive(body []byte, flagged bool) {
	id, altered := Identify(body)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.record(Delivery{ID: id, Altered: altered, Redelivered: flagged})
}

// receiveAt takes a known offset for a stream's flag: a record may be read again there, and nowhere else.
func (c *connection) receiveAt(offset int64, body []byte) {
	id, altered := Identify(body)
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier, again := c.offsets[offset]
	c.offsets[offset] = id
	c.record(Delivery{ID: id, Altered: altered || again && earlier != id, Redelivered: again})
}

func (c *connection) record(d Delivery) {
	consumer := c.consumer
	if c.session == 0 {
		consumer.sessions = append(consumer.sessions, Session{Queue: c.name, Node: c.through(), Opened: c.opened})
		c.session = len(consumer.sessions)
	}
	s := &consumer.sessions[c.session-1]
	d.At = consumer.clock.now()
	s.Deliveries = append(s.Deliveries, d)
	consumer.progress.Store(int64(d.At))
	c.note(d)
}
