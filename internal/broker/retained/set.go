// Package retained keeps the last message of each topic, for subscribers yet to come.
//
// A Set lives in memory, within a limit, and in the store. Sets that are given the
// same records agree, in whatever order those came: the latest write to a topic
// wins, and a topic that was cleared is remembered for a while. The MQTT adapter
// writes and reads a Set, and the network keeps those of linked brokers alike.
package retained

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

const (
	// DefaultLimitBytes bounds the memory of a Set that is given no limit.
	DefaultLimitBytes = 256 << 20
	// RememberCleared is how long a broker may be away, and still hear that a topic was cleared.
	RememberCleared = 30 * 24 * time.Hour

	table store.Table = 194 // By a hash of the path.

	treeDegree    = 32
	sweepInterval = time.Minute
	// stepRecords and stepBytes bound what is done in one hold of the lock.
	stepRecords = 1024
	stepBytes   = 1 << 20
)

// ErrFull reports a message that would take the Set past its limit.
var ErrFull = errors.New("retained messages have reached their limit")

// Set is safe for concurrent use. Its lock comes before the broker's.
type Set struct {
	store *store.Store
	limit int64

	mu       sync.RWMutex
	byPath   *btree.BTreeG[*Record]
	byNumber *btree.BTreeG[*Record]
	cleared  *btree.BTreeG[*Record] // By number. They make way for messages, the oldest first.
	bytes    int64
	spare    int64 // Of those, in cleared.
	last     uint64
	digest   Digest
	ops      store.Batch // For unlock to commit.
	scratch  []byte
	changed  chan struct{}
	merged   func(*Record)
	sweeper  *time.Timer // Nil once closed.
}

