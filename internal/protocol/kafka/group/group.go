// Package group is Kafka's classic protocol for the members of one group: who
// belongs, in which generation, and what its leader has assigned to each.
//
// A Group has no goroutine, clock or socket, and is not safe for concurrent use.
// Each call is given the time. A join or a sync is answered through a function,
// at once or by a later call, and always exactly once.
package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The limits on a group.
const (
	MaxMembers   = 10_000
	MaxBytes     = 64 << 20 // Of all members' metadata.
	MaxProtocols = 32
	MinSession   = time.Second
	MaxSession   = 30 * time.Minute
	MaxRebalance = 24 * time.Hour
)

// gatherDelay is how long an empty group waits for each further member, so that those who start together join together.
const gatherDelay = 200 * time.Millisecond

// State is a phase of a group, by Kafka's name.
type State string

// The states.
const (
	Empty      State = "Empty"
	Preparing  State = "PreparingRebalance"  // Members are joining.
	Completing State = "CompletingRebalance" // The leader is assigning.
	Stable     State = "Stable"
)

// Protocol is a way to assign that a member offers, and what it tells the leader.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Profile is what a member says of itself when it joins.
type Profile struct {
	InstanceID         string // Set for a static member, which outlives its process.
	ClientID, Host     string
	Session, Rebalance time.Duration
	Protocols          []Protocol
	Topics             []string // That it subscribes to, in order, if that is known.
}

// Member is one client in a group.
type Member struct {
	Profile
	ID         string
	Assignment []byte

	order   uint64
	expires time.Time
	synced  bool
	joining func(Joined, error)
	syncing func(Synced, error)
}

// Metadata returns what the member says under a protocol.
func (p *Profile) Metadata(protocol string) []byte {
	if i := slices.IndexFunc(p.Protocols, func(p Protocol) bool { return p.Name == protocol }); i >= 0 {
		return p.Protocols[i].Metadata
	}
	return nil
}

// Size returns the bytes that a member brings.
func (p *Profile) Size() (bytes int) {
	const textBytes = 16
	for _, protocol := range p.Protocols {
		bytes += len(protocol.Name) + len(protocol.Metadata)
	}
	for _, topic := range p.Topics {
		bytes += textBytes + len(topic)
	}
	return bytes
}

// Who is the member that a request says it comes from.
type Who struct {
	ID, InstanceID string
	Generation     int32
}

// Group is one group. Its exported fields are to be read only.
type Group struct {
	State                  State
	Generation             int32
	ProtocolType, Protocol string

	leader  string
	members map[string]*Member
	static  map[string]*Member   // By InstanceID.
	invited map[string]time.Time // Ids that have been given out, and until when they may join.
	offers  map[string]int       // How many members offer each protocol.
	bytes   int                  // Of the members' profiles.
	dealt   int                  // The bytes of the last assignments.
	joined  int
	last    uint64

	deadline time.Time // Of Preparing, or for members to sync.
	gathered time.Time // Preparing lasts until then, even if all have joined.
	wake     time.Time
	unsaved  bool
}

// New returns an empty group.
func New() *Group {
	return &Group{State: Empty, members: map[string]*Member{}, static: map[string]*Member{}, invited: map[string]time.Time{}, offers: map[string]int{}}
}

// Members returns them, the oldest first.
func (g *Group) Members() []*Member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *Member) int { return cmp.Compare(a.order, b.order) })
}

// Idle reports whether the group has no member, and expects none.
func (g *Group) Idle() bool { return len(g.members)+len(g.invited) == 0 }

// MemberBytes is about the least that a member costs.
const MemberBytes = 4 << 10

// Bytes returns about how much memory the group holds.
func (g *Group) Bytes() int {
	if g.Idle() {
		return 0
	}
	return g.bytes + g.dealt + MemberBytes*(len(g.members)+len(g.invited))
}

// Wake returns a time no later than that at which Tick has something to do, or zero.
func (g *Group) Wake() time.Time { return g.wake }

func (g *Group) wakeAt(at time.Time) {
	if !at.IsZero() && (g.wake.IsZero() || at.Before(g.wake)) {
		g.wake = at
	}
}

