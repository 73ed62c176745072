// Package wire reads the packets that an MQTT 3.1, 3.1.1 or 5 client sends, and
// writes those of a server.
//
// What is parsed aliases the input. Nothing here blocks, and nothing is sized by
// a length that has not been checked.
package wire

import "fmt"

// Version is a protocol level.
type Version uint8

// The versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

func (v Version) String() string { return map[Version]string{V31: "3.1", V311: "3.1.1", V5: "5.0"}[v] }

// Type is the kind of a packet.
type Type uint8

// The types.
const (
	Connect Type = iota + 1
	ConnAck
	Publish
	PubAck
	PubRec
	PubRel
	PubComp
	Subscribe
	SubAck
	Unsubscribe
	UnsubAck
	PingReq
	PingResp
	Disconnect
	Auth
)

func (t Type) String() string {
	return [...]string{
		"a packet of type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
		"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
	}[t&15]
}

// first returns the byte that starts a packet, unless that is a PUBLISH.
func (t Type) first() byte {
	if t == PubRel || t == Subscribe || t == Unsubscribe {
		return byte(t)<<4 | 2
	}
	return byte(t) << 4
}

const (
	// MaxVarint is the largest length, or subscription identifier.
	MaxVarint = 1<<28 - 1
	// MaxPacketBytes is the size of the largest packet.
	MaxPacketBytes = 5 + MaxVarint
	// MaxStringBytes bounds a string, and binary data.
	MaxStringBytes = 1<<16 - 1

	// Pong is the whole of a PINGRESP.
	Pong = "\xd0\x00"

	dupFlag = 8
)

// Packet is one control packet.
type Packet struct {
	First byte // Its type and flags.
	Body  []byte
}

// Type returns the packet's kind.
func (p Packet) Type() Type { return Type(p.First >> 4) }

// Next returns the first packet in buf and the bytes it spans, or n == 0 if buf
// holds only part of one. It refuses a packet on its header alone.
func Next(buf []byte, v Version, maxBytes int) (p Packet, n int, err error) {
	if len(buf) < 2 {
		return p, 0, nil
	}
	p.First = buf[0]
	t, first := p.Type(), p.First
	if v == V31 && t.first()&2 != 0 { // There these are sent again like a PUBLISH.
		first &^= dupFlag
	}
	if t != Publish && first != t.first() {
		return p, 0, Fail(Malformed, "%s has the flags %04b", t, p.First&15)
	}
	size, width := readVarint(buf[1:])
	if width < 0 {
		return p, 0, Fail(Malformed, "the length of %s is not a valid number", t)
	}
	if n = 1 + width + int(size); width > 0 && n > maxBytes {
		return p, 0, Fail(PacketTooLarge, "%s has %d bytes, and the limit is %d", t, n, maxBytes)
	}
	if width == 0 || len(buf) < n {
		return p, 0, nil
	}
	p.Body = buf[1+width : n : n]
	return p, n, nil
}

// readVarint returns a width of 0 if b ends too soon, and of -1 for a number that
// is too long or has needless bytes.
func readVarint(b []byte) (n uint32, width int) {
	for i, digit := range b {
		if n |= uint32(digit&0x7f) << (7 * i); digit == 0 && i > 0 || digit >= 0x80 && i == 3 {
			return 0, -1
		} else if digit < 0x80 {
			return n, i + 1
		}
	}
	return 0, 0
}

func varintBytes(n int) (width int) {
	for width = 1; n >= 0x80; n >>= 7 {
		width++
	}
	return width
}

// Reason is a reason code of MQTT 5.
type Reason uint8

// The reasons that this server sends or heeds.
const (
	Success              Reason = 0x00
	NoSubscribers        Reason = 0x10
	NoSubscription       Reason = 0x11
	Unspecified          Reason = 0x80
	Malformed            Reason = 0x81
	ProtocolError        Reason = 0x82
	UnsupportedVersion   Reason = 0x84
	InvalidClientID      Reason = 0x85
	BadCredentials       Reason = 0x86
	NotAuthorized        Reason = 0x87
	Unavailable          Reason = 0x88
	ShuttingDown         Reason = 0x8b
	BadAuthentication    Reason = 0x8c
	KeepAliveTimeout     Reason = 0x8d
	TakenOver            Reason = 0x8e
	InvalidFilter        Reason = 0x8f
	InvalidTopic         Reason = 0x90
	UnknownID            Reason = 0x92
	ReceiveMaximumPassed Reason = 0x93
	InvalidAlias         Reason = 0x94
	PacketTooLarge       Reason = 0x95
	QuotaExceeded        Reason = 0x97
	AdministrativeAction Reason = 0x98
)

// Failed reports whether r is an error.
func (r Reason) Failed() bool { return r >= Unspecified }

// Error is a refusal, with the code by which a client of MQTT 5 is told of it.
type Error struct {
	Reason Reason
	Text   string
}

func (e *Error) Error() string { return e.Text }

// Fail returns an *Error.
func Fail(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}
