package member

import (
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/routing"
)

// replaceAfter leaves time for word that the older broker is alive after all.
const replaceAfter = 2 * time.Second

// replacement is an absent broker whose name a new identity has taken.
type replacement struct {
	old, newcomer routing.BrokerID
	at            time.Time
}

// noteNewcomers looks for a broker that is first heard of while a known one of
// the same name is absent, as when a machine returns with an empty disk. Brokers
// that merely share a name have been seen together, and never replace each other.
func (m *Member) noteNewcomers(brokers []routing.BrokerView) {
	known := make(map[routing.BrokerID]bool, len(brokers))
	for _, b := range brokers {
		known[b.ID] = true
		if m.known == nil || m.known[b.ID] {
			continue
		}
		for _, old := range brokers {
			if m.known[old.ID] && !old.Reachable && old.Name == b.Name {
				m.replaced = append(m.replaced, replacement{old.ID, b.ID, m.now.Add(replaceAfter)})
			}
		}
	}
	m.known = known
	m.replaced = slices.DeleteFunc(m.replaced, func(r replacement) bool {
		return !known[r.old] || !known[r.newcomer] || m.Routing.Reachable(r.old)
	})
}

func (m *Member) forgetReplaced() {
	for _, r := range m.replaced {
		name := m.nameOf(r.old)
		if !m.now.Before(r.at) && m.Routing.Reachable(r.newcomer) && m.Routing.Forget(r.old) {
			m.logger.Warn("forgetting an absent broker, because a new one has its name", "broker", name)
		}
	}
}
