package queue

import "maps"

// shunned is the entries that a consumer has given back, and is not to be offered again.
type shunned struct {
	places map[bandOrder]struct{}
	kept   int // By the last pruning.
}

type bandOrder struct {
	band  uint8
	order uint64
}

func (s *shunned) has(e *Entry) bool {
	_, found := s.places[bandOrder{e.band, e.order}]
	return found
}

func (c *Consumer) selective() bool { return c.opts.Selector != nil || c.shunned != nil }

// Shun keeps taken entries from c once they have come back. Other consumers still get them.
func (q *Queue) Shun(c *Consumer, entries []Entry) {
	q.mu.Lock()
	defer q.unlock()
	if c == nil || q.closed {
		return
	}
	if c.shunned == nil {
		if c.active && !c.selective() {
			q.consumers.selective++
		}
		c.shunned = &shunned{places: map[bandOrder]struct{}{}}
	}
	const slack = 4096
	s := c.shunned
	if len(s.places) > 2*s.kept+slack { // Others have taken some. One that they give back may be offered to c once more.
		maps.DeleteFunc(s.places, func(p bandOrder, _ struct{}) bool {
			e := q.bands[p.band].passed.from(p.order)
			return e == nil || e.order != p.order
		})
		s.kept = len(s.places)
	}
	for i := range entries {
		s.places[bandOrder{entries[i].band, entries[i].order}] = struct{}{}
	}
}
