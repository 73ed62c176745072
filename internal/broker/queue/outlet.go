package queue

import (
	"math"

	"github.com/weftmq/weft/internal/store"
)

// Credit is what an Outlet may take. Its limits are totals since the outlet was
// opened, and may shrink.
type Credit struct {
	Limit uint64
	// Room is the part of Limit that consumers' real room backs. The rest is read-ahead.
	Room uint64
	// LimitBytes sums Message.Size. One message may overshoot it.
	LimitBytes uint64
	// Weight is how many consumers the outlet stands for, and Priority is theirs.
	Weight, Priority int
}

// Taken is an entry that an Outlet took. It must be handed over or given back.
type Taken struct {
	Entry
	from *Queue
}

// Outlet is a consumer that stands for another broker. Dispatch moves entries
// into it while it has credit.
type Outlet struct {
	q        *Queue
	filled   func()
	consumer Consumer

	credit       Credit
	count, bytes uint64
	held         []Taken
	announced    bool
}

// OpenOutlet returns an outlet with no credit. filled runs under the queue's
// lock when the outlet stops being empty.
func (q *Queue) OpenOutlet(filled func()) *Outlet {
	o := &Outlet{q: q, filled: filled}
	o.consumer = Consumer{sink: (*outletSink)(o), outlet: o, weight: 1}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.consumers.activate(&o.consumer, true)
	return o
}

// Grant replaces the credit, and dispatches.
func (o *Outlet) Grant(credit Credit) {
	q, c := o.q, &o.consumer
	q.mu.Lock()
	defer q.unlock()
	if !c.active {
		return
	}
	if credit.Priority != c.opts.Priority {
		q.consumers.activate(c, false)
		c.opts.Priority = credit.Priority
		q.consumers.activate(c, true)
	}
	o.credit, c.weight = credit, max(1, credit.Weight)
	q.consumers.wake(c)
	q.dispatch()
}

// Take empties the outlet onto dst.
func (o *Outlet) Take(dst []Taken) []Taken {
	o.q.mu.Lock()
	defer o.q.mu.Unlock()
	dst = append(dst, o.held...)
	clear(o.held)
	if o.held, o.announced = o.held[:0], false; cap(o.held) > 2*keepSlots {
		o.held = nil
	}
	return dst
}

// Close detaches the outlet. What it holds goes back.
func (o *Outlet) Close() {
	o.q.mu.Lock()
	o.q.consumers.activate(&o.consumer, false)
	o.q.mu.Unlock()
	SettleTaken(o.Take(nil), Untouched)
}

func (o *Outlet) hasRealRoom() bool { return o.count < o.credit.Room }

// outletSink keeps the methods that need the queue's lock out of Outlet's API.
type outletSink Outlet

func (o *outletSink) Offer(e *Entry) bool {
	if o.Room() == 0 {
		return false
	}
	o.count++
	o.bytes += uint64(e.Message.Size())
	o.held = append(o.held, Taken{*e, o.q})
	return true
}

func (o *outletSink) Room() int {
	if o.count >= o.credit.Limit || o.bytes >= o.credit.LimitBytes {
		return 0
	}
	return int(min(o.credit.Limit-o.count, math.MaxInt32))
}

func (o *outletSink) Flush() {
	if !o.announced {
		o.announced = true
		o.filled()
	}
}

func (*outletSink) Cancelled() {}

// Move adds to ops the move of a stored entry into a list of the caller's.
func (t *Taken) Move(ops *store.Batch, to store.ListID, tag uint64) store.Slot {
	return ops.Move(t.from.bands[t.band].list, t.seq, to, tag)
}

// SettleTaken settles entries from any queues' outlets.
func SettleTaken(taken []Taken, outcome Outcome) {
	for len(taken) > 0 {
		q := taken[0].from
		q.mu.Lock()
		for ; len(taken) > 0 && taken[0].from == q; taken = taken[1:] {
			q.settle(&taken[0].Entry, outcome)
		}
		q.dispatch()
		q.unlock()
	}
}

// Room is how much a part could take from other brokers.
type Room struct {
	Consumers int // Local and active.
	Priority  int // The highest among those with room.
	Free      int // What they could take now.
	Ready     int
	Space     int    // Until the length limit.
	Limited   bool   // The length limit refuses publishes.
	Delivered uint64 // To local consumers, ever.
}

// Room returns how much the queue could take from other brokers.
func (q *Queue) Room() Room {
	const plenty = 1 << 16
	q.mu.Lock()
	defer q.mu.Unlock()
	r := Room{Consumers: q.consumers.active, Ready: q.ready, Space: q.space(), Delivered: q.delivered}
	r.Limited = q.cfg.Overflow != DropHead && (q.cfg.MaxLength != None || q.cfg.MaxBytes != None)
	r.Free, r.Priority = q.consumers.localDemand(plenty)
	return r
}

// space guesses at a limit in bytes from the sizes that the queue holds.
func (q *Queue) space() int {
	space, held := int64(math.MaxInt32), int64(q.ready+q.delayed.len())
	if q.cfg.MaxLength != None {
		space = min(space, q.cfg.MaxLength-held)
	}
	if q.cfg.MaxBytes != None {
		bodyBytes, typical := q.readyBytes+q.delayed.bodyBytes, int64(64<<10)
		if held > 0 {
			typical = max(1, bodyBytes/held)
		}
		if left := q.cfg.MaxBytes - bodyBytes; held == 0 {
			space = min(space, max(1, left/typical))
		} else {
			space = min(space, left/typical)
		}
	}
	return int(max(0, space))
}

// WatchRoom runs f once, under the queue's lock, when Room next changes.
func (q *Queue) WatchRoom(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watcher = f
}
