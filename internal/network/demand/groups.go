package demand

import (
	"time"

	"github.com/weftmq/weft/internal/network/transfer"
)

// Each part reports the buckets of message groups that it has seen. The queue's
// arbiter grants each to a part with consumers, in a plan that the others follow.
// They remember it too, and offer it to an arbiter that has an older one or none.

// checkPause is how much longer a part waits, for each message in it, before it
// looks through them again. It keeps that to a small share of its time.
const checkPause = 20 * time.Microsecond

// Groups says where the messages of each bucket may go from this broker.
type Groups struct {
	Home     [GroupBuckets]Peer // Zero means that they wait.
	Moving   Buckets            // Of these, only messages that were pulled here may go.
	Anywhere bool               // There are no homes, and a group goes wherever it is selected.
}

// groupState is the local part's share in that.
type groupState struct {
	report    report
	plan      *plan
	checkAt   time.Time
	installed *Groups
}

// SetGroups reports the buckets that a local part has seen messages of, and those
// that its consumers hold.
func (t *Table) SetGroups(n Name, seen, held Buckets) {
	if _, shared := t.localPart(n); shared {
		g := t.queue(n).useGroups()
		g.report.seen, g.report.held = seen, held
		t.touch(key{kind: kindPart, Name: n})
	}
}

func (q *queueState) useGroups() *groupState {
	if q.groups == nil {
		q.groups = &groupState{plan: &plan{}}
	}
	return q.groups
}

func (t *Table) dropGroups(n Name) {
	if q := t.queues[n]; q != nil {
		q.groups = nil
	}
	t.moving.Delete(n)
	t.retract(key{kind: kindGroupUse, Name: n})
	t.retract(key{kind: kindGroupPlan, Name: n})
}

// planGroups takes up the arbiter's plan, or makes it.
func (t *Table) planGroups(n Name, q *queueState, joined []part, granted grant) {
	k, use := key{kind: kindGroupPlan, Name: n}, key{kind: kindGroupUse, Name: n}
	if !includes(joined, t.Self) || q.groups == nil && len(t.holders(use)) == 0 {
		return
	}
	g, arbiter := q.useGroups(), arbiterOf(n, joined)
	for _, p := range joined {
		if r, _ := t.lookup(p.owner, k); r.number > g.plan.epoch && (arbiter == t.Self || arbiter == p.owner) {
			newer, _ := decodePlan(r) // It was checked when it came, as were the reports.
			g.follow(newer)
		}
	}
	// A part on its own needs no plan, and must not come back with one that outranks the others'.
	if arbiter == t.Self && len(joined) > 1 {
		reports, latest := make(map[Peer]report, len(joined)), true
		for _, p := range joined {
			if r, ok := t.lookup(p.owner, use); ok {
				reports[p.owner], _ = decodeReport(r)
				latest = latest && r.number <= g.plan.epoch
			}
		}
		if next := g.plan.revised(joined, reports, granted); latest && next != *g.plan {
			const arbiterBits = 16
			next.epoch = (next.epoch>>arbiterBits+1)<<arbiterBits | lot(n, t.Self)%(1<<arbiterBits)
			g.follow(&next)
		}
	}
	own, _ := t.lookup(t.Self, k)
	if official, _ := t.lookup(arbiter, k); arbiter != t.Self && official.number >= g.plan.epoch {
		t.retract(k)
	} else if own.number != g.plan.epoch {
		t.publish(k, g.plan.record())
	}
}

func (g *groupState) follow(next *plan) {
	for b, phase := range &next.phase {
		if phase == settled {
			g.report.busy.remove(b)
		} else if phase != g.plan.phase[b] || next.home[b] != g.plan.home[b] {
			g.report.busy.Add(b)
			g.checkAt = time.Time{}
		}
	}
	g.plan, g.report.epoch = next, next.epoch
}

// view returns the plan as it applies to this broker's messages. Where they cannot
// get to a bucket's home, the parts that they can get to draw lots.
func (g *groupState) view(n Name, joined []part, here grant) *Groups {
	if g == nil || g.plan.epoch == 0 {
		return nil
	}
	v, parts := &Groups{Home: g.plan.home, Anywhere: g.plan.anywhere}, reachable(joined)
	carriers, _ := carriersAmong(parts, here)
	var substitutes []Peer
	for _, c := range carriers {
		substitutes = append(substitutes, c.owner)
	}
	for b, home := range &g.plan.home {
		if includes(joined[len(parts):], home) {
			v.Home[b] = winner(n, b, substitutes)
		} else if g.plan.phase[b] != settled {
			v.Moving.Add(b)
		}
	}
	if g.installed == nil || *g.installed != *v {
		g.installed = v
	}
	return g.installed
}

func (g *groupState) shipsTo(owner Peer) bool {
	for b := 0; g != nil && b < GroupBuckets; b++ {
		if g.plan.phase[b] == shipping && g.plan.home[b] == owner {
			return true
		}
	}
	return false
}

// reportGroups runs once the plan is installed, so that nothing can leave the
// local part against it after it has been looked at.
func (t *Table) reportGroups(n Name, q *queueState, id transfer.SourceID, parts []part) {
	g := q.groups
	if g == nil {
		return
	}
	if g.report.busy != (Buckets{}) && !t.Now.Before(g.checkAt) {
		g.report.busy = t.stillBusy(g, id, parts)
		g.checkAt = t.Now.Add(checkPause * time.Duration(1+t.Broker.Depth(n)))
	}
	// Without a consumer a landing cannot end, and the coming of one is news anyway.
	waiting := g.report.busy
	for b := 0; b < GroupBuckets && waiting != (Buckets{}); b++ {
		if g.plan.phase[b] == landing && parts[0].Count == 0 {
			waiting.remove(b)
		}
	}
	if waiting == (Buckets{}) {
		t.moving.Delete(n)
		g.checkAt = time.Time{}
	} else {
		t.moving.Add(n)
	}
	t.publish(key{kind: kindGroupUse, Name: n}, g.report.record())
}

func (t *Table) stillBusy(g *groupState, id transfer.SourceID, parts []part) (busy Buckets) {
	var toDeliver, toShip, toLand Buckets
	for b, home := range &g.plan.home {
		switch phase := g.plan.phase[b]; {
		case !g.report.busy.Has(b):
		case phase == stopping:
			toDeliver.Add(b)
		case phase == shipping && home != t.Self && includes(parts, home):
			toDeliver.Add(b)
			toShip.Add(b)
		case phase == landing && home == t.Self:
			toLand.Add(b)
		}
	}
	// The queue before its lanes, which is the way that messages move meanwhile.
	busy = t.Broker.Strays(id, toShip, false)
	busy.join(t.Broker.Strays(id, toLand, true))
	if toDeliver != (Buckets{}) {
		t.Lanes.Groups(id, func(group string) {
			if b := t.Broker.BucketOf(group); toDeliver.Has(b) {
				busy.Add(b)
			}
		})
	}
	return busy
}
