package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Sync asks for a member's assignment. The leader's brings them all.
type Sync struct {
	Who
	ProtocolType, Protocol string // If given, they must be the group's.
	Assignments            map[string][]byte
}

// Synced answers a Sync.
type Synced struct {
	ProtocolType, Protocol string
	Assignment             []byte
}

// Sync answers once the leader has assigned.
func (g *Group) Sync(now time.Time, s Sync, reply func(Synced, error)) {
	m, err := g.current(s.Who)
	switch {
	case err != nil:
	case s.ProtocolType != "" && s.ProtocolType != g.ProtocolType || s.Protocol != "" && s.Protocol != g.Protocol:
		err = kerr.InconsistentGroupProtocol
	case g.State == Preparing:
		err = kerr.RebalanceInProgress
	}
	if err != nil {
		reply(Synced{}, err)
		return
	}
	g.dismiss(m, kerr.RebalanceInProgress)
	switch m.syncing, m.synced = reply, true; {
	case g.State == Stable:
		g.assigned(m, now)
	case m.ID == g.leader:
		g.State, g.unsaved, g.dealt = Stable, true, 0
		for _, m := range g.members {
			g.dealt += len(s.Assignments[m.ID])
			if m.Assignment = s.Assignments[m.ID]; m.syncing != nil {
				g.assigned(m, now)
			}
		}
	}
}

func (g *Group) assigned(m *Member, now time.Time) {
	m.syncing(Synced{g.ProtocolType, g.Protocol, m.Assignment}, nil)
	m.syncing = nil
	g.heard(m, now)
}
