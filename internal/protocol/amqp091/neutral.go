package amqp091

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// A message.AMQP091 message's raw bytes are a content header's property flags
// and list, and then the body.

// longPrefix names the headers that carry properties too long for their fields.
const longPrefix = "x-long-"

// maxForeignPropertyBytes bounds another protocol's properties. They must fit one frame, with
// any history of deaths, or a consumer would close its connection each time that it got them.
const maxForeignPropertyBytes = frameMaxBytes - 8<<10

// omittedHeader counts the headers that did not fit.
const omittedHeader = "x-omitted-headers"

func init() { message.Register(message.AMQP091, view{}) }

// view reads AMQP 0-9-1 messages for the rest of the broker.
type view struct{}

func (view) Header(m *message.Message, name string) (any, bool) {
	if len(m.Deaths()) > 0 && strings.HasPrefix(name, "x-") {
		if value, ok := deathHeaders(m.Deaths())[name]; ok {
			return value, true
		}
	}
	value, ok := propertiesOf(m).Headers().Lookup(name)
	if !ok {
		return nil, false
	}
	return value.Decode(), true
}

type textField struct {
	property wire.Property
	name     string
	text     *string
}

func textFields(s *message.Standard) [8]textField {
	return [...]textField{
		{wire.MessageID, "message-id", &s.ID}, {wire.CorrelationID, "correlation-id", &s.CorrelationID},
		{wire.Type, "type", &s.Type}, {wire.ReplyTo, "reply-to", &s.ReplyTo},
		{wire.ContentType, "content-type", &s.ContentType}, {wire.ContentEncoding, "content-encoding", &s.ContentEncoding},
		{wire.UserID, "user-id", &s.UserID}, {wire.AppID, "app-id", &s.AppID},
	}
}

func (view) Standard(m *message.Message) (s message.Standard) {
	p := propertiesOf(m)
	for _, f := range textFields(&s) {
		*f.text = string(p.Get(f.property))
	}
	if p.Has(wire.Timestamp) {
		s.Timestamp = int64(binary.BigEndian.Uint64(p.Get(wire.Timestamp))) * 1000
	}
	s.HasPriority = p.Has(wire.Priority)
	return s
}

func (v view) Read(m *message.Message) (message.Neutral, error) {
	n := message.Neutral{Standard: v.Standard(m), Headers: propertiesOf(m).Headers().Decode(), Body: m.Body()}
	n.Kind = n.KindByType()
	return n, nil
}

// native returns m as an AMQP 0-9-1 publisher would have sent it.
func native(m *message.Message) *message.Message {
	if m.Format == message.AMQP091 {
		return m
	}
	return translate(m)
}

func translate(m *message.Message) *message.Message {
	n, _ := m.Neutral() // What could be read is better than a stuck queue.
	n.ContentType = n.StatedType()
	edit := wire.Edit{Set: map[wire.Property][]byte{wire.DeliveryMode: {1}}, SetHeaders: message.Table{}}
	maps.Copy(edit.SetHeaders, n.Headers)
	for _, f := range textFields(&n.Standard) {
		if len(*f.text) > wire.MaxShortStringBytes {
			edit.SetHeaders[longPrefix+f.name] = *f.text
		} else if *f.text != "" {
			edit.Set[f.property] = []byte(*f.text)
		}
	}
	if m.Durable {
		edit.Set[wire.DeliveryMode] = []byte{wire.Persistent}
	}
	if n.HasPriority {
		edit.Set[wire.Priority] = []byte{m.Priority}
	}
	if n.Timestamp != 0 {
		edit.Set[wire.Timestamp] = binary.BigEndian.AppendUint64(nil, uint64(n.Timestamp/1000))
	}
	if m.Expires {
		edit.Set[wire.Expiration] = strconv.AppendInt(nil, max(0, m.TTL), 10)
	}
	if group := m.Group(); group != "" {
		edit.SetHeaders[groupHeader] = group
	}
	translated := *m
	translated.Format, translated.Raw = message.AMQP091, new(wire.Properties).AppendEdited(nil, edit)
	if excess := len(translated.Raw) - maxForeignPropertyBytes; excess > 0 {
		omit(edit.SetHeaders, excess)
		translated.Raw = new(wire.Properties).AppendEdited(nil, edit)
	}
	translated.BodyAt, translated.Raw = uint32(len(translated.Raw)), append(translated.Raw, n.Body...)
	return &translated
}

// omit removes the largest headers, until that has saved excess bytes.
func omit(headers message.Table, excess int) {
	sizes, empty := map[string]int{}, len(wire.AppendTable(nil, nil))
	for name, value := range headers {
		sizes[name] = len(wire.AppendTable(nil, message.Table{name: value})) - empty
	}
	largestFirst := func(a, b string) int { return cmp.Or(sizes[b]-sizes[a], strings.Compare(a, b)) }
	var omitted int32
	for _, name := range slices.SortedFunc(maps.Keys(sizes), largestFirst) {
		if excess <= 0 {
			break
		}
		delete(headers, name)
		excess, omitted = excess-sizes[name], omitted+1
	}
	headers[omittedHeader] = omitted
}
