package demand

import (
	"fmt"

	"github.com/weftmq/weft/internal/network/transfer"
)

// A part or binding on a reachable broker is deleted by an order to that broker.
// For an absent one the deleter raises a tombstone, which names one life of the
// victim, so that no clocks are compared.
//
// A broker believes only its own tombstones. It copies a neighbour's if the user
// of their link may configure the name. So a tombstone spreads hop by hop, as far
// as its author's rights reach, and the owner obeys it when it returns.

// Victim is one life of another broker's part or binding.
type Victim struct {
	Owner Peer
	Born  uint64
	Name  Name   // What filters and permissions see.
	Key   string // For Obey and Bury.
}

// PartsToDelete lists the parts of a queue on other brokers, unless a filter hides them.
func (t *Table) PartsToDelete(n Name) []Victim { return t.victims(key{kind: kindPart, Name: n}) }

// BindingsToDelete lists the copies of a binding on other brokers, unless a filter hides them.
func (t *Table) BindingsToDelete(b Binding) []Victim { return t.victims(b.key()) }

func (t *Table) victims(k key) (victims []Victim) {
	for _, h := range t.holders(k) {
		if t.visible(k, h) && !h.exclusive && !t.buried(k, h) && !k.private() {
			victims = append(victims, Victim{h.owner, h.number, k.Name, victim{k, h.owner, h.number}.tombstone().encode()})
		}
	}
	return victims
}

// Obey deletes this broker's part or binding that a Victim's key names. It
// reports whether that is gone from the records, which takes the broker's word.
func (t *Table) Obey(n Name, victimKey string) (gone bool) {
	k, err := decodeTombstone(victimKey)
	if err != nil || k.Name != n || k.victim().owner != t.Self {
		return true
	}
	v := k.victim()
	r, alive := t.alive(v)
	if alive {
		t.remove(v.key, r)
	}
	return !alive
}

func (t *Table) remove(k key, own record) {
	if k.kind == kindBinding {
		t.Broker.RemoveBinding(k.binding(own.body), own.number)
		return
	}
	t.Lanes.RemoveSource(transfer.SourceID(own.number))
	t.Broker.RemoveQueue(transfer.SourceID(own.number))
}

// Bury raises a tombstone for a victim, and for a part's bindings.
func (t *Table) Bury(v Victim) {
	k, _ := decodeTombstone(v.Key) // This table made it.
	t.raise(k)
	if set := t.bindingsTo[v.Name]; set != nil && k.victim().key.kind == kindPart {
		for _, b := range set.Keys() {
			if r, ok := t.lookup(v.Owner, b); ok && b.binding(r.body).Target == ToQueue {
				t.raise(victim{b, v.Owner, r.number}.tombstone())
			}
		}
	}
}

// RestoreTombstone takes back a key that Broker.KeepTombstone stored.
func (t *Table) RestoreTombstone(stored string) error {
	k, err := decodeTombstone(stored)
	if err == nil {
		t.publish(k, record{durable: true})
	}
	return err
}

func decodeTombstone(s string) (key, error) {
	k, err := decodeKey(s)
	if err == nil && k.kind != kindTombstone {
		err = fmt.Errorf("record key %.60q is not a tombstone's", s)
	}
	return k, err
}

func (t *Table) raise(tombstone key) {
	t.Broker.KeepTombstone(tombstone.encode(), true)
	t.publish(tombstone, record{durable: true})
}

// alive returns a victim's record, if that life of it is still there. Only its
// client can end an exclusive queue.
func (t *Table) alive(v victim) (record, bool) {
	r, ok := t.lookup(v.owner, v.key)
	return r, ok && r.number == v.born && !r.exclusive
}

func (t *Table) buried(k key, h holder) bool {
	if t.tombstones.Len() == 0 || k.kind != kindPart && k.kind != kindBinding || h.exclusive {
		return false
	}
	_, own := t.lookup(t.Self, victim{k, h.owner, h.number}.tombstone())
	return own
}

// touchTombstone marks the tombstone of a record that comes or goes.
func (t *Table) touchTombstone(k key, h holder) {
	if t.tombstones.Len() > 0 && (k.kind == kindPart || k.kind == kindBinding) {
		t.dirty.Add(victim{k, h.owner, h.number}.tombstone())
	}
}

func (t *Table) settleTombstone(k key) {
	v := k.victim()
	_, alive := t.alive(v)
	_, own := t.lookup(t.Self, k)
	switch p := t.peers.Get(v.owner); {
	case alive && !own:
		for _, h := range t.holders(k) {
			if t.Broker.MayConfigure(h.owner, t.Destination(k.Name, transfer.Pull)) {
				t.raise(k)
				return
			}
		}
	case !alive && own && (p == nil || p.reachable): // While the owner is absent, a missing record proves nothing.
		t.retract(k)
		t.Broker.KeepTombstone(k.encode(), false)
	}
}
