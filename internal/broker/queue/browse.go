package queue

import "github.com/weftmq/weft/internal/selector"

// Cursor is a browser's place. It looks at as many entries as were ready when
// it began, so that a busy queue cannot keep it going for ever.
type Cursor struct {
	selector *selector.Selector
	band     int
	from     uint64
	left     int
}

// NewCursor returns a cursor at the head. sel may be nil.
func (q *Queue) NewCursor(sel *selector.Selector) *Cursor {
	q.mu.Lock()
	defer q.mu.Unlock()
	return &Cursor{selector: sel, band: len(q.bands) - 1, left: q.ready}
}

// Browse returns copies of up to limit more ready entries, and none at the end.
func (q *Queue) Browse(c *Cursor, limit int) (found []Entry) {
	for len(found) == 0 && c.left > 0 && c.band >= 0 && limit > 0 {
		found = q.browseStep(c, limit)
	}
	return found
}

func (q *Queue) browseStep(c *Cursor, limit int) (found []Entry) {
	q.mu.Lock()
	defer q.unlock()
	now := Now()
	for looked, bytes := 0, 0; looked < stepEntries && bytes < pageBytes && len(found) < limit && c.left > 0 && c.band >= 0; looked++ {
		b := &q.bands[c.band]
		e := q.entryFrom(b, c.from)
		if e == nil || q.closed {
			c.band, c.from = c.band-1, 0
			continue
		}
		c.from, c.left = e.order+1, c.left-1
		if m := e.Message; !(q.mortal(m) && q.deadline(m) <= now) && (c.selector == nil || c.selector.Matches(m)) {
			found = append(found, *e)
			bytes += m.Size()
		}
		if !q.passOver(b, e) {
			q.env.Logger.Warn("a browser has seen as much of a backlog as memory allows", "queue", q.cfg.Name)
			c.band, c.from = c.band-1, 0
		}
	}
	return found
}
