package openwire

import (
	"strings"
	"sync"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/selector"
)

const (
	// maxBrowsers bounds a connection's browsers, each of which has a goroutine.
	maxBrowsers = 1024
	browsePage  = 32
)

// window is the prefetch of a receiver whose messages need no settling.
type window struct {
	prefetch, credit int
	sent, acked      int64
}

func (w *window) room() int { return max(w.credit, w.prefetch-int(w.sent-w.acked)) }

// take uses up one place, and returns the message's brokerSequenceId.
func (w *window) take() int64 {
	w.credit = 0
	w.sent++
	return w.sent
}

// acknowledge makes room for any kind of acknowledgement. One from before a failover can make too much.
func (w *window) acknowledge(ack *wire.MessageAck) {
	w.acked = max(w.acked, min(ack.LastMessageID.BrokerSequenceID, w.sent))
}

// browser is a JMS QueueBrowser. It has a goroutine, as a page may come from another broker.
type browser struct {
	client      *client
	id          wire.ConsumerID
	destination wire.Destination
	source      *destination.Browser
	changed     chans.Signal
	stopped     chan struct{}
	pausing     sync.Once
	window      // Under the client's lock.
}

func (c *client) browse(info *wire.ConsumerInfo, sel *selector.Selector) (*browser, error) {
	if c.browsers >= maxBrowsers {
		return nil, refuse(resourceException, "more than the limit of %d browsers on a connection", maxBrowsers)
	}
	c.broker.Drain() // It should find what this connection has sent.
	source, err := c.destinations.Browse(c.destinations.Meant(AddressOf(info.Destination), c.prefixes), sel)
	if err != nil {
		return nil, err
	}
	b := &browser{
		client: c, id: info.ConsumerID, destination: info.Destination, source: source, window: window{prefetch: int(info.PrefetchSize)},
		changed: chans.NewSignal(), stopped: make(chan struct{}),
	}
	c.browsers++
	c.background.Go(b.run)
	return b, nil
}

func (b *browser) run() {
	c := b.client
	for page := []broker.Delivery(nil); b.await(); page = page[1:] {
		if len(page) == 0 {
			if page = b.source.Next(browsePage); len(page) == 0 {
				c.conn.Send(&wire.MessageDispatch{ConsumerID: b.id, Destination: b.destination})
				c.conn.Flush()
				return
			}
		}
		var w wire.Message
		ToWire(&w, &page[0], b.sourceOf(&page[0]))
		if w.ReplyTo.Temporary() {
			c.server.advisories.introduce(c, w.ReplyTo)
		}
		c.mu.Lock()
		sequence := b.take()
		if w.MessageID.BrokerSequenceID = sequence; page[0].Place == (broker.Place{}) && w.MessageID.ProducerSequenceID == 0 {
			w.MessageID.ProducerSequenceID = sequence // Another broker's part does not say where it has its messages.
		}
		c.deliver(b.id, &w)
		c.mu.Unlock()
		c.conn.Flush()
	}
}

// sourceOf names the queue that a message is in, if the browser has several and the message says.
func (b *browser) sourceOf(d *broker.Delivery) wire.Destination {
	several := strings.Contains(b.destination.Name, ",") || destination.IsWildcard(AddressOf(b.destination))
	if a, ok := d.Message.Address(); ok && several && !isTopic(DestinationOf(a)) {
		return DestinationOf(a)
	}
	return b.destination
}

// await waits until one more message may be sent, and is false if the browser has stopped.
func (b *browser) await() bool {
	c := b.client
	for {
		var drained chan struct{}
		c.mu.Lock()
		open := b.room() > 0
		if open && c.conn.Full() {
			if c.answers.room == nil {
				c.answers.room = make(chan struct{})
			}
			open, drained = false, c.answers.room
		}
		c.mu.Unlock()
		if open {
			b.changed.Raise()
		}
		select {
		case <-b.stopped:
			return false
		case <-drained:
		case <-b.changed:
			if open {
				return true
			}
		}
	}
}

func (b *browser) change(f func()) {
	b.client.mu.Lock()
	defer b.client.mu.Unlock()
	f()
	b.changed.Raise()
}

func (b *browser) setPrefetch(n int) { b.change(func() { b.prefetch = n }) }

func (b *browser) pull(int64) { b.change(func() { b.credit = 1 }) }

func (b *browser) acknowledge(ack *wire.MessageAck) error {
	b.change(func() { b.window.acknowledge(ack) })
	return nil
}

func (b *browser) pause() { b.pausing.Do(func() { close(b.stopped) }) }

func (b *browser) stop(func(uint64) bool) { b.client.browsers-- }
