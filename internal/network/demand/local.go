package demand

import (
	"github.com/weftmq/weft/internal/network/transfer"
)

// Queue is a local part of a queue, or an exclusive queue.
type Queue struct {
	Name      Name
	ID        transfer.SourceID
	Spec      string // Opaque, and not empty.
	Durable   bool
	Exclusive bool
	Single    bool // It has a single active consumer.
	OneHome   bool // It goes once a consumer elsewhere has drained it.
}

// PutQueue reports a new local queue.
func (t *Table) PutQueue(q Queue) {
	if q.Name.private() && !q.Single {
		return
	}
	t.publish(key{kind: kindPart, Name: q.Name}, record{
		number: uint64(q.ID), body: q.Spec, durable: q.Durable && !q.Exclusive,
		exclusive: q.Exclusive, single: q.Single, oneHome: q.OneHome && !q.Exclusive,
	})
}

// RemoveQueue reports that a local queue is gone.
func (t *Table) RemoveQueue(n Name, id transfer.SourceID) {
	t.Lanes.RemoveSource(id)
	if r, _ := t.lookup(t.Self, key{kind: kindPart, Name: n}); r.number == uint64(id) {
		t.retract(key{kind: kindPart, Name: n})
		t.retract(key{kind: kindConsumers, Name: n})
		t.dropGroups(n)
		t.stay(n)
	}
}

// PutExchange reports a local exchange. Its spec is opaque, and not empty.
func (t *Table) PutExchange(n Name, spec string, durable bool) {
	t.publish(key{kind: kindExchange, Name: n}, record{body: spec, durable: durable})
}

// RemoveExchange reports that a local exchange is gone.
func (t *Table) RemoveExchange(n Name) { t.retract(key{kind: kindExchange, Name: n}) }

// Bind reports a local binding. For an exclusive queue's, give ToHome and no
// Name: equal ones make one record.
func (t *Table) Bind(b Binding, born uint64) {
	if b.Target == ToHome {
		b.Home = t.Self
		k := b.key()
		if _, shared := t.lookup(t.Self, k); shared {
			t.patterns[k]++
		} else {
			t.publish(k, record{body: b.encode()})
		}
		return
	}
	target := key{kind: kindPart, Name: Name{b.VHost, b.Name}}
	if b.Target == ToExchange {
		target.kind = kindExchange
	} else if target.private() {
		return
	}
	durable := !t.transient(target) && !t.transient(key{kind: kindExchange, Name: Name{b.VHost, b.Source}})
	t.publish(b.key(), record{number: born, body: b.encode(), durable: durable})
}

func (t *Table) transient(k key) bool {
	r, ok := t.lookup(t.Self, k)
	return ok && !r.durable
}

// Unbind reports that a local binding is gone.
func (t *Table) Unbind(b Binding) {
	if b.Target == ToHome {
		b.Home = t.Self
	}
	switch k := b.key(); t.patterns[k] {
	case 0:
		t.retract(k)
	case 1:
		delete(t.patterns, k)
	default:
		t.patterns[k]--
	}
}
