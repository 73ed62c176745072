package routing

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
)

// Config describes the broker that a machine routes for.
type Config struct {
	Self BrokerID
	Name string
	// Started is when this process started. It must differ, if only by a
	// nanosecond, between any two starts with one identity.
	Started time.Time
}

// Output is everything that has happened since the previous Flush. The caller
// may keep its slices, but must not modify the bytes in them.
type Output struct {
	// Sends go out in order, each as one frame for the neighbour's Receive. They
	// need not wait for Writes. If one cannot be sent, close its link.
	Sends []Send
	// Writes are committed atomically, in order, and after those of earlier
	// outputs. They are differences, so those of a failed commit must be
	// committed again before any later ones. A crash may lose the latest commits.
	Writes []Write
	// Changes are other brokers' records that came, changed or went, in order.
	// Those that were loaded come first, as new ones.
	Changes []Change
	// Forgotten lists the brokers that were forgotten, here or elsewhere.
	Forgotten []BrokerID
	// TopologyChanged is set if a broker, a name or a link has changed, so that
	// paths, gates, reachability and Hidden may now give other answers.
	TopologyChanged bool
	// Withdrawn is [ErrDuplicateIdentity] in the one output after the machine
	// gave way to an older broker with its identity. It has dropped all its links
	// and refuses new ones; the caller closes them and tells the operator.
	Withdrawn error
}

// Send is one message for a neighbour.
type Send struct {
	Link    LinkID
	Message []byte
}

// Change is one change to another broker's record.
type Change struct {
	Owner BrokerID
	Key   string
	// Old is nil if the record is new, and New is nil if it is gone.
	Old, New *Record
	// Forgotten is set if the record went because its owner was forgotten.
	Forgotten bool
}

// Machine is one broker's view of the network.
type Machine struct {
	name   string
	run    uint64
	self   *state
	states map[BrokerID]*state // Every known broker: self and forgotten ones too.

	staged      map[string]*Record // Own changes since the last Flush; nil deletes.
	stagedUsage usage              // Of the own records once those are published.
	floor       uint64             // The next own version is at least this.
	rivals      map[uint64]int     // How often each other run of this identity was jumped over.
	withdrawn   bool
	horizon     Horizon

	dials        []*dial
	neighbours   map[LinkID]*neighbour
	ordered      []*neighbour // The same, oldest first.
	linksChanged bool
	storedDials  []byte

	dirty     []*state // States that some neighbour may lack.
	condemned []*state // Forgotten states that still have their content.
	marks     int      // How many states are forgotten.
	graph     *graph   // nil when out of date.
	out       Output
}

// New returns a machine that knows only its own broker.
func New(c Config) (*Machine, error) {
	if c.Self == 0 {
		return nil, errors.New("routing: a broker's id cannot be 0")
	}
	if len(c.Name) > MaxNameBytes {
		return nil, fmt.Errorf("%w: a broker name of %d bytes, limit %d", ErrLimit, len(c.Name), MaxNameBytes)
	}
	self := &state{id: c.Self, profile: &profile{name: c.Name}}
	return &Machine{
		name:         c.Name,
		run:          uint64(c.Started.UnixNano()),
		self:         self,
		states:       map[BrokerID]*state{c.Self: self},
		floor:        blockAfter(0, 1),
		rivals:       make(map[uint64]int),
		neighbours:   make(map[LinkID]*neighbour),
		linksChanged: true,
	}, nil
}

// Set gives this broker a record, copying value. Nobody hears of it before the
// next Flush, and nobody at all if by then the key is back to what it was.
//
// The first Flush replaces all that the previous run published, so every record
// that has survived the restart must be set before it.
func (m *Machine) Set(key string, value []byte, durable bool) error {
	if len(key) > MaxKeyBytes {
		return fmt.Errorf("%w: a key of %d bytes, limit %d", ErrLimit, len(key), MaxKeyBytes)
	}
	if len(value) > MaxValueBytes {
		return fmt.Errorf("%w: a value of %d bytes, limit %d", ErrLimit, len(value), MaxValueBytes)
	}
	record := &Record{Value: bytes.Clone(value), Durable: durable}
	if !m.stagedUsage.replacing(key, m.Record(m.self.id, key), record).allowed() {
		return errTooManyRecords(m.self.id)
	}
	m.stage(key, record)
	return nil
}

