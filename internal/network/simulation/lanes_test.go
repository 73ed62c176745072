package simulation

import (
	"errors"
	"slices"

	"github.com/weftmq/weft/internal/network/transfer"
)

// hold is a model of a lane's end at its source.
type hold struct {
	process *process
	lane    transfer.Lane
	chain   chain

	queue        *queue // Set while the outlet is open.
	credit       transfer.Credit
	count, bytes uint64
	outlet       []entry
	taken        []entry
	entries      []transfer.Entry // All that was handed over, to tell what a deletion discards.
}

func (p *process) NewHold(lane transfer.Lane) transfer.Hold {
	p.holds[lane.ID] = &hold{process: p, lane: lane}
	return p.holds[lane.ID]
}

func (h *hold) Grant(c transfer.Credit) {
	if h.queue == nil {
		if h.queue = h.process.queues[h.lane.Source]; h.queue == nil {
			return
		}
		h.count, h.bytes = 0, 0
		h.queue.outlets = append(h.queue.outlets, h)
	}
	h.credit = c
	if len(h.queue.ready) > 0 {
		h.queue.changed()
	}
}

func (h *hold) hasCredit(realRoom bool) bool {
	return h.count < h.credit.Limit && h.bytes < h.credit.LimitBytes && (!realRoom || h.count < h.credit.Room)
}

func (h *hold) fill(e entry) {
	p := h.process
	h.count++
	h.bytes += uint64(e.message.size)
	if h.outlet = append(h.outlet, e); len(h.outlet) == 1 && p.world.bug != wakeUpLost {
		p.later(0, func() { p.Transfer.Filled(h.lane.ID) })
	}
}

func (h *hold) Shut() {
	if q, left := h.queue, h.outlet; q != nil {
		q.outlets = slices.DeleteFunc(q.outlets, func(other *hold) bool { return other == h })
		h.queue, h.outlet = nil, nil
		q.insert(left...)
	}
}

func (h *hold) Take() (entries []transfer.Entry) {
	h.taken, h.outlet = h.outlet, nil
	for _, e := range h.taken {
		entries = append(entries, transfer.Entry{Message: e.message, Redelivered: e.redelivered, Stored: e.message.durable})
	}
	return entries
}

func (h *hold) HandOver(entries []transfer.Entry, durable bool, done func(error)) {
	p, q, taken := h.process, h.queue, h.taken
	for i := range entries {
		if entries[i].Stored {
			entries[i].Place = p.world.id()
		}
	}
	c := commit{done: func(err error) {
		if err != nil || q.gone {
			q.insert(taken...)
		}
		if err == nil {
			h.entries = append(h.entries, entries...)
		}
		done(err)
	}}
	if durable {
		c.chain = &h.chain
		c.apply = func(d *image) {
			d.lanes[h.lane.ID] = h.lane
			for i, e := range entries {
				if _, exists := d.entries[taken[i].serial]; exists {
					delete(d.entries, taken[i].serial)
					d.entries[e.Place] = storedEntry{message: taken[i].message, lane: h.lane.ID, number: e.Number}
				}
			}
		}
	}
	p.commit(c)
}

func (h *hold) Release(through uint64) {
	h.process.lazily(func(d *image) {
		d.remove(func(serial uint64, e storedEntry) bool { return e.lane == h.lane.ID && serial <= through })
	})
}

var errQueueGone = errors.New("the queue is gone")

func (h *hold) TakeBack(entries []transfer.Entry, done func(error)) {
	p := h.process
	q := p.queues[h.lane.Source]
	if q == nil {
		p.commit(commit{done: func(error) { done(errQueueGone) }})
		return
	}
	var back []entry
	for _, e := range entries {
		back = append(back, entry{message: e.Message.(*message), redelivered: e.Redelivered && p.world.bug != flagDropped})
	}
	back, store := p.admit(q, back)
	p.commit(commit{
		apply: func(d *image) {
			for _, e := range entries {
				delete(d.entries, e.Place)
			}
			store(d)
		},
		done: func(err error) {
			if err == nil {
				p.world.counts.takenBack += len(back)
				q.insert(back...)
			}
			done(err)
		},
	})
}

func (h *hold) Drop(done func(error)) {
	h.process.commit(commit{
		apply: func(d *image) {
			delete(d.lanes, h.lane.ID)
			d.remove(func(_ uint64, e storedEntry) bool { return e.lane == h.lane.ID })
		},
		done: func(err error) {
			if err == nil {
				delete(h.process.holds, h.lane.ID)
			}
			done(err)
		},
	})
}

// inlet is a model of a lane's end at its target.
type inlet struct {
	process *process
	origin  transfer.Origin
	chain   chain
}

func (p *process) NewInlet(origin transfer.Origin) transfer.Inlet {
	return &inlet{process: p, origin: origin}
}

func (in *inlet) Accept(to transfer.Destination, parcels []transfer.Parcel, next uint64, done func(error)) {
	p, w := in.process, in.process.world
	if to.Way != transfer.Home && p.parts[to.Name] == nil {
		p.commit(commit{done: func(error) { done(errQueueGone) }})
		return
	}
	var stores []func(*image)
	var inserts []func()
	for _, parcel := range parcels {
		m := w.noteArrival(parcel.Encoded)
		w.noteWay(m, to.Way)
		if q := p.parts[m.queue]; q != nil {
			entries, store := p.admit(q, []entry{{message: m, redelivered: parcel.Redelivered, pulled: to.Way == transfer.Pull || to.Way == transfer.Deal}})
			stores, inserts = append(stores, store), append(inserts, func() { q.insert(entries...) })
		} else {
			w.discard(m)
		}
	}
	c := commit{done: func(err error) {
		for _, insert := range inserts {
			if err == nil {
				insert()
			}
		}
		if w.bug != ackBeforeSync {
			done(err)
		}
	}}
	if w.bug == ackBeforeSync {
		p.later(0, func() { done(nil) })
	}
	if next != 0 {
		c.chain = &in.chain
		c.apply = func(d *image) {
			for _, store := range stores {
				store(d)
			}
			if w.bug != numberNotStored {
				d.numbers[in.origin] = next
			}
		}
	}
	p.commit(c)
}

func (in *inlet) Forget() { in.process.lazily(func(d *image) { delete(d.numbers, in.origin) }) }
