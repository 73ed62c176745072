package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
	"github.com/weftmq/weft/internal/store"
)

// The network's tables. Numbers are varints.
const (
	routingTable    store.Table = 32 + iota // As package routing sees fit.
	tombstonesTable                         // A record's key, and no value.
	lanesTable                              // lane: source target list way vhost name
	numbersTable                            // peer lane: the next number to accept
	identityTable                           // By name: what tells this data directory from a copy.
)

// An entry's tag in a lane's list holds its number above its count of deliveries.
const deliveriesBits = 16

func tagOf(e *transfer.Entry) uint64 {
	return e.Number<<deliveriesBits | uint64(min(e.Deliveries, 1<<deliveriesBits-1))
}

func laneKey(id transfer.LaneID) []byte { return binary.AppendUvarint(nil, uint64(id)) }

func originKey(o transfer.Origin) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(nil, uint64(o.Peer)), uint64(o.Lane))
}

func encodeLane(l transfer.Lane, list store.ListID) (b []byte) {
	for _, n := range [...]uint64{uint64(l.Source), uint64(l.Target), uint64(list)} {
		b = binary.AppendUvarint(b, n)
	}
	b = append(b, byte(l.Destination.Way))
	return binenc.AppendString(binenc.AppendString(b, l.Destination.VHost), l.Destination.Name)
}

func decodeLane(key, value []byte) (l transfer.Lane, list store.ListID, err error) {
	k, v := binenc.NewReader(key), binenc.NewReader(value)
	l = transfer.Lane{ID: transfer.LaneID(k.Uvarint()), Source: transfer.SourceID(v.Uvarint()), Target: transfer.Peer(v.Uvarint())}
	list = store.ListID(v.Uvarint())
	l.Destination = transfer.Destination{Way: transfer.Way(v.Byte()), VHost: v.Text(), Name: v.Text()}
	if k.End() != nil || v.End() != nil {
		err = fmt.Errorf("stored lane %x: %w", key, binenc.ErrMalformed)
	}
	return l, list, err
}

func (h *host) commitLazily(fill func(*store.Batch)) {
	fill(&h.lazy)
	h.store.CommitLazy(&h.lazy)
	h.lazy.Reset()
}

// Sync ignores a failure, since the store writes lazy commits again until they hold.
func (h *host) Sync(done func()) {
	h.store.Commit(new(store.Batch), h.onLoop(func(error) { done() }))
}

func (h *host) StoreRouting(writes []routing.Write) {
	h.commitLazily(func(ops *store.Batch) {
		for _, w := range writes {
			if w.Delete {
				ops.Delete(routingTable, w.Key)
			} else {
				ops.Put(routingTable, w.Key, w.Value)
			}
		}
	})
}

func (h *host) KeepTombstone(key string, keep bool) {
	h.commitLazily(func(ops *store.Batch) {
		if keep {
			ops.Put(tombstonesTable, []byte(key), nil)
		} else {
			ops.Delete(tombstonesTable, []byte(key))
		}
	})
}

// restore loads the network's tables. The broker's queues are already known.
func (h *host) restore() error {
	var holds []*hold
	for _, table := range []struct {
		id   store.Table
		load func(key, value []byte) error
	}{
		{routingTable, h.member.Routing.Load},
		{tombstonesTable, func(key, _ []byte) error { return h.member.Demand.RestoreTombstone(string(key)) }},
		{numbersTable, h.restoreInlet},
		{lanesTable, func(key, value []byte) error {
			lane, list, err := decodeLane(key, value)
			holds = append(holds, &hold{host: h, lane: lane, list: list})
			return err
		}},
	} {
		if err := h.store.Scan(table.id, nil, table.load); err != nil {
			return err
		}
	}
	for _, l := range holds {
		if !h.HasVHost(l.lane.Destination.VHost) {
			continue // Its messages stay on disk with those of its queue.
		}
		entries, err := l.read()
		if err != nil {
			return err
		}
		h.member.Transfer.RestoreLane(l.lane, l, entries)
		if _, exists := h.queues[l.lane.Source]; !exists {
			h.member.Transfer.RemoveSource(l.lane.Source)
		}
	}
	return nil
}

func (h *host) restoreInlet(key, value []byte) error {
	k, v := binenc.NewReader(key), binenc.NewReader(value)
	origin, next := transfer.Origin{Peer: transfer.Peer(k.Uvarint()), Lane: transfer.LaneID(k.Uvarint())}, v.Uvarint()
	if k.End() != nil || v.End() != nil {
		return fmt.Errorf("stored lane number %x: %w", key, binenc.ErrMalformed)
	}
	h.member.Transfer.RestoreInbound(origin, &inlet{host: h, origin: origin, chain: new(store.Chain), stored: true}, next)
	return nil
}

// read loads a lane's entries, of which there is at most a window. A damaged one
// is reported and passed over, so that it does not hold back the rest.
func (l *hold) read() (entries []transfer.Entry, err error) {
	const readCount, readBytes = 4096, 4 << 20
	h := l.host
	lost := func(err error) {
		h.logger.Error("a message on its way to another broker is damaged, and is lost",
			"vhost", l.lane.Destination.VHost, "destination", l.lane.Destination.Name, "error", err)
	}
	for next := uint64(1); ; {
		stored, err := h.store.Read(l.list, next, math.MaxUint64, readCount, readBytes)
		if damage, ok := errors.AsType[*store.DamageError](err); ok {
			if stored, err = h.store.Index(l.list, next, 1); len(stored) == 1 {
				lost(damage)
				next = stored[0].Seq + 1
				continue
			}
		}
		if err != nil || len(stored) == 0 {
			return entries, err
		}
		for _, at := range stored {
			next = at.Seq + 1
			m, err := message.Decode(at.Body)
			if err != nil {
				lost(err)
				continue
			}
			entries = append(entries, transfer.Entry{
				Message: m, Number: at.Tag >> deliveriesBits, Deliveries: uint32(at.Tag & (1<<deliveriesBits - 1)), Place: at.Seq, Stored: true,
			})
		}
	}
}
