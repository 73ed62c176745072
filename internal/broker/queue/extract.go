package queue

import (
	"cmp"
	"math"

	"github.com/weftmq/weft/internal/message"
)

// Choice is what Extract does with a message.
type Choice uint8

// The choices.
const (
	Leave Choice = iota
	Take
	Halt // Leave it, and keep the cursor before it.
)

// Extract is BrowseStep for a caller that takes entries away, as an Outlet does.
// choose runs under the lock. What it takes must go to SettleTaken.
func (q *Queue) Extract(c *Cursor, choose func(*message.Message) Choice) (taken []Taken) {
	q.mu.Lock()
	defer q.unlock()
	defer q.dispatch() // The new head may expire sooner.
	now := Now()
	for looked, bytes := 0, 0; looked < stepEntries && bytes < burialBytes && !c.Done(); looked++ {
		b := &q.bands[c.band]
		var e *Entry
		if !q.closed {
			e = q.entryFrom(b, c.from)
		}
		if e == nil {
			c.band, c.from = c.band-1, 0
			continue
		}
		choice, m := Leave, e.Message
		if !(q.mortal(m) && q.deadline(m) <= now) && (c.selector == nil || c.selector.Matches(m)) {
			choice = choose(m)
		}
		if choice == Halt {
			break
		}
		if c.from, c.left = e.order+1, c.left-1; choice == Take {
			out := q.take(b, e)
			q.countOut(&out, 1)
			taken, bytes = append(taken, Taken{Entry: out, from: q}), bytes+m.Size()
		} else if !q.passOver(b, e) {
			c.band, c.from = c.band-1, 0
		}
	}
	return taken
}

// Vacancy returns how many messages, and bytes of bodies, fit below the queue's limits.
func (q *Queue) Vacancy() (messages, bodyBytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	messages, bodyBytes = math.MaxInt64, math.MaxInt64
	if q.cfg.MaxLength != None {
		messages = q.cfg.MaxLength - int64(q.ready+q.delayed.len())
	}
	for _, limit := range [...]int64{q.cfg.MaxBytes, cmp.Or(q.cfg.WaitBytes, None)} {
		if limit != None {
			bodyBytes = min(bodyBytes, limit-q.readyBytes-q.delayed.bodyBytes)
		}
	}
	return messages, bodyBytes
}
