package network

import (
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/transfer"
	"github.com/weftmq/weft/internal/store"
)

// hold is a lane's end at its source: an outlet, and a list in the store.
type hold struct {
	host   *host
	lane   transfer.Lane
	outlet *broker.Outlet
	order  broker.Order
	chain  *store.Chain

	list     store.ListID // Zero until something is to be stored.
	record   []byte
	released uint64
}

func (h *host) NewHold(lane transfer.Lane) transfer.Hold {
	return &hold{host: h, lane: lane, chain: new(store.Chain)}
}

func (h *host) HasConsumers(id transfer.SourceID) bool {
	q, ok := h.queues[id]
	return ok && (q.Room().Consumers > 0 || q.Polled())
}

func (l *hold) Grant(c transfer.Credit) {
	h := l.host
	if l.outlet == nil {
		q, ok := h.queues[l.lane.Source]
		if !ok {
			return
		}
		filled := func() { h.member.Transfer.Filled(l.lane.ID) }
		l.outlet = q.OpenOutlet(func() { h.loop.post(filled) })
	}
	credit := broker.Credit{
		Limit: c.Limit, Room: c.Room, LimitBytes: c.LimitBytes, Weight: c.Weight, Priority: c.Priority, Home: uint64(l.lane.Target),
	}
	for _, w := range c.Wants {
		credit.Wants = append(credit.Wants, broker.Want(w))
	}
	l.outlet.Grant(credit)
}

func (l *hold) Groups(f func(string)) {
	if l.outlet != nil {
		l.outlet.Groups(f)
	}
}

func (l *hold) Shut() {
	if l.outlet != nil {
		l.outlet.Close()
		l.outlet = nil
	}
}

func (l *hold) Take() []transfer.Entry {
	h := l.host
	if l.outlet == nil {
		return nil
	}
	h.taken = l.outlet.Take(h.taken[:0])
	entries := make([]transfer.Entry, len(h.taken))
	for i := range h.taken {
		x := &h.taken[i]
		entries[i] = transfer.Entry{Message: x.Message, Deliveries: x.Deliveries, Redelivered: x.Redelivered, Stored: x.Stored()}
	}
	return entries
}

func (l *hold) HandOver(entries []transfer.Entry, durable bool, done func(error)) {
	h := l.host
	batch := h.broker.NewBatch()
	ops := batch.Ops()
	if durable {
		if l.list == 0 {
			l.list = h.store.NewLists(1)
			l.record = encodeLane(l.lane, l.list)
		}
		// Written every time, as it costs less than knowing whether an earlier commit held.
		ops.Follow(l.chain)
		ops.CreateList(l.list)
		ops.Put(lanesTable, laneKey(l.lane.ID), l.record)
	}
	for i := range entries {
		// Place holds the slot until the commit has given it a position.
		entries[i].Place = uint64(batch.HandOver(h.taken[i], l.list, tagOf(&entries[i])))
	}
	if q, ok := h.queues[l.lane.Source]; ok && h.broker.Tapped() && l.lane.Target != h.self {
		for i := range h.taken {
			q.vhost.Tell(queue.StageHandedOver, q.Queue, h.taken[i].Message, h.nameOf(l.lane.Target))
		}
	}
	clear(h.taken)
	batch.Commit(&l.order, func(err error) {
		for i := range entries {
			if e := &entries[i]; e.Stored && err == nil {
				e.Place = ops.Seq(store.Slot(e.Place))
				e.Stored = e.Place != 0 // Zero if a purge or a deletion came first.
			}
		}
		h.onLoop(func(err error) {
			if err != nil {
				l.chain = new(store.Chain)
			}
			done(err)
		})(err)
	})
}

func (l *hold) Release(through uint64) {
	l.host.commitLazily(func(ops *store.Batch) { ops.RemoveRange(l.list, l.released+1, through) })
	l.released = through
}

func (l *hold) TakeBack(entries []transfer.Entry, done func(error)) {
	h := l.host
	q, ok := h.queues[l.lane.Source]
	if !ok {
		h.loop.post(func() { done(broker.ErrQueueGone) })
		return
	}
	batch := h.broker.NewBatch()
	for _, e := range entries {
		batch.Arrive(q.Queue, broker.Arrival{
			Message: e.Message.(*message.Message), Deliveries: e.Deliveries, Redelivered: e.Redelivered, Way: broker.Returned,
		})
		if e.Stored {
			batch.Ops().Remove(l.list, e.Place)
		}
	}
	batch.Commit(&l.order, h.onLoop(done))
}

func (l *hold) Drop(done func(error)) {
	batch := l.host.broker.NewBatch()
	if l.list != 0 {
		batch.Ops().DropList(l.list)
		batch.Ops().Delete(lanesTable, laneKey(l.lane.ID))
	}
	batch.Commit(&l.order, l.host.onLoop(done))
}
