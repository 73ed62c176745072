package transfer

import (
	"cmp"
	"slices"
	"time"
)

// This file carries a target's selectors to its sources, as part of its credit.

// turn picks as many of a queue's wants as a frame may hold, and moves on in time.
type turn struct {
	first, next int
	until       time.Time
}

func (t *turn) take(wants []Want, now time.Time) []Want {
	if !now.Before(t.until) {
		t.first, t.until = t.next, now.Add(wantsTurn)
	}
	if t.first >= len(wants) {
		t.first = 0
	}
	taken := bounded(wants[t.first:])
	t.next = t.first + len(taken)
	return taken
}

// bounded returns the wants that fit a frame: at least one, if there is any.
func bounded(wants []Want) []Want {
	bytes := 0
	for i, w := range wants {
		if bytes += len(w.Selector); i == maxWants || i > 0 && bytes > maxWantBytes {
			return wants[:i]
		}
	}
	return wants
}

// withFetches adds the selectors of those who wait for one message from a peer.
func (s *sink) withFetches(wants []Want, consumers int, from Peer) []Want {
	if consumers > 0 && len(wants) == 0 {
		return nil
	}
	var fetched []Want
	for _, f := range s.fetches {
		if f.from == from && !slices.ContainsFunc(fetched, func(w Want) bool { return w.Selector == f.selector }) {
			fetched = append(fetched, Want{Selector: f.selector, Count: 1, Open: true})
		}
	}
	if fetched == nil {
		return wants
	}
	bySelector := func(a, b Want) int { return cmp.Compare(a.Selector, b.Selector) }
	slices.SortFunc(fetched, bySelector)
	all := slices.Clip(fetched)
	for _, w := range wants {
		if _, listed := slices.BinarySearchFunc(fetched, w, bySelector); !listed {
			all = append(all, w)
		}
	}
	return bounded(all)
}

func (w Want) closed() bool { return !w.Open }

func sameSelectors(a, b []Want) bool {
	return slices.EqualFunc(a, b, func(x, y Want) bool { return x.Selector == y.Selector })
}

// wantsDiffer reports whether new wants are worth a frame. Like other credit, a
// want opens at once, and closes only when that matters.
func wantsDiffer(told, now []Want, mayClose bool) bool {
	return !slices.EqualFunc(told, now, func(t, n Want) bool {
		return t.Selector == n.Selector && t.Count == n.Count && (t.Open == n.Open || t.Open && !mayClose)
	})
}

// recall fills in the selectors that a frame left out, and reports whether it could.
func (c *control) recall(earlier []Want) bool {
	if !c.repeats {
		return true
	}
	if len(c.wants) != len(earlier) {
		return false
	}
	for i := range c.wants {
		c.wants[i].Selector = earlier[i].Selector
	}
	return true
}
