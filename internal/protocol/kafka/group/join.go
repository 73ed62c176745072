package group

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Join asks to be in the next generation.
type Join struct {
	Profile
	MemberID     string // Empty for a new member, which gets NewID.
	NewID        string
	ProtocolType string
	// TwoStep has a new member learn its id first, so that a retry does not join twice.
	TwoStep bool
}

// Joined answers a Join.
type Joined struct {
	Generation                               int32
	ProtocolType, Protocol, Leader, MemberID string
	Members                                  []Peer // For the leader.
}

// Peer is a member as its leader sees it.
type Peer struct {
	ID, InstanceID string
	Metadata       []byte
}

// Join answers once the generation is complete.
func (g *Group) Join(now time.Time, j Join, reply func(Joined, error)) {
	m, err := g.admit(now, &j)
	if err != nil {
		reply(Joined{Generation: -1, MemberID: j.MemberID}, err)
		return
	}
	isNew, returns, leader := m == nil, m != nil && j.MemberID == "", g.leader
	unchanged := !isNew && slices.EqualFunc(m.Protocols, j.Protocols, func(a, b Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
	if isNew {
		m = &Member{Profile: j.Profile, ID: cmp.Or(j.MemberID, j.NewID)}
		delete(g.invited, m.ID)
		if g.add(m); len(g.members) == 1 {
			g.ProtocolType = j.ProtocolType
		}
	} else {
		if returns {
			unchanged = slices.Equal(m.Topics, j.Topics)
			g.rename(m, j.NewID)
		}
		g.count(m, -1)
		j.InstanceID = m.InstanceID
		m.Profile = j.Profile
		g.count(m, 1)
	}
	switch {
	case returns && unchanged && g.State == Stable && g.choose() == g.Protocol:
		g.heard(m, now)
		g.unsaved = true
		reply(Joined{g.Generation, g.ProtocolType, g.Protocol, leader, m.ID, nil}, nil) // Under its old id, so that it assigns nothing.
	case !returns && unchanged && (g.State == Completing || g.State == Stable && m.ID != g.leader): // It has missed the answer.
		g.heard(m, now)
		reply(g.joinedBy(m), nil)
	default:
		g.dismiss(m, kerr.RebalanceInProgress)
		m.joining, g.joined = reply, g.joined+1
		if g.State == Empty || isNew && now.Before(g.gathered) {
			g.gathered = now.Add(gatherDelay)
			g.wakeAt(g.gathered)
		}
		g.prepare(now)
		g.complete(now)
	}
}

// admit returns the member that j is, or nil for a new one.
func (g *Group) admit(now time.Time, j *Join) (m *Member, err error) {
	if j.Session < MinSession || j.Session > MaxSession {
		return nil, kerr.InvalidSessionTimeout
	}
	j.Rebalance = min(cmp.Or(max(j.Rebalance, 0), j.Session), MaxRebalance)
	_, invited := g.invited[j.MemberID]
	if j.MemberID == "" {
		m = g.static[j.InstanceID]
	} else if !invited || j.InstanceID != "" {
		if m, err = g.find(Who{ID: j.MemberID, InstanceID: j.InstanceID}); err != nil {
			return nil, err
		}
	}
	bytes := g.bytes + j.Size()
	if m != nil {
		bytes -= m.Size()
	}
	switch {
	case !g.agrees(j, m):
		return nil, kerr.InconsistentGroupProtocol
	case bytes > MaxBytes || m == nil && !invited && len(g.members)+len(g.invited) >= MaxMembers:
		return nil, kerr.GroupMaxSizeReached
	case j.MemberID == "" && j.InstanceID == "" && j.TwoStep:
		j.MemberID, g.invited[j.NewID] = j.NewID, now.Add(j.Session)
		g.wakeAt(g.invited[j.NewID])
		return nil, kerr.MemberIDRequired
	}
	return m, nil
}

// agrees reports whether j has a protocol in common with all members but self. It drops those that j repeats.
func (g *Group) agrees(j *Join, self *Member) bool {
	if j.ProtocolType == "" || len(j.Protocols) > MaxProtocols || len(g.members) > 0 && j.ProtocolType != g.ProtocolType {
		return false
	}
	seen := map[string]bool{}
	j.Protocols = slices.DeleteFunc(j.Protocols, func(p Protocol) (repeated bool) {
		repeated, seen[p.Name] = seen[p.Name], true
		return repeated
	})
	return slices.ContainsFunc(j.Protocols, func(p Protocol) bool {
		offers := g.offers[p.Name]
		if self != nil && !slices.ContainsFunc(self.Protocols, func(own Protocol) bool { return own.Name == p.Name }) {
			offers++
		}
		return offers == len(g.members)
	})
}

// rename gives a static member to the process that has come in place of another.
func (g *Group) rename(m *Member, id string) {
	g.dismiss(m, kerr.FencedInstanceID)
	if delete(g.members, m.ID); g.leader == m.ID {
		g.leader = id
	}
	m.ID, g.members[id] = id, m
}

// prepare asks all members to join again, unless that is under way.
func (g *Group) prepare(now time.Time) {
	if g.State == Preparing {
		return
	}
	for _, m := range g.members {
		if m.syncing != nil {
			m.syncing(Synced{}, kerr.RebalanceInProgress)
			m.syncing = nil
			g.heard(m, now)
		}
	}
	g.State = Preparing
	g.allowRebalance(now)
}

func (g *Group) allowRebalance(now time.Time) {
	var longest time.Duration
	for _, m := range g.members {
		longest = max(longest, m.Rebalance)
	}
	g.deadline = now.Add(longest)
	g.wakeAt(g.deadline)
}

// complete starts the next generation, if all have joined or time is up.
func (g *Group) complete(now time.Time) {
	switch late := !now.Before(g.deadline); {
	case g.State != Preparing:
		return
	case len(g.members) == 0:
		g.Generation++
		g.State, g.Protocol, g.leader, g.deadline, g.gathered, g.unsaved = Empty, "", "", time.Time{}, time.Time{}, true
		return
	case !late && (g.joined < len(g.members) || now.Before(g.gathered)):
		return
	}
	members := slices.DeleteFunc(g.Members(), func(m *Member) bool {
		if m.joining == nil && m.InstanceID == "" {
			g.remove(m, nil)
		}
		return m.joining == nil
	})
	if g.allowRebalance(now); len(members) == 0 { // Static members are awaited until their sessions end.
		if len(g.members) == 0 {
			g.complete(now)
		}
		return
	}
	if leader := g.members[g.leader]; leader == nil || leader.joining == nil {
		g.leader = members[0].ID
	}
	g.Generation++
	g.State, g.Protocol, g.gathered, g.joined = Completing, g.choose(), time.Time{}, 0
	for _, m := range g.members {
		m.Assignment, m.synced = nil, m.joining == nil
	}
	for _, m := range members {
		g.heard(m, now)
		m.joining(g.joinedBy(m), nil)
		m.joining = nil
	}
}

// choose returns the protocol that most members like best, among those that all offer.
func (g *Group) choose() (chosen string) {
	votes, most := map[string]int{}, 0
	for _, m := range g.Members() {
		if i := slices.IndexFunc(m.Protocols, func(p Protocol) bool { return g.offers[p.Name] == len(g.members) }); i >= 0 {
			name := m.Protocols[i].Name
			if votes[name]++; votes[name] > most {
				chosen, most = name, votes[name]
			}
		}
	}
	return chosen
}

func (g *Group) joinedBy(m *Member) Joined {
	joined := Joined{g.Generation, g.ProtocolType, g.Protocol, g.leader, m.ID, nil}
	if m.ID == g.leader {
		for _, peer := range g.Members() {
			joined.Members = append(joined.Members, Peer{peer.ID, peer.InstanceID, peer.Metadata(g.Protocol)})
		}
	}
	return joined
}
