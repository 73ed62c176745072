package routing

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// BrokerID identifies a broker for the life of its data directory. It is never 0.
type BrokerID uint64

// LinkID identifies one connection between two brokers. It is random, never 0,
// and never used again once that connection has closed.
type LinkID uint64

// Record is the content under one key. Records that the machine hands out are
// shared, stay valid for ever and must not be modified.
type Record struct {
	Value []byte
	// Durable records are stored by every broker, so they outlast their owner's absence.
	Durable bool
}

func sameRecord(a, b *Record) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Durable == b.Durable && bytes.Equal(a.Value, b.Value)
}

// entry puts a record under a key, or deletes the key if record is nil.
type entry struct {
	key    string
	record *Record
}

func byKey(a, b entry) int { return cmp.Compare(a.key, b.key) }

// usage is what a set of records counts against the limits.
type usage struct{ records, bytes int }

// replacing returns the usage once old has become next. Either may be nil.
func (u usage) replacing(key string, old, next *Record) usage {
	if old != nil {
		u = usage{u.records - 1, u.bytes - len(key) - len(old.Value)}
	}
	if next != nil {
		u = usage{u.records + 1, u.bytes + len(key) + len(next.Value)}
	}
	return u
}

func (u usage) allowed() bool { return u.records <= MaxRecords && u.bytes <= MaxRecordSetBytes }

// grade says how much of a broker's state a copy holds. At one version, a
// higher grade replaces a lower.
type grade byte

const (
	remnant   grade = iota + 1 // The name, the configured links and the durable records.
	complete                   // Everything.
	forgotten                  // Nothing.
)

const (
	blockBits  = 32
	blockMask  = 1<<blockBits - 1
	maxVersion = 1<<63 - 1
)

// blockAfter returns the first version of the nth block after version's.
func blockAfter(version, n uint64) uint64 { return (version>>blockBits + n) << blockBits }

// stamp names one content of a broker's state. The zero stamp precedes all others.
type stamp struct {
	version uint64
	run     uint64 // When the owner's process started: a restored broker may reuse a version.
	grade   grade
}

func (s stamp) after(t stamp) bool {
	if s.version != t.version {
		return s.version > t.version
	}
	if s.run != t.run {
		return s.run > t.run
	}
	return s.grade > t.grade
}

// advert is one end's account of a link.
type advert struct {
	id   LinkID   // 0 while the link is down.
	peer BrokerID // For a link that is down, the last broker seen there, or 0.

	// Only the dialling end fills in the rest.
	address string
	policy  Policy
	since   int64 // Unix milliseconds, or 0.
	reason  string
}

func (a advert) dialled() bool { return a.address != "" }

func (a advert) equal(b advert) bool {
	return a.id == b.id && a.peer == b.peer && a.address == b.address &&
		a.since == b.since && a.reason == b.reason && a.policy.equal(b.policy)
}

// lasting returns what stays true of a dialled link when its connection is gone.
func (a advert) lasting() advert { return advert{peer: a.peer, address: a.address, policy: a.policy} }

// profile is the part of a broker's state that is not records. It is immutable.
type profile struct {
	name  string
	links []advert
}

func (p *profile) equal(q *profile) bool {
	if p == nil || q == nil {
		return p == q
	}
	return p.name == q.name && slices.EqualFunc(p.links, q.links, advert.equal)
}

// lasting returns the part of the profile that is worth storing.
func (p *profile) lasting() *profile {
	if p == nil {
		return nil
	}
	kept := &profile{name: p.name}
	for _, a := range p.links {
		if a.dialled() {
			kept.links = append(kept.links, a.lasting())
		}
	}
	return kept
}

// state is this broker's copy of one broker's state, or its own published state.
//
// A forgotten state keeps its content for as long as its owner is reachable:
// the owner is then about to answer, and its records should not flicker.
type state struct {
	id      BrokerID
	stamp   stamp
	content stamp    // The stamp that the content came with.
	profile *profile // nil when there is no content.
	records map[string]*Record
	usage   usage
	peak    int // The most records that the map has held.

	steps []*update // The differences applied since the last Flush, to pass on.
	dirty bool      // Listed in Machine.dirty.
}

func (s *state) put(e entry) (old *Record) {
	old = s.records[e.key]
	s.usage = s.usage.replacing(e.key, old, e.record)
	if e.record == nil {
		delete(s.records, e.key)
		return old
	}
	if s.records == nil {
		s.records = make(map[string]*Record)
	}
	s.records[e.key] = e.record
	s.peak = max(s.peak, len(s.records))
	return old
}

// shrink returns the memory of deleted records, which a Go map never does itself.
func (s *state) shrink() {
	if len(s.records) >= s.peak/4 {
		return
	}
	smaller := make(map[string]*Record, len(s.records))
	maps.Copy(smaller, s.records)
	s.records, s.peak = smaller, len(smaller)
}

func (s *state) sortedEntries() []entry {
	entries := make([]entry, 0, len(s.records))
	for key, record := range s.records {
		entries = append(entries, entry{key, record})
	}
	slices.SortFunc(entries, byKey)
	return entries
}

// difference returns the entries, in key order, that turn the state's records
// into all, which is in key order too.
func (s *state) difference(all []entry) []entry {
	var changed []entry
	present := 0
	for _, e := range all {
		old := s.records[e.key]
		if old != nil {
			present++
		}
		if !sameRecord(old, e.record) {
			changed = append(changed, e)
		}
	}
	if present == len(s.records) {
		return changed
	}
	for key := range s.records {
		if _, kept := slices.BinarySearchFunc(all, entry{key: key}, byKey); !kept {
			changed = append(changed, entry{key: key})
		}
	}
	slices.SortFunc(changed, byKey)
	return changed
}

// whole returns the state as an update that needs no base.
func (s *state) whole() *update {
	u := &update{owner: s.id, stamp: s.stamp}
	if s.stamp.grade != forgotten {
		u.profile, u.entries = s.profile, s.sortedEntries()
	}
	return u
}
