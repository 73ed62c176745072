package queue

import (
	"container/list"
	"errors"
)

// Sink receives a consumer's deliveries. Its methods run under the queue's
// lock, and must not block.
type Sink interface {
	// Offer delivers e, or returns false if there is no room. It is then offered
	// nothing more until Wake or Settle. It keeps e.Thin(), never e.
	Offer(e *Entry) bool
	// Flush follows a run of offers.
	Flush()
	// Room returns about how many more offers would be taken.
	Room() int
	// Cancelled says that the queue has been deleted.
	Cancelled()
}

// ConsumerOptions is how a consumer wants to be served.
type ConsumerOptions struct {
	NoAck     bool // Entries are settled as they are delivered.
	Exclusive bool
	Priority  int
}

// Consumer is a Sink, or an Outlet, attached to a queue.
type Consumer struct {
	sink   Sink
	outlet *Outlet
	opts   ConsumerOptions
	place  *list.Element // In consumers.local.
	active bool
	dirty  bool // Owed a Flush.

	// While it is hungry it is in its level's ring, and takes weight turns in a row.
	level         *level
	prev, next    *Consumer
	weight, turns int
}

// Errors from Consume.
var (
	ErrGone      = errors.New("the queue has been deleted")
	ErrExclusive = errors.New("the queue is in exclusive use")
)

// Elsewhere is what the queue knows of its other parts.
type Elsewhere struct {
	Consumers int
	Exclusive bool // One of them is an exclusive consumer.
	// Withheld is true unless this part may run the queue's one active consumer.
	Withheld bool
}

// Consume attaches a sink. If the queue accepts it, accepted runs, under the
// lock, before the first offer.
func (q *Queue) Consume(sink Sink, opts ConsumerOptions, accepted func(*Consumer)) error {
	q.mu.Lock()
	defer q.unlock()
	cs := &q.consumers
	switch {
	case q.closed:
		return ErrGone
	case cs.exclusive, cs.elsewhere.Exclusive, opts.Exclusive && cs.local.Len()+cs.elsewhere.Consumers > 0:
		return ErrExclusive
	}
	c := &Consumer{sink: sink, opts: opts, weight: 1}
	c.place = cs.local.PushBack(c)
	cs.exclusive = opts.Exclusive
	accepted(c)
	if !q.oneAtATime() {
		cs.activate(c, true)
	}
	q.consumersChanged()
	return nil
}

// Cancel detaches a consumer. Its unsettled entries stay with its sink.
func (q *Queue) Cancel(c *Consumer) {
	q.mu.Lock()
	defer q.unlock()
	if c.place != nil {
		q.consumers.remove(c)
		q.consumersChanged()
	}
}

// Wake tells the queue that c has room again.
func (q *Queue) Wake(c *Consumer) { q.Settle(c, nil, Untouched) }

// SetElsewhere replaces what the queue knows of its other parts.
func (q *Queue) SetElsewhere(e Elsewhere) {
	q.mu.Lock()
	defer q.unlock()
	q.consumers.elsewhere = e
	q.elect()
	q.dispatch()
}

func (q *Queue) oneAtATime() bool { return q.cfg.SingleActive || q.consumers.exclusive }

// elect makes the oldest consumer the active one, where there may be only one.
func (q *Queue) elect() {
	cs := &q.consumers
	if first := cs.local.Front(); first != nil && q.oneAtATime() {
		cs.activate(first.Value.(*Consumer), !cs.elsewhere.Withheld)
	}
	q.stirred = true
}

func (q *Queue) consumersChanged() {
	q.elect()
	q.cfg.Consumers(q.consumers.local.Len(), q.consumers.exclusive)
	q.dispatch()
}

func (q *Queue) cancelConsumers() {
	for cs := &q.consumers; cs.local.Len() > 0; {
		c := cs.local.Front().Value.(*Consumer)
		cs.remove(c)
		c.sink.Cancelled()
	}
}
