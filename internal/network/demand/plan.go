package demand

import (
	"encoding/binary"
	"slices"

	"github.com/weftmq/weft/internal/binenc"
)

// GroupBuckets is how many shares a queue's message groups fall into.
const GroupBuckets = 1024

// Buckets is a set of group buckets.
type Buckets [GroupBuckets / 64]uint64

// Has reports whether the bucket is in the set.
func (s *Buckets) Has(bucket int) bool { return s[bucket/64]&(1<<(bucket%64)) != 0 }

// Add puts the bucket in the set.
func (s *Buckets) Add(bucket int) { s[bucket/64] |= 1 << (bucket % 64) }

func (s *Buckets) remove(bucket int) { s[bucket/64] &^= 1 << (bucket % 64) }

func (s *Buckets) join(other Buckets) {
	for i := range s {
		s[i] |= other[i]
	}
}

// phase is how far a bucket is in changing brokers. Its older messages are those
// that were pulled to its old home, and they must reach the new consumer first.
// Each phase ends when every part has reported that it is done.
type phase uint8

const (
	settled  phase = iota
	stopping       // Nothing more leaves any part. Done when its lanes have delivered.
	shipping       // What was pulled goes to the new home. Done when it has arrived.
	landing        // Done when the new home has given that to a consumer.
)

// plan is the arbiter's word on a queue's groups.
//
//	plan   = anywhere count home... (index<<2|phase)...      one for each bucket
//	report = seen:128 held:128 busy:128
type plan struct {
	epoch    uint64 // Grows with each change, and differs between arbiters.
	anywhere bool   // No part's selectors cover the others', so no bucket has a home.
	home     [GroupBuckets]Peer
	phase    [GroupBuckets]phase
}

// report is a part's word on a queue's groups.
type report struct {
	epoch      uint64 // Of the plan that is in force there.
	seen, held Buckets
	busy       Buckets // It is not done with their phase.
}

func (p *plan) record() record {
	var homes []Peer
	var places []byte
	for bucket, home := range &p.home {
		i := slices.Index(homes, home)
		if i < 0 {
			i, homes = len(homes), append(homes, home)
		}
		places = binary.AppendUvarint(places, uint64(i)<<2|uint64(p.phase[bucket]))
	}
	body := binary.AppendUvarint([]byte{binenc.Bits(p.anywhere)}, uint64(len(homes)))
	for _, home := range homes {
		body = binary.AppendUvarint(body, uint64(home))
	}
	return record{number: p.epoch, body: string(append(body, places...))}
}

func decodePlan(from record) (*plan, error) {
	const maxEpoch = 1 << 62
	r, p := binenc.NewReader([]byte(from.body)), &plan{epoch: from.number}
	r.Bits(&p.anywhere)
	var homes []Peer
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		homes = append(homes, Peer(r.Uvarint()))
	}
	for bucket := range GroupBuckets {
		place := r.Uvarint()
		if place>>2 >= uint64(len(homes)) || p.epoch > maxEpoch {
			return nil, binenc.ErrMalformed
		}
		p.home[bucket], p.phase[bucket] = homes[place>>2], phase(place&3)
	}
	return p, r.End()
}

func (r report) record() record {
	var body []byte
	for _, word := range slices.Concat(r.seen[:], r.held[:], r.busy[:]) {
		body = binary.BigEndian.AppendUint64(body, word)
	}
	return record{number: r.epoch, body: string(body)}
}

func decodeReport(from record) (report, error) {
	r, body := report{epoch: from.number}, []byte(from.body)
	if len(body) != 3*GroupBuckets/8 {
		return r, binenc.ErrMalformed
	}
	for _, set := range [...]*Buckets{&r.seen, &r.held, &r.busy} {
		for i := range set {
			set[i], body = binary.BigEndian.Uint64(body), body[8:]
		}
	}
	return r, nil
}

// carrier is a part that groups may be granted to.
type carrier struct {
	owner     Peer
	consumers int
	held      Buckets
	load      int
}

// carriersAmong returns the parts whose consumers take all that any part's do. A
// bucket granted to another could hold messages that only these would take.
func carriersAmong(parts []part, g grant) (carriers []carrier, consumed bool) {
	var all Consumers
	for _, p := range parts {
		if g.serves(p) {
			all.add(p.Consumers)
		}
	}
	for _, p := range parts {
		if g.serves(p) && len(p.Selectors) == len(all.Selectors) {
			carriers = append(carriers, carrier{owner: p.owner, consumers: p.Count})
		}
	}
	return carriers, all.Count > 0
}

// revised returns the plan that follows from the joined parts' reports, with the same epoch.
func (p plan) revised(joined []part, reports map[Peer]report, g grant) plan {
	carriers, consumed := carriersAmong(joined, g)
	if consumed && len(carriers) == 0 {
		return plan{epoch: p.epoch, anywhere: true}
	}
	p.anywhere = false
	var seen, busy Buckets
	heard := true
	for _, part := range joined {
		r := reports[part.owner]
		seen.join(r.seen)
		busy.join(r.busy)
		heard = heard && r.epoch == p.epoch
	}
	carrierAt := func(home Peer) int {
		return slices.IndexFunc(carriers, func(c carrier) bool { return c.owner == home })
	}
	for i := range carriers {
		carriers[i].held = reports[carriers[i].owner].held
	}
	for _, home := range &p.home {
		if i := carrierAt(home); i >= 0 {
			carriers[i].load++
		}
	}
	for b := range GroupBuckets {
		switch home, done := p.home[b], heard && !busy.Has(b); {
		case p.phase[b] == shipping && includes(joined, home): // It goes on, or the older messages would be in two places.
			if done {
				p.phase[b] = landing
			}
		case len(carriers) == 0:
		case p.phase[b] == stopping:
			if done {
				p.home[b], p.phase[b] = choose(carriers, b), shipping
			}
		case home == 0:
			if seen.Has(b) {
				p.home[b], p.phase[b] = choose(carriers, b), settled
			}
		case carrierAt(home) < 0:
			p.home[b], p.phase[b] = 0, stopping
		case done:
			p.phase[b] = settled
		}
	}
	return p
}

// choose returns the carrier that holds a bucket, or else the one with the fewest
// buckets for each consumer.
func choose(carriers []carrier, bucket int) Peer {
	best := &carriers[0]
	for i := range carriers {
		c := &carriers[i]
		if c.held.Has(bucket) {
			best = c
			break
		}
		if (c.load+1)*best.consumers < (best.load+1)*c.consumers {
			best = c
		}
	}
	best.load++
	return best.owner
}
