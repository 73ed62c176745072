package demand

import (
	"cmp"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/transfer"
)

// maxConsumers bounds what one record may claim, so that sums cannot overflow.
const maxConsumers = 1 << 24

// queueState is what this broker has done about one queue name.
type queueState struct {
	installed *RemoteQueue
	outboxState
	loans []loan

	bequest      string // The spec of a last part whose broker was forgotten.
	bequestUntil time.Time
}

// loan keeps a lane open to a broker that fetches messages one at a time.
type loan struct {
	to    Peer
	until time.Time
}

// part is a shared part of a queue that messages from here can reach.
type part struct {
	owner     Peer
	hops      int
	consumers int
	sole      bool
	single    bool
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
	for _, p := range t.reachableParts(n, t.standing(key{kind: kindPart, Name: n})) {
		if p.owner != t.Self {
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

// reachableParts returns the parts within reach, the local one too, nearest first.
func (t *Table) reachableParts(n Name, standing []holder) (parts []part) {
	for _, h := range standing {
		path, ok := t.Routes.Path(h.owner, n.Name)
		if !ok || h.exclusive {
			continue
		}
		c, _ := t.lookup(h.owner, key{kind: kindConsumers, Name: n})
		parts = append(parts, part{h.owner, len(path), int(min(c.number, maxConsumers)), c.exclusive, h.single})
	}
	// Among equally near parts, one with consumers saves a second hand-over.
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Or(cmp.Compare(a.hops, b.hops), cmp.Compare(min(b.consumers, 1), min(a.consumers, 1)))
	})
	return parts
}

func (t *Table) settleQueue(n Name) {
	k := key{kind: kindPart, Name: n}
	q, standing := t.queue(n), t.standing(k)
	parts := t.reachableParts(n, standing)
	grantee, contested := t.settleGrant(n, parts)
	t.install(n, q, t.sumUp(k, standing, parts, grantee))

	if local, ok := t.lookup(t.Self, k); ok && t.buried(k, holder{t.Self, local}) {
		t.remove(k, local)
	} else if ok && !local.exclusive {
		var targets []Peer
		for _, p := range parts {
			consumes := p.consumers > 0 && (!contested || p.owner == grantee)
			borrows := slices.ContainsFunc(q.loans, func(l loan) bool { return l.to == p.owner })
			if p.owner != t.Self && (consumes || borrows) {
				targets = append(targets, p.owner)
			}
		}
		t.Lanes.SetTargets(transfer.SourceID(local.number), n.to(transfer.Pull), targets)
	}
	if q.outbox != 0 {
		t.settleOutbox(n, q, standing, parts)
	}
	if q.installed == nil && q.outbox == 0 && !t.timed.Has(n) {
		delete(t.queues, n)
	}
}

// sumUp describes the queue's other parts, or returns nil if it has none.
func (t *Table) sumUp(k key, standing []holder, parts []part, grantee Peer) *RemoteQueue {
	var best *holder
	for i, h := range standing {
		if t.visible(k, h) && (best == nil || t.rank(h) > t.rank(*best)) {
			best = &standing[i]
		}
	}
	if best == nil {
		return nil
	}
	r := &RemoteQueue{Spec: best.body, Granted: grantee == t.Self}
	if best.exclusive {
		r.Home, r.Reachable = best.owner, t.peer(best.owner).reachable
	}
	for _, p := range parts {
		if p.owner != t.Self {
			r.Reachable, r.Consumers, r.Sole = true, r.Consumers+p.consumers, r.Sole || p.sole
		}
	}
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

func (t *Table) install(n Name, q *queueState, r *RemoteQueue) {
	if old := q.installed; old != r && (old == nil || r == nil || *old != *r) {
		q.installed = r
		t.Broker.SetRemoteQueue(n, r)
	}
}
