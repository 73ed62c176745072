package network

import (
	"errors"
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/transfer"
)

// This file dead-letters what another broker sends and this one cannot take, so
// that the lane moves on.

// The durable queues for such messages, where their own queue has no dead letters.
const (
	// UnreadableQueue is for those that cannot be decoded. Each one's body is the
	// bytes that came, and its routing key is the destination that it was meant for.
	UnreadableQueue = "weft.unreadable"
	// RefusedQueue is for those that are above this broker's limit.
	RefusedQueue = "weft.refused"
)

// The reasons in their histories.
const (
	unreadable message.Reason = "unreadable"
	refused    message.Reason = "refused"
)

var errOtherDestination = errors.New("it names another destination than its lane")

// tooLarge spares what a drain hands over, and the dead letters of this file, which
// must reach whoever looks into them.
func (in *inlet) tooLarge(d transfer.Destination, m *message.Message) bool {
	if limit := in.host.maxBody; limit == 0 || m.BodySize() <= limit || d.Way == transfer.Home || d.Way == transfer.Give {
		return false
	}
	deaths := m.Deaths()
	return len(deaths) == 0 || deaths[0].Reason != refused && deaths[0].Reason != unreadable
}

func (in *inlet) refuse(batch *broker.Batch, v *broker.VHost, d transfer.Destination, a broker.Arrival) {
	cause := fmt.Errorf("its body has %d bytes, and this broker's limit is %d", a.Message.BodySize(), in.host.maxBody)
	in.bury(batch, v, d, a, refused, RefusedQueue, cause)
}

func (in *inlet) setAside(batch *broker.Batch, v *broker.VHost, d transfer.Destination, p transfer.Parcel, cause error) {
	noProperties := []byte{0, 0}
	wrapped := &message.Message{
		Format: message.AMQP091, Key: d.Name, Durable: true, BodyAt: uint32(len(noProperties)), Raw: append(noProperties, p.Encoded...),
	}
	in.bury(batch, v, d, broker.Arrival{Message: wrapped, Redelivered: p.Redelivered}, unreadable, UnreadableQueue, cause)
}

func (in *inlet) bury(batch *broker.Batch, v *broker.VHost, d transfer.Destination, a broker.Arrival, why message.Reason, lastResort string, cause error) {
	h, origin := in.host, in.host.nameOf(in.origin.Peer)
	log := h.logger.With("vhost", d.VHost, "destination", d.Name, "origin", origin, "reason", cause)
	text := fmt.Sprintf("from broker %q: %v", origin, cause)
	if d.Way == transfer.Home || !batch.Bury(in.queue, a, why, text) {
		q, err := v.Adopt(broker.QueueSpec{Name: lastResort, Durable: true})
		if err != nil {
			log.Error("dropping a message that cannot be taken, as the queue for such cannot be declared", "queue", lastResort, "error", err)
			return
		}
		log = log.With("queue", lastResort)
		a.Way, a.Message = broker.Pushed, a.Message.DeadLetter(d.Name, why, "", nil, time.Now().UnixMilli())
		a.Message.Extra.Deaths[0].Cause = text
		batch.Arrive(q, a)
	}
	h.burials.Do(func() { log.Error("dead-lettering a message from another broker") })
}
