package queue

import "encoding/binary"

// Suspect flags all that waits in the queue as redelivered, here and on disk,
// because another broker may hold it too.
func (q *Queue) Suspect() {
	q.mu.Lock()
	defer q.unlock()
	if q.closed {
		return
	}
	for i := range q.bands {
		b := &q.bands[i]
		for e := b.passed.from(0); e != nil; e = b.passed.from(e.order + 1) {
			e.Redelivered = true
		}
		for at := range b.window.len() {
			b.window.at(at).Redelivered = true
		}
		if b.mark.suspect = b.lastSeq; b.lastSeq > 0 { // No mark that is on its way to the disk is past this one.
			q.ops.Put(marksTable, listKey(b.list), binary.AppendUvarint(nil, b.lastSeq+maxMarkAhead))
		}
	}
	for i := range q.delayed.heap {
		e := &q.delayed.heap[i]
		if e.Redelivered = true; e.Stored() {
			q.ops.SetTag(q.cfg.FirstList, e.seq, delayTag(e.rank, &e.Entry))
		}
	}
}
