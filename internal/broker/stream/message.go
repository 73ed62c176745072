package stream

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/message"
)

// This file turns records into messages, for the rest of the broker.
//
//	message.Record = flags partition offset timestamp key headers origin, and then the value
//	origin         = count stream... [apart message]
//
// An origin lists the streams that a record has been published from. If it was made
// from another protocol's message it goes on with that, so that no type is lost. The
// message lacks its body unless apart is set, which is when that is not the value.

// The headers that stand for a record's place and key.
const (
	OffsetHeader    = "x-stream-offset"
	PartitionHeader = "x-stream-partition"
	KeyHeader       = "x-stream-key"
)

const (
	expiresHeader  = "expires" // In Unix milliseconds.
	priorityHeader = "priority"
	replyToHeader  = "reply-to"

	maxExpiry = math.MaxInt64 >> 1
	// maxVisits is how many streams a record may pass through.
	maxVisits = 64
)

func init() { message.Register(message.Record, view{}) }

// carried is an Entry inside a message.
type carried struct {
	Entry
	placed bool // It is on its way into Partition, and has no offset yet.
	shared bool // Its stream has several partitions.
}

// Message returns a message that puts a record into a partition, when it is published to
// the default exchange. The caller may add to its envelope, as to delay it.
func (p *Partition) Message(r records.Record) *message.Message {
	return (&carried{Entry: Entry{Record: r, Partition: p.index}, placed: true}).wrap(&message.Message{Key: p.stream.name, Time: now()})
}

// Delivery returns an entry as the stream's own consumers get it. It never expires.
func (s *Stream) Delivery(e *Entry) *message.Message {
	m := s.message(e, e.origin)
	m.Expires, m.TTL = false, 0
	return m
}

// Publication returns an entry as a new message for an exchange. With no routing key
// given it takes the record's key, if that can be one, or else the stream's name.
func (s *Stream) Publication(e *Entry, exchange string, key *string) *message.Message {
	visited, rest := readVisits(e.origin)
	m := s.message(e, append(appendVisits(nil, append(visited, s.id)), rest...))
	if m.Exchange, m.Key = exchange, s.name; key != nil {
		m.Key = *key
	} else if e.Key != nil && len(e.Key) <= math.MaxUint8 && utf8.Valid(e.Key) {
		m.Key = string(e.Key)
	}
	if exchange == "" { // The key may be any reply address.
		m.Exchange, m.Key = message.ParseAddress(m.Key).Route()
	}
	if arrived := now(); m.Expires {
		m.Time, m.TTL = arrived, max(0, m.Time+m.TTL-arrived)
	} else {
		m.Time = arrived
	}
	return m
}

func (s *Stream) message(e *Entry, origin []byte) *message.Message {
	m := &message.Message{Key: s.name, Time: max(e.Timestamp, 0)}
	c := carried{Entry: *e, shared: len(s.Partitions()) > 1}
	if was, _ := c.original(); was != nil {
		m.Exchange, m.Key, m.Priority, m.Replies, m.Mourned = was.Exchange, was.Key, was.Priority, was.Replies, was.Mourned
		m.Time, m.TTL, m.Expires = was.Start(), was.TTL, was.Expires
		if x := was.Extra; x != nil && (x.Group != "" || len(x.Deaths) > 0) {
			m.Extra = &message.Extra{Group: x.Group, EndsGroup: x.EndsGroup, Deaths: x.Deaths}
		}
	} else {
		_, m.Replies = e.Headers.Last(replyToHeader)
		if priority, given := numberIn(e.Headers, priorityHeader, math.MaxUint8); given {
			m.Priority = uint8(priority)
		}
		if at, given := numberIn(e.Headers, expiresHeader, maxExpiry); given && at > 0 {
			m.Time = min(m.Time, at)
			m.TTL, m.Expires = at-m.Time, true
		}
	}
	c.origin = origin
	return c.wrap(m)
}

func numberIn(h records.Headers, name string, most int64) (int64, bool) {
	text, found := h.Last(name)
	if !found {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil && n >= 0 && n <= most
}

func (c *carried) wrap(m *message.Message) *message.Message {
	const numbersBytes = 40
	headers := c.Headers.AppendTo(nil)
	raw := make([]byte, 0, numbersBytes+len(c.Key)+len(headers)+len(c.origin)+len(c.Value))
	raw = append(raw, binenc.Bits(c.placed, c.shared, c.Key == nil, c.Value == nil))
	raw = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(raw, int64(c.Partition)), c.Offset), c.Timestamp)
	raw = binenc.AppendString(binenc.AppendString(binenc.AppendString(raw, c.Key), headers), c.origin)
	m.Format, m.Durable, m.BodyAt, m.Raw = message.Record, true, uint32(len(raw)), append(raw, c.Value...)
	return m
}

// unwrap returns what it can of a message that is malformed.
func unwrap(m *message.Message) (c carried, err error) {
	r := binenc.NewReader(m.Properties())
	var keyless, valueless bool
	r.Bits(&c.placed, &c.shared, &keyless, &valueless)
	c.Partition, c.Offset, c.Timestamp, c.Key = int32(r.Varint()), r.Varint(), r.Varint(), r.Bytes()
	headers, whole := records.ReadHeaders(r.Bytes())
	if c.Headers, c.origin, c.Value = headers, r.Bytes(), m.Body(); !whole {
		r.Fail(binenc.ErrMalformed)
	}
	if keyless {
		c.Key = nil
	}
	if valueless {
		c.Value = nil
	}
	return c, r.Err()
}

func readVisits(origin []byte) (visited []uint64, rest []byte) {
	r := binenc.NewReader(origin)
	for range r.Count() {
		visited = append(visited, r.Uvarint())
	}
	return visited, r.Rest()
}

func appendVisits(dst []byte, visited []uint64) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(visited)))
	for _, id := range visited {
		dst = binary.AppendUvarint(dst, id)
	}
	return dst
}

// original returns the message that the record was made from, if any, and whether that has its body.
func (c *carried) original() (m *message.Message, whole bool) {
	_, rest := readVisits(c.origin)
	if len(rest) == 0 {
		return nil, false
	}
	m, err := message.Decode(rest[1:])
	if err != nil || m.Format == message.Record { // Another broker could send them nested without end.
		return nil, false
	}
	return m, rest[0] != 0
}

// native is original with its body.
func (c *carried) native() *message.Message {
	m, whole := c.original()
	if m != nil && !whole {
		m.Raw = slices.Concat(m.Raw, c.Value)
	}
	return m
}

// appendOriginOf appends the origin of a record that has value and is made from m.
func appendOriginOf(dst []byte, m *message.Message, value []byte) []byte {
	apart := !bytes.Equal(value, m.Body())
	if dst = m.AppendEnvelope(append(appendVisits(dst, nil), binenc.Bits(apart))); apart {
		return append(dst, m.Raw...)
	}
	return append(dst, m.Properties()...)
}
