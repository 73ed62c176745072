package openwire

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

const (
	maxPriority     = 9
	defaultPriority = 4

	scheduledPrefix   = "AMQ_SCHEDULED_"
	duplicateProperty = "_AMQ_DUPL_ID" // Artemis's.
	jobProperty       = "scheduledJobId"
)

// AddressOf returns the address that d names. It may be a list, or have wildcards.
func AddressOf(d wire.Destination) message.Address {
	if d.Kind == 0 {
		return message.Address{}
	}
	return message.Address{Kind: message.AddressKind(d.Kind - wire.Queue), Name: d.Name}
}

// DestinationOf undoes AddressOf.
func DestinationOf(a message.Address) wire.Destination {
	return wire.Destination{Kind: wire.Queue + wire.Type(a.Kind), Name: a.Name}
}

// FromWire returns w as the broker keeps it, accepted at now, in Unix
// milliseconds. It shares no bytes with w, and a destination.Producer is to give
// it its exchange and key. With a nil host, AMQ_SCHEDULED_* properties mean nothing.
func FromWire(w *wire.Message, now int64, host *destination.Host) (*message.Message, error) {
	if w.MessageID.ProducerID.ConnectionID == "" {
		return nil, refuse(jmsException, "the message has no id")
	}
	envelope := message.Message{
		Format: message.OpenWire, Time: now, Durable: w.Persistent, Mourned: true, Replies: w.ReplyTo.Name != "",
		Priority: uint8(min(max(int8(w.Priority), 0), maxPriority)),
	}
	if w.Expiration > 0 {
		envelope.Expires, envelope.TTL = true, min(w.Expiration-now, broker.MaxMillis)
	}
	if w.GroupID != "" {
		envelope.Extra = &message.Extra{Group: w.GroupID, EndsGroup: w.GroupSequence < 0}
	}
	properties := wire.Map(w.Properties)
	var special bool
	if err := properties.Each(func(name []byte, _ wire.Value) bool {
		special = special || isScheduling(name) || bytes.HasPrefix(name, []byte("x-de")) || string(name) == duplicateProperty
		return true
	}); err != nil {
		return nil, refuse(formatException, "the message's properties: %v", err)
	}
	if special {
		var err error
		if envelope, properties, err = obey(envelope, w, host); err != nil {
			return nil, err
		}
	}
	var room [256]byte
	head := appendHead(room[:0], w, properties)
	m := envelope.WithRoom(len(head) + len(properties) + len(w.Content))
	m.Raw = append(append(append(m.Raw, head...), properties...), w.Content...)
	m.BodyAt = uint32(len(head) + len(properties))
	return m, nil
}

func isScheduling(property []byte) bool { return bytes.HasPrefix(property, []byte(scheduledPrefix)) }

// obey acts on the properties that are addressed to the broker, and returns those to keep.
func obey(m message.Message, w *wire.Message, host *destination.Host) (message.Message, wire.Map, error) {
	properties := wire.Map(w.Properties)
	t, err := properties.Decode()
	number := func(name string) int64 {
		n, ok := message.Integer(t[name])
		if text, isText := t[name].(string); isText {
			parsed, failure := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
			n, ok = parsed, failure == nil
		}
		if !ok && t[name] != nil {
			err = refuse(formatException, "the property %s must be a whole number", name)
		}
		return n
	}
	if m.Extra == nil {
		m.Extra = new(message.Extra)
	}
	for _, name := range [...]string{duplicateProperty, "x-deduplication-id"} {
		if key := t[name]; key != nil {
			m.Extra.DuplicateKey = fmt.Sprint(key)
		}
	}
	if delay := number("x-delay"); delay > 0 {
		m.Extra.DeliverAt = m.Time + 1 + min(delay, broker.MaxMillis) // One more, as Time is rounded down.
	}
	if host == nil || t[jobProperty] != nil || err != nil { // What has been through a scheduler is not scheduled again.
		return m, properties, err
	}
	timing := destination.Timing{
		DelayMillis: number(scheduledPrefix + "DELAY"), PeriodMillis: number(scheduledPrefix + "PERIOD"), Repeats: number(scheduledPrefix + "REPEAT"),
	}
	timing.Cron, _ = t[scheduledPrefix+"CRON"].(string)
	before := m.Start()
	if err == nil {
		err = host.Schedule(&m, timing)
	}
	if m.Start() != before || m.Extra.Schedule != (message.Schedule{}) {
		properties = properties.Edit(message.Table{jobProperty: w.MessageID.String()}, isScheduling)
	}
	return m, properties, err
}
