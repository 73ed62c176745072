package queue

import (
	"cmp"
	"math"
	"slices"
)

// This file is dispatch for a queue whose consumers do not all take everything,
// because of selectors, groups or a Balance.
//
// Each consumer has a cursor in each band, below which it has refused all that
// is there. So it sees an entry once, however long the backlog that it leaves.
// One that comes back is noted, and cursors go from each such entry to the next.

// maxReturned bounds those notes. Past it, consumers look at everything again.
const maxReturned = 1024

func (q *Queue) picky() bool { return q.consumers.selective > 0 || q.groups.inUse || q.balanced() }

type cursor struct {
	at   uint64
	seen uint64 // Below this it has refused all but the entries that came back.
}

func (c *Consumer) cursor(band uint8) *cursor {
	if int(band) >= len(c.cursors) {
		c.cursors = append(c.cursors, make([]cursor, int(band)+1-len(c.cursors))...)
	}
	return &c.cursors[band]
}

// pass moves the cursor to what it should look at after an entry, and returns where it is.
func (c *cursor) pass(b *band, order uint64) uint64 {
	if c.at > order {
		return c.at
	}
	if c.at = order + 1; c.at < c.seen {
		i, _ := slices.BinarySearch(b.returned, c.at)
		if c.at = c.seen; i < len(b.returned) {
			c.at = min(c.at, b.returned[i])
		}
	}
	return c.at
}

// noteReturn makes every consumer look at an entry that has come back.
func (q *Queue) noteReturn(b *band, order uint64) {
	if len(b.returned) == maxReturned {
		q.rewind(b, b.returned[0])
		b.returned = nil
	}
	if !q.picky() {
		q.rewind(b, order)
		return
	}
	i, _ := slices.BinarySearch(b.returned, order)
	b.returned = slices.Insert(b.returned, i, order)
	b.returnedFrom, b.stayBelow = min(order, cmp.Or(b.returnedFrom, order)), min(order, b.stayBelow)
}

func (b *band) hasReturned(order uint64) bool {
	_, noted := slices.BinarySearch(b.returned, order)
	return noted
}

func (b *band) forgetReturn(order uint64) {
	if i, noted := slices.BinarySearch(b.returned, order); noted {
		b.returned = slices.Delete(b.returned, i, i+1)
	}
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

// resume returns an order below which no hungry consumer has anything to look at.
func (q *Queue) resume(b *band, band uint8) uint64 {
	if b.rewound != 0 || b.returnedFrom != 0 {
		rewound, returned := cmp.Or(b.rewound, math.MaxUint64), cmp.Or(b.returnedFrom, math.MaxUint64)
		for c := range q.consumers.all {
			was := c.cursor(band)
			*was = cursor{at: min(was.at, rewound, returned), seen: min(max(was.at, was.seen), rewound)}
		}
		b.rewound, b.returnedFrom, b.lowestAt = 0, 0, 0
	}
	if b.passed.len() == 0 {
		return 0
	}
	if b.lowestAt != q.consumers.wakes {
		b.lowest, b.lowestAt = math.MaxUint64, q.consumers.wakes
		for c := range q.consumers.hungryOnes() {
			b.lowest = min(b.lowest, c.cursor(band).at)
		}
	}
	return b.lowest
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
			if b.hasReturned(e.order) { // Or the entry behind it would be read again.
				from = q.passAll(b, e)
			}
			if q.handOut(r, b, e, c); b.rewound != 0 {
				from = q.resume(b, band)
			}
			continue
		}
		if q.consumers.hungry == 0 {
			return false
		}
		from, b.mark.refused = q.passAll(b, e), max(b.mark.refused, e.seq)
		if !q.passOver(b, e) {
			return true
		}
		if b.rewound != 0 {
			from = q.resume(b, band)
		}
	}
	return false
}

// passAll moves every hungry consumer's cursor past e, and returns the lowest.
func (q *Queue) passAll(b *band, e *Entry) uint64 {
	b.lowest, b.lowestAt = math.MaxUint64, q.consumers.wakes
	for c := range q.consumers.hungryOnes() {
		b.lowest = min(b.lowest, c.cursor(e.band).pass(b, e.order))
	}
	return b.lowest
}

// offerPicky returns who took e. If that is nobody, all who are still hungry have refused it.
func (q *Queue) offerPicky(e *Entry) (taker *Consumer) {
	cs, group, place := &q.consumers, q.groupOf(e), q.place(e)
	wants := func(c *Consumer) bool {
		return c.cursor(e.band).at <= e.order && group.admits(c) && place.admits(c) && c.opts.Selector.Matches(e.Message)
	}
	among := cs.narrow(e, &group)
	if !e.pulled || cs.active == 0 || group.grouped && !group.anywhere {
		taker = among.offer(e, wants)
	} else if taker = among.offer(e, func(c *Consumer) bool { return c.outlet == nil && wants(c) }); taker == nil {
		taker = among.offer(e, func(c *Consumer) bool {
			if c.outlet == nil || !wants(c) {
				return false
			}
			if !c.outlet.hasRealRoom() {
				cs.rest(c) // Its next grant wakes it at this entry.
			}
			return c.outlet.hasRealRoom()
		})
	}
	if clear(cs.shortlist); taker != nil {
		taker.cursor(e.band).pass(&q.bands[e.band], e.order)
		q.joinGroup(group, e, taker)
	}
	return taker
}
