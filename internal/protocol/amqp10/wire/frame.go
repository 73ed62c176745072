package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The eight bytes that start a connection, and each layer within it.
const (
	ProtocolHeader = "AMQP\x00\x01\x00\x00"
	SASLHeader     = "AMQP\x03\x01\x00\x00"
)

const (
	// EmptyFrame keeps an idle connection open.
	EmptyFrame = "\x00\x00\x00\x08\x02\x00\x00\x00"
	// MinFrameBytes is the least that a peer may give as its largest frame.
	MinFrameBytes = 512

	frameHeaderBytes = 8
	frameSASL        = 1
)

// ErrFraming reports a frame whose header is wrong. The stream cannot be read any further.
var ErrFraming = errors.New("framing error")

// Frame is one frame. An empty one has the code Unknown.
type Frame struct {
	SASL    bool
	Channel uint16
	Code    Code
	Fields  Value  // Of its performative.
	Payload []byte // Of a transfer.
}

// Parse reads the first frame in buf and returns the bytes that it spans, or
// zero if buf holds only part of one.
func (f *Frame) Parse(buf []byte, maxBytes uint32) (n int, err error) {
	if len(buf) < frameHeaderBytes {
		return 0, nil
	}
	size, offset := binary.BigEndian.Uint32(buf), 4*uint32(buf[4])
	switch {
	case size > maxBytes:
		return 0, fmt.Errorf("%w: a frame of %d bytes, limit %d", ErrFraming, size, maxBytes)
	case offset < frameHeaderBytes || offset > size || buf[5] > frameSASL:
		return 0, fmt.Errorf("%w: a frame of %d bytes has type %d and its body at %d", ErrFraming, size, buf[5], offset)
	case uint64(len(buf)) < uint64(size):
		return 0, nil
	}
	*f = Frame{SASL: buf[5] == frameSASL, Channel: binary.BigEndian.Uint16(buf[6:])}
	if offset == size {
		return int(size), nil
	}
	var performative Value
	if performative, f.Payload, err = Cut(buf[offset:size:size]); err != nil {
		return 0, err
	}
	if f.Code, f.Fields = performative.Described(); f.Code == Unknown {
		return 0, fmt.Errorf("%w: a frame does not start with a performative", ErrMalformed)
	}
	return int(size), nil
}

func openFrame(dst []byte, channel uint16) []byte {
	return append(dst, 0, 0, 0, 0, frameHeaderBytes/4, 0, byte(channel>>8), byte(channel))
}

func closeFrame(dst []byte, start, payloadBytes int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start+payloadBytes))
	return dst
}

// AppendFrame appends a frame that holds a performative, or one of SASL's.
func AppendFrame(dst []byte, channel uint16, performative Composite) []byte {
	start := len(dst)
	if dst = openFrame(dst, channel); performative.Code >= CodeMechanisms {
		dst[start+5] = frameSASL
	}
	return closeFrame(Append(dst, performative), start, 0)
}
