package demand

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// settleGrant works out which broker may run a queue's only consumer. A queue is
// contested if it allows only one.
//
// One part's broker, the arbiter, decides and publishes a grant. It keeps the
// grant where it is for as long as it can, even if an earlier arbiter made it.
func (t *Table) settleGrant(n Name, parts []part) (grantee Peer, contested bool) {
	k := key{kind: kindGrant, Name: n}
	sole := slices.ContainsFunc(parts, func(p part) bool { return p.sole })
	contested = sole || slices.ContainsFunc(parts, func(p part) bool { return p.single })
	var candidates []Peer
	for _, p := range parts {
		if contested && p.consumers > 0 && p.sole == sole {
			candidates = append(candidates, p.owner)
		}
	}
	if len(candidates) == 0 {
		t.retract(k)
		return 0, contested
	}
	arbiter := slices.MaxFunc(parts, func(a, b part) int { return cmp.Compare(lot(n, a.owner), lot(n, b.owner)) }).owner
	if r, ok := t.lookup(arbiter, k); ok && arbiter != t.Self {
		t.retract(k)
		return Peer(r.number), true
	}
	for _, p := range parts { // This broker's own grant comes first.
		if r, ok := t.lookup(p.owner, k); ok && slices.Contains(candidates, Peer(r.number)) {
			grantee = Peer(r.number)
			break
		}
	}
	if arbiter == t.Self {
		grantee = cmp.Or(grantee, candidates[0])
		t.publish(k, record{number: uint64(grantee)})
	}
	return grantee, true
}

// lot is a rendezvous hash: a part that comes or goes moves few arbiters.
func lot(n Name, owner Peer) uint64 {
	return xxhash.Sum64(binary.BigEndian.AppendUint64([]byte(n.Name), uint64(owner)))
}
