package amqp10

import (
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// This file carries meaning from a message's sections to its envelope.

// maxKeyBytes bounds a duplicate key and a group's name.
const maxKeyBytes = 1024

// draft is a delivery on its way to being a message.
type draft struct {
	sections   wire.Sections
	header     wire.Header
	properties wire.Properties

	hint   destination.Hint // What kind of destination its 'to' is.
	extra  message.Extra
	timing destination.Timing
}

func (d *draft) parse(format uint32, payload []byte) error {
	if format != 0 {
		return fail(wire.NotImplemented, "message format %#x is not supported", format)
	}
	if err := d.sections.Parse(payload, true); err != nil {
		return err
	} else if d.sections.BodyAt > MaxHeadBytes {
		return fail(wire.ResourceLimitExceeded, "annotations and properties take %d bytes, limit %d", d.sections.BodyAt, MaxHeadBytes)
	} else if err := d.header.Parse(d.sections.Header); err != nil || d.sections.Properties == nil {
		return err
	}
	return d.properties.Parse(d.sections.Properties)
}

// readMessage returns a delivery as a message, with no exchange or key yet.
func (c *conn) readMessage(d *draft, payload []byte) (*message.Message, error) {
	if c.now == 0 {
		c.now = time.Now().UnixMilli()
	}
	p, s := &d.properties, &d.sections
	if len(p.UserID) > 0 && !c.User.MayPublishAs(p.UserID) {
		return nil, fail(wire.UnauthorizedAccess, "user-id is %.80q but the authenticated user is %q", p.UserID, c.User.Name())
	}
	envelope := message.Message{
		Format: message.AMQP10, Time: c.now, Durable: d.header.Durable, Priority: d.header.Priority, Replies: len(p.ReplyTo) > 0, Mourned: true,
	}
	kept := payload[s.AnnotationsAt:]
	m := envelope.WithRoom(prefixBytes + len(kept))
	m.Raw = append(binary.BigEndian.AppendUint64(append(m.Raw, binenc.Bits(d.header.HasPriority)), c.origin), kept...)
	m.BodyAt = uint32(prefixBytes + s.BodyAt - s.AnnotationsAt)
	if s.Annotations != nil || s.Application != nil || p.GroupID != nil {
		if err := c.readExtra(d, m); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// setExpiry prefers the absolute time, as Artemis and ActiveMQ do, or with ttlFirst the
// time to live, as RabbitMQ does. Where the two differ only by the message's journey,
// the time to live is kept, so that receivers see the one that was sent.
func (d *draft) setExpiry(m *message.Message, ttlFirst bool) {
	const journeyMillis = 1000
	at := d.properties.Expiry
	if ttl := int64(d.header.TTLMillis); ttl > 0 {
		if journey := m.Time + ttl - at; ttlFirst || at <= 0 || at > m.Time && journey >= 0 && journey < journeyMillis {
			at = m.Time + ttl
		}
	}
	if at > 0 { // A time to live here starts when a delay ends.
		m.TTL, m.Expires = min(at-m.Start(), broker.MaxMillis), true
	}
}

func (c *conn) readExtra(d *draft, m *message.Message) error {
	for _, section := range [...]wire.Value{d.sections.Annotations, d.sections.Application} {
		for key, value := range section.Entries() {
			if err := d.readEntry(key.Bytes(), value, m.Time); err != nil {
				return err
			}
		}
	}
	x, p := &d.extra, &d.properties
	if len(p.GroupID) > 0 {
		x.Group, x.EndsGroup = string(p.GroupID), int32(p.GroupSequence) < 0
	}
	if max(len(x.Group), len(x.DuplicateKey)) > maxKeyBytes {
		return fail(wire.InvalidField, "a group or a duplicate key is longer than the limit of %d bytes", maxKeyBytes)
	}
	if x.Group != "" || x.DeliverAt != 0 || x.DuplicateKey != "" || x.CC != nil {
		m.Extra = new(*x)
	}
	return c.server.opts.Destinations.Schedule(m, d.timing)
}

// readEntry puts the meaning of an annotation or an application property into the draft.
func (d *draft) readEntry(name []byte, value wire.Value, now int64) error {
	n, isNumber := value.Int()
	switch string(name) {
	case "_AMQ_DUPL_ID", "x-deduplication-id":
		d.extra.DuplicateKey = idText(value)
		return nil
	case "x-opt-delivery-cron", "AMQ_SCHEDULED_CRON":
		d.timing.Cron = string(value.Bytes())
		return nil
	case "x-cc":
		return d.readKeys(value)
	case destinationKindAnnotation:
		d.hint = cmp.Or(d.hint, hintIf(n == int64(message.Topic)))
	case "x-opt-routing-type":
		d.hint = hintIf(n == 0)
	case "x-opt-delivery-time", "_AMQ_SCHED_DELIVERY":
		if n > now {
			d.extra.DeliverAt = min(n, now+broker.MaxMillis)
		}
	case "x-opt-delivery-delay", "x-delay":
		if n > 0 {
			d.extra.DeliverAt = now + min(n, broker.MaxMillis-1) + 1 // One more, as now is rounded down.
		}
	case "AMQ_SCHEDULED_DELAY":
		d.timing.DelayMillis = n
	case "x-opt-delivery-period", "AMQ_SCHEDULED_PERIOD":
		d.timing.PeriodMillis = n
	case "x-opt-delivery-repeat", "AMQ_SCHEDULED_REPEAT":
		d.timing.Repeats = n
	default:
		return nil
	}
	if !isNumber && value != nil {
		return fail(wire.InvalidField, "%s must be a whole number", name)
	}
	return nil
}

func hintIf(multicast bool) destination.Hint {
	if multicast {
		return destination.Multicast
	}
	return destination.Anycast
}

func (d *draft) readKeys(value wire.Value) error {
	decoded, _ := value.Decode() // It has been checked.
	keys, ok := decoded.([]any)
	for i := 0; i < len(keys) && ok; i++ {
		var key string
		key, ok = keys[i].(string)
		d.extra.CC, ok = append(d.extra.CC, key), ok && len(key) <= math.MaxUint8
	}
	if !ok {
		return fail(wire.InvalidField, "x-cc must be a list of strings of at most 255 bytes")
	}
	return nil
}
