package routing

import "slices"

// Stranded returns a broker that can be reached now, and that would be cut off if
// those that leave were gone: from the rest that stay, if it stays, and otherwise from
// all that could take its messages. Policies are ignored.
func (m *Machine) Stranded(leaves func(BrokerID) bool) (BrokerID, bool) {
	g := m.topology()
	hops, joined := g.tree(0, Subject{}).hops, make([]bool, len(g.states))
	var queue []int
	if first := slices.IndexFunc(g.states, func(s *state) bool { return hops[g.index[s.id]] >= 0 && !leaves(s.id) }); first >= 0 {
		joined[first], queue = true, append(queue, first)
	}
	for i := 0; i < len(queue); i++ {
		for _, e := range g.edges[queue[i]] {
			if e.link == 0 || joined[e.to] {
				continue
			}
			if joined[e.to] = true; !leaves(g.states[e.to].id) {
				queue = append(queue, e.to)
			}
		}
	}
	for i, s := range g.states {
		if hops[i] >= 0 && !joined[i] {
			return s.id, true
		}
	}
	return 0, false
}
