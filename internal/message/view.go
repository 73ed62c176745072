package message

import "fmt"

// View reads a protocol's raw bytes on behalf of code that does not know the
// protocol. It must not panic on malformed bytes, which another broker may send.
type View interface {
	// Read returns the whole message in neutral form. It fails if the body cannot
	// be read, and then still returns what it could.
	Read(m *Message) (Neutral, error)
	// Header returns one application header as a Table value.
	Header(m *Message, name string) (value any, ok bool)
	// Standard returns the standard properties, without reading headers or body.
	Standard(m *Message) Standard
}

// Standard is the properties that every protocol has. An empty one is absent.
type Standard struct {
	ID, CorrelationID, Type      string
	ContentType, ContentEncoding string
	UserID, AppID                string
	ReplyTo                      string // As Address.String writes it.
	Timestamp                    int64  // The publisher's, in Unix milliseconds.
	HasPriority                  bool   // The publisher chose Message.Priority.
}

// BodyKind says how a body is to be understood.
type BodyKind uint8

// The kinds of body.
const (
	BytesBody  BodyKind = iota
	TextBody            // UTF-8.
	MapBody             // Value is a Table.
	ListBody            // Value is a []any.
	ObjectBody          // A serialised Java object, which Weft never opens.
	NoBody
)

// Neutral is a message as any protocol can write it. Each protocol has one
// reader into this form and one writer out of it. What the envelope holds is
// not repeated here.
type Neutral struct {
	Standard
	Headers Table
	Kind    BodyKind
	// Body is uncompressed. For a map or a list it is Value as JSON, for the
	// protocols that have only bytes.
	Body  []byte
	Value any
}

var views [256]View

// Register names the View of a format. Call it from an init function.
func Register(f Format, v View) { views[f] = v }

// Neutral returns the message in neutral form. After an error the result is
// still the best that can be delivered.
func (m *Message) Neutral() (Neutral, error) {
	if v := views[m.Format]; v != nil {
		return v.Read(m)
	}
	return Neutral{Body: m.Body()}, fmt.Errorf("message format %d is unknown", m.Format)
}

// Header returns one application header as a Table value. A dead letter has two more, for filters to select by.
func (m *Message) Header(name string) (value any, ok bool) {
	if deaths := m.Deaths(); len(deaths) > 0 {
		switch address, queue := deaths[0].Origin(); name {
		case OriginalAddress:
			return address, true
		case OriginalQueue:
			return queue, queue != ""
		}
	}
	if v := views[m.Format]; v != nil {
		return v.Header(m, name)
	}
	return nil, false
}

// Standard returns the standard properties.
func (m *Message) Standard() Standard {
	if v := views[m.Format]; v != nil {
		return v.Standard(m)
	}
	return Standard{}
}

// ReplyTo returns the address that answers should go to, or "". For a queue or a
// temporary topic, that is the name of a queue.
func (m *Message) ReplyTo() string {
	if !m.Replies {
		return ""
	}
	return m.Standard().ReplyTo
}
