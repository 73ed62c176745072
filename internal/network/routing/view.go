package routing

import "time"

// Path returns the shortest path to target on which every link's policy permits
// s, starting with one of this broker's own links. Ties go to the lowest
// broker id and then link id at each step. The path to this broker is empty.
// The slice is shared, stays valid for ever and must not be modified.
func (m *Machine) Path(target BrokerID, s Subject) ([]LinkID, bool) {
	return m.topology().path(target, withPolicies, s)
}

// Joined reports whether links that are up and whose filters pass s connect this
// broker to target, in whichever direction and at whatever distance. Unlike Path,
// it splits the brokers into sets on which all their members agree.
func (m *Machine) Joined(target BrokerID, s Subject) bool {
	return m.topology().hops(target, withFilters, s) >= 0
}

// UnfilteredPath is Path with every policy ignored, for requests and replies.
func (m *Machine) UnfilteredPath(target BrokerID) ([]LinkID, bool) {
	return m.topology().path(target, 0, Subject{})
}

// Intact reports whether both ends of every link in path still advertise it. It
// is also false for a link so new that this broker has not heard of it.
func (m *Machine) Intact(path []LinkID) bool {
	g := m.topology()
	for _, link := range path {
		if !g.usable[link] {
			return false
		}
	}
	return true
}

// Reachable reports whether there is an UnfilteredPath to broker. If there is,
// its records here are a complete set, not only the durable ones.
func (m *Machine) Reachable(broker BrokerID) bool {
	return m.topology().hops(broker, 0, Subject{}) >= 0
}

// Hidden reports whether policies keep a subject's messages from ever going from
// here to target: the known links, up or down, connect the two, but no path
// over them permits it. A broker that is merely absent is not hidden.
func (m *Machine) Hidden(target BrokerID, s Subject) bool { return m.topology().hidden(target, s) }

// Name returns a broker's name, and whether the broker is known.
func (m *Machine) Name(broker BrokerID) (string, bool) {
	if s := m.states[broker]; s != nil && s.profile != nil {
		return s.profile.name, true
	}
	return "", false
}

// BrokerView describes a known broker.
type BrokerView struct {
	ID        BrokerID
	Name      string
	Reachable bool
	// Hops is the length of the UnfilteredPath, or 0 if there is none.
	Hops int
}

// Brokers lists the known brokers in id order: this one and absent ones, but
// not forgotten ones.
func (m *Machine) Brokers() []BrokerView {
	g := m.topology()
	t := g.tree(0, Subject{})
	views := make([]BrokerView, len(g.states))
	for i, s := range g.states {
		views[i] = BrokerView{ID: s.id, Name: s.profile.name, Reachable: t.hops[i] >= 0, Hops: max(t.hops[i], 0)}
	}
	return views
}

// LinkView describes a link that some broker is configured to dial.
type LinkView struct {
	// ID is the link's connection, or 0 unless it is Up.
	ID LinkID
	// From dials. To is the broker last seen at Address, or 0 if none ever was.
	From, To BrokerID
	Address  string
	// Policy is shared and must not be modified.
	Policy Policy
	// Up means that both ends advertise the link and can be reached from here.
	Up bool
	// Since is when the link came up or went down, by the clock of From. It is
	// the zero time if that is not known.
	Since time.Time
	// Reason says why the link is not Up.
	Reason string
}

// Links lists the links of the whole network, by dialling broker and then in
// the order of its configuration.
func (m *Machine) Links() []LinkView {
	g := m.topology()
	t := g.tree(0, Subject{})
	var views []LinkView
	for i, s := range g.states {
		for _, a := range s.profile.links {
			if !a.dialled() {
				continue
			}
			v := LinkView{From: s.id, To: a.peer, Address: a.address, Policy: a.policy}
			since := a.since
			switch {
			case t.hops[i] < 0:
				v.Reason, since = "the broker that dials this link is unreachable", 0
			case a.id == 0:
				v.Reason = a.reason
			case !g.usable[a.id]:
				v.Reason, since = "only the dialling end reports the link as up", 0
			default:
				v.ID, v.Up = a.id, true
			}
			if since != 0 {
				v.Since = time.UnixMilli(since)
			}
			views = append(views, v)
		}
	}
	return views
}
