package queue

import "github.com/weftmq/weft/internal/message"

// Evacuate makes the queue refuse consumers for good, and pass all that it has to
// its outlets, whatever its groups, its balance or its time. It returns how many
// entries are left, with a burial that is in progress as one.
func (q *Queue) Evacuate() (left int) {
	q.mu.Lock()
	defer q.unlock()
	if !q.evacuating {
		q.evacuating, q.retired = true, true
		q.rewindAll()
		q.dispatch()
	}
	for c := range q.consumers.all {
		if c.outlet != nil {
			q.evacuateDelayed(c.outlet)
		}
	}
	if q.dead.burying {
		left++
	}
	return left + q.ready + q.delayed.len() + q.out + q.dead.waiting.len() + len(q.dead.failed)
}

// evacuateDelayed takes entries straight from where they wait. If they were made
// ready first, a restart would deliver them early.
func (q *Queue) evacuateDelayed(o *Outlet) {
	d, sink := &q.delayed, (*outletSink)(o)
	for n := 0; q.evacuating && !q.closed && len(d.heap) > 0 && sink.Room() > 0 && n < stepEntries; n++ {
		e := d.heap.pop()
		if e.Message == nil {
			if err := q.fattenFrom(q.cfg.FirstList, &e.Entry); err != nil {
				if !q.beyondRepair(err) {
					d.heap.push(e)
					return
				}
				d.bodyBytes -= int64(e.bodySize)
				q.memory -= e.Cost()
				continue
			}
		}
		d.bodyBytes -= int64(e.bodySize)
		q.countOut(&e.Entry, 1)
		sink.hold(&e.Entry)
		o.held[len(o.held)-1].early = true
		sink.Flush()
	}
}

// postpone undoes evacuateDelayed for one entry.
func (q *Queue) postpone(e *Entry) {
	q.countOut(e, -1)
	q.memory -= e.Cost()
	q.delay(e, e.Message.Extra.DeliverAt)
}

// waits reports whether an arrival is delayed. One that has been in another part
// has usually done its waiting there.
func (q *Queue) waits(m *message.Message, way Way) bool {
	return m.Extra != nil && m.Extra.DeliverAt > m.Time && !q.cfg.Outbox && (way < Pulled || m.Extra.DeliverAt > Now())
}
