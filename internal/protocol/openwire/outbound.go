package openwire

import (
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// ToWire sets w to a delivery's message, of whichever protocol, as a consumer of
// from sees it. For a queue's consumer, from must be that one queue. w's bytes
// and strings may be the message's own.
func ToWire(w *wire.Message, d *broker.Delivery, from wire.Destination) {
	m := d.Message
	*w = wire.Message{}
	if m.Format == message.OpenWire && readStored(m, w) == nil {
		w.Priority = m.Priority
	} else {
		translate(w, d)
	}
	w.ProducerID, w.Persistent, w.GroupID = w.MessageID.ProducerID, m.Durable, m.Group()
	w.BrokerInTime, w.FirstOfGroup = m.Time, d.FirstOfGroup
	if w.RedeliveryCounter = int32(min(d.Deliveries, math.MaxInt32)); d.Redelivered {
		w.RedeliveryCounter = max(w.RedeliveryCounter, 1)
	}
	if m.Expires {
		w.Expiration = max(m.Start()+m.TTL, 1)
	}
	w.Destination = from
	if sentTo, ok := m.Address(); ok {
		switch sent := DestinationOf(sentTo); {
		case isTopic(from) && isTopic(sent):
			w.Destination = sent
		case sent != from && w.OriginalDestination.Kind == 0: // A virtual topic, for one.
			w.OriginalDestination = sent
		}
	}
	if deaths := m.Deaths(); len(deaths) > 0 {
		mourn(w, &deaths[0])
	}
}

func isTopic(d wire.Destination) bool { return d.Kind == wire.Topic || d.Kind == wire.TempTopic }

// mourn says where a dead letter came from, and why.
func mourn(w *wire.Message, death *message.Death) {
	if a := message.ParseAddress(death.Queue); a.Kind == message.TempQueue || !strings.Contains(death.Queue, "://") && death.Exchange == "" {
		w.OriginalDestination = DestinationOf(a)
	} else if len(death.Keys) > 0 {
		sent := message.Message{Exchange: death.Exchange, Key: death.Keys[0]}
		if to, ok := sent.Address(); ok {
			a = to
		}
		w.OriginalDestination = DestinationOf(a)
	}
	w.Properties = wire.Map(w.Properties).Edit(message.Table{causeProperty: causeOf(death)}, nil)
}

const causeProperty = "dlqDeliveryFailureCause"

func causeOf(death *message.Death) string {
	switch {
	case death.Cause != "":
		return death.Cause
	case death.Reason == message.Expired:
		return "java.lang.Throwable: Message Expired"
	}
	return "java.lang.Throwable: " + string(death.Reason)
}

// translate writes another protocol's message from its neutral view.
func translate(w *wire.Message, d *broker.Delivery) {
	m := d.Message
	n, _ := m.Neutral() // What could be read is better than a stuck queue.
	w.CorrelationID, w.JMSType, w.UserID, w.Timestamp = n.CorrelationID, n.Type, n.UserID, n.Timestamp
	// A publisher's own id need not be unique, and a failover client hides an id that
	// it has seen. So that one is for show, and the place in the queue identifies it.
	w.MessageID = wire.MessageID{
		TextView: n.ID, ProducerSequenceID: int64(d.Place.Seq),
		ProducerID: wire.ProducerID{ConnectionID: "ID:weft-" + strconv.FormatUint(d.Place.Series, 36), SessionID: 1, Value: 1},
	}
	if w.Priority = defaultPriority; n.HasPriority {
		w.Priority = min(m.Priority, maxPriority)
	}
	if n.ReplyTo != "" {
		w.ReplyTo = DestinationOf(message.ParseAddress(n.ReplyTo))
	}
	properties := message.Table{}
	maps.Copy(properties, n.Headers)
	for _, f := range propertyFields(&n.Standard) {
		if *f.text != "" {
			properties[f.name] = *f.text
		}
	}
	if w.GroupSequence = groupSequenceOf(properties); m.Extra != nil && m.Extra.EndsGroup {
		w.GroupSequence = -1
	}
	delete(properties, groupSequenceProperty)
	if len(properties) > 0 {
		w.Properties = wire.NewMap(properties)
	}
	w.Kind, w.Content = contentOf(&n)
}

func groupSequenceOf(properties message.Table) int32 {
	n, _ := message.Integer(properties[groupSequenceProperty])
	if text, ok := properties[groupSequenceProperty].(string); ok {
		n, _ = strconv.ParseInt(text, 10, 32)
	}
	return int32(n)
}

func contentOf(n *message.Neutral) (wire.Type, []byte) {
	entries, isMap := n.Value.(message.Table)
	items, isList := n.Value.([]any)
	switch {
	case n.Kind == message.TextBody:
		return wire.TextMessage, wire.NewText(frozen(n.Body))
	case n.Kind == message.MapBody && isMap:
		return wire.MapMessage, wire.NewMap(entries)
	case n.Kind == message.ListBody && isList:
		return wire.StreamMessage, wire.NewStream(items)
	case n.Kind == message.ObjectBody:
		return wire.ObjectMessage, n.Body
	case n.Kind == message.NoBody:
		return wire.PlainMessage, nil
	}
	return wire.BytesMessage, n.Body
}
