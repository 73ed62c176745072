package mqtt

import (
	"bytes"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

// native returns m as an MQTT publisher would have sent it.
func (s *Server) native(m *message.Message) (h head, payload []byte) {
	if m.Format == message.MQTT {
		return headOf(m), m.Body()
	}
	n, _ := m.Neutral() // What could be read is better than a stuck queue.
	if m.Durable {
		h.qos = 1
	}
	if n.Kind != message.BytesBody && n.Kind != message.ObjectBody && n.Kind != message.NoBody && utf8.Valid(n.Body) {
		h.properties = h.properties.WithNumber(wire.PayloadFormat, 1)
	}
	h.properties = withText(h.properties, wire.ContentType, []byte(n.StatedType()))
	if n.ReplyTo != "" {
		h.properties = withText(h.properties, wire.ResponseTopic, appendTopicOf(nil, s.paths, message.ParseAddress(n.ReplyTo)))
	}
	if data := correlationData(n.CorrelationID); len(data) > 0 && len(data) <= wire.MaxStringBytes {
		h.properties = h.properties.With(wire.Property{ID: wire.CorrelationData, Value: data})
	}
	for _, name := range slices.Sorted(maps.Keys(n.Headers)) {
		if n.Headers[name] == nil {
			continue
		}
		p := wire.Property{ID: wire.UserProperty, Name: asText([]byte(name)), Value: asText([]byte(message.HeaderText(n.Headers[name])))}
		if max(len(p.Name), len(p.Value)) <= wire.MaxStringBytes {
			h.properties = h.properties.With(p)
		}
	}
	return h, n.Body
}

// withText adds a property that is one line, unless it is empty or too long for MQTT.
func withText(ps wire.Properties, id wire.PropertyID, text []byte) wire.Properties {
	if !wire.IsName(text) {
		text = bytes.Map(func(r rune) rune {
			if wire.Discouraged(r) {
				return utf8.RuneError
			}
			return r
		}, text)
	}
	if len(text) == 0 || len(text) > wire.MaxStringBytes {
		return ps
	}
	return ps.With(wire.Property{ID: id, Value: text})
}

// asText replaces what a client would have to close its connection for.
func asText(b []byte) []byte {
	if wire.IsText(b) {
		return b
	}
	replacement := []byte(string(utf8.RuneError))
	return bytes.ReplaceAll(bytes.ToValidUTF8(b, replacement), []byte{0}, replacement)
}
