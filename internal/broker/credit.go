package broker

import (
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
)

// This file serves protocols whose consumers count credit, and say more about a
// delivery than yes or no.

// SetCredit replaces the flow's credit. No delivery is made while credit runs, so
// it may work from the count of those so far.
func (f *Flow) SetCredit(credit func() int) {
	f.session.mu.Lock()
	f.credit = credit()
	wake := f.credit > 0
	f.session.mu.Unlock()
	if wake {
		f.wake(nil)
	}
}

// Verdict is what a consumer says of deliveries that it does not accept.
type Verdict struct {
	Fate    Fate
	Shunned bool // If they go back to their queue, they are for its other consumers.

	// For Poisoned: the reason, and if not nil what makes the dead letter of a message.
	Cause string
	Edit  func(*message.Message) *message.Message
}

// Fate is what becomes of a delivery that is not accepted.
type Fate uint8

// The fates.
const (
	Declined Fate = iota // Requeued and flagged as redelivered, but not counted as failed.
	Failed               // Requeued, flagged and counted.
	Refused              // Dead-lettered if its queue has an exchange for that, or else dropped.
	Poisoned             // Dead-lettered, by the policy if the queue has no exchange for that.
)

// judgement is deliveries that have left their session's ledger, and their verdict.
type judgement struct {
	items   []held
	verdict Verdict
}

// Judge carries out a verdict. It skips tags that it does not know.
func (s *Session) Judge(tags []uint64, v Verdict) {
	s.client.Flush()
	j := judgement{verdict: v}
	for _, tag := range tags {
		j.items, _ = s.take(j.items, tag, false, true)
	}
	s.client.judge(j)
}

// Judge adds a verdict, which must have no Edit. It skips tags that it does not know.
func (t *Transaction) Judge(s *Session, tags []uint64, v Verdict) {
	j := judgement{verdict: v}
	for _, tag := range tags {
		_ = t.take(&j.items, s, tag, false)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.judged = append(t.judged, j)
}

func (t *settler) judge(j judgement) {
	v, shunned := &j.verdict, map[*Consumer][]queue.Entry{}
	for i := range j.items {
		h := &j.items[i]
		if v.Shunned {
			shunned[h.consumer] = append(shunned[h.consumer], h.entry)
		}
		if v.Edit != nil {
			h.consumer.queue.Rewrite(&h.entry, v.Edit)
		}
		h.entry.Redelivered = h.entry.Redelivered || v.Fate == Declined
	}
	for c, entries := range shunned {
		c.queue.Shun(c.handle, entries)
	}
	switch v.Fate {
	case Declined:
		t.settle(j.items, queue.Untouched)
	case Failed:
		t.settle(j.items, queue.Requeued)
	case Refused:
		t.settle(j.items, queue.Rejected)
	case Poisoned:
		t.eachRun(j.items, func(c *Consumer, entries []queue.Entry) {
			c.queue.Condemn(c.handle, entries, message.Rejected, v.Cause)
		})
	}
}
