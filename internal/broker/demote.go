package broker

import "github.com/weftmq/weft/internal/broker/queue"

// Demote ends a part that is idle, with its bindings, and reports whether it was.
//
// A publish that was routed a moment ago may still be on its way to the part. So
// what holds its messages lives on as an outbox for the name, to which nothing
// new is routed, until RemoveIdle.
func (v *VHost) Demote(q *Queue) (demoted bool) {
	v.apply(func(ch *change) {
		if demoted = !v.closed && q.outbox == nil && v.holds(q) && q.Retire(); !demoted {
			return
		}
		q.stopExpiry()
		v.generation.Add(1)
		v.unlistQueue(ch, q)

		born := newBorn()
		outbox := v.newOutbox(OutboxKey{Queue: q.spec.Name, Former: born}, q.spec)
		outbox.Queue, outbox.vhost, outbox.born, outbox.was = q.Queue, v, born, q
		outbox.settings.FirstList, outbox.settings.MaxPriority = q.settings.FirstList, q.settings.MaxPriority
		if q.settings.FirstList != 0 {
			ch.ops.Delete(queuesTable, bornKey(q.born))
			v.saveQueue(&ch.ops, outbox)
		}
		v.outboxes[*outbox.outbox] = outbox
		v.emit(Event{Kind: OutboxOpened, Queue: outbox})
	})
	return demoted
}

// RemoveIdle deletes the outbox that Demote left unless it holds anything, and
// reports whether it is gone. A publish that reaches it even later is refused.
func (v *VHost) RemoveIdle(outbox *Queue) (gone bool) {
	v.apply(func(ch *change) {
		if outbox.was != nil {
			outbox.was.unsaved.Store(true)
		}
		_, err := v.removeQueueIf(ch, outbox, queue.Only{IfIdle: true})
		gone = err == nil
	})
	return gone
}
