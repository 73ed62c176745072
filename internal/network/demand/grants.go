package demand

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// grant says which broker may run a queue's only consumer.
type grant struct {
	contested bool // The queue allows only one.
	grantee   Peer
}

// serves reports whether a part has a consumer that may run.
func (g grant) serves(p part) bool { return p.Count > 0 && (!g.contested || p.owner == g.grantee) }

// contest returns the brokers that could have the grant. An exclusive or sole
// consumer comes before all others.
func contest(parts []part) (candidates []Peer, contested bool) {
	alone := slices.ContainsFunc(parts, part.alone)
	contested = alone || slices.ContainsFunc(parts, func(p part) bool { return p.single })
	for _, p := range parts {
		if contested && p.Count > 0 && p.alone() == alone {
			candidates = append(candidates, p.owner)
		}
	}
	return candidates, contested
}

// settleGrant works out the grant among the joined parts.
//
// One part's broker, the arbiter, decides and publishes it. It keeps the grant
// where it is for as long as it can, even if an earlier arbiter made it.
func (t *Table) settleGrant(n Name, joined []part) grant {
	k := key{kind: kindGrant, Name: n}
	candidates, contested := contest(joined)
	g := grant{contested: contested}
	if len(candidates) == 0 {
		t.retract(k)
		return g
	}
	arbiter := arbiterOf(n, joined)
	if r, ok := t.lookup(arbiter, k); ok && arbiter != t.Self {
		t.retract(k)
		return grant{true, Peer(r.number)}
	}
	for _, p := range joined { // This broker's own grant comes first.
		if r, ok := t.lookup(p.owner, k); ok && slices.Contains(candidates, Peer(r.number)) {
			g.grantee = Peer(r.number)
			break
		}
	}
	if arbiter == t.Self {
		g.grantee = cmp.Or(g.grantee, candidates[0])
		t.publish(k, record{number: uint64(g.grantee)})
	}
	return g
}

// within returns the grant for this broker's messages. If they cannot get to the
// grantee, the parts that they can get to draw lots, and all draw the same.
func (g grant) within(n Name, joined []part) grant {
	parts := reachable(joined)
	if !includes(joined[len(parts):], g.grantee) {
		return g
	}
	candidates, contested := contest(parts)
	return grant{contested, winner(n, 0, candidates)}
}

func arbiterOf(n Name, parts []part) Peer {
	return slices.MaxFunc(parts, func(a, b part) int { return cmp.Compare(lot(n, a.owner), lot(n, b.owner)) }).owner
}

// winner draws one of the candidates, if there is any. Each round has other lots.
func winner(n Name, round int, candidates []Peer) Peer {
	if len(candidates) == 0 {
		return 0
	}
	return slices.MaxFunc(candidates, func(a, b Peer) int { return cmp.Compare(lot(n, a+Peer(round)), lot(n, b+Peer(round))) })
}

// lot is a rendezvous hash: a part that comes or goes moves few arbiters.
func lot(n Name, owner Peer) uint64 {
	return xxhash.Sum64(binary.BigEndian.AppendUint64([]byte(n.Name), uint64(owner)))
}
