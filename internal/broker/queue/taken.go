package queue

import "github.com/weftmq/weft/internal/message"

// Taken returns a delivered entry as one that a commit of the caller's ends.
func (q *Queue) Taken(e Entry) Taken { return Taken{Entry: e, from: q} }

// Overdue reports, to a Sink within its Offer, whether a message's time has passed.
// One with no time to live is owed that offer.
func (q *Queue) Overdue(m *message.Message) bool {
	return q.mortal(m) && q.deadline(m) > m.Start() && q.deadline(m) <= Now()
}
