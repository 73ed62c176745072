package wire

import (
	"bytes"
	"encoding/binary"
)

// Message is a PUBLISH, or a will.
type Message struct {
	Topic       []byte // Empty if an alias stands for it.
	Properties  Properties
	Payload     []byte
	ID          uint16 // Zero at QoS 0.
	QoS         uint8
	Retain, Dup bool
}

// IsTopic reports whether a string is a topic's name, and not a filter.
func IsTopic(b []byte) bool {
	return len(b) > 0 && bytes.IndexByte(b, '+') < 0 && bytes.IndexByte(b, '#') < 0
}

// ParsePublish reads a PUBLISH into m.
func ParsePublish(p Packet, v Version, m *Message) error {
	r := p.reader()
	m.ID, m.QoS, m.Retain, m.Dup = 0, p.First>>1&3, p.First&1 != 0, p.First&dupFlag != 0
	if m.QoS > 2 || m.QoS == 0 && m.Dup && v != V31 {
		r.fail(Malformed, "has a QoS of 3, or is a duplicate at QoS 0")
	}
	if m.Topic = r.name(); m.QoS > 0 {
		m.ID = r.id()
	}
	m.Properties = r.properties(v, inPublish)
	if m.Payload = r.rest; IsTopic(m.Topic) {
		return r.err
	}
	if len(m.Topic) > 0 {
		r.fail(Malformed, "has a wildcard in its topic")
	} else if m.Properties.Number(TopicAlias, 0) == 0 {
		r.fail(ProtocolError, "has no topic")
	}
	return r.err
}

func (m *Message) bodyBytes(v Version) int {
	n := 2 + len(m.Topic) + len(m.Payload)
	if m.QoS > 0 {
		n += 2
	}
	if v == V5 {
		n += varintBytes(len(m.Properties)) + len(m.Properties)
	}
	return n
}

// Size returns the size of the whole PUBLISH.
func (m *Message) Size(v Version) int {
	n := m.bodyBytes(v)
	return 1 + varintBytes(n) + n
}

// AppendHead appends all of the PUBLISH but its payload.
func (m *Message) AppendHead(dst []byte, v Version) []byte {
	first := Publish.first() | m.QoS<<1
	if m.Retain {
		first |= 1
	}
	if m.Dup {
		first |= dupFlag
	}
	if dst = appendString(appendHeader(dst, first, m.bodyBytes(v)), m.Topic); m.QoS > 0 {
		dst = binary.BigEndian.AppendUint16(dst, m.ID)
	}
	if v == V5 {
		dst = m.Properties.appendTo(dst)
	}
	return dst
}

// AckBytes is the most that AppendAck appends.
const AckBytes = 5

// ParseAck reads a PUBACK, a PUBREC, a PUBREL or a PUBCOMP.
func ParseAck(p Packet, v Version) (id uint16, reason Reason, err error) {
	r := p.reader()
	id = r.id()
	reason, _ = r.verdict(v, inAck)
	return id, reason, r.end()
}

// AppendAck appends one of those. Before MQTT 5 it has no reason.
func AppendAck(dst []byte, v Version, t Type, id uint16, reason Reason) []byte {
	if v != V5 || reason == Success {
		return append(dst, t.first(), 2, byte(id>>8), byte(id))
	}
	return append(dst, t.first(), 3, byte(id>>8), byte(id), byte(reason))
}
