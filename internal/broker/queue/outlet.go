package queue

import (
	"math"

	"github.com/weftmq/weft/internal/selector"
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
	// Wants is their selectors, from the other part's Room. It replaces Weight.
	Wants []Want
	// Home is the other broker, as GroupHomes names it.
	Home uint64
}

// Taken is an entry that an Outlet took. It must be handed over or given back.
type Taken struct {
	Entry
	from  *Queue
	early bool // It was still delayed.
}

// Outlet is a consumer that stands for another broker. Dispatch moves entries
// into it while it has credit.
type Outlet struct {
	q         *Queue
	filled    func()
	consumers map[string]*Consumer // One for each Want, so that each keeps its cursor. Nil once closed.
	mover     *Consumer            // See appointMover.

	credit       Credit
	count, bytes uint64
	held         []Taken
	announced    bool
}

// OpenOutlet returns an outlet with no credit. filled runs under the queue's
// lock when the outlet stops being empty.
func (q *Queue) OpenOutlet(filled func()) *Outlet {
	return &Outlet{q: q, filled: filled, consumers: map[string]*Consumer{}}
}

// Grant replaces the credit, and dispatches.
func (o *Outlet) Grant(credit Credit) {
	q, cs := o.q, &o.q.consumers
	q.mu.Lock()
	defer q.unlock()
	if o.consumers == nil {
		return
	}
	wants := credit.Wants
	if len(wants) == 0 {
		wants = []Want{{Count: credit.Weight, Open: true}}
	}
	if credit.Priority != o.credit.Priority || credit.Home != o.credit.Home {
		o.dismiss(func(string) bool { return true })
	}
	o.credit = credit
	for _, w := range wants {
		if c := o.consumerFor(w.Selector); c != nil {
			if c.weight = max(1, w.Count); w.Open {
				cs.wake(c)
			} else {
				cs.rest(c)
			}
		}
	}
	if len(o.consumers) > 1 || o.consumers[wants[0].Selector] == nil {
		wanted := make(map[string]bool, len(wants))
		for _, w := range wants {
			wanted[w.Selector] = true
		}
		o.dismiss(func(text string) bool { return !wanted[text] })
	}
	o.appointMover()
	q.dispatch()
	q.evacuateDelayed(o)
}

// consumerFor returns nil for a selector that this broker cannot read.
func (o *Outlet) consumerFor(text string) *Consumer {
	if c := o.consumers[text]; c != nil {
		return c
	}
	c := &Consumer{sink: (*outletSink)(o), outlet: o, opts: ConsumerOptions{Priority: o.credit.Priority}}
	if text != "" {
		var err error
		if c.opts.Selector, err = selector.Parse(text); err != nil {
			return nil
		}
	}
	o.consumers[text] = c
	o.q.consumers.activate(c, true)
	return c
}

func (o *Outlet) dismiss(which func(selector string) bool) {
	for text, c := range o.consumers {
		if which(text) {
			o.q.consumers.activate(c, false)
			delete(o.consumers, text)
		}
	}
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
	o.dismiss(func(string) bool { return true })
	o.consumers = nil
	o.appointMover()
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
	o.hold(e)
	return true
}

func (o *outletSink) hold(e *Entry) {
	o.count++
	o.bytes += uint64(e.Message.Size())
	o.held = append(o.held, Taken{Entry: *e, from: o.q})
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
	if t.early {
		return ops.Move(t.from.cfg.FirstList, t.seq, to, tag)
	}
	return ops.Move(t.from.bands[t.band].list, t.seq, to, tag)
}

// SettleTaken settles entries from any queues' outlets.
func SettleTaken(taken []Taken, outcome Outcome) {
	for len(taken) > 0 {
		q := taken[0].from
		q.mu.Lock()
		for ; len(taken) > 0 && taken[0].from == q; taken = taken[1:] {
			if t := &taken[0]; t.early && outcome == Untouched && !q.closed {
				q.postpone(&t.Entry)
			} else {
				q.settle(&t.Entry, outcome)
			}
		}
		q.dispatch()
		q.unlock()
	}
}
