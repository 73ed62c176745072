package routing

import "slices"

const (
	// maxJumps is how often a broker jumps over one older run before it believes
	// that run to be alive. A dead run can leave several high versions behind in
	// different partitions, so each jump is 16 times as long as the one before.
	maxJumps = 3
	// maxRivals bounds the runs whose jumps are counted.
	maxRivals = 1024
)

// defendIdentity answers a neighbour's copy of this broker's own state.
func (m *Machine) defendIdentity(theirs stamp) error {
	own := stamp{version: max(m.self.stamp.version, m.floor), run: m.run, grade: complete}
	if !theirs.after(own) {
		return nil
	}
	jumps := 0
	if theirs.grade != forgotten {
		jumps = m.rivals[theirs.run]
		if jumps == maxJumps && theirs.run <= m.run {
			m.withdraw()
			return ErrDuplicateIdentity
		}
		if len(m.rivals) == maxRivals {
			clear(m.rivals)
		}
		m.rivals[theirs.run] = min(jumps+1, maxJumps)
	}
	floor := blockAfter(theirs.version, 1<<(4*jumps))
	if floor > maxVersion {
		return malformed("a version too high to follow")
	}
	m.floor = floor
	return nil
}

// withdraw leaves the network for good. The rival has the higher version at
// this moment, so its state is the one that everybody ends up with.
func (m *Machine) withdraw() {
	m.withdrawn = true
	m.out.Withdrawn = ErrDuplicateIdentity
	for _, n := range slices.Clone(m.ordered) {
		if d := m.dropNeighbour(n); d != nil {
			d.reason = ErrDuplicateIdentity.Error()
		}
	}
}
