package openwire

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/selector"
)

// receiver is what a ConsumerInfo opens: a consumer, a browser or a watcher of
// advisories. Its methods are for the reader.
type receiver interface {
	setPrefetch(n int)
	// pull asks for one message. A timeout of zero waits for ever, and a negative one not at all.
	pull(timeoutMillis int64)
	acknowledge(ack *wire.MessageAck) error
	// pause ends deliveries for good. stop follows it, unless the whole client goes at once.
	pause()
	stop(seen func(tag uint64) bool)
}

// consumer is a JMS consumer of queues or topics.
type consumer struct {
	client       *client
	id           wire.ConsumerID
	destination  wire.Destination
	topic        wire.Destination // Its first, for a message that names none.
	lasting      bool             // What it leaves unacknowledged outlives it.
	subscription *destination.Subscription
	follows      atomic.Bool

	// Deliver's own, which the session's lock orders. Most deliveries are like the last.
	lastFrom   *broker.Consumer
	lastSource wire.Destination

	// Under the client's lock.
	unacked []unacked // In the order of delivery.
	// The client has said that its application has those up to seenTag. The window
	// is wider by their number, or a transaction larger than the prefetch would hang.
	seenTag uint64
	seen    int
	// rangeStart begins the last range that a transaction acknowledged.
	rangeStart unacked

	window   sync.Mutex
	prefetch int
	paused   bool
	pulls    int
	timer    *time.Timer
}

func (c *client) addConsumer(info *wire.ConsumerInfo) error {
	switch {
	case c.consumers[info.ConsumerID] != nil: // A failover client may send it twice.
		return nil
	case len(c.consumers) >= maxConsumers:
		return refuse(resourceException, "more than the limit of %d consumers on a connection", maxConsumers)
	case info.ConsumerID.ConnectionID != c.id.Value:
		return refuse(stateException, "the consumer is not of the connection %s", c.id.Value)
	case len(info.Destination.Name) > maxListBytes:
		return errLongList
	case info.AdditionalPredicate != nil:
		return refuse(jmsException, "a consumer with an additional predicate is not supported")
	}
	sel, err := selector.Parse(info.Selector)
	if err != nil {
		return err
	}
	var r receiver
	if topics := advisoryTopics(AddressOf(info.Destination)); topics != nil {
		r, err = c.watch(info, topics, sel)
	} else if info.Browser {
		r, err = c.browse(info, sel)
	} else {
		r, err = c.consume(info, sel)
	}
	if err == nil {
		c.consumers[info.ConsumerID] = r
	}
	return err
}

func (c *client) consume(info *wire.ConsumerInfo, sel *selector.Selector) (_ *consumer, err error) {
	r := &consumer{client: c, id: info.ConsumerID, destination: info.Destination, prefetch: max(0, int(info.PrefetchSize))}
	request := destination.Request{
		Address: c.destinations.Meant(AddressOf(info.Destination), c.prefixes), Selector: sel, Window: r.prefetch, Sole: info.Exclusive, Priority: int(int8(info.Priority)),
		Data: r, Durable: info.SubscriptionName, PendingLimit: int(info.MaximumPendingMessageLimit),
	}
	list, _ := destination.Split(request.Address) // Subscribe reports a bad one.
	if i := slices.IndexFunc(list, func(a message.Address) bool { return isTopic(DestinationOf(a)) }); i >= 0 {
		r.topic = DestinationOf(list[i])
	}
	if info.NoLocal {
		request.NoLocal = c.id.Value + ":"
	}
	if r.subscription, err = c.destinations.Subscribe(c.session, request); err != nil {
		return nil, err
	}
	r.lasting = r.subscription.Lasts()
	r.follows.Store(r.subscription.Follows())
	return r, nil
}

// stopConsumers pauses all before it stops any, so that none is given what another returns.
func (c *client) stopConsumers(info *wire.RemoveInfo, ids []wire.ConsumerID) {
	for _, id := range ids {
		if r := c.consumers[id]; r != nil {
			r.pause()
		}
	}
	c.broker.Flush()
	for _, id := range ids {
		if r := c.consumers[id]; r != nil {
			r.stop(c.seenBy(info))
			delete(c.consumers, id)
		}
	}
}

func (r *consumer) pause() {
	r.window.Lock()
	defer r.window.Unlock()
	r.paused = true
	r.endPull()
	r.subscription.Flow().SetWindow(0)
}

func (r *consumer) stop(seen func(uint64) bool) { r.subscription.Stop(seen) }

