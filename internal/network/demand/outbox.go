package demand

import (
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/transfer"
)

// outboxState is where the outbox of a shared queue sends its messages.
type outboxState struct {
	outbox   transfer.SourceID
	pushTo   Peer
	takingAt time.Time // When pushTo was last seen to take messages.
	hadLocal bool      // The local part has had its turn.
	adopting bool      // A local part is on its way, so the outbox must stay.
}

// settleOutbox points an outbox at one part, and keeps to it while it can, so
// that a publisher's order holds.
func (t *Table) settleOutbox(n Name, q *queueState, standing []holder, parts []part) {
	exists := slices.ContainsFunc(standing, func(h holder) bool { return !h.exclusive })
	if exists {
		q.bequest, q.adopting = "", false
	}
	t.adopt(n, q)
	if !exists && !q.adopting {
		t.dropOutbox(Outbox{Name: n, ID: q.outbox})
		return
	}
	if len(parts) == 0 {
		t.divertible.Delete(n)
		t.Lanes.SetTargets(q.outbox, n.to(transfer.Push), nil)
		return
	}
	at := slices.IndexFunc(parts, func(p part) bool { return p.owner == q.pushTo })
	local := parts[0].owner == t.Self
	if at < 0 || local && !q.hadLocal {
		at = 0
	} else if other := nextWithConsumers(parts, at); other >= 0 && t.divertible.Has(n) && t.Now.Sub(q.takingAt) >= divertAfter {
		at = other
	}
	if parts[at].owner != q.pushTo || !t.divertible.Has(n) {
		q.takingAt = t.Now
	}
	q.pushTo, q.hadLocal = parts[at].owner, local
	if nextWithConsumers(parts, at) >= 0 {
		t.divertible.Add(n)
	} else {
		t.divertible.Delete(n)
	}
	t.Lanes.SetTargets(q.outbox, n.to(transfer.Push), []Peer{q.pushTo})
}

// nextWithConsumers goes round the other parts from one of them. It returns -1 if
// none has a consumer.
func nextWithConsumers(parts []part, from int) int {
	for step := 1; step < len(parts); step++ {
		if i := (from + step) % len(parts); parts[i].consumers > 0 {
			return i
		}
	}
	return -1
}

// watchOutbox notices a part that takes nothing, because its broker is short of
// memory or disk or a link's user may not write to it.
func (t *Table) watchOutbox(n Name) {
	if q := t.queues[n]; t.Lanes.Takes(q.outbox, q.pushTo) {
		q.takingAt = t.Now
	} else if t.Now.Sub(q.takingAt) >= divertAfter {
		t.touch(key{kind: kindPart, Name: n})
	}
}

func (t *Table) adopt(n Name, q *queueState) {
	if q.bequest != "" && q.outbox != 0 {
		t.Broker.Adopt(n, q.bequest)
		q.bequest, q.adopting = "", true
	}
}
