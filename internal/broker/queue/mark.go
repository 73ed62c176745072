package queue

import (
	"encoding/binary"

	"github.com/weftmq/weft/internal/store"
)

// The mark runs this far ahead of dispatch. It doubles whenever dispatch
// catches up with it, so a slow queue has few needless flags after a crash.
const (
	minMarkAhead = 64
	maxMarkAhead = 16384
)

// mark makes the redelivered flag survive a crash without a write for each
// delivery: no stored entry goes to a client until a mark at or past it is on
// disk, and after a restart every entry up to the mark is flagged.
type mark struct {
	safe      uint64 // On disk.
	suspect   uint64 // Entries up to here may have been delivered before the restart.
	delivered uint64 // The highest entry that really was.
	refused   uint64 // The highest that every consumer with room turned down.
	ahead     uint64
	asking    bool
	retryAt   int64
	epochs    []epoch // Of earlier runs, up to suspect. Only Restore changes them.
}

func listKey(list store.ListID) []byte { return binary.BigEndian.AppendUint64(nil, uint64(list)) }

func (q *Queue) restoreMark(b *band) error {
	return q.env.Store.Scan(marksTable, listKey(b.list), func(_, value []byte) error {
		m := &b.mark
		stored, _ := binary.Uvarint(value)
		m.suspect = min(stored, b.lastSeq)
		if m.safe = m.suspect; b.count > 0 {
			m.epochs = decodeEpochs(value, b.lastSeq)
		}
		if stored > b.lastSeq { // New entries must not fall into the epoch that a crash has ended.
			q.ops.Put(marksTable, listKey(b.list), q.encodeMark(b, m.suspect))
		}
		return nil
	})
}

// covered reports whether e may go to a client now, and keeps the mark ahead.
func (q *Queue) covered(b *band, e *Entry) bool {
	m := &b.mark
	if e.Stored() && e.seq+m.ahead/2 > m.safe && !m.asking {
		q.moveMark(b, e.seq)
	}
	return e.seq <= m.safe
}

func (q *Queue) moveMark(b *band, from uint64) {
	m := &b.mark
	if m.retryAt != 0 && Now() < m.retryAt {
		q.wakeAt(m.retryAt)
		return
	}
	m.asking, m.ahead = true, max(m.ahead, minMarkAhead)
	to := max(from+m.ahead, m.suspect)
	ops := new(store.Batch)
	ops.Put(marksTable, listKey(b.list), q.encodeMark(b, to))
	q.env.Store.Commit(ops, func(err error) {
		q.mu.Lock()
		defer q.unlock()
		if m.asking, m.retryAt = false, 0; err != nil {
			m.retryAt = Now() + retryMillis
		} else {
			if max(m.delivered, m.refused) >= m.safe && m.safe > 0 {
				m.ahead = min(2*m.ahead, maxMarkAhead)
			}
			m.safe = to
		}
		q.signalProgress()
		q.dispatch()
		if q.trimLater {
			q.trimLater = false
			q.trim()
		}
	})
}

// AwaitMark waits for the disk, if dispatch does. It waits for two marks at most:
// the one in flight may fall short of the head, and the next cannot.
func (q *Queue) AwaitMark() {
	for range 2 {
		wait := q.nextMark()
		if wait == nil {
			return
		}
		<-wait
	}
	q.nextMark() // Its lock follows the dispatch that the last mark began.
}

func (q *Queue) nextMark() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	asking := false
	for i := range q.bands {
		asking = asking || q.bands[i].mark.asking
	}
	return q.progress(asking && q.stalled && !q.closed)
}

// saveExactMark spares a clean restart the flags that a crash needs.
func (q *Queue) saveExactMark(b *band) {
	if m := &b.mark; m.safe > 0 || m.asking || m.suspect > 0 {
		q.ops.Put(marksTable, listKey(b.list), q.encodeMark(b, max(m.suspect, m.delivered)))
	}
}