func (r *consumer) setPrefetch(n int) {
	r.window.Lock()
	r.prefetch = n
	r.window.Unlock()
	r.resize()
}

// resize tells the broker of the window. Any goroutine may call it.
func (r *consumer) resize() {
	r.window.Lock()
	defer r.window.Unlock()
	r.client.mu.Lock()
	window := r.prefetch + r.seen
	r.client.mu.Unlock()
	if r.prefetch == 0 || r.paused {
		window = 0
	}
	r.subscription.Flow().SetWindow(window)
}

// endPull reports whether a pull was still waiting. It needs the window's lock.
func (r *consumer) endPull() bool {
	if r.pulls++; r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	return r.subscription.Flow().DropCredit() > 0
}

func (r *consumer) pull(timeoutMillis int64) {
	c := r.client
	if timeoutMillis < 0 {
		c.broker.Drain() // It should find what this connection has sent.
	}
	r.window.Lock()
	defer r.window.Unlock()
	if r.prefetch > 0 {
		return
	}
	r.endPull()
	flow := r.subscription.Flow()
	flow.AddCredit(1)
	pull := r.pulls
	giveUp := func() {
		if r.pulls == pull && r.endPull() {
			c.conn.Send(&wire.MessageDispatch{ConsumerID: r.id, Destination: r.destination})
			c.conn.Flush()
		}
	}
	if timeoutMillis < 0 {
		r.window.Unlock() // Fetch may wait for the store, whose goroutine resizes after a failed commit.
		r.subscription.Fetch(func() bool {
			unused := flow.DropCredit()
			flow.AddCredit(unused)
			return unused == 0
		})
		r.window.Lock()
		giveUp()
	} else if timeoutMillis > 0 {
		r.timer = time.AfterFunc(time.Duration(min(timeoutMillis, broker.MaxMillis))*time.Millisecond, func() {
			r.window.Lock()
			defer r.window.Unlock()
			giveUp()
		})
	}
}

// handler is a client as its session sees it. Any goroutine may call it.
type handler client

func (h *handler) Full() bool { return h.conn.out.FullOrFailed() }

func (h *handler) Flush() { h.conn.Flush() }

func (h *handler) Return(*message.Message) {} // No JMS message is mandatory.

func (h *handler) Cancelled(from *broker.Consumer) {
	if r, ok := from.Data.(*consumer); ok && !r.follows.Load() {
		h.conn.Send(&wire.ConsumerControl{ConsumerID: r.id, Destination: r.destination, Close: true})
	}
}

func (h *handler) Deliver(from *broker.Consumer, d broker.Delivery) {
	c := (*client)(h)
	r, _ := from.Data.(*consumer)
	if from != r.lastFrom {
		r.lastFrom, r.lastSource = from, r.source(from)
	}
	w := &c.delivering
	ToWire(w, &d, r.lastSource)
	w.MessageID.BrokerSequenceID = c.sequence(d.Tag)
	if w.ReplyTo.Temporary() {
		c.server.advisories.introduce(c, w.ReplyTo)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r.unacked = append(r.unacked, unacked{tag: d.Tag, id: identify(&w.MessageID)})
	c.deliver(r.id, w)
}

// source returns the destination that a queue's messages come from, as the consumer sees it.
func (r *consumer) source(from *broker.Consumer) wire.Destination {
	if a, ok := destination.AddressOf(from.QueueSpec()); ok {
		return DestinationOf(a)
	}
	return r.topic
}

// deliver needs the client's lock. It uses w up, so that no message's bytes stay alive in it.
func (c *client) deliver(to wire.ConsumerID, w *wire.Message) {
	version := c.conn.Agreed.Version
	if !w.Kind.In(version) {
		w.Kind = wire.PlainMessage
	}
	if o := w.DataStructure; o != nil && !o.Type().In(version) {
		w.DataStructure = nil
	}
	if hasField := version >= 10; w.FirstOfGroup && !hasField {
		w.Properties = wire.Map(w.Properties).Edit(message.Table{"JMSXGroupFirstForConsumer": true}, nil)
	}
	d := &c.dispatch
	d.ConsumerID, d.Destination, d.Message, d.RedeliveryCounter = to, w.Destination, w, w.RedeliveryCounter
	c.conn.Send(d)
	*w = wire.Message{}
}

var identitySeed = maphash.MakeSeed()

// identity stands for a message id, without keeping its message's bytes alive.
type identity struct {
	producer uint64
	sequence int64
}

func identify(id *wire.MessageID) identity {
	return identity{maphash.Comparable(identitySeed, id.ProducerID), id.ProducerSequenceID}
}