func errTooManyRecords(owner BrokerID) error {
	return fmt.Errorf("%w: broker %016x would have more than %d records or %d bytes of them",
		ErrLimit, uint64(owner), MaxRecords, MaxRecordSetBytes)
}

// Delete removes one of this broker's records, if it exists.
func (m *Machine) Delete(key string) { m.stage(key, nil) }

func (m *Machine) stage(key string, record *Record) {
	m.stagedUsage = m.stagedUsage.replacing(key, m.Record(m.self.id, key), record)
	if sameRecord(m.self.records[key], record) {
		delete(m.staged, key)
		return
	}
	if m.staged == nil {
		m.staged = make(map[string]*Record)
	}
	m.staged[key] = record
}

// Record returns a broker's record, or nil. For this broker it includes changes
// that have not been flushed.
func (m *Machine) Record(owner BrokerID, key string) *Record {
	if owner == m.self.id {
		if record, ok := m.staged[key]; ok {
			return record
		}
	}
	if s := m.states[owner]; s != nil {
		return s.records[key]
	}
	return nil
}

// Records yields a broker's records in key order; for this broker, as of the
// last Flush. It sorts them first, so it is not for frequent use.
func (m *Machine) Records(owner BrokerID) iter.Seq2[string, *Record] {
	return func(yield func(string, *Record) bool) {
		s := m.states[owner]
		if s == nil {
			return
		}
		for _, e := range s.sortedEntries() {
			if !yield(e.key, e.record) {
				return
			}
		}
	}
}

// Version returns the version of a broker's records that is held here in full,
// or 0 if none is. This broker's own is that of the last Flush. A broker whose
// Version of it is at least as high has all that this Flush published.
func (m *Machine) Version(broker BrokerID) uint64 {
	if s := m.states[broker]; s != nil && s.content.grade == complete {
		return s.content.version
	}
	return 0
}

// Flush publishes this broker's changes as one new version, if there are any,
// and returns what the caller has to do. Call it after each batch of events.
func (m *Machine) Flush() Output {
	m.publish()
	m.clearCondemned()
	m.flood()
	m.trimMarks()
	out := m.out
	m.out = Output{}
	return out
}

func (m *Machine) publish() {
	s := m.self
	u := update{owner: s.id, base: s.stamp}
	if m.linksChanged {
		m.linksChanged = false
		m.storeDials()
		if p := m.ownProfile(); !p.equal(s.profile) {
			u.profile, s.profile = p, p
			m.topologyChanged()
		}
	}
	u.entries = slices.Grow(u.entries, len(m.staged))
	for key, record := range m.staged {
		u.entries = append(u.entries, entry{key, record})
	}
	const keepStaged = 8
	if clear(m.staged); len(u.entries) > keepStaged {
		m.staged = nil
	}
	if u.profile == nil && len(u.entries) == 0 && m.floor <= s.stamp.version {
		return
	}
	slices.SortFunc(u.entries, byKey)
	for _, e := range u.entries {
		s.put(e)
	}
	s.shrink()
	u.stamp = stamp{version: max(s.stamp.version+1, m.floor), run: m.run, grade: complete}
	if u.stamp.version>>blockBits != s.stamp.version>>blockBits {
		m.storeVersion(u.stamp.version)
	}
	s.stamp, s.content = u.stamp, u.stamp
	if u.base.grade == complete {
		s.steps = append(s.steps, &u)
	}
	m.markDirty(s)
}

func (m *Machine) markDirty(s *state) {
	if !s.dirty {
		s.dirty = true
		m.dirty = append(m.dirty, s)
	}
}

func (m *Machine) topologyChanged() {
	m.graph = nil
	m.out.TopologyChanged = true
}
