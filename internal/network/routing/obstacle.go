package routing

// Barrier is why no Path leads to a broker.
type Barrier uint8

// The barriers.
const (
	Unlinked   Barrier = iota // No known link, up or down, leads there.
	Down                      // A link that would do is down.
	Filtered                  // A link's filter excludes the subject.
	WrongWay                  // A link is one-way.
	TooFar                    // A link's hop limit is used up.
	OutOfSight                // This broker's Horizon ends before it.
)

// Obstacle returns the first barrier on the best way to a broker that has no Path,
// and the brokers on its two sides, if it is a link.
func (m *Machine) Obstacle(target BrokerID, s Subject) (why Barrier, near, far BrokerID) {
	g := m.topology()
	i, known := g.index[target]
	if !known {
		return Unlinked, 0, 0
	}
	permitted := g.tree(withDownLinks|withPolicies, s)
	if permitted.hops[i] >= 0 {
		from, to := permitted.firstOutside(g.tree(withPolicies, s), i)
		return Down, g.states[from].id, g.states[to].id
	}
	linked, unconfined := g.tree(withDownLinks, s), g.tree(withDownLinks|withPolicies|pastHorizon, s)
	switch {
	case linked.hops[i] < 0:
		return Unlinked, 0, 0
	case unconfined.hops[i] >= 0:
		return OutOfSight, 0, 0
	}
	from, to := linked.firstOutside(unconfined, i)
	why = Filtered
	for _, e := range g.edges[from] {
		switch {
		case e.to != to || e.filter >= 0 && !g.filters[e.filter].permits(s):
		case e.open:
			why = TooFar
		case why != TooFar:
			why = WrongWay
		}
	}
	return why, g.states[from].id, g.states[to].id
}

// firstOutside returns the step on t's path to a broker at which it first leaves what other reaches.
func (t *tree) firstOutside(other *tree, target int) (from, to int) {
	for at := target; t.hops[at] > 0; at = t.parent[at] {
		if other.hops[at] < 0 {
			from, to = t.parent[at], at
		}
	}
	return from, to
}
