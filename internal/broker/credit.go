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

func (s *Session) takeKnown(tags []uint64) (items []held) {
	s.client.Flush()
	for _, tag := range tags {
		items, _ = s.take(items, tag, false, true)
	}
	return items
}

// Decline requeues deliveries flagged as redelivered, but not counted as failed.
// It skips tags that it does not know.
func (s *Session) Decline(tags []uint64) {
	items := s.takeKnown(tags)
	for i := range items {
		items[i].entry.Redelivered = true
	}
	s.client.settle(items, queue.Untouched)
}

// PoisonAs is Release with Poison, where each dead letter is what edit makes of the message.
func (s *Session) PoisonAs(tags []uint64, edit func(*message.Message) *message.Message) {
	items := s.takeKnown(tags)
	for i := range items {
		items[i].consumer.queue.Rewrite(&items[i].entry, edit)
	}
	s.client.eachRun(items, func(c *Consumer, entries []queue.Entry) { c.queue.Condemn(c.handle, entries, message.Rejected, "") })
}
