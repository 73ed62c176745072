package stream

import (
	"maps"
	"math"
	"sync"
	"sync/atomic"

	"github.com/weftmq/weft/internal/broker/stream/records"
)

// The most partitions of one stream, and of all of a broker's.
const (
	MaxPartitions    = 10_000
	MaxAllPartitions = 200_000
)

// Stream is a set of partitions with one name and one Config.
type Stream struct {
	Served atomic.Uint64 // Offsets that clients have fetched in whole batches, since the broker started.

	space *Space
	id    uint64
	name  string

	settings   atomic.Pointer[settings]
	partitions atomic.Pointer[[]*Partition] // Replaced, never changed.
	deleted    atomic.Bool
	watchers   watchers
	turn       atomic.Uint32 // Of the partitions, for records without a key.

	altering sync.Mutex // Held across the commit of a new Config or new partitions.
	imposing sync.Mutex // Held while settings is replaced.
}

// ID returns a random number that tells the stream from others of its name.
func (s *Stream) ID() uint64 { return s.id }

// Name returns the stream's name.
func (s *Stream) Name() string { return s.name }

// Deleted reports whether the stream is gone. What was being written to it went with it.
func (s *Stream) Deleted() bool { return s.deleted.Load() }

// Partitions returns them by number. The caller must not change the slice.
func (s *Stream) Partitions() []*Partition { return *s.partitions.Load() }

// Partition returns one, or nil.
func (s *Stream) Partition(index int32) *Partition {
	if all := s.Partitions(); index >= 0 && int(index) < len(all) {
		return all[index]
	}
	return nil
}

// Config returns a copy of the stream's own settings.
func (s *Stream) Config() Config {
	c := Config{}
	maps.Copy(c, s.settings.Load().config)
	return c
}

// InForce is Config with what has been imposed on it.
func (s *Stream) InForce() Config {
	c := s.Config()
	maps.Copy(c, s.settings.Load().imposed)
	return c
}

// Impose has valid settings take the place of the stream's own until the next call. They are not stored.
func (s *Stream) Impose(imposed Config) {
	s.imposing.Lock()
	defer s.imposing.Unlock()
	if merged, err := s.settings.Load().config.under(imposed); err == nil {
		s.settings.Store(merged)
	}
}

// Rules returns what a producer's batch must keep to now.
func (s *Stream) Rules() records.Rules {
	set, now := s.settings.Load(), now()
	r := records.Rules{
		MaxBytes: int(set.maxBatchBytes), NeedsKeys: set.compacts, Recode: set.recodes, Codec: set.codec,
		Earliest: now - min(set.earlyMillis, set.offMillis), Latest: now + min(set.lateMillis, set.offMillis, math.MaxInt64-now),
	}
	if set.stamps {
		r.Stamp = now
	}
	return r
}

// Watch signals c, without waiting, at each change to any partition or to their number, until Unwatch.
func (s *Stream) Watch(c chan<- struct{}) { s.watchers.add(c) }

// Unwatch undoes Watch.
func (s *Stream) Unwatch(c chan<- struct{}) { s.watchers.remove(c) }

// Totals returns how many offsets all partitions span, and the bytes of their batches.
func (s *Stream) Totals() (messages, bytes int64) {
	for _, p := range s.Partitions() {
		b := p.Bounds()
		messages, bytes = messages+b.End-b.Start, bytes+p.Bytes()
	}
	return messages, bytes
}
