package demand

import "fmt"

// A tombstone names one life of one broker's part or binding. Everyone treats
// that as gone, and its owner deletes it when it hears. A later part of the same
// name has another birth, so no clocks are compared.

// DeleteQueue deletes every known part of a queue on other brokers, with their
// bindings, unless a filter hides them.
func (t *Table) DeleteQueue(n Name) {
	t.bury(key{kind: kindPart, Name: n})
	if set := t.bindingsTo[n]; set != nil {
		for _, k := range set.Keys() {
			if holders := t.holders(k); len(holders) > 0 && k.binding(holders[0].body).Target == ToQueue {
				t.bury(k)
			}
		}
	}
}

// DeleteBinding deletes a binding from the other brokers that have it, unless a
// filter hides them, and returns them.
func (t *Table) DeleteBinding(b Binding) []Peer { return t.bury(b.key()) }

// RestoreTombstone takes back a key that Broker.KeepTombstone stored.
func (t *Table) RestoreTombstone(stored string) error {
	k, err := decodeKey(stored)
	if err != nil {
		return err
	}
	if k.kind != kindTombstone {
		return fmt.Errorf("record key %.60q is not a tombstone's", stored)
	}
	t.raise(k)
	return nil
}

func (t *Table) bury(k key) (owners []Peer) {
	for _, h := range t.holders(k) {
		if t.visible(k, h) && !h.exclusive {
			tombstone := victim{k, h.owner, h.number}.tombstone()
			t.Broker.KeepTombstone(tombstone.encode(), true)
			t.raise(tombstone)
			owners = append(owners, h.owner)
		}
	}
	return owners
}

func (t *Table) raise(tombstone key) {
	t.tombstones.Add(tombstone)
	t.publish(tombstone, record{durable: true})
}

func (t *Table) buried(k key, h holder) bool {
	return (k.kind == kindPart || k.kind == kindBinding) && t.facts[victim{k, h.owner, h.number}.tombstone()] != nil
}

// touchTombstone marks the tombstone of a record that is about to go.
func (t *Table) touchTombstone(k key, h holder) {
	if t.buried(k, h) {
		t.dirty.Add(victim{k, h.owner, h.number}.tombstone())
	}
}

// settleTombstone drops an own tombstone once its victim is known to be gone.
// While the owner is absent, a missing record proves nothing.
func (t *Table) settleTombstone(k key) {
	if !t.tombstones.Has(k) {
		return
	}
	v := k.victim()
	if r, ok := t.lookup(v.owner, v.key); ok && r.number == v.born {
		return
	}
	if p := t.peers.Get(v.owner); p == nil || p.reachable {
		t.tombstones.Delete(k)
		t.retract(k)
		t.Broker.KeepTombstone(k.encode(), false)
	}
}
