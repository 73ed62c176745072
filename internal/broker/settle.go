package broker

import (
	"cmp"
	"slices"

	"github.com/weftmq/weft/internal/broker/queue"
)

// Ack acknowledges a delivery, and with earlier set all before it. It takes
// effect at the client's next Flush, or when the session's transaction commits.
func (s *Session) Ack(tag uint64, earlier bool) (err error) {
	c := s.client
	if tx := s.transaction; tx != nil {
		tx.acknowledged, err = s.take(tx.acknowledged, tag, earlier)
	} else {
		c.acknowledged, err = s.take(c.acknowledged, tag, earlier)
	}
	return err
}

// Reject returns deliveries to their queues, or has them dead-lettered.
func (s *Session) Reject(tag uint64, earlier, requeue bool) (err error) {
	switch tx := s.transaction; {
	case tx != nil && requeue:
		tx.requeued, err = s.take(tx.requeued, tag, earlier)
		return err
	case tx != nil:
		tx.rejected, err = s.take(tx.rejected, tag, earlier)
		return err
	}
	s.client.Flush()
	items, err := s.take(nil, tag, earlier)
	if requeue {
		s.client.settle(items, queue.Requeued)
	} else {
		s.client.settle(items, queue.Rejected)
	}
	return err
}

// Recover requeues every unacknowledged delivery.
func (s *Session) Recover() {
	s.client.Flush()
	s.client.settle(s.takeAll(), queue.Requeued)
}

func (s *Session) takeAll() []held {
	s.mu.Lock()
	defer s.mu.Unlock()
	items, _ := s.unsettled.take(nil, 0, true)
	s.uncount(items)
	return items
}

// take frees the deliveries' prefetch at once, unless a transaction may yet roll back.
func (s *Session) take(dst []held, tag uint64, earlier bool) ([]held, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(dst)
	dst, known := s.unsettled.take(dst, tag, earlier)
	if !known {
		return dst, refuse(PreconditionFailed, "unknown delivery tag %d", tag)
	}
	if s.transaction == nil {
		s.uncount(dst[before:])
	}
	return dst, nil
}

func (s *Session) uncount(items []held) {
	for i := range items {
		s.count(&items[i], -1)
	}
}

// settle tells the queues, with one lock for each run of one queue's entries.
func (c *Client) settle(items []held, outcome queue.Outcome) {
	returning := outcome == queue.Requeued || outcome == queue.Untouched
	if returning { // A queue must have all of its own back before it dispatches.
		slices.SortStableFunc(items, func(a, b held) int { return cmp.Compare(a.consumer.queue.born, b.consumer.queue.born) })
	}
	var shared *Session
	for len(items) > 0 {
		first, n, mixed := items[0].consumer, 0, false
		for ; n < len(items) && items[n].consumer.queue == first.queue; n++ {
			c.settling = append(c.settling, items[n].entry)
			c.unsynced = c.unsynced || items[n].entry.Stored()
			mixed = mixed || items[n].consumer != first
		}
		first.queue.Settle(first.handle, c.settling, outcome)
		c.settling = reuse(c.settling)
		for i, previous := 0, first; i < n && (mixed || i == 0); i++ {
			consumer := items[i].consumer
			if consumer != previous && consumer.handle != nil {
				consumer.queue.Wake(consumer.handle)
			}
			if s := consumer.session; s != shared && s.sharesRoom() {
				shared = s
				defer s.wake()
			}
			previous = consumer
		}
		items = items[n:]
	}
}

// sharesRoom reports whether one consumer's acknowledgement can make room for the others.
func (s *Session) sharesRoom() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.consumers) > 0 && (s.sharedPrefetch > 0 || s.awaitsMemory)
}
