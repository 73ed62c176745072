package queue

import (
	"github.com/google/btree"

	"github.com/weftmq/weft/internal/message"
)

const (
	// MaxPassed bounds how far selectors and browsers look past the head of one
	// priority. What lies further back waits until the head moves.
	MaxPassed = 1_000_000
	// Past this many bytes, a stored entry that is passed over drops its message.
	passedFatBytes = 4 << 20
)

// passed holds the ready entries that have left the window: those that came
// back, and those that no consumer with room would take. They precede the
// window, in their order.
type passed struct {
	tree  *btree.BTreeG[*Entry]
	bytes int64 // Of their messages.
}

func (p *passed) len() int {
	if p.tree == nil {
		return 0
	}
	return p.tree.Len()
}

func (p *passed) add(e Entry) {
	if p.tree == nil {
		p.tree = btree.NewG(16, func(a, b *Entry) bool { return a.order < b.order })
	}
	p.tree.ReplaceOrInsert(&e)
	p.bytes += e.Cost() - entryBytes
}

// from returns the first entry whose order is at least this, or nil.
func (p *passed) from(order uint64) (first *Entry) {
	if p.tree != nil {
		p.tree.AscendGreaterOrEqual(&Entry{order: order}, func(e *Entry) bool {
			first = e
			return false
		})
	}
	return first
}

func (p *passed) remove(e *Entry) {
	p.bytes -= e.Cost() - entryBytes
	if p.tree.Delete(e); p.tree.Len() == 0 {
		p.tree = nil
	}
}

// fattenRun reads the messages of a thin entry and of those close behind it at once, which
// costs a tenth of a read for each. What it fails to read is left for fatten to report.
func (q *Queue) fattenRun(b *band, first *Entry) {
	const maxEntries, maxGap = 128, 8
	limit := min(q.windowLimit(), pageBytes)
	// Cursors skip the neighbours of an entry that has come back, so nothing would thin them again.
	if b.hasReturned(first.order) || limit == 0 || b.passed.bytes > min(2*passedFatBytes, q.env.Memory.Limit/8) {
		return
	}
	run := []*Entry{first}
	b.passed.tree.AscendGreaterOrEqual(&Entry{order: first.order + 1}, func(e *Entry) bool {
		last := run[len(run)-1].seq
		if e.Message != nil || e.seq <= last || e.seq > last+maxGap {
			return false
		}
		run = append(run, e)
		return len(run) < maxEntries
	})
	if len(run) == 1 {
		return
	}
	found, err := q.env.Store.Read(b.list, first.seq, run[len(run)-1].seq, pageEntries, int(limit))
	for ; err == nil && len(found) > 0 && len(run) > 0; found = found[1:] {
		if e := run[0]; e.seq == found[0].Seq {
			if e.Message, err = message.Decode(found[0].Body); err == nil {
				size := int64(e.Message.Size())
				b.passed.bytes, q.memory, run = b.passed.bytes+size, q.memory+size, run[1:]
			}
		}
	}
}

// passOver leaves e where it is in the order, and moves on behind it. It
// returns false if the queue can look no further.
func (q *Queue) passOver(b *band, e *Entry) bool {
	if b.inWindow(e) {
		if b.passed.len() >= MaxPassed || !e.Stored() && b.passed.bytes > q.env.Memory.Limit/4 {
			return false
		}
		moved := b.window.pop()
		b.windowBytes -= moved.Cost()
		b.passed.add(moved)
		e = b.passed.from(moved.order)
	}
	if e.Stored() && e.Message != nil && b.passed.bytes > passedFatBytes {
		size := int64(e.Message.Size())
		b.passed.bytes -= size
		q.memory -= size
		e.Message = nil
	}
	return true
}
