package routing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ConfiguredLink is a link that this broker dials. It is advertised whether it
// is up or down.
type ConfiguredLink struct {
	// Key tells the link from the others, across restarts too. If empty, it is
	// the Address. It never leaves this broker.
	Key string
	// Address is shown to the whole network, so it must hold no secret.
	Address string
	Policy  Policy
}

// Connection is a link connection that has finished its handshake.
type Connection struct {
	ID   LinkID
	Peer BrokerID
	// Key is that of the configured link if this broker dialled, else empty.
	Key string
}

// dial is a configured link and what is said about it now.
type dial struct {
	key string
	advert
}

const reasonConnecting = "connecting"

// Configure replaces the set of links that this broker dials, or changes nothing
// and returns an error. Until the first call, the previous run's set stands.
//
// A link that keeps its key keeps its connection, under the new policy. The
// connection of a link that is left out counts as down, and the caller closes it.
func (m *Machine) Configure(links []ConfiguredLink) error {
	dials := make([]*dial, 0, len(links))
	keys := make(map[string]bool, len(links))
	for _, l := range links {
		key := cmp.Or(l.Key, l.Address)
		if l.Address == "" || len(l.Address) > MaxNameBytes {
			return fmt.Errorf("link %q: an address must have 1 to %d bytes", l.Address, MaxNameBytes)
		}
		if err := l.Policy.Validate(); err != nil {
			return fmt.Errorf("link %s: %w", l.Address, err)
		}
		if keys[key] {
			return fmt.Errorf("link %s is listed twice", l.Address)
		}
		keys[key] = true
		d := &dial{key: key, advert: advert{reason: reasonConnecting}}
		if old := m.dialWithKey(key); old != nil {
			d.advert = old.advert
		}
		d.address, d.policy = l.Address, l.Policy
		d.policy.Include, d.policy.Exclude = slices.Clone(l.Policy.Include), slices.Clone(l.Policy.Exclude)
		dials = append(dials, d)
	}
	if len(dials)+m.acceptedCount() > MaxLinks {
		return errTooManyLinks
	}
	if size := len(appendDials(nil, dials)); size > MaxConfiguredBytes {
		return fmt.Errorf("%w: the links take %d bytes, limit %d", ErrLimit, size, MaxConfiguredBytes)
	}
	for _, old := range m.dials {
		if old.id != 0 && !keys[old.key] {
			m.dropNeighbour(m.neighbours[old.id])
		}
	}
	m.dials, m.linksChanged = dials, true
	return nil
}

var errTooManyLinks = fmt.Errorf("%w: more than %d links", ErrLimit, MaxLinks)

// LinkUp adds a connection. Paths use it once both its ends have advertised it.
// On an error the caller closes the connection. If the configured link had
// another connection, that one counts as down.
func (m *Machine) LinkUp(c Connection, now time.Time) error {
	switch {
	case m.withdrawn:
		return ErrDuplicateIdentity
	case c.ID == 0 || c.Peer == 0:
		return errors.New("the id of a link or of a broker cannot be 0")
	case c.Peer == m.self.id:
		return errors.New("a broker cannot link to itself")
	case m.neighbours[c.ID] != nil:
		return fmt.Errorf("link %016x is already up", uint64(c.ID))
	case c.Key == "" && len(m.dials)+m.acceptedCount() >= MaxLinks:
		return errTooManyLinks
	}
	if c.Key != "" {
		d := m.dialWithKey(c.Key)
		if d == nil {
			return errors.New("the link is no longer configured")
		}
		if d.id != 0 {
			m.dropNeighbour(m.neighbours[d.id])
		}
		d.id, d.peer, d.since, d.reason = c.ID, c.Peer, unixMilli(now), ""
	}
	n := &neighbour{link: c.ID, peer: c.Peer, accepted: c.Key == ""}
	m.neighbours[c.ID] = n
	m.ordered = append(m.ordered, n)
	m.linksChanged = true
	return nil
}

// LinkDown removes a connection, if it is still known. Paths avoid it from the
// next Flush on.
func (m *Machine) LinkDown(link LinkID, reason string, now time.Time) {
	if n := m.neighbours[link]; n != nil {
		if d := m.dropNeighbour(n); d != nil {
			d.since, d.reason = unixMilli(now), cutReason(reason)
		}
	}
}

// DialFailed says why the configured link with this key is still down. Only a
// new reason causes traffic, so it should not vary from attempt to attempt.
func (m *Machine) DialFailed(key, reason string, now time.Time) {
	d := m.dialWithKey(key)
	if d == nil || d.id != 0 {
		return
	}
	d.reason = cutReason(reason)
	if d.since == 0 {
		d.since = unixMilli(now)
	}
	m.linksChanged = true
}

// dropNeighbour returns the configured link that the connection served, if any.
func (m *Machine) dropNeighbour(n *neighbour) *dial {
	delete(m.neighbours, n.link)
	m.ordered = slices.DeleteFunc(m.ordered, func(o *neighbour) bool { return o == n })
	m.linksChanged = true
	d := m.dialOf(n.link)
	if d != nil {
		d.id = 0
	}
	return d
}

func (m *Machine) dialWithKey(key string) *dial {
	for _, d := range m.dials {
		if d.key == key {
			return d
		}
	}
	return nil
}

func (m *Machine) dialOf(link LinkID) *dial {
	for _, d := range m.dials {
		if d.id == link {
			return d
		}
	}
	return nil
}

func (m *Machine) acceptedCount() int {
	count := 0
	for _, n := range m.ordered {
		if n.accepted {
			count++
		}
	}
	return count
}

func (m *Machine) ownProfile() *profile {
	p := &profile{name: m.name}
	for _, d := range m.dials {
		p.links = append(p.links, d.advert)
	}
	for _, n := range m.ordered {
		if n.accepted {
			p.links = append(p.links, advert{id: n.link, peer: n.peer})
		}
	}
	return p
}

func cutReason(reason string) string {
	if len(reason) <= MaxReasonBytes {
		return reason
	}
	return strings.ToValidUTF8(reason[:MaxReasonBytes], "")
}

func unixMilli(t time.Time) int64 { return max(t.UnixMilli(), 0) }
