package mqtt

import (
	"encoding/binary"
	"encoding/hex"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

// A message.MQTT message's raw bytes. A field in brackets is there if its flag is set.
//
//	flags origin:8 [subscription] [replyTo] properties... payload
//
// The properties are as on the wire, and only those that subscribers get unchanged.

func init() { message.Register(message.MQTT, view{}) }

// head is a message's raw bytes before the payload.
type head struct {
	origin       uint64 // See session.origin.
	qos          uint8
	retain       bool
	stored       bool // It is a copy for one subscription: of a retained message, unless it is dealt.
	dealt        bool // From a shared subscription to this member.
	subscription uint32
	// replyTo is the address of the response topic, on a broker whose topics are not parted by dots.
	replyTo    []byte
	properties wire.Properties
}

// The flags above the QoS.
const (
	retainFlag = 4 << iota
	storedFlag
	replyFlag
	dealtFlag

	leastHeadBytes = 9
)

func (h *head) size() int {
	if h.stored || h.replyTo != nil {
		return leastHeadBytes + 2*binary.MaxVarintLen32 + len(h.replyTo) + len(h.properties)
	}
	return leastHeadBytes + len(h.properties)
}

func (h *head) appendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(append(dst, h.qos|binenc.Bits(h.retain, h.stored, h.replyTo != nil, h.dealt)*retainFlag), h.origin)
	if h.stored {
		dst = binary.AppendUvarint(dst, uint64(h.subscription))
	}
	if h.replyTo != nil {
		dst = binenc.AppendString(dst, h.replyTo)
	}
	return append(dst, h.properties...)
}

// onto returns a copy of m that has this head.
func (h *head) onto(m *message.Message) *message.Message {
	copied := m.WithRoom(h.size() + m.BodySize())
	copied.Raw = h.appendTo(copied.Raw)
	copied.BodyAt, copied.Raw = uint32(len(copied.Raw)), append(copied.Raw, m.Body()...)
	return copied
}

// headOf reads malformed bytes as far as they go.
func headOf(m *message.Message) (h head) {
	b := m.Properties()
	if len(b) < leastHeadBytes {
		return h
	}
	flags := b[0]
	h.qos, h.retain, h.stored = min(flags&3, 2), flags&retainFlag != 0, flags&storedFlag != 0
	if h.origin, h.properties = binary.LittleEndian.Uint64(b[1:]), b[leastHeadBytes:]; flags < storedFlag {
		return h
	}
	r := binenc.NewReader(h.properties)
	if h.stored {
		h.subscription, h.dealt = uint32(r.Uvarint()&wire.MaxVarint), flags&dealtFlag != 0
	}
	if flags&replyFlag != 0 {
		h.replyTo = r.Bytes()
	}
	h.properties = r.Rest()
	return h
}

// queuePrefix starts a topic that stands for a queue or a temporary destination, which
// is how other protocols' reply addresses look to MQTT.
const queuePrefix = "$queue/"

var queueEscaper = strings.NewReplacer("%", "%25", "+", "%2B", "#", "%23")

func addressOf(paths destination.Paths, topic string) message.Address {
	name, isQueue := strings.CutPrefix(topic, queuePrefix)
	if !isQueue {
		return message.Address{Kind: message.Topic, Name: paths.Topic(topic)}
	}
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	return message.ParseAddress(name)
}

// appendTopicOf undoes addressOf.
func appendTopicOf(dst []byte, paths destination.Paths, a message.Address) []byte {
	name := a.String()
	if a.Kind == message.Topic {
		if path := paths.AppendPath(dst, a.Name); addressOf(paths, string(path[len(dst):])) == a {
			return path
		} // Otherwise no path leads there.
	}
	if dst = append(dst, queuePrefix...); !wire.IsName([]byte(name)) {
		return append(dst, strings.ReplaceAll(url.PathEscape(name), "+", "%2B")...)
	}
	return append(dst, queueEscaper.Replace(name)...)
}

// binaryPrefix starts a correlation id that stands for data which is not text.
const binaryPrefix = "mqtt-binary:"

func correlationID(data []byte) string {
	if wire.IsText(data) && !strings.HasPrefix(string(data), binaryPrefix) {
		return string(data)
	}
	return binaryPrefix + hex.EncodeToString(data)
}

func correlationData(id string) []byte {
	if digits, marked := strings.CutPrefix(id, binaryPrefix); marked {
		if data, err := hex.DecodeString(digits); err == nil && correlationID(data) == id {
			return data
		}
	}
	return []byte(id)
}

// view reads MQTT messages for the rest of the broker. Of user properties with one name, the first counts.
type view struct{}

func (view) Header(m *message.Message, name string) (any, bool) {
	for p := range headOf(m).properties.All() {
		if p.ID == wire.UserProperty && string(p.Name) == name {
			return string(p.Value), true
		}
	}
	return nil, false
}

func (view) Standard(m *message.Message) (s message.Standard) {
	h := headOf(m)
	for p := range h.properties.All() {
		switch {
		case p.ID == wire.ContentType:
			s.ContentType = string(p.Value)
		case p.ID == wire.CorrelationData:
			s.CorrelationID = correlationID(p.Value)
		case p.ID == wire.ResponseTopic && h.replyTo != nil:
			s.ReplyTo = string(h.replyTo)
		case p.ID == wire.ResponseTopic:
			s.ReplyTo = addressOf(destination.Dotted, string(p.Value)).String()
		}
	}
	return s
}

func (v view) Read(m *message.Message) (message.Neutral, error) {
	n := message.Neutral{Standard: v.Standard(m), Body: m.Body()}
	n.Kind = n.KindByType()
	for p := range headOf(m).properties.All() {
		if p.ID == wire.PayloadFormat && p.Number == 1 && utf8.Valid(n.Body) {
			n.Kind = message.TextBody
		} else if _, repeated := n.Headers[string(p.Name)]; p.ID == wire.UserProperty && !repeated {
			if n.Headers == nil {
				n.Headers = message.Table{}
			}
			n.Headers[string(p.Name)] = string(p.Value)
		}
	}
	return n, nil
}
