package openwire

import (
	"cmp"
	"container/list"
	"encoding/binary"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/store"
)

// A failover client sends again what was not answered. So each of its persistent
// sends and two-phase commits leaves a mark, in the same commit, and a connection
// that returns is checked against the marks that reached the disk.
//
//	key   = user connection ('p' session producer | 'x' xid)
//	value = time sequence
const (
	replayTable store.Table = 64

	// maxMarks bounds one connection's marks. The oldest go first.
	maxMarks = 4096
	// The marks of a connection that broke are kept this long, for at most this many.
	replayWindow   = 24 * time.Hour
	maxAbsent      = 10_000
	maxAbsentMarks = 1 << 20
)

// replays keeps the marks of connections that may come back.
type replays struct {
	store *store.Store

	mu     sync.Mutex
	absent map[string]*list.Element
	oldest list.List // Of absence.
	marks  int
}

type absence struct {
	prefix string
	since  int64
	marks  int
}

func openReplays(s *store.Store, log *slog.Logger) *replays {
	r := &replays{store: s, absent: map[string]*list.Element{}}
	found := map[string]absence{}
	if err := s.Scan(replayTable, nil, func(key, value []byte) error {
		k, v := binenc.NewReader(key), binenc.NewReader(value)
		_, _ = k.Bytes(), k.Bytes()
		prefix := string(key[:len(key)-len(k.Rest())])
		found[prefix] = absence{prefix, max(found[prefix].since, v.Varint()), found[prefix].marks + 1}
		return nil
	}); err != nil {
		log.Error("cannot read which sends of failover clients were stored; a replayed one may be stored twice", "error", err)
	}
	for _, a := range slices.SortedFunc(maps.Values(found), func(a, b absence) int { return cmp.Compare(a.since, b.since) }) {
		r.add(a)
	}
	return r
}

// add and the two after it need the lock.
func (r *replays) add(a absence) {
	r.absent[a.prefix], r.marks = r.oldest.PushBack(a), r.marks+a.marks
	r.expire()
}

func (r *replays) remove(e *list.Element) absence {
	a, _ := r.oldest.Remove(e).(absence)
	delete(r.absent, a.prefix)
	r.marks -= a.marks
	return a
}

func (r *replays) expire() {
	horizon := time.Now().Add(-replayWindow).UnixMilli()
	for e := r.oldest.Front(); e != nil; e = r.oldest.Front() {
		if a, _ := e.Value.(absence); a.since > horizon && len(r.absent) <= maxAbsent && r.marks <= maxAbsentMarks {
			return
		}
		r.erase(r.remove(e).prefix)
	}
}

func (r *replays) erase(prefix string) {
	var ops store.Batch
	ops.DeletePrefix(replayTable, []byte(prefix))
	r.store.CommitLazy(&ops)
}

// resume returns a connection's journal. Its earlier socket must have finished.
func (r *replays) resume(user string, id wire.ConnectionID) (*journal, error) {
	j := &journal{connection: id.Value, prefix: string(binenc.AppendString(binenc.AppendString(nil, user), id.Value)), marked: map[string]struct{}{}}
	r.mu.Lock()
	r.expire()
	e := r.absent[j.prefix]
	if e != nil {
		r.remove(e)
	}
	r.mu.Unlock()
	if e == nil {
		return j, nil
	}
	_ = r.store.CommitAndWait(new(store.Batch)) // An erasure shows only once it is synced.
	j.earlier = map[string]int64{}
	times := map[string]int64{}
	if err := r.store.Scan(replayTable, []byte(j.prefix), func(key, value []byte) error {
		v := binenc.NewReader(value)
		times[string(key)], j.earlier[string(key)], j.marked[string(key)] = v.Varint(), v.Varint(), struct{}{}
		return nil
	}); err != nil {
		r.suspend(j, false)
		return nil, fmt.Errorf("reading what the connection had sent: %w", err)
	}
	j.order = slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Compare(times[a], times[b]) })
	return j, nil
}

// suspend keeps a connection's marks for its return, unless it said goodbye.
func (r *replays) suspend(j *journal, final bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(j.marked) > 0 && final {
		r.erase(j.prefix)
	} else if len(j.marked) > 0 {
		r.add(absence{j.prefix, time.Now().UnixMilli(), len(j.marked)})
	}
}

// journal is one connection's marks. It belongs to the reader.
type journal struct {
	connection, prefix string
	earlier            map[string]int64 // What was on disk when the connection came back.
	marked             map[string]struct{}
	order              []string // Of marked, oldest first.
	unsaved            []wire.MessageID
	key                []byte
}

func (j *journal) producerKey(p wire.ProducerID) []byte {
	j.key = binary.AppendVarint(binary.AppendVarint(append(append(j.key[:0], j.prefix...), 'p'), p.SessionID), p.Value)
	return j.key
}

func (j *journal) branchKey(id wire.XATransactionID) string { return j.prefix + "x" + preparedID(id) }

// stored reports whether a message was stored before the connection came back.
func (j *journal) stored(id wire.MessageID) bool {
	if len(j.earlier) == 0 || id.ProducerID.ConnectionID != j.connection {
		return false
	}
	last, ok := j.earlier[string(j.producerKey(id.ProducerID))]
	return ok && id.ProducerSequenceID <= last
}

// committed reports whether a branch was committed before the connection came back. j may be nil.
func (j *journal) committed(id wire.XATransactionID) (ok bool) {
	if j != nil && len(j.earlier) > 0 {
		_, ok = j.earlier[j.branchKey(id)]
	}
	return ok
}

// sending notes a message for the batch that is being gathered.
func (j *journal) sending(id wire.MessageID) { j.unsaved = append(j.unsaved, id) }

// unsend undoes sending, for a message that was refused.
func (j *journal) unsend() { j.unsaved = j.unsaved[:len(j.unsaved)-1] }

// save adds the marks to their messages' batch.
func (j *journal) save(ops *store.Batch) {
	for i, id := range j.unsaved {
		superseded := i+1 < len(j.unsaved) && j.unsaved[i+1].ProducerID == id.ProducerID
		if !superseded && id.ProducerID.ConnectionID == j.connection {
			j.mark(ops, j.producerKey(id.ProducerID), id.ProducerSequenceID)
		}
	}
	j.unsaved = j.unsaved[:0]
}

// committing returns what adds a branch's mark to its commit.
func (j *journal) committing(id wire.XATransactionID) func(*store.Batch) {
	key, used := []byte(j.branchKey(id)), false
	return func(ops *store.Batch) {
		if !used { // After a failed commit the branch keeps this, and another connection may try.
			used = true
			j.mark(ops, key, 0)
		}
	}
}

func (j *journal) mark(ops *store.Batch, key []byte, sequence int64) {
	var value [2 * binary.MaxVarintLen64]byte
	ops.Put(replayTable, key, binary.AppendVarint(binary.AppendVarint(value[:0], time.Now().UnixMilli()), sequence))
	if _, known := j.marked[string(key)]; known {
		return
	}
	j.order = append(j.order, string(key))
	if j.marked[j.order[len(j.order)-1]] = struct{}{}; len(j.order) > maxMarks {
		ops.Delete(replayTable, []byte(j.order[0]))
		delete(j.marked, j.order[0])
		j.order = j.order[1:]
	}
}
