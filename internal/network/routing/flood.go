package routing

import (
	"fmt"
	"maps"
	"slices"
)

// neighbour is the exchange of states over one connection.
type neighbour struct {
	link     LinkID
	peer     BrokerID
	accepted bool
	greeted  bool // Our summary has been sent.

	// has is a lower bound on what the neighbour holds once it has read all that
	// was sent to it. It is nil until the neighbour's summary arrives.
	has map[BrokerID]stamp
	// awaited holds the stamps that made us ask for a whole state. Until we have
	// caught up with one, further differences that do not fit need no new request.
	awaited  map[BrokerID]stamp
	requests []BrokerID
	partial  assembler
}

// Receive takes one message from a neighbour, and keeps no reference to it.
// After an error the caller closes the link and calls LinkDown. Messages on a
// link that counts as down are ignored.
func (m *Machine) Receive(link LinkID, message []byte) error {
	if m.withdrawn {
		return ErrDuplicateIdentity
	}
	n := m.neighbours[link]
	if n == nil {
		return nil
	}
	if len(message) > MaxMessageBytes {
		return fmt.Errorf("%w: a message of %d bytes, limit %d", ErrLimit, len(message), MaxMessageBytes)
	}
	r := newReader(message)
	kind := r.Byte()
	if (kind == kindSummary) != (n.has == nil) {
		return malformed("a link must begin with exactly one summary")
	}
	switch kind {
	case kindSummary:
		return m.receiveSummary(n, r)
	case kindRequest:
		owner := r.broker()
		if err := r.End(); err != nil {
			return err
		}
		if s := m.states[owner]; s != nil {
			delete(n.has, owner)
			m.markDirty(s)
		}
		return nil
	case kindUpdate, kindMore:
		u, err := n.partial.add(kind, r)
		if u == nil {
			return err
		}
		return m.receiveUpdate(n, u)
	default:
		return malformed(fmt.Sprintf("unknown message kind %d", kind))
	}
}

func (m *Machine) receiveSummary(n *neighbour, r *reader) error {
	has, err := readSummary(r)
	if err != nil {
		return err
	}
	n.has, n.awaited = has, make(map[BrokerID]stamp)
	for _, s := range m.sortedStates() {
		m.markDirty(s)
	}
	return m.defendIdentity(has[m.self.id])
}

func (m *Machine) receiveUpdate(n *neighbour, u *update) error {
	s := m.states[u.owner]
	if s == nil && u.stamp.grade == forgotten && !m.worthMarking(u) {
		return nil
	}
	var held stamp
	if s != nil {
		held = s.stamp
	}
	if s == nil && len(n.has) >= maxSummaryEntries {
		return errTooManyBrokers
	}
	if u.stamp.after(n.has[u.owner]) {
		n.has[u.owner] = u.stamp
	}
	switch {
	case s == m.self:
		return m.defendIdentity(u.stamp)
	case !u.stamp.after(held):
		return nil
	case u.isDifference() && u.base != held:
		if !n.awaited[u.owner].after(held) {
			n.awaited[u.owner] = u.stamp
			n.requests = append(n.requests, u.owner)
		}
		return nil
	}
	isNew := s == nil || held.grade == forgotten
	if isNew && u.stamp.grade != forgotten && len(m.states)-m.marks >= MaxBrokers {
		return errTooManyBrokers
	}
	if s == nil {
		s = &state{id: u.owner}
	}
	if u.stamp.grade == forgotten {
		m.condemn(s, u.stamp)
	} else if err := m.apply(s, u); err != nil {
		return err
	}
	m.states[s.id] = s
	return nil
}

var errTooManyBrokers = fmt.Errorf("%w: more than %d brokers", ErrLimit, MaxBrokers)

// apply brings another broker's state up to u, wholly or not at all.
func (m *Machine) apply(s *state, u *update) error {
	old := s.stamp
	if !u.isDifference() {
		// Passing on only the difference spares the rest of the network most of a restart.
		u = &update{owner: u.owner, base: old, stamp: u.stamp, profile: u.profile, entries: s.difference(u.entries)}
	}
	after := s.usage
	for _, e := range u.entries {
		after = after.replacing(e.key, s.records[e.key], e.record)
	}
	if !after.allowed() {
		return errTooManyRecords(s.id)
	}
	if u.stamp.grade != s.content.grade {
		m.topologyChanged() // Only complete copies count for paths.
	}
	m.restamp(s, u.stamp)
	s.content = u.stamp

	// The stored stamp may lag, but only across versions that are known to have
	// had the same durable part. Otherwise one of those could later replace it.
	writes := len(m.out.Writes)
	store := u.stamp.run != old.run || u.stamp.version != old.version+1 || old.grade == forgotten
	if u.profile != nil && !u.profile.equal(s.profile) {
		store = store || !u.profile.lasting().equal(s.profile.lasting())
		s.profile = u.profile
		m.topologyChanged()
	}
	for _, e := range u.entries {
		m.change(s, e)
	}
	s.shrink()
	if store || len(m.out.Writes) > writes {
		m.storeHeader(s)
	}
	if old.grade == complete && u.stamp.grade == complete {
		s.steps = append(s.steps, u)
	}
	return nil
}

// change applies one entry to another broker's state, and tells the caller.
func (m *Machine) change(s *state, e entry) {
	old := s.put(e)
	if sameRecord(old, e.record) {
		return
	}
	m.out.Changes = append(m.out.Changes,
		Change{Owner: s.id, Key: e.key, Old: old, New: e.record, Forgotten: s.stamp.grade == forgotten})
	m.storeRecord(s.id, e.key, old, e.record)
}

// flood sends each neighbour what it lacks.
func (m *Machine) flood() {
	var summary []byte
	for _, n := range m.ordered {
		if !n.greeted {
			if summary == nil {
				summary = appendSummary(nil, m.sortedStates())
			}
			n.greeted = true
			m.send(n, summary)
		}
		for _, owner := range n.requests {
			m.send(n, appendRequest(nil, owner))
		}
		n.requests = nil
	}
	for _, s := range m.dirty {
		m.offer(s)
		s.steps, s.dirty = nil, false
	}
	m.dirty = nil
}

func (m *Machine) offer(s *state) {
	var whole *update
	for _, n := range m.ordered {
		has := n.has[s.id]
		if n.has == nil || !s.stamp.after(has) {
			continue
		}
		// Steps are never merged: a neighbour that got the first by another road
		// could not apply the sum.
		for _, step := range s.steps {
			if step.base == has {
				m.send(n, step.messages()...)
				has = step.stamp
			}
		}
		if has != s.stamp {
			if whole == nil {
				whole = s.whole()
			}
			m.send(n, whole.messages()...)
		}
		n.has[s.id] = s.stamp
	}
}

func (m *Machine) send(n *neighbour, messages ...[]byte) {
	for _, message := range messages {
		m.out.Sends = append(m.out.Sends, Send{Link: n.link, Message: message})
	}
}

func (m *Machine) sortedStates() []*state {
	states := make([]*state, 0, len(m.states))
	for _, id := range slices.Sorted(maps.Keys(m.states)) {
		states = append(states, m.states[id])
	}
	return states
}
