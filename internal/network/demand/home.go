package demand

import (
	"slices"

	"github.com/weftmq/weft/internal/network/transfer"
)

// A one-home queue follows its consumer. A part without one is drained by an
// ordinary lane, and goes at the next lull, so that outboxes do not turn to its
// successor while older messages are still passing through.
//
// First it asks the successor whether that has a consumer. A consumer of its own
// voids the question. So of parts that leave, each asked before the one that
// answered it did, and the last has nobody to answer it: however stale the
// records are, one part always stays.

// departure is one attempt of the local part to go.
type departure struct {
	id     transfer.SourceID
	to     Peer
	asking bool
}

// Succeeds reports whether another part of a queue may leave it to the local one.
func (t *Table) Succeeds(n Name) bool { return t.consumersOf(t.Self, n).Count > 0 }

func (t *Table) settleHome(n Name, q *queueState, local record, parts []part) {
	i := -1
	if local.oneHome && !t.Succeeds(n) {
		i = slices.IndexFunc(parts, func(p part) bool { return p.Count > 0 && (p.durable || !local.durable) && t.hasOwnBindings(p.owner, n) })
	}
	if i < 0 {
		t.stay(n)
	} else if q.departure == nil || q.departure.to != parts[i].owner {
		q.departure = &departure{id: transfer.SourceID(local.number), to: parts[i].owner}
		t.leaving.Add(n)
	}
}

// hasOwnBindings reports whether a broker binds a queue in every way that this one does.
func (t *Table) hasOwnBindings(owner Peer, n Name) bool {
	return !slices.ContainsFunc(t.bindingsOf(n), func(k key) bool {
		_, here := t.lookup(t.Self, k)
		_, there := t.lookup(owner, k)
		return here && !there
	})
}

func (t *Table) stay(n Name) {
	if t.leaving.Has(n) {
		t.leaving.Delete(n)
		t.queues[n].departure = nil
	}
}

func (t *Table) tryToLeave(n Name) {
	q := t.queues[n]
	d := q.departure
	if d.asking || !t.Lanes.Quiet(d.id) || t.Broker.Depth(n) > 0 {
		return
	}
	d.asking = true
	t.AskSuccessor(n, d.to, func(agrees bool) {
		d.asking = false
		// The lanes must end before they can take a message that arrives late.
		if agrees && q.departure == d && t.Lanes.Quiet(d.id) && t.Broker.Demote(d.id) {
			t.RemoveQueue(n, d.id)
		}
	})
}
