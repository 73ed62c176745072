package demand

import (
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/ordered"
	"github.com/weftmq/weft/internal/network/routing"
)

// peer is another broker that routing knows.
type peer struct {
	keys      ordered.Set[key]
	reachable bool
	absentAt  time.Time
	lapsed    bool
}

func (t *Table) peer(id Peer) *peer {
	p := t.peers.Get(id)
	if p == nil {
		p = &peer{absentAt: t.Now}
		t.peers.Put(id, p)
	}
	return p
}

// SetTopology reports the known brokers after links came or went. If some link
// has a policy, any path may have changed for any name.
func (t *Table) SetTopology(brokers []routing.BrokerView, filtered bool) {
	all := filtered || t.filtered
	t.filtered = filtered
	t.reconsiderTombstones()
	for _, b := range brokers {
		if b.ID == t.Self {
			continue
		}
		p := t.peer(b.ID)
		changed := p.reachable != b.Reachable
		if changed {
			p.reachable, p.absentAt, p.lapsed = b.Reachable, t.Now, false
		}
		if changed || all {
			t.reconsider(p)
		}
	}
}

// Reconsider has every record looked at again, as when a virtual host is added.
func (t *Table) Reconsider() {
	for _, p := range t.peers.Values() {
		t.reconsider(p)
	}
}

func (t *Table) reconsiderTombstones() {
	for _, k := range t.tombstones.Keys() {
		t.dirty.Add(k)
	}
}

func (t *Table) reconsider(p *peer) {
	for _, k := range p.keys.Keys() {
		t.touch(k)
	}
	for _, n := range t.homes.Keys() {
		t.touch(key{kind: kindExchange, Name: n})
	}
}

// Forget drops a broker and its records. Where it held the last part of a queue
// that has an outbox here, this broker adopts the queue. Call Forget before the
// removal of its records is stored, so that a crash cannot orphan the outbox.
func (t *Table) Forget(id Peer) {
	p := t.peers.Get(id)
	if p == nil {
		return
	}
	t.reconsider(p)
	t.reconsiderTombstones()
	for _, k := range p.keys.Keys() {
		if parts := t.standing(k); k.kind == kindPart && len(parts) == 1 && parts[0].owner == id && !parts[0].exclusive {
			q := t.queue(k.Name)
			q.bequest, q.bequestUntil = parts[0].body, t.Now.Add(bequestFor)
			t.timed.Add(k.Name)
			t.adopt(k.Name, q)
		}
		t.release(id, k)
	}
	t.peers.Delete(id)
}

// Tick moves the table's clock.
func (t *Table) Tick(now time.Time) {
	t.Now = now
	for _, p := range t.peers.Values() {
		if !p.reachable && !p.lapsed && now.Sub(p.absentAt) >= LapseAfter {
			p.lapsed = true
			t.reconsider(p)
		}
	}
	t.watchOutboxes()
	for _, n := range t.leaving.Keys() {
		t.tryToLeave(n)
	}
	for _, n := range t.moving.Keys() {
		if !now.Before(t.queues[n].groups.checkAt) {
			t.touch(key{kind: kindPart, Name: n})
		}
	}
	for _, n := range t.timed.Keys() {
		t.expire(n)
	}
}

// standing returns the holders of a key whose records have neither lapsed nor
// been deleted.
func (t *Table) standing(k key) []holder {
	return slices.DeleteFunc(slices.Clone(t.holders(k)), func(h holder) bool {
		return t.buried(k, h) || !h.durable && h.owner != t.Self && t.peer(h.owner).lapsed
	})
}

// visible reports whether a holder is another broker that shares the name with
// this one.
func (t *Table) visible(k key, h holder) bool {
	if h.owner == t.Self || !t.Broker.HasVHost(k.VHost) {
		return false
	}
	return !t.filtered || !t.Routes.Hidden(h.owner, t.recordSubject(k, h))
}
