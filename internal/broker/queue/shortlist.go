package queue

import (
	"cmp"
	"slices"

	"github.com/weftmq/weft/internal/selector"
)

// This file spares an entry the round of all hungry consumers, when its group or
// its headers show that only a few could take it.

const (
	// manySelective is where an index costs less than trying each selector.
	manySelective = 8
	// maxShortlist is where the ring is quicker, since it soon comes to one of so many.
	maxShortlist = 32
)

// audience is the consumers that an entry is offered to: the shortlist, or all hungry ones.
type audience struct {
	*consumers
	listed bool
}

// file keeps the index, if there is one, to the active consumers.
func (cs *consumers) file(c *Consumer, active bool) {
	switch {
	case cs.index == nil:
	case cs.selective == 0:
		cs.index = nil
	case active:
		cs.index.Add(c, c.opts.Selector.Needs())
	default:
		cs.index.Remove(c)
	}
}

func (cs *consumers) narrow(e *Entry, group *membership) audience {
	cs.shortlist = cs.shortlist[:0]
	if group.grouped && group.here && group.owner != nil {
		cs.shortlist = append(cs.shortlist, group.owner)
		return audience{cs, true}
	}
	if cs.selective < manySelective || cs.hungry < manySelective {
		return audience{cs, false}
	}
	if cs.index == nil {
		cs.index = new(selector.Index[*Consumer])
		for c := range cs.all {
			cs.index.Add(c, c.opts.Selector.Needs())
		}
	}
	listed := cs.index.Candidates(e.Message, func(c *Consumer) bool {
		cs.shortlist = append(cs.shortlist, c)
		return len(cs.shortlist) <= maxShortlist
	})
	if listed {
		slices.SortFunc(cs.shortlist, func(a, b *Consumer) int {
			return cmp.Or(cmp.Compare(b.opts.Priority, a.opts.Priority), cmp.Compare(a.queuedAt, b.queuedAt))
		})
	}
	return audience{cs, listed}
}

// offer gives e to the eligible consumer whose turn it is, and returns it.
func (a audience) offer(e *Entry, eligible func(*Consumer) bool) *Consumer {
	if !a.listed {
		return a.offerAmong(e, eligible)
	}
	for _, c := range a.shortlist {
		if hungry := c.next != nil; hungry && eligible(c) && a.offerTo(c, e) {
			return c
		}
	}
	return nil
}
