package queue

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Room is how much a part could take from other brokers.
type Room struct {
	Consumers int // Local and active.
	Priority  int // The highest among those with room.
	Free      int // What they could take now.
	Ready     int
	Space     int    // Until the length limit.
	Limited   bool   // The length limit refuses publishes.
	Delivered uint64 // To local consumers, ever.
	Wants     []Want // Nil if no consumer has a selector.
}

// Room returns how much the queue could take from other brokers.
func (q *Queue) Room() Room {
	const plenty = 1 << 16
	q.mu.Lock()
	defer q.mu.Unlock()
	r := Room{Consumers: q.consumers.active, Ready: q.ready, Space: q.space(), Delivered: q.delivered}
	r.Limited = q.cfg.Overflow != DropHead && (q.cfg.MaxLength != None || q.cfg.MaxBytes != None)
	r.Free, r.Priority = q.consumers.localRoom(plenty)
	// Groups that wait for a busy consumer would come on the others' credit, so they stop at the limit.
	if q.picky() && r.Free > 0 && (r.Space > 0 || !q.groups.inUse) {
		r.Ready = 0 // Whoever has room has refused all that is here.
	}
	r.Wants = q.wants(r.Free > 0)
	if q.cfg.WaitBytes > 0 {
		r.Limited = true
	}
	return r
}

// Want is the consumers of a part that have one selector, or none if it is empty.
type Want struct {
	Selector string
	Count    int
	// Open is false while these have no room and others have, so that their
	// messages are not pulled on the others' credit.
	Open bool
}

func (q *Queue) wants(anyRoom bool) []Want {
	cs := &q.consumers
	if cs.selectors.Len() == 0 || cs.selectors.Len() == 1 && cs.selectors.Get("") > 0 {
		return nil
	}
	wants := map[string]Want{}
	for c := range cs.all {
		if c.outlet == nil {
			w := wants[c.selector()]
			wants[c.selector()] = Want{c.selector(), w.Count + 1, w.Open || !anyRoom || c.next != nil && c.sink.Room() > 0}
		}
	}
	return slices.SortedFunc(maps.Values(wants), func(a, b Want) int { return cmp.Compare(a.Selector, b.Selector) })
}

// space guesses at a limit in bytes from the sizes that the queue holds.
func (q *Queue) space() int {
	space, held := int64(math.MaxInt32), int64(q.ready+q.delayed.len())
	if q.cfg.MaxLength != None {
		space = min(space, q.cfg.MaxLength-held)
	}
	for _, limit := range [...]int64{q.cfg.MaxBytes, cmp.Or(q.cfg.WaitBytes, None)} {
		bodyBytes := q.readyBytes + q.delayed.bodyBytes
		switch {
		case limit == None:
		case held == 0:
			const typicalBytes = 64 << 10
			space = min(space, max(1, limit/typicalBytes))
		default:
			space = min(space, (limit-bodyBytes)/max(1, bodyBytes/held))
		}
	}
	return int(max(0, space))
}

// WatchRoom runs f once, under the queue's lock, when Room next changes. It
// replaces an earlier f, so it is for the network alone.
func (q *Queue) WatchRoom(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watcher = f
}

// RoomChanged returns a channel that is closed when Room next changes. Any number may wait on it.
func (q *Queue) RoomChanged() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}
