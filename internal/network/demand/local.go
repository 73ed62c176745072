package demand

import (
	"slices"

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
}

// Outbox is a local queue of messages for other brokers.
type Outbox struct {
	Name Name // The queue; or, if Home is set, the exchange.
	Home Peer // The broker whose exclusive queues it serves.
	ID   transfer.SourceID
}

// PutQueue reports a new local queue.
func (t *Table) PutQueue(q Queue) {
	t.publish(key{kind: kindPart, Name: q.Name}, record{
		number: uint64(q.ID), body: q.Spec, durable: q.Durable && !q.Exclusive, exclusive: q.Exclusive, single: q.Single,
	})
}

// RemoveQueue reports that a local queue is gone.
func (t *Table) RemoveQueue(n Name, id transfer.SourceID) {
	t.Lanes.RemoveSource(id)
	if r, _ := t.lookup(t.Self, key{kind: kindPart, Name: n}); r.number == uint64(id) {
		t.retract(key{kind: kindPart, Name: n})
		t.retract(key{kind: kindConsumers, Name: n})
	}
}

// SetConsumers reports how many consumers a local queue has, and whether one is
// exclusive.
func (t *Table) SetConsumers(n Name, count int, sole bool) {
	k := key{kind: kindConsumers, Name: n}
	if part, ok := t.lookup(t.Self, key{kind: kindPart, Name: n}); ok && !part.exclusive && count > 0 {
		t.publish(k, record{number: uint64(count), exclusive: sole})
	} else {
		t.retract(k)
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
		t.patterns[b.key()]++
		t.publish(b.key(), record{body: b.encode()})
		return
	}
	target := key{kind: kindPart, Name: Name{b.VHost, b.Name}}
	if b.Target == ToExchange {
		target.kind = kindExchange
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
		if t.patterns[b.key()]--; t.patterns[b.key()] > 0 {
			return
		}
		delete(t.patterns, b.key())
	}
	t.retract(b.key())
}

// PutOutbox reports a new outbox.
func (t *Table) PutOutbox(o Outbox) {
	if o.Home != 0 {
		t.homes.Put(o.Name, append(t.homes.Get(o.Name), o))
		t.touch(key{kind: kindExchange, Name: o.Name})
		return
	}
	t.queue(o.Name).outbox = o.ID
	t.touch(key{kind: kindPart, Name: o.Name})
}

// RemoveOutbox reports that an outbox is gone.
func (t *Table) RemoveOutbox(o Outbox) {
	t.Lanes.RemoveSource(o.ID)
	if o.Home != 0 {
		if rest := slices.DeleteFunc(t.homes.Get(o.Name), func(x Outbox) bool { return x == o }); len(rest) > 0 {
			t.homes.Put(o.Name, rest)
		} else {
			t.homes.Delete(o.Name)
		}
	} else if q := t.queues[o.Name]; q != nil && q.outbox == o.ID {
		q.outboxState = outboxState{}
		t.divertible.Delete(o.Name)
		t.touch(key{kind: kindPart, Name: o.Name})
	}
}

func (t *Table) dropOutbox(o Outbox) {
	t.RemoveOutbox(o)
	t.Broker.RemoveQueue(o.ID)
}
