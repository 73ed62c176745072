package stomp

import (
	"encoding/binary"
	"iter"
	"strconv"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
)

// A message.STOMP message's raw bytes. Strings have a varint length, and no escapes.
//
//	bodyKind id replyTo timestamp (name value)... body
//
// The pairs are the SEND frame's headers, less those that steered the frame itself.

func init() { message.Register(message.STOMP, view{}) }

// stored is a message's raw bytes before the body.
type stored struct {
	kind        message.BodyKind
	id, replyTo []byte
	timestamp   int64
	pairs       []byte
}

func (s *stored) appendTo(dst []byte) []byte {
	dst = binenc.AppendString(binenc.AppendString(append(dst, byte(s.kind)), s.id), s.replyTo)
	return append(binary.AppendVarint(dst, s.timestamp), s.pairs...)
}

// storedOf reads malformed bytes as far as they go.
func storedOf(m *message.Message) (s stored) {
	r := binenc.NewReader(m.Properties())
	if message.BodyKind(r.Byte()) == message.TextBody {
		s.kind = message.TextBody
	}
	s.id, s.replyTo, s.timestamp, s.pairs = r.Bytes(), r.Bytes(), r.Varint(), r.Rest()
	return s
}

func (s *stored) headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := s.pairs; len(rest) > 0; {
			r := binenc.NewReader(rest)
			name, value := r.Bytes(), r.Bytes()
			if rest = r.Rest(); r.Err() != nil || !yield(name, value) {
				return
			}
		}
	}
}

// standardField returns where s keeps a header, or nil.
func standardField(s *message.Standard, name []byte) *string {
	switch string(name) {
	case correlationIDHeader:
		return &s.CorrelationID
	case typeHeader:
		return &s.Type
	case contentTypeHeader:
		return &s.ContentType
	case contentEncodingHeader:
		return &s.ContentEncoding
	case userIDHeader:
		return &s.UserID
	case appIDHeader:
		return &s.AppID
	case amqpMessageIDHeader:
		return &s.ID
	}
	return nil
}

// isApplications reports whether a stored header is neither a standard property nor in the envelope.
func isApplications(name []byte) bool {
	switch string(name) {
	case priorityHeader, timestampHeader, expirationHeader, groupHeader:
		return false
	}
	return standardField(new(message.Standard), name) == nil
}

func headerValue(name, value []byte) any {
	if string(name) == groupSequenceHeader { // JMS gives it a type.
		if n, err := strconv.ParseInt(string(value), 10, 32); err == nil {
			return int32(n)
		}
	}
	return string(value)
}

// view reads STOMP messages for the rest of the broker.
type view struct{}

func (view) Header(m *message.Message, wanted string) (any, bool) {
	s := storedOf(m)
	for name, value := range s.headers() {
		if string(name) == wanted && isApplications(name) {
			return headerValue(name, value), true
		}
	}
	return nil, false
}

func (view) Standard(m *message.Message) message.Standard {
	s := storedOf(m)
	standard := message.Standard{ID: string(s.id), ReplyTo: string(s.replyTo), Timestamp: s.timestamp}
	for name, value := range s.headers() {
		if field := standardField(&standard, name); field != nil {
			*field = string(value)
		}
		standard.HasPriority = standard.HasPriority || string(name) == priorityHeader
	}
	return standard
}

func (v view) Read(m *message.Message) (message.Neutral, error) {
	s := storedOf(m)
	n := message.Neutral{Standard: v.Standard(m), Kind: s.kind, Body: m.Body()}
	for name, value := range s.headers() {
		if _, repeated := n.Headers[string(name)]; repeated || !isApplications(name) {
			continue
		}
		if n.Headers == nil {
			n.Headers = message.Table{}
		}
		n.Headers[string(name)] = headerValue(name, value)
	}
	return n, nil
}
