package network

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/transfer"
	"github.com/weftmq/weft/internal/store"
)

// inlet is a lane's end at its target.
type inlet struct {
	host   *host
	origin transfer.Origin
	order  broker.Order
	chain  *store.Chain
	stored bool

	// While commits are in flight they all go to one queue. If that is deleted they
	// all fail, where a success in its successor would acknowledge the failures.
	queue    *broker.Queue
	inFlight int
}

func (h *host) NewInlet(origin transfer.Origin) transfer.Inlet {
	return &inlet{host: h, origin: origin, chain: new(store.Chain)}
}

func (h *host) Short() bool { return h.broker.Short() }

func (h *host) Room(d transfer.Destination) (transfer.Room, bool) {
	if d.Way == transfer.Home {
		return transfer.Room{Space: math.MaxInt32}, h.HasVHost(d.VHost)
	}
	if q := h.part(d.VHost, d.Name); q != nil && !h.sealed {
		r := q.Room()
		room := transfer.Room{
			Consumers: r.Consumers, Priority: r.Priority, Free: r.Free, Ready: r.Ready, Space: r.Space, Limited: r.Limited, Delivered: r.Delivered,
		}
		for _, w := range r.Wants {
			room.Wants = append(room.Wants, transfer.Want(w))
		}
		return room, true
	}
	return transfer.Room{}, false
}

func (h *host) WatchRoom(d transfer.Destination) {
	if q := h.part(d.VHost, d.Name); q != nil && d.Way != transfer.Home {
		changed := func() { h.member.Transfer.RoomChanged(d) }
		q.WatchRoom(func() { h.loop.post(changed) })
	}
}

func (in *inlet) Accept(d transfer.Destination, parcels []transfer.Parcel, next uint64, done func(error)) {
	h := in.host
	if in.inFlight++; in.inFlight == 1 {
		in.queue = h.part(d.VHost, d.Name)
	}
	batch := h.broker.NewBatch()
	refusal := in.stage(batch, d, parcels)
	if refusal == nil && next != 0 {
		in.stored = true
		batch.Ops().Follow(in.chain)
		batch.Ops().Put(numbersTable, originKey(in.origin), binary.AppendUvarint(nil, next))
	}
	batch.Commit(&in.order, h.onLoop(func(err error) {
		if in.inFlight--; in.inFlight == 0 {
			in.queue = nil
		}
		if err != nil {
			in.chain = new(store.Chain)
		} else {
			err = refusal
		}
		done(err)
	}))
}

func (in *inlet) stage(batch *broker.Batch, d transfer.Destination, parcels []transfer.Parcel) error {
	v := in.host.vhosts[d.VHost]
	if v == nil || in.queue == nil && d.Way != transfer.Home {
		return broker.ErrQueueGone
	}
	way := broker.Pushed
	switch d.Way {
	case transfer.Pull, transfer.Deal:
		way = broker.Pulled
	case transfer.Give:
		way = broker.Inherited
	}
	for _, p := range parcels {
		// A copy each, or one message that stays would pin its whole frame.
		m, err := message.Decode(bytes.Clone(p.Encoded))
		a := broker.Arrival{Message: m, Deliveries: p.Deliveries, Redelivered: p.Redelivered, Way: way}
		if err == nil && in.host.broker.Tapped() {
			in.tellReceived(v, d, m)
		}
		switch {
		case err != nil:
			in.setAside(batch, v, d, p, err)
		case in.tooLarge(d, m):
			in.refuse(batch, v, d, a)
		case d.Way != transfer.Home:
			batch.Arrive(in.queue, a)
		case m.Exchange == d.Name && (!d.Temporary || broker.IsForTemporary(m)):
			batch.ArriveHome(v, a)
		default: // The hops checked the lane's destination, so no other may be used.
			in.setAside(batch, v, d, p, errOtherDestination)
		}
	}
	return nil
}

func (in *inlet) tellReceived(v *broker.VHost, d transfer.Destination, m *message.Message) {
	q := in.queue
	if d.Way == transfer.Home {
		q = nil
	}
	v.Tell(queue.StageReceived, q, m, in.host.nameOf(in.origin.Peer))
}

func (in *inlet) Forget() {
	if in.stored {
		in.host.commitLazily(func(ops *store.Batch) { ops.Delete(numbersTable, originKey(in.origin)) })
	}
}
