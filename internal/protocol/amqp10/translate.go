package amqp10

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// native returns m as an AMQP 1.0 sender would have sent it.
func native(m *message.Message) *message.Message {
	if isNative(m) {
		return m
	}
	n, _ := m.Neutral() // What could be read is better than a stuck queue.
	t := translation{Neutral: n, from: m}
	t.sortHeaders()
	properties, body := t.properties(), t.body()
	raw := make([]byte, prefixBytes, 512+len(n.Body))
	raw[0] = binenc.Bits(n.HasPriority)
	if t.annotations != nil {
		raw = wire.Append(wire.AppendDescriptor(raw, wire.CodeAnnotations), t.annotations)
	}
	if raw = wire.Append(raw, properties); t.application != nil {
		raw = wire.Append(wire.AppendDescriptor(raw, wire.CodeApplication), t.application)
	}
	translated := *m
	translated.Format, translated.BodyAt, translated.Raw = message.AMQP10, uint32(len(raw)), wire.Append(raw, body)
	return &translated
}

// translation is another protocol's message on its way into sections.
type translation struct {
	message.Neutral
	from                     *message.Message
	annotations, application wire.Map
	groupSequence            any
}

func (t *translation) annotate(name string, value any) {
	t.annotations = append(t.annotations, wire.Entry{Key: wire.Symbol(name), Value: value})
}

// sortHeaders puts an AMQP 0-9-1 client's x- headers among the annotations, as
// RabbitMQ does. An application property cannot hold a list or a map.
func (t *translation) sortHeaders() {
	for _, name := range slices.Sorted(maps.Keys(t.Headers)) {
		value := t.Headers[name]
		if n, ok := message.Integer(value); ok && name == groupSequenceHeader {
			t.groupSequence = uint32(n)
			continue
		} else if t.from.Format == message.AMQP091 && isHeader(name) {
			t.annotate(name, fromTable(value))
			continue
		}
		switch value.(type) {
		case []any, message.Table:
			text, _ := message.JSON(value)
			value = string(text)
		}
		t.application = append(t.application, wire.Entry{Key: strings.ToValidUTF8(name, "\uFFFD"), Value: fromTable(value)})
	}
	if t.AppID != "" {
		t.annotate(appIDAnnotation, fromTable(t.AppID))
	}
}

func (t *translation) properties() wire.Composite {
	m := t.from
	var to, replyTo string
	var user, expiry any
	if a, ok := m.Address(); !ok {
		to = "/exchanges/" + escape(m.Exchange) + "/" + escape(m.Key)
	} else {
		if to = a.Name; a.Kind >= message.TempQueue {
			to = a.String()
		}
		t.annotate(destinationKindAnnotation, int8(a.Kind))
	}
	if t.ReplyTo != "" {
		a := message.ParseAddress(t.ReplyTo)
		replyTo = replyAddress(a, m.Format)
		t.annotate(replyKindAnnotation, int8(a.Kind))
	}
	if t.UserID != "" {
		user = []byte(t.UserID)
	}
	if m.Expires {
		expiry = wire.Timestamp(m.Start() + m.TTL)
	}
	if t.Kind == message.ObjectBody {
		t.ContentType = cmp.Or(t.ContentType, javaObjectType)
	}
	text := func(s string) any { return wire.OrNull(strings.ToValidUTF8(s, "\uFFFD")) }
	return wire.Compose(wire.CodeProperties,
		fromID(t.ID), user, text(to), text(t.Type), text(replyTo), fromID(t.CorrelationID),
		wire.OrNull(wire.Symbol(t.ContentType)), wire.OrNull(wire.Symbol(t.ContentEncoding)),
		expiry, wire.OrNull(wire.Timestamp(t.Timestamp)), text(m.Group()), t.groupSequence)
}

func fromID(id string) any {
	if id == "" {
		return nil
	}
	return fromTable(id)
}

// body gives an AMQP 0-9-1 client's bytes as they are: their content type says the rest.
func (t *translation) body() wire.Described {
	section := func(code wire.Code, content any) wire.Described {
		return wire.Described{Descriptor: uint64(code), Value: content}
	}
	if t.from.Format == message.AMQP091 {
		return section(wire.CodeData, t.Body)
	}
	t.annotate(bodyKindAnnotation, jmsBodyKinds[t.Kind])
	switch t.Kind {
	case message.TextBody:
		return section(wire.CodeValue, strings.ToValidUTF8(string(t.Body), "\uFFFD"))
	case message.MapBody:
		entries, _ := t.Value.(message.Table)
		return section(wire.CodeValue, fromTable(entries))
	case message.ListBody:
		items, _ := t.Value.([]any)
		return section(wire.CodeSequence, fromTable(items))
	case message.NoBody:
		return section(wire.CodeValue, nil)
	}
	return section(wire.CodeData, t.Body)
}

// fromTable returns a message.Table value as wire.Append takes it.
func fromTable(v any) any {
	switch v := v.(type) {
	case int:
		return int64(v)
	case string:
		if !utf8.ValidString(v) {
			return []byte(v)
		}
	case time.Time:
		return wire.Timestamp(v.UnixMilli())
	case message.Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	case []any:
		items := make([]any, len(v))
		for i := range v {
			items[i] = fromTable(v[i])
		}
		return items
	case message.Table:
		entries := wire.Map{}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			entries = append(entries, wire.Entry{Key: fromTable(name), Value: fromTable(v[name])})
		}
		return entries
	}
	return v
}
