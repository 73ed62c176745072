package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
)

// Ack acknowledges a delivery, and with earlier set all before it. It takes
// effect at the client's next Flush, or when the session's transaction commits.
func (s *Session) Ack(tag uint64, earlier bool) (err error) {
	if tx := s.transaction; tx != nil {
		return tx.take(&tx.acknowledged, s, tag, earlier)
	}
	before := len(s.client.acknowledged)
	s.client.acknowledged, err = s.take(s.client.acknowledged, tag, earlier, true)
	s.working().acknowledged += uint64(len(s.client.acknowledged) - before)
	return err
}

// Reject returns deliveries to their queues, or has them dead-lettered.
func (s *Session) Reject(tag uint64, earlier, requeue bool) error {
	if tx := s.transaction; tx != nil {
		return tx.take(tx.rejects(requeue), s, tag, earlier)
	}
	s.client.Flush()
	items, err := s.take(nil, tag, earlier, true)
	if requeue {
		s.client.settle(items, queue.Requeued)
	} else {
		s.client.settle(items, queue.Rejected)
	}
	return err
}

// Release is a way to give deliveries back.
type Release uint8

// The ways.
const (
	Requeue Release = iota // Counted and flagged as delivered.
	Unseen                 // As if never delivered.
	Poison                 // Dead-lettered, by the policy if the queue has no exchange for that.
	Expire                 // The same, as expired.
)

// Release gives deliveries back. It skips tags that it does not know.
func (s *Session) Release(tags []uint64, how Release, cause string) error {
	c := s.client
	c.Flush()
	var items []held
	for _, tag := range tags {
		items, _ = s.take(items, tag, false, true)
	}
	why := message.Rejected
	switch how {
	case Requeue:
		c.settle(items, queue.Requeued)
		return nil
	case Unseen:
		c.settle(items, queue.Untouched)
		return nil
	case Expire:
		why = message.Expired
	case Poison:
	default:
		return refuse(PreconditionFailed, "unknown way %d to release a delivery", how)
	}
	const maxCauseBytes = 1024
	cause = strings.ToValidUTF8(cause[:min(len(cause), maxCauseBytes)], "")
	c.eachRun(items, func(c *Consumer, entries []queue.Entry) { c.queue.Condemn(c.handle, entries, why, cause) })
	return nil
}

// Recover requeues every unacknowledged delivery.
func (s *Session) Recover() {
	s.client.Flush()
	s.client.settle(s.takeAll(), queue.Requeued)
}

func (s *Session) takeAll() []held {
	items, _ := s.take(nil, 0, true, true)
	return items
}

// take moves deliveries from the ledger onto dst, and if free is set frees their
// places in the window.
func (s *Session) take(dst []held, tag uint64, earlier, free bool) ([]held, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(dst)
	dst, known := s.unsettled.take(dst, tag, earlier)
	if !known {
		return dst, refuse(PreconditionFailed, "unknown delivery tag %d", tag)
	}
	if free {
		s.uncount(dst[before:])
	}
	return dst, nil
}

func (s *Session) uncount(items []held) {
	for i := range items {
		s.count(&items[i], -1)
	}
}

// settler tells queues what became of their deliveries. It serves one goroutine.
type settler struct {
	entries  []queue.Entry
	unsynced bool // It has settled stored entries, which may not be on disk yet.
}

func (t *settler) settle(items []held, outcome queue.Outcome) {
	if outcome == queue.Requeued || outcome == queue.Untouched { // A queue must have all of its own back before it dispatches.
		slices.SortStableFunc(items, func(a, b held) int { return cmp.Compare(a.consumer.queue.born, b.consumer.queue.born) })
	}
	t.eachRun(items, func(c *Consumer, entries []queue.Entry) { c.queue.Settle(c.handle, entries, outcome) })
}

// eachRun calls f, which wakes the consumer that it is given, once for each run
// of one queue's entries. It then wakes the others that have new room.
func (t *settler) eachRun(items []held, f func(*Consumer, []queue.Entry)) {
	for len(items) > 0 {
		first, n := items[0].consumer, 0
		for ; n < len(items) && items[n].consumer.queue == first.queue; n++ {
			t.entries = append(t.entries, items[n].entry)
			t.unsynced = t.unsynced || items[n].entry.Stored()
		}
		f(first, t.entries)
		t.entries = reuse(t.entries)
		var woken *Flow
		for i := range n {
			if flow := items[i].consumer.flow; flow != woken && flow != nil {
				woken = flow
				flow.wake(first)
			}
		}
		items = items[n:]
	}
}
