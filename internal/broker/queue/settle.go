package queue

import (
	"math"

	"github.com/weftmq/weft/internal/message"
)

// Outcome is what becomes of an entry that was taken.
type Outcome uint8

// The outcomes.
const (
	// Acknowledged entries leave the store.
	Acknowledged Outcome = iota
	// Committed entries have left the store by a commit of the caller's.
	Committed
	// Requeued entries regain their places, flagged and counted as delivered.
	Requeued
	// Rejected entries are dead-lettered or dropped.
	Rejected
	// Untouched entries regain their places as if they had never been taken.
	Untouched
)

// Settle ends the deliveries of entries. c, if not nil, has room again.
func (q *Queue) Settle(c *Consumer, entries []Entry, outcome Outcome) {
	q.mu.Lock()
	defer q.unlock()
	for i := range entries {
		q.settle(&entries[i], outcome)
	}
	if c != nil {
		q.consumers.wake(c)
	}
	q.stirred = true
	if outcome == Requeued && !q.closed {
		q.trim()
	}
	q.dispatch()
}

func (q *Queue) settle(e *Entry, outcome Outcome) {
	q.out--
	switch {
	case outcome == Acknowledged:
		q.discard(e)
	case outcome == Committed || q.closed:
		q.memory -= e.Cost()
	case outcome == Requeued:
		q.requeue(e)
	case outcome == Rejected:
		q.giveUp(e, message.Rejected)
	default:
		q.putBack(e)
	}
}

func (q *Queue) requeue(e *Entry) {
	e.Redelivered = true
	if e.Deliveries < math.MaxUint32 {
		e.Deliveries++
	}
	if q.cfg.DeliveryLimit != None && int64(e.Deliveries) > q.cfg.DeliveryLimit {
		q.giveUp(e, message.DeliveryLimit)
		return
	}
	if e.Stored() && q.cfg.CountsDeliveries {
		q.ops.SetTag(q.bands[e.band].list, e.seq, e.tag())
	}
	q.putBack(e)
}

// CountsDeliveries reports whether consumers are told an entry's Deliveries.
func (q *Queue) CountsDeliveries() bool { return q.cfg.CountsDeliveries }