// Open reads what the store holds, even past the limit. A limit of zero is the default.
func Open(st *store.Store, limitBytes int64) (*Set, error) {
	byNumber := func(a, b *Record) bool { return a.number < b.number }
	s := &Set{
		store: st, limit: cmp.Or(limitBytes, DefaultLimitBytes), byNumber: btree.NewG(treeDegree, byNumber), cleared: btree.NewG(treeDegree, byNumber),
		byPath: btree.NewG(treeDegree, func(a, b *Record) bool { return a.path < b.path }),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := st.Scan(table, nil, func(_, value []byte) error {
		r, err := Decode(value)
		if err == nil {
			s.index(r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.sweeper = time.AfterFunc(sweepInterval, func() { s.sweep(0) })
	return s, nil
}

// Close stops the Set from acting on its own.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sweeper != nil {
		s.sweeper.Stop()
		s.sweeper = nil
	}
}

// unlock ends a change. Committing under the lock keeps the store's order that of memory.
func (s *Set) unlock() {
	if !s.ops.Empty() {
		s.store.CommitLazy(&s.ops)
		s.ops.Reset()
		if s.changed != nil {
			close(s.changed)
			s.changed = nil
		}
	}
	if cap(s.scratch) > stepBytes {
		s.scratch = nil
	}
	s.mu.Unlock()
}

// Follow makes a batch wait for the changes so far, even if it holds nothing else.
func Follow(ops *store.Batch) {
	if ops.Empty() {
		ops.Delete(table, nil) // No record has this key.
	}
}

// Put makes m a topic's message, or clears the topic if m has no body. It outranks
// what this Set has seen, and elsewhere whatever was written before at.
func (s *Set) Put(vhost, topic string, m *message.Message, at time.Time) error {
	return s.put(vhost, topic, m, at, nil)
}

// Offer is Put for a message that cannot be refused. If it does not fit, the topic is cleared,
// and not left with what is outdated. It yields to a record for which stays is true.
func (s *Set) Offer(vhost, topic string, m *message.Message, at time.Time, stays func(*Record) bool) error {
	return s.put(vhost, topic, m, at, stays)
}

// Limit returns the most bytes that the Set takes.
func (s *Set) Limit() int64 { return s.limit }

func (s *Set) put(vhost, topic string, m *message.Message, at time.Time, stays func(*Record) bool) error {
	r := &Record{Message: m, Stamp: at.UnixNano(), draw: rand.Uint32()}
	if r.place(pathOf(vhost, topic)); m.BodySize() == 0 {
		r = r.emptied()
	}
	s.mu.Lock()
	defer s.unlock()
	old, _ := s.byPath.Get(r)
	if old != nil && stays != nil && stays(old) {
		return nil
	} else if old != nil {
		r.Stamp = max(r.Stamp, old.Stamp+1)
	}
	if s.replace(old, r) || r.Cleared {
		return nil
	}
	if old != nil && stays != nil {
		s.replace(old, r.emptied())
	}
	return fmt.Errorf("%w of %d bytes", ErrFull, s.limit)
}

// Merge takes a record that has come over a link from source, unless it has a later
// one. If that does not fit, the topic is left with nothing, and not with what is outdated.
func (s *Set) Merge(r *Record, source uint64) error {
	s.mu.Lock()
	defer s.unlock()
	r.Hops, r.source = r.Hops+1, source
	old, _ := s.byPath.Get(r)
	if old != nil && !r.replaces(old) || old == nil && r.forgotten(time.Now()) {
		return nil
	}
	if !s.replace(old, r) {
		if old != nil {
			s.remove(old)
		}
		return fmt.Errorf("%w of %d bytes", ErrFull, s.limit)
	}
	if s.merged != nil && !r.Cleared && (old == nil || old.Stamp != r.Stamp) {
		s.merged(r)
	}
	return nil
}

// OnMerge has f told, under the Set's lock, of each message that is news from another broker.
func (s *Set) OnMerge(f func(*Record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.merged = f
}

// replace is false if r does not fit. old may be nil.
func (s *Set) replace(old, r *Record) bool {
	growth, spare := r.Size(), s.spare
	if old != nil {
		if growth -= old.Size(); old.Cleared {
			spare -= old.Size()
		}
	}
	if growth > 0 && s.bytes-spare+growth > s.limit { // Before any cleared topic is forgotten in vain.
		return false
	}
	for growth > 0 && s.bytes+growth > s.limit {
		oldest, _ := s.cleared.Min()
		if s.remove(oldest); oldest == old {
			old, growth = nil, r.Size()
		}
	}
	if old != nil {
		s.unindex(old)
	}
	s.index(r)
	s.scratch = r.AppendTo(s.scratch[:0])
	s.ops.Put(table, r.id[:], s.scratch)
	return true
}

func (s *Set) remove(r *Record) {
	s.unindex(r)
	s.byPath.Delete(r)
	s.ops.Delete(table, r.id[:])
}

func (s *Set) index(r *Record) {
	s.last++
	r.number, s.bytes = s.last, s.bytes+r.Size()
	s.digest.toggle(r)
	s.byPath.ReplaceOrInsert(r)
	if s.byNumber.ReplaceOrInsert(r); r.Cleared {
		s.cleared.ReplaceOrInsert(r)
		s.spare += r.Size()
	}
}

// unindex leaves the record in byPath, for its successor to replace.
func (s *Set) unindex(r *Record) {
	s.bytes -= r.Size()
	s.digest.toggle(r)
	if s.byNumber.Delete(r); r.Cleared {
		s.cleared.Delete(r)
		s.spare -= r.Size()
	}
}

func (r *Record) forgotten(now time.Time) bool {
	return !r.Live(now.UnixMilli()) && r.Stamp < now.Add(-RememberCleared).UnixNano()
}

// sweep frees what has expired, a step at a time.
func (s *Set) sweep(after uint64) {
	s.mu.Lock()
	defer s.unlock()
	if s.sweeper == nil {
		return
	}
	now, next, wait := time.Now(), uint64(0), sweepInterval
	for _, r := range s.since(after) {
		if next, wait = r.number, 0; r.forgotten(now) {
			s.remove(r)
		} else if !r.Cleared && !r.Live(now.UnixMilli()) {
			s.replace(r, r.emptied())
		}
	}
	s.sweeper = time.AfterFunc(wait, func() { s.sweep(next) })
}

// Drop forgets a virtual host's records, here only.
func (s *Set) Drop(vhost string) {
	s.mu.Lock()
	defer s.unlock()
	var doomed []*Record
	first := pathOf(vhost, "")
	s.byPath.AscendRange(&Record{path: first}, &Record{path: past(first[:len(first)-1])}, func(r *Record) bool {
		doomed = append(doomed, r)
		return true
	})
	for _, r := range doomed {
		s.remove(r)
	}
}
