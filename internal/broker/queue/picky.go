package queue

import "math"

// This file is dispatch for a queue whose consumers do not all take everything,
// because of selectors, groups or a Balance.
//
// Each consumer has a cursor in each band, below which it has refused all that
// is there. So it sees an entry once, however long the backlog that it leaves.

func (q *Queue) picky() bool { return q.consumers.selective > 0 || q.groups.inUse || q.balanced() }

func (c *Consumer) cursor(band uint8) *uint64 {
	if int(band) >= len(c.cursors) {
		c.cursors = append(c.cursors, make([]uint64, int(band)+1-len(c.cursors))...)
	}
	return &c.cursors[band]
}

// rewind makes every consumer look again from this order on.
func (q *Queue) rewind(b *band, order uint64) {
	b.stayBelow = min(b.stayBelow, order)
	if b.rewound == 0 || order < b.rewound {
		b.rewound = max(1, order)
	}
}

func (q *Queue) rewindAll() {
	for i := range q.bands {
		q.rewind(&q.bands[i], 0)
	}
}

// resume returns the lowest cursor of a hungry consumer.
func (q *Queue) resume(b *band, band uint8) uint64 {
	if b.rewound != 0 {
		for c := range q.consumers.all {
			*c.cursor(band) = min(*c.cursor(band), b.rewound)
		}
		b.rewound = 0
	}
	lowest := uint64(math.MaxUint64)
	for c := range q.consumers.hungryOnes() {
		lowest = min(lowest, *c.cursor(band))
	}
	return lowest
}

func (q *Queue) dispatchPicky(r *round) {
	q.startRedistribution(r)
	for i := len(q.bands) - 1; i >= 0; i-- {
		if b := &q.bands[i]; b.count > 0 && !q.dispatchBand(r, b, uint8(i)) {
			return
		}
	}
}

// dispatchBand returns whether lower bands should have their turn.
func (q *Queue) dispatchBand(r *round, b *band, band uint8) bool {
	for from := q.resume(b, band); q.consumers.hungry > 0; {
		if r.looked++; r.looked > lookLimit {
			q.wakeAt(r.time())
			return false
		}
		e := q.entryFrom(b, from)
		if e == nil {
			return true
		}
		if gone, stuck := q.reap(r, b, e); stuck {
			return false
		} else if gone {
			continue
		}
		if q.consumers.hungryLocal > 0 && !q.covered(b, e) {
			q.stalled = true
			return false
		}
		if c := q.offerPicky(e); c != nil {
			if q.handOut(r, b, e, c); b.rewound != 0 {
				from = q.resume(b, band)
			}
			continue
		}
		if q.consumers.hungry == 0 {
			return false
		}
		if !q.passOver(b, e) {
			return true
		}
		from = q.resume(b, band)
	}
	return false
}

// offerPicky leaves every hungry consumer's cursor past e, unless one takes it.
func (q *Queue) offerPicky(e *Entry) (taker *Consumer) {
	cs, group, place := &q.consumers, q.groupOf(e), q.place(e)
	wants := func(c *Consumer) bool {
		cursor := c.cursor(e.band)
		if *cursor > e.order {
			return false
		}
		if group.admits(c) && place.admits(c) && (c.opts.Selector == nil || c.opts.Selector.Matches(e.Message)) {
			return true
		}
		*cursor = e.order + 1
		return false
	}
	if !e.pulled || cs.active == 0 || group.grouped && !group.anywhere {
		taker = cs.offerAmong(e, wants)
	} else if taker = cs.offerAmong(e, func(c *Consumer) bool { return c.outlet == nil && wants(c) }); taker == nil {
		taker = cs.offerAmong(e, func(c *Consumer) bool {
			if c.outlet == nil || !wants(c) {
				return false
			}
			if !c.outlet.hasRealRoom() {
				cs.rest(c) // Its next grant wakes it at this entry.
			}
			return c.outlet.hasRealRoom()
		})
	}
	if taker != nil {
		*taker.cursor(e.band) = e.order + 1
		q.joinGroup(group, e, taker)
	}
	return taker
}
