// Package message defines the message that every protocol shares.
//
// A Message is a small envelope, which the broker reads, and the bytes in which
// it arrived, which only its own protocol reads. It is immutable once published
// and is shared by every queue that holds it. What the envelope lacks is read
// lazily through the View that the message's protocol registered.
package message

// Format names the protocol encoding of a message's raw bytes. The values are
// stored on disk.
type Format uint8

// The formats. Each protocol's package describes its own.
const (
	AMQP091  Format = 1
	OpenWire Format = 2
	STOMP    Format = 3
	AMQP10   Format = 4
	MQTT     Format = 5
	XMPP     Format = 6
	Record   Format = 7 // Of a stream.
)

// Message is one published message. Times are Unix milliseconds.
type Message struct {
	Exchange string // Where it was published; empty for the default exchange.
	Key      string // Its routing key.
	Raw      []byte // Properties, then the body, in Format.
	Extra    *Extra // Nil for most messages.
	Time     int64  // When a broker accepted it.
	TTL      int64  // Milliseconds to live, if Expires.
	BodyAt   uint32 // Where the body starts in Raw.
	Format   Format
	Priority uint8
	Durable  bool
	Expires  bool
	Replies  bool // It has a reply address.
	// Mourned sends it to the policy's dead-letter queue if it expires in a queue
	// that has no dead-letter exchange, as JMS clients expect.
	Mourned bool
}

// Extra is the rarely used part of the envelope.
type Extra struct {
	DeliverAt    int64    // No consumer sees the message before this time.
	DuplicateKey string   // A queue drops a second message with this key.
	CC, BCC      []string // More routing keys. BCC is never shown to consumers.
	Deaths       []Death  // Most recent first.
	Group        string   // One consumer gets all the messages of a group.
	EndsGroup    bool     // After this one, the group may go to another.
	Schedule     Schedule
}

// Schedule is how a message is sent again and again.
type Schedule struct {
	Cron         string
	PeriodMillis int64
	Repeats      int64 // How many more times after this one; negative for ever.
	Occurrence   int64 // Which time this is, from 1. Each needs an id of its own.
}

// Properties returns the protocol's own encoding of everything but the body.
func (m *Message) Properties() []byte { return m.Raw[:m.BodyAt] }

// Body returns the application's payload.
func (m *Message) Body() []byte { return m.Raw[m.BodyAt:] }

// BodySize returns the payload's length, which is what length limits count.
func (m *Message) BodySize() int { return len(m.Raw) - int(m.BodyAt) }

// Size returns about how many bytes the message takes in memory.
func (m *Message) Size() int {
	const envelopeBytes = 96
	return envelopeBytes + len(m.Key) + len(m.Raw)
}

// Start returns the time from which the message may be delivered, and from
// which it ages.
func (m *Message) Start() int64 {
	if m.Extra != nil {
		return max(m.Time, m.Extra.DeliverAt)
	}
	return m.Time
}

// DuplicateKey returns the key for duplicate detection, or "".
func (m *Message) DuplicateKey() string {
	if m.Extra == nil {
		return ""
	}
	return m.Extra.DuplicateKey
}

// Deaths returns the message's dead-lettering history, most recent first.
func (m *Message) Deaths() []Death {
	if m.Extra == nil {
		return nil
	}
	return m.Extra.Deaths
}

// Group returns the message's group, or "".
func (m *Message) Group() string {
	if m.Extra == nil {
		return ""
	}
	return m.Extra.Group
}
