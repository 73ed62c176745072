package demand

import (
	"cmp"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// outOfReach is the distance to a part that messages from here cannot get to.
const outOfReach = routing.MaxBrokers + 1

// queueState is what this broker has done about one queue name.
type queueState struct {
	installed *RemoteQueue
	outboxes  []*outboxState
	adopting  bool        // A local part is on its way, so the outboxes must stay.
	groups    *groupState // Nil unless there is a local part, and some part has seen a group.
	departure *departure
	loans     []loan

	bequest      string // The spec of a last part whose broker was forgotten.
	bequestUntil time.Time
}

// loan keeps a lane open to a broker that fetches messages one at a time.
type loan struct {
	to    Peer
	until time.Time
}

// part is a shared part of a queue.
type part struct {
	Consumers
	owner           Peer
	hops            int
	single, durable bool
	leaving         bool // Its broker is to be sent nothing more.
}

func (t *Table) queue(n Name) *queueState {
	q := t.queues[n]
	if q == nil {
		q = &queueState{}
		t.queues[n] = q
	}
	return q
}

// Parts returns the other brokers that have a part within reach, nearest first.
func (t *Table) Parts(n Name) (owners []Peer) {
	standing := t.standing(key{kind: kindPart, Name: n})
	for _, p := range reachable(t.joinedParts(n, t.Destination(n, transfer.Pull).Subject(), standing)) {
		if p.owner != t.Self && !n.private() {
			owners = append(owners, p.owner)
		}
	}
	return owners
}

// Owner returns a broker whose records hold a queue: this one, if it has it.
func (t *Table) Owner(n Name) (Peer, bool) {
	holders := t.holders(key{kind: kindPart, Name: n})
	if _, ok := position(holders, t.Self); ok {
		return t.Self, true
	}
	for _, h := range holders {
		if t.peer(h.owner).reachable {
			return h.owner, true
		}
	}
	return 0, false
}

// Lend opens a lane for a while from the local part to a broker with no consumer.
func (t *Table) Lend(n Name, to Peer) {
	q := t.queue(n)
	q.loans = append(slices.DeleteFunc(q.loans, func(l loan) bool { return l.to == to }), loan{to, t.Now.Add(lendFor)})
	t.timed.Add(n)
	t.touch(key{kind: kindPart, Name: n})
}

func (t *Table) expire(n Name) {
	q := t.queue(n)
	before := len(q.loans)
	q.loans = slices.DeleteFunc(q.loans, func(l loan) bool { return !t.Now.Before(l.until) })
	if !t.Now.Before(q.bequestUntil) {
		q.bequest = ""
	}
	if len(q.loans) == 0 && q.bequest == "" {
		t.timed.Delete(n)
	}
	if len(q.loans) < before || !t.timed.Has(n) {
		t.touch(key{kind: kindPart, Name: n})
	}
}

func (t *Table) localPart(n Name) (r record, shared bool) {
	r, ok := t.lookup(t.Self, key{kind: kindPart, Name: n})
	return r, ok && !r.exclusive
}

// joinedParts returns the shared parts that take their decisions together, the
// local one too, nearest first. Past a one-way link or a hop limit, some of them
// cannot be sent messages from here.
func (t *Table) joinedParts(n Name, s routing.Subject, standing []holder) (parts []part) {
	for _, h := range standing {
		if h.exclusive {
			continue
		}
		p := part{owner: h.owner, hops: outOfReach, single: h.single, durable: h.durable, leaving: t.Leaving(h.owner)}
		if path, ok := t.Routes.Path(h.owner, s); ok {
			p.hops = len(path)
		} else if !t.filtered || !t.Routes.Joined(h.owner, s) {
			continue
		}
		p.Consumers = t.consumersOf(h.owner, n)
		parts = append(parts, p)
	}
	// Among equally near parts, one with consumers saves a second hand-over.
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Or(cmp.Compare(a.hops, b.hops), cmp.Compare(min(b.Count, 1), min(a.Count, 1)))
	})
	return parts
}

