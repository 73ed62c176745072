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
	if q.env.Tapped() {
		q.tellSettled(entries, outcome)
	}
	for i := range entries {
		q.settle(&entries[i], outcome)
	}
	if outcome == Acknowledged || outcome == Committed {
		q.totals.Acknowledged += uint64(len(entries))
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
	q.countOut(e, -1)
	switch {
	case outcome == Acknowledged:
		q.discard(e)
	case outcome == Committed || q.closed:
		q.memory -= e.Cost()
	case outcome == Requeued && !e.Unseen:
		q.requeue(e)
	case outcome == Rejected:
		q.giveUp(e, message.Rejected)
	default:
		e.Unseen = false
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
	if q.cfg.Backoff != nil {
		q.backOff(*e)
		return
	}
	q.putBack(e)
}

// Condemn is Settle for entries that a consumer wants dead-lettered even if the
// queue has no dead-letter exchange of its own.
func (q *Queue) Condemn(c *Consumer, entries []Entry, why message.Reason, cause string) {
	q.mu.Lock()
	if q.env.Tapped() {
		q.tellSettled(entries, Rejected)
	}
	for i := range entries {
		if e := &entries[i]; q.closed || q.cfg.DeadLetter == nil {
			q.settle(e, Acknowledged)
		} else {
			q.countOut(e, -1)
			q.mourn(Dead{*e, why, cause})
		}
	}
	q.unlock()
	q.Wake(c)
}

// Reclaim takes a stored entry out of a queue that has been restored and not
// yet started, as if it had been delivered. It is false if the entry has gone.
func (q *Queue) Reclaim(band uint8, seq uint64) (Entry, bool, error) {
	q.mu.Lock()
	defer q.unlock()
	if int(band) >= len(q.bands) {
		return Entry{}, false, nil
	}
	b := &q.bands[band]
	found, err := q.env.Store.Index(b.list, seq, 1)
	if err != nil || len(found) == 0 || found[0].Seq != seq {
		return Entry{}, false, err
	}
	b.lastOrder++
	e := Entry{seq: seq, band: band, bodySize: found[0].Weight, order: b.lastOrder}
	e.setTag(found[0].Tag)
	if b.reclaimed == nil {
		b.reclaimed = map[uint64]struct{}{}
	}
	b.reclaimed[seq] = struct{}{}
	b.stored--
	q.countReady(b, &e, -1)
	q.countOut(&e, 1)
	q.memory += e.Cost()
	return e, true, nil
}
