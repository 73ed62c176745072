package routing

// Horizon says over how many links this broker may send a subject's messages, up
// to MaxBrokers. Unlike a link's Policy it is not flooded, and does not concern
// what the broker relays or receives. Any goroutine may call it.
type Horizon func(Subject) (hops int)

// Confine puts a horizon on Path, Joined and Hidden. Nil removes it.
func (m *Machine) Confine(h Horizon) {
	m.horizon = h
	m.topologyChanged()
}

// Confined reports whether there is a horizon.
func (m *Machine) Confined() bool { return m.horizon != nil }

// FarPath is Path without the horizon.
func (m *Machine) FarPath(target BrokerID, s Subject) ([]LinkID, bool) {
	return m.topology().path(target, withPolicies|pastHorizon, s)
}

// Matches reports whether a name fits a pattern of words, in which * stands for
// one and # for any number.
func Matches(pattern, name string) bool { return matches(pattern, name) }

func (g *graph) reach(s Subject) int {
	if g.horizon == nil || s.Kind == Exempt {
		return MaxBrokers
	}
	return g.horizon(s)
}
