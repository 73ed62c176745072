package params

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/weftmq/weft/internal/message"
)

// The values of Shovel.DeleteAfter that are not counts.
const (
	Never       = -1
	QueueLength = -2
)

// Shovel moves messages from one place to another.
type Shovel struct {
	Source, Destination End
	AckMode             AckMode
	ReconnectDelay      time.Duration // Zero ends the shovel at its first failure.

	Prefetch            int
	ConsumerTag         string
	ConsumerArgs        message.Table
	DeleteAfter         int64         // Messages, Never or QueueLength.
	DeleteAfterDuration time.Duration // Zero for never.

	AddForwardHeaders, AddTimestampHeader bool
	// Properties replace a message's own. A value is a string or an int64.
	Properties map[string]any
}

// End is a shovel's source or destination: a queue, or else an exchange and a key.
type End struct {
	URIs          []URI
	Protocol      string
	Queue         string
	QueueArgs     message.Table
	Predeclared   bool
	Exchange, Key *string // Nil if not given.
}

// ParseShovel reads the value of a dynamic shovel.
func ParseShovel(value json.RawMessage) (Shovel, error) {
	s := Shovel{AckMode: OnConfirm, ReconnectDelay: DefaultReconnectDelay, Prefetch: DefaultPrefetch, DeleteAfter: Never}
	f := readFields(value)
	s.Source.read(f, "src-")
	s.Destination.read(f, "dest-")
	choice(f, "ack-mode", &s.AckMode, OnConfirm, OnPublish, NoAck)
	f.seconds("reconnect-delay", &s.ReconnectDelay)
	f.name("src-consumer-name", &s.ConsumerTag)
	f.arguments("src-consumer-args", &s.ConsumerArgs)
	// Each of these has an older name with no prefix, which gives way to the newer.
	for _, prefix := range [...]struct{ src, dest string }{{"", ""}, {"src-", "dest-"}} {
		integer(f, prefix.src+"prefetch-count", 0, maxPrefetch, &s.Prefetch)
		s.readDeleteAfter(f, prefix.src+"delete-after")
		f.flag(prefix.dest+"add-forward-headers", &s.AddForwardHeaders)
		f.flag(prefix.dest+"add-timestamp-header", &s.AddTimestampHeader)
		s.readProperties(f, prefix.dest+"publish-properties")
	}
	var seconds int64
	integer(f, "src-delete-after-duration", 1, maxMillis/1000, &seconds)
	s.DeleteAfterDuration = time.Duration(seconds) * time.Second

	var internal bool
	switch f.flag("internal", &internal); {
	case internal:
		f.fail("internal should be false: Weft has no shovels that are protected from deletion")
	case s.Source.Queue == "" && s.Source.Exchange == nil:
		f.fail("one of src-queue and src-exchange must be given")
	case s.AckMode == NoAck && s.DeleteAfter >= 0:
		f.fail("ack-mode no-ack cannot go with a number in src-delete-after: messages past it would be lost")
	}
	if err := f.end(); err != nil {
		return Shovel{}, err
	}
	return s, nil
}

func (e *End) read(f *fields, prefix string) {
	if e.Protocol = "amqp091"; f.values[prefix+"protocol"] == "amqp10" {
		f.fail("%sprotocol amqp10 is not supported: Weft's shovels speak AMQP 0-9-1", prefix)
	}
	choice(f, prefix+"protocol", &e.Protocol, "amqp091", "local")
	f.require(prefix + "uri")
	f.uris(prefix+"uri", "/", &e.URIs)
	f.name(prefix+"queue", &e.Queue)
	f.arguments(prefix+"queue-args", &e.QueueArgs)
	f.flag(prefix+"predeclared", &e.Predeclared)
	e.Exchange, e.Key = f.optionalName(prefix+"exchange"), f.optionalName(prefix+"exchange-key")
	if f.has(prefix+"queue") && e.Exchange != nil {
		f.fail("%squeue and %sexchange cannot both be given", prefix, prefix)
	} else if f.has(prefix+"queue") && e.Queue == "" {
		f.wrong(prefix+"queue", "a queue's name")
	}
}

func (s *Shovel) readDeleteAfter(f *fields, key string) {
	v, given := f.take(key)
	switch n, isCount := whole(v); {
	case !given:
	case v == "never":
		s.DeleteAfter = Never
	case v == "queue-length":
		s.DeleteAfter = QueueLength
	case isCount && n >= 0:
		s.DeleteAfter = n
	default:
		f.wrong(key, `"never", "queue-length" or a number of messages`)
	}
}

func (s *Shovel) readProperties(f *fields, key string) {
	v, given := f.take(key)
	if !given {
		return
	}
	object := fieldsOf("it", v)
	s.Properties = map[string]any{}
	for _, name := range []string{
		"content_type", "content_encoding", "correlation_id", "reply_to", "expiration", "message_id", "type", "user_id", "app_id",
	} {
		if text := object.optionalName(name); text != nil {
			s.Properties[name] = *text
		}
	}
	for _, number := range []struct {
		name string
		most int64
	}{{"delivery_mode", 2}, {"priority", math.MaxUint8}, {"timestamp", math.MaxInt64}} {
		var n int64
		if integer(object, number.name, 0, number.most, &n) {
			s.Properties[number.name] = n
		}
	}
	if text, given := s.Properties["expiration"].(string); given {
		if millis, err := strconv.ParseUint(text, 10, 64); err != nil || millis > maxMillis {
			object.wrong("expiration", "a number of milliseconds in a string")
		}
	}
	if err := object.end(); err != nil {
		f.fail("%s: %w", key, err)
	}
}