// Tick drops the members whose time has run out.
func (g *Group) Tick(now time.Time) {
	maps.DeleteFunc(g.invited, func(_ string, until time.Time) bool { return !now.Before(until) })
	late, lost := !g.deadline.IsZero() && !now.Before(g.deadline), false
	for _, m := range g.members {
		silent := m.joining == nil && m.syncing == nil && !now.Before(m.expires)
		if silent || late && g.State != Preparing && !m.synced || late && g.State == Preparing && m.joining == nil && m.InstanceID == "" {
			g.remove(m, kerr.UnknownMemberID)
			lost = true
		}
	}
	if late && g.State != Preparing {
		g.deadline = time.Time{}
	}
	if lost {
		g.prepare(now)
	}
	g.complete(now)
	g.wake = time.Time{}
	for _, until := range g.invited {
		g.wakeAt(until)
	}
	for _, m := range g.members {
		if m.joining == nil && m.syncing == nil {
			g.wakeAt(m.expires)
		}
	}
	if g.wakeAt(g.deadline); now.Before(g.gathered) {
		g.wakeAt(g.gathered)
	}
}

func (g *Group) heard(m *Member, now time.Time) {
	m.expires = now.Add(m.Session)
	g.wakeAt(m.expires)
}

func (g *Group) count(m *Member, n int) {
	g.bytes += n * m.Size()
	for _, p := range m.Protocols {
		if g.offers[p.Name] += n; g.offers[p.Name] == 0 {
			delete(g.offers, p.Name)
		}
	}
}

func (g *Group) add(m *Member) {
	if g.members[m.ID] = m; m.InstanceID != "" {
		g.static[m.InstanceID] = m
	}
	g.last++
	m.order = g.last
	g.count(m, 1)
}

func (g *Group) remove(m *Member, why error) {
	g.dismiss(m, why)
	delete(g.members, m.ID)
	delete(g.static, m.InstanceID)
	g.count(m, -1)
}

// dismiss fails what a member waits for.
func (g *Group) dismiss(m *Member, why error) {
	if m.joining != nil {
		m.joining(Joined{Generation: -1, MemberID: m.ID}, why)
		m.joining, g.joined = nil, g.joined-1
	}
	if m.syncing != nil {
		m.syncing(Synced{}, why)
		m.syncing = nil
	}
}

// find ignores the generation.
func (g *Group) find(who Who) (*Member, error) {
	m := g.members[who.ID]
	switch holder := g.static[who.InstanceID]; {
	case holder != nil && holder != m:
		return nil, kerr.FencedInstanceID
	case m == nil || who.InstanceID != "" && holder == nil:
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

func (g *Group) current(who Who) (*Member, error) {
	m, err := g.find(who)
	if err == nil && who.Generation != g.Generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// Heartbeat keeps a member alive, and tells it if it must join again.
func (g *Group) Heartbeat(now time.Time, who Who) error {
	m, err := g.current(who)
	if err != nil {
		return err
	}
	if g.heard(m, now); g.State == Preparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// MayCommit returns why offsets may not be committed. A client that is no member may do so for a group that has none.
func (g *Group) MayCommit(now time.Time, who Who, inTransaction bool) error {
	if who.Generation < 0 && (g.State == Empty || inTransaction && who.ID == "" && who.InstanceID == "") {
		return nil
	}
	m, err := g.current(who)
	if err != nil {
		return err
	} else if g.State == Completing && !inTransaction {
		return kerr.RebalanceInProgress
	}
	g.heard(m, now)
	return nil
}

// Leave removes a member. A static one may be named by its InstanceID alone.
func (g *Group) Leave(now time.Time, who Who) error {
	if _, invited := g.invited[who.ID]; invited {
		delete(g.invited, who.ID)
		return nil
	} else if m := g.static[who.InstanceID]; m != nil && who.ID == "" {
		who.ID = m.ID
	}
	m, err := g.find(who)
	if err == nil {
		g.remove(m, kerr.UnknownMemberID)
		g.prepare(now)
		g.complete(now)
	}
	return err
}
