// Package raw is an MQTT client that does only what it is told, for the tests that
// must misbehave and the benchmarks that must cost little. It shares no code with the broker.
package raw

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
)

// The first bytes of packets. A PUBLISH adds its flags.
const (
	ConnAck     = 0x20
	Publish     = 0x30
	PubAck      = 0x40
	PubRec      = 0x50
	PubRel      = 0x62
	PubComp     = 0x70
	Subscribe   = 0x82
	SubAck      = 0x90
	Unsubscribe = 0xa2
	UnsubAck    = 0xb0
	PingReq     = 0xc0
	PingResp    = 0xd0
	Disconnect  = 0xe0

	Retain = 1
	QoS1   = 2
	QoS2   = 4
	Dup    = 8
)

// Packet puts a fixed header before the parts.
func Packet(first byte, parts ...string) string {
	var body []byte
	for _, part := range parts {
		body = append(body, part...)
	}
	return string(append(binary.AppendUvarint([]byte{first}, uint64(len(body))), body...))
}

// Number returns a two-byte integer.
func Number(n int) string { return string([]byte{byte(n >> 8), byte(n)}) }

// Text puts its length before a string.
func Text(s string) string { return Number(len(s)) + s }

// Properties puts their length before properties.
func Properties(all string) string { return string(binary.AppendUvarint(nil, uint64(len(all)))) + all }

// Hello describes a CONNECT.
type Hello struct {
	Level      byte // Zero is 4, for 3.1.1.
	ID         string
	Resume     bool
	KeepAlive  int
	Properties string
	// Will is its fields as on the wire, and WillFlags its QoS and retain flag as in a PUBLISH.
	Will           string
	WillFlags      byte
	User, Password string
}

// Packet returns the CONNECT.
func (h Hello) Packet() string {
	var flags byte
	payload, properties := Text(h.ID)+h.Will, ""
	if h.Level == 0 {
		h.Level = 4
	} else if h.Level == 5 {
		properties = Properties(h.Properties)
	}
	if !h.Resume {
		flags |= 2
	}
	if h.Will != "" {
		flags |= 4 | h.WillFlags&6<<2 | h.WillFlags&Retain<<5
	}
	if h.User != "" {
		flags, payload = flags|0xc0, payload+Text(h.User)+Text(h.Password)
	}
	return Packet(0x10, Text("MQTT"), string([]byte{h.Level, flags}), Number(h.KeepAlive), properties, payload)
}

// Conn is a connection that has sent nothing by itself.
type Conn struct {
	net.Conn
	In   *bufio.Reader
	body []byte
}

// Dial connects, with a read buffer of this size.
func Dial(address string, bufferBytes int) (*Conn, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: socket, In: bufio.NewReaderSize(socket, bufferBytes)}, nil
}

// Send writes packets in one piece.
func (c *Conn) Send(packets ...string) error {
	var all []byte
	for _, p := range packets {
		all = append(all, p...)
	}
	_, err := c.Write(all)
	return err
}

// Next reads a packet. Its body is valid until the next call.
func (c *Conn) Next() (first byte, body []byte, err error) {
	if first, err = c.In.ReadByte(); err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(c.In)
	if err != nil {
		return 0, nil, err
	}
	c.body = slices.Grow(c.body[:0], int(size))[:size]
	_, err = io.ReadFull(c.In, c.body)
	return first, c.body, err
}

// Ask sends a packet, and returns the body of its answer, which must start with this byte.
func (c *Conn) Ask(packet string, answer byte) ([]byte, error) {
	if err := c.Send(packet); err != nil {
		return nil, err
	}
	first, body, err := c.Next()
	if err == nil && first != answer {
		err = fmt.Errorf("got the packet %#x %q, want %#x", first, body, answer)
	}
	return body, err
}
