package broker

import (
	"errors"
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/queue"
)

// MaxConsumers bounds the consumers of one session.
const MaxConsumers = 100_000

const (
	// unlimitedRoom is what a consumer with no prefetch limit counts for.
	unlimitedRoom = 2048
	// While memory is short, a session that holds this much unacknowledged gets no more.
	hoardBytes = 16 << 20
)

// ConsumerOptions is how a consumer wants to be served.
type ConsumerOptions = queue.ConsumerOptions

// Consumer is a session's subscription to a queue.
type Consumer struct {
	Tag string

	session *Session
	queue   *Queue
	handle  *queue.Consumer // Nil for the stand-in that holds what Get took.
	noAck   bool

	// Under the session's lock.
	prefetch, unsettled int
	muted               bool
}

// SetPrefetch limits unacknowledged deliveries: for each consumer created from
// now on, or, if shared, for the session's consumers together. Zero is no limit.
func (s *Session) SetPrefetch(count int, shared bool) {
	if !shared {
		s.prefetch = count
		return
	}
	s.mu.Lock()
	s.sharedPrefetch = count
	s.mu.Unlock()
	s.wake()
}

func (s *Session) readableQueue(name string) (*Queue, error) {
	c := s.client
	if q := c.vhost.Queue(name); q == nil || !q.private {
		if err := c.may(auth.Read, c.vhost.queueNamed(name)); err != nil {
			return nil, err
		}
	}
	return c.useQueue(name)
}

// Consume starts a consumer. accepted runs before its first delivery, under the queue's lock.
func (s *Session) Consume(name, tag string, opts ConsumerOptions, accepted func()) error {
	s.mu.Lock()
	_, taken := s.consumers[tag]
	count := len(s.consumers)
	s.mu.Unlock()
	if taken {
		return refuse(NotAllowed, "attempt to reuse consumer tag '%s'", tag)
	}
	if count >= MaxConsumers {
		return refuse(NotAllowed, "reached maximum (%d) of consumers per channel", MaxConsumers)
	}
	q, err := s.readableQueue(name)
	if err != nil {
		return err
	}
	c := &Consumer{Tag: tag, session: s, queue: q, noAck: opts.NoAck, prefetch: s.prefetch}
	err = q.Consume((*sink)(c), opts, func(handle *queue.Consumer) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.consumers == nil {
			s.consumers = map[string]*Consumer{}
		}
		c.handle, s.consumers[tag] = handle, c
		accepted()
	})
	switch named := s.client.vhost.queueNamed(name); {
	case errors.Is(err, queue.ErrExclusive):
		return refuse(AccessRefused, "%s in exclusive use", named)
	case err != nil:
		return named.notFound()
	}
	return nil
}

// Cancel ends a consumer, if there is one. What it was given can still be acknowledged.
func (s *Session) Cancel(tag string) {
	s.mu.Lock()
	c := s.consumers[tag]
	s.mu.Unlock()
	if c != nil {
		s.mute(c)
		c.detach()
	}
}

// mute stops deliveries to a consumer that still holds its place in the queue.
func (s *Session) mute(c *Consumer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.muted = true
	delete(s.consumers, c.Tag)
}

func (c *Consumer) detach() {
	c.queue.Cancel(c.handle)
	if !c.session.client.stopping {
		c.queue.consumerLeft()
	}
}

func (s *Session) consumerList() []*Consumer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.consumers))
}

func (s *Session) wake() {
	for _, c := range s.consumerList() {
		c.queue.Wake(c.handle)
	}
}

// Get takes one message, from another broker's part if this one's is empty. It
// calls got, in order with deliveries, or returns false.
func (s *Session) Get(name string, noAck bool, got func(d Delivery, left int)) (bool, error) {
	q, err := s.readableQueue(name)
	if err != nil {
		return false, err
	}
	q.touch()
	e, left, ok := q.Get(noAck)
	if !ok {
		if _, r, _ := s.client.findQueue(name); r == nil {
			return false, nil
		}
		q.vhost.beyond().Fetch(q.vhost.name, name)
		if e, left, ok = q.Get(noAck); !ok {
			return false, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	got(s.record(&Consumer{session: s, queue: q, noAck: noAck}, &e), left)
	return true, nil
}

func (s *Session) record(c *Consumer, e *queue.Entry) Delivery {
	s.lastTag++
	d := Delivery{Message: e.Message, Tag: s.lastTag, Redelivered: e.Redelivered}
	if c.queue.settings.CountsDeliveries {
		d.Count = e.Deliveries
	}
	if !c.noAck {
		h := held{tag: s.lastTag, consumer: c, entry: e.Thin()}
		s.unsettled.add(h)
		s.count(&h, 1)
	}
	return d
}

func (s *Session) count(h *held, n int) {
	s.heldBytes += int64(n) * h.entry.Cost()
	if h.consumer.handle != nil {
		h.consumer.unsettled += n
		s.sharedCount += n
	}
}

// sink is a Consumer as its queue sees it.
type sink Consumer

func (c *sink) Offer(e *queue.Entry) bool {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.room() <= 0 {
		return false
	}
	s.handler.Deliver((*Consumer)(c), s.record((*Consumer)(c), e))
	return true
}

func (c *sink) Room() int {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	return max(0, c.room())
}

func (c *sink) room() int {
	s, room := c.session, unlimitedRoom
	switch {
	case c.muted || s.handler.Full():
		return 0
	case c.noAck:
		return room
	case s.heldBytes > hoardBytes && s.waitForMemory():
		return 0
	case c.prefetch > 0:
		room = c.prefetch - c.unsettled
	}
	if s.sharedPrefetch > 0 {
		room = min(room, s.sharedPrefetch-s.sharedCount)
	}
	return room
}

// waitForMemory reports whether memory is short, and if so arranges a wake-up.
func (s *Session) waitForMemory() bool {
	b := s.client.vhost.broker
	block := b.alarms.block.Load()
	if block == nil || !b.memory.Short() {
		return false
	}
	if !s.awaitsMemory {
		s.awaitsMemory = true
		go func() {
			<-block.Lifted
			s.mu.Lock()
			s.awaitsMemory = false
			s.mu.Unlock()
			s.wake()
		}()
	}
	return true
}

func (c *sink) Flush() { c.session.handler.Flush() }

func (c *sink) Cancelled() {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.muted {
		c.muted = true
		delete(s.consumers, c.Tag)
		s.handler.Cancelled((*Consumer)(c))
		s.handler.Flush()
	}
}
