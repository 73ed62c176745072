package routing

import (
	"cmp"
	"slices"
)

// Forget removes an unreachable broker and its records from the whole network,
// until that broker itself returns. The next Flush reports the removal. Forget
// returns false, and does nothing, if the broker is reachable or unknown.
func (m *Machine) Forget(broker BrokerID) bool {
	s := m.states[broker]
	if s == nil || s.stamp.grade == forgotten || m.Reachable(broker) {
		return false
	}
	m.condemn(s, stamp{version: s.stamp.version | blockMask, run: s.stamp.run, grade: forgotten})
	return true
}

// condemn marks a state as forgotten. Its content goes in clearCondemned.
func (m *Machine) condemn(s *state, mark stamp) {
	m.restamp(s, mark)
	s.steps = nil
	if s.profile == nil {
		m.storeHeader(s)
	} else if !slices.Contains(m.condemned, s) {
		m.condemned = append(m.condemned, s)
	}
}

// restamp sets the stamp of another broker's state, and has it passed on.
func (m *Machine) restamp(s *state, to stamp) {
	if s.stamp.grade == forgotten {
		m.marks--
	}
	if to.grade == forgotten {
		m.marks++
	}
	s.stamp = to
	m.markDirty(s)
}

// clearCondemned empties the forgotten states whose owners are out of reach.
func (m *Machine) clearCondemned() {
	cleared := false
	m.condemned = slices.DeleteFunc(m.condemned, func(s *state) bool {
		if s.stamp.grade != forgotten {
			return true
		}
		if m.Reachable(s.id) {
			return false
		}
		for _, e := range s.sortedEntries() {
			m.change(s, entry{key: e.key})
		}
		s.profile, s.content, s.records, s.peak = nil, stamp{}, nil, 0
		m.storeHeader(s)
		m.out.Forgotten = append(m.out.Forgotten, s.id)
		cleared = true
		return true
	})
	if cleared {
		m.topologyChanged()
	}
}

// oldestMarks returns the emptied states, in the order in which they are dropped.
// All brokers agree on the order, or they would hand dropped marks round for ever.
func (m *Machine) oldestMarks() []*state {
	var marks []*state
	for _, s := range m.states {
		if s.profile == nil {
			marks = append(marks, s)
		}
	}
	slices.SortFunc(marks, func(a, b *state) int { return compareMarks(a.id, a.stamp, b.id, b.stamp) })
	return marks
}

func compareMarks(a BrokerID, aStamp stamp, b BrokerID, bStamp stamp) int {
	return cmp.Or(cmp.Compare(aStamp.run, bStamp.run), cmp.Compare(a, b))
}

// worthMarking reports whether the mark of an unknown broker would be kept.
func (m *Machine) worthMarking(u *update) bool {
	if m.marks < MaxForgotten {
		return true
	}
	older := 0
	for _, s := range m.states {
		if s.stamp.grade == forgotten && compareMarks(s.id, s.stamp, u.owner, u.stamp) < 0 {
			older++
		}
	}
	return m.marks-older < MaxForgotten
}

func (m *Machine) trimMarks() {
	excess := m.marks - len(m.condemned) - MaxForgotten
	if excess <= 0 {
		return
	}
	for _, s := range m.oldestMarks()[:excess] {
		delete(m.states, s.id)
		m.marks--
		m.out.Writes = append(m.out.Writes, Write{Key: storedKey(storedHeader, s.id, ""), Delete: true})
		for _, n := range m.ordered {
			delete(n.has, s.id)
			delete(n.awaited, s.id)
		}
	}
}