// reachable returns the joined parts that messages from here can get to.
func reachable(joined []part) []part {
	if i := slices.IndexFunc(joined, func(p part) bool { return p.hops == outOfReach }); i >= 0 {
		return joined[:i]
	}
	return joined
}

func includes(parts []part, owner Peer) bool {
	return slices.ContainsFunc(parts, func(p part) bool { return p.owner == owner })
}

func (t *Table) settleQueue(n Name) {
	k, pull := key{kind: kindPart, Name: n}, t.Destination(n, transfer.Pull)
	q, standing := t.queue(n), t.standing(k)
	joined := t.joinedParts(n, subjectOf(pull), standing)
	parts := reachable(joined)
	everywhere := t.settleGrant(n, joined)
	here := everywhere.within(n, joined)
	t.planGroups(n, q, joined, everywhere)
	r := t.sumUp(k, standing, parts)
	var shared *Balance
	if r != nil {
		shared = t.balanceOf(n, q, parts, everywhere)
		r.Balance = shared
		r.Granted, r.Groups = here.grantee == t.Self, q.groups.view(n, joined, here)
		if pull.Topic == "" {
			r.Subscriber = 0
		}
	}
	if !r.equal(q.installed) {
		q.installed = r
		t.Broker.SetRemoteQueue(n, r)
	}

	if local, ok := t.lookup(t.Self, k); ok && t.buried(k, holder{t.Self, local}) {
		t.remove(k, local)
	} else if ok && !local.exclusive && !n.private() {
		id := transfer.SourceID(local.number)
		switch {
		case t.give(n, id):
		case shared.is(balance.Strict):
			t.Lanes.SetTargets(id, t.Destination(n, transfer.Deal), shared.owners())
		case shared.is(balance.Off) && q.groups == nil:
			t.Lanes.SetTargets(id, pull, nil)
		default:
			t.Lanes.SetTargets(id, pull, t.pullers(q, parts, here))
		}
		t.reportGroups(n, q, id, parts)
		t.settleHome(n, q, local, parts)
	}
	if t.filtered && t.oneHome(n) {
		t.reconsiderBindings(n, pull.Topic)
	}
	if len(q.outboxes) > 0 {
		t.settleOutboxes(n, q, standing)
	}
	if q.installed == nil && len(q.outboxes) == 0 && q.groups == nil && q.departure == nil && !t.timed.Has(n) {
		delete(t.queues, n)
	}
}

// pullers returns the brokers that the local part should have lanes to.
func (t *Table) pullers(q *queueState, parts []part, g grant) (targets []Peer) {
	for _, p := range parts {
		borrows := slices.ContainsFunc(q.loans, func(l loan) bool { return l.to == p.owner })
		if p.owner != t.Self && !p.leaving && (g.serves(p) || borrows || q.groups.shipsTo(p.owner)) {
			targets = append(targets, p.owner)
		}
	}
	return targets
}

// sumUp describes the queue's other parts, or returns nil if it has none.
func (t *Table) sumUp(k key, standing []holder, parts []part) *RemoteQueue {
	var best *holder
	for i, h := range standing {
		if t.visible(k, h) && (best == nil || t.rank(h) > t.rank(*best)) {
			best = &standing[i]
		}
	}
	if best == nil {
		return nil
	}
	r := &RemoteQueue{Spec: best.body, Subscriber: best.owner}
	if best.exclusive {
		r.Home, r.Reachable = best.owner, t.peer(best.owner).reachable
	}
	for _, p := range parts {
		if p.owner != t.Self {
			r.Reachable = true
			r.Consumers.add(p.Consumers)
		}
	}
	r.Awaited = slices.ContainsFunc(standing, func(h holder) bool {
		if h.exclusive || !t.visible(k, h) {
			return false
		}
		p := t.peer(h.owner)
		return !p.reachable && !p.lapsed && t.consumersOf(h.owner, k.Name).Count > 0
	})
	return r
}

// rank orders parts that disagree: the safest place for a message wins.
func (t *Table) rank(h holder) int {
	switch {
	case h.durable:
		return 3
	case !h.exclusive:
		return 2
	case t.peer(h.owner).reachable:
		return 1
	}
	return 0
}
