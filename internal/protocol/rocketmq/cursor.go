package rocketmq

import "github.com/weftmq/weft/internal/broker/stream"

// A pull asks for a few messages, often 32, and a batch may hold thousands. So what
// one pull has read and not used is kept for the next, while the server has room.

const readBytes = 64 << 10

type groupQueue struct {
	group     string
	partition *stream.Partition
}

// cursor is records that have been read, in order.
type cursor struct {
	entries []stream.Entry
	next    int64 // Where to read on after them.
	bytes   int64 // What they keep in memory, until the last has gone.
	stale   bool  // No pull has used it since the last heartbeat.
}

func (c *cursor) offset() int64 {
	if len(c.entries) > 0 {
		return c.entries[0].Offset
	}
	return c.next
}

// advance replaces entries, which must be used up, and reports whether it got any further.
func (c *cursor) advance(p *stream.Partition) (bool, error) {
	const entryBytes = 256
	entries, next, err := p.Entries(c.next, readBytes)
	if err != nil || next == c.next {
		return false, err
	}
	*c = cursor{entries: entries, next: next, bytes: readBytes}
	for i := range entries {
		c.bytes += int64(entryBytes + len(entries[i].Key) + len(entries[i].Value))
	}
	return true, nil
}

// take removes a cursor and returns it. Like keep, it needs the lock.
func (ps *pulls) take(s *Server, key groupQueue) cursor {
	c, found := ps.ahead[key]
	if found {
		delete(ps.ahead, key)
		s.ahead.Release(c.bytes)
	}
	return c
}

func (ps *pulls) keep(s *Server, key groupQueue, c cursor) {
	if len(c.entries) > 0 && s.ahead.TryAcquire(c.bytes) {
		if c.stale = false; ps.ahead == nil {
			ps.ahead = map[groupQueue]cursor{}
		}
		ps.ahead[key] = c
	}
}

// age drops the cursors of queues that the client has stopped reading. It does not wait for a pull.
func (ps *pulls) age(s *Server) {
	if !ps.mu.TryLock() {
		return
	}
	defer ps.mu.Unlock()
	for key, c := range ps.ahead {
		if c.stale {
			ps.take(s, key)
		} else {
			c.stale = true
			ps.ahead[key] = c
		}
	}
}
