package broker

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

// The store's tables of the topology. Each value starts with the virtual host's
// name. Tables 4, 5 and 7 belong to package queue, and 16 to 20 to package stream.
const (
	queuesTable    store.Table = 1 // By Born.
	exchangesTable store.Table = 2 // By virtual host and name.
	bindingsTable  store.Table = 3 // By Born.
	preparedTable  store.Table = 6 // By virtual host and transaction id.
)

func bornKey(born uint64) []byte { return binary.BigEndian.AppendUint64(nil, born) }

func (v *VHost) nameKey(name string) []byte {
	return append(binenc.AppendString(nil, v.name), name...)
}

func (v *VHost) record(name string) []byte {
	return binenc.AppendString(binenc.AppendString(nil, v.name), name)
}

func (v *VHost) saveExchange(ops *store.Batch, x *exchange) {
	value := binenc.AppendString(v.record(x.Name), x.Type)
	value = append(value, binenc.Bits(x.AutoDelete, x.Internal))
	ops.Put(exchangesTable, v.nameKey(x.Name), x.Args.AppendTo(value))
}

func (v *VHost) loadExchange(name string, r *binenc.Reader) error {
	spec := ExchangeSpec{Name: name, Type: r.Text(), Durable: true}
	r.Bits(&spec.AutoDelete, &spec.Internal)
	spec.Args = message.ReadTable(r)
	if err := r.End(); err != nil {
		return err
	}
	v.installExchange(spec)
	return nil
}

func (v *VHost) saveQueue(ops *store.Batch, q *Queue) {
	value := binary.AppendUvarint(v.record(q.spec.Name), q.born)
	value = binary.AppendUvarint(value, uint64(q.settings.FirstList))
	value = append(value, q.settings.MaxPriority, binenc.Bits(q.spec.Durable, q.spec.AutoDelete, q.outbox != nil))
	if q.outbox != nil {
		value = binary.AppendUvarint(binenc.AppendString(value, q.outbox.Topic), q.outbox.Former)
	}
	ops.Put(queuesTable, bornKey(q.born), q.spec.Args.AppendTo(value))
}

func (v *VHost) loadQueue(name string, r *binenc.Reader) (err error) {
	q := &Queue{spec: QueueSpec{Name: name}}
	born, firstList, maxPriority := r.Uvarint(), store.ListID(r.Uvarint()), r.Byte()
	var isOutbox bool
	r.Bits(&q.spec.Durable, &q.spec.AutoDelete, &isOutbox)
	key := OutboxKey{Queue: name}
	if isOutbox {
		key.Topic, key.Former = r.Text(), r.Uvarint()
	}
	q.spec.Args = message.ReadTable(r)
	if err := r.End(); err != nil {
		return err
	}
	if isOutbox {
		q = v.newOutbox(key, q.spec)
	} else if q.settings, err = v.settingsOf(&q.spec); err != nil {
		return err
	}
	q.born, q.settings.FirstList, q.settings.MaxPriority = born, firstList, maxPriority
	if q.settings.isStream {
		if err := v.openLog(nil, q); err != nil {
			return err
		}
	}
	v.installQueue(q)
	return nil
}

func (v *VHost) saveBinding(ops *store.Batch, b *binding) {
	value := binary.AppendUvarint(v.record(b.Source), b.born)
	value = binenc.AppendString(append(value, byte(b.Target.Kind)), b.Target.Name)
	ops.Put(bindingsTable, bornKey(b.born), b.Args.AppendTo(binenc.AppendString(value, b.Key)))
}

func (v *VHost) loadBinding(source string, r *binenc.Reader) error {
	born := r.Uvarint()
	b := Binding{Source: source, Target: Target{Kind: TargetKind(r.Byte()), Name: r.Text()}, Key: r.Text(), Args: message.ReadTable(r)}
	if err := r.End(); err != nil {
		return err
	}
	if _, err := v.installBinding(b, born); err != nil { // One end's own commit failed.
		v.broker.log.Warn("dropping a stored binding", "reason", err)
		var ops store.Batch
		ops.Delete(bindingsTable, bornKey(born))
		v.broker.store.CommitLazy(&ops)
	}
	return nil
}

func (b *Broker) restore() error {
	err := cmp.Or(
		b.restoreTable(exchangesTable, (*VHost).loadExchange),
		b.restoreTable(queuesTable, (*VHost).loadQueue),
		b.restoreTable(bindingsTable, (*VHost).loadBinding),
	)
	if err != nil {
		return err
	}
	for _, v := range b.VHosts() {
		if err := v.space.RestoreReaders(); err != nil {
			return fmt.Errorf("the groups and transactions of virtual host %q: %w", v.name, err)
		}
		for _, q := range v.allQueues() {
			if err := q.Restore(); err != nil {
				return fmt.Errorf("%s: %w", v.queueNamed(q.spec.Name), err)
			}
		}
	}
	return b.restoreTable(preparedTable, (*VHost).loadPrepared)
}

func (b *Broker) restoreTable(table store.Table, load func(*VHost, string, *binenc.Reader) error) error {
	var values []string // Copied, so that load may call the store.
	err := b.store.Scan(table, nil, func(_, value []byte) error {
		values = append(values, string(value))
		return nil
	})
	if err != nil {
		return err
	}
	for _, value := range values {
		r := binenc.NewReader([]byte(value))
		vhost, name := r.Text(), r.Text()
		if b.VHost(vhost) == nil { // Its messages must not vanish with a line of configuration.
			b.log.Warn("keeping a virtual host that holds data but is not configured", "vhost", vhost)
			b.AddVHost(vhost)
		}
		if err := load(b.VHost(vhost), name, &r); err != nil {
			return fmt.Errorf("%q in virtual host %q: %w", name, vhost, err)
		}
	}
	return nil
}
