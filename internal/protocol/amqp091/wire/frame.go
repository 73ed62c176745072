// Package wire encodes and decodes AMQP 0-9-1 as RabbitMQ speaks it.
//
// It is pure: no sockets, clock or goroutines. Functions named Parse return
// slices that alias their input and allocate only on error. Functions named
// Decode return values that own their memory. Functions named Append add to a
// buffer and return it. Nothing is sized by a length that has not been checked.
package wire

//go:generate go run ./gen

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ProtocolHeader is what a client sends first, and what a server answers to
// any other opening before it hangs up.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType says what a frame's payload holds.
type FrameType uint8

// The frame types.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// FrameOverheadBytes is what a frame adds to its payload.
	FrameOverheadBytes = framePrefixBytes + 1
	// MinFrameMaxBytes is the least frame-max that peers may agree on, and the
	// limit that the specification sets until they have.
	MinFrameMaxBytes = 4096

	framePrefixBytes = 7 // Type, channel and payload size.
	// FrameEnd is the last byte of every frame.
	FrameEnd = 0xCE
)

var (
	// ErrFrameTooLarge reports a frame above the limit. The stream cannot be
	// resynchronised, so the caller closes the connection with FrameError.
	ErrFrameTooLarge = errors.New("frame too large")
	// ErrBadFrame reports an unknown frame type or a wrong end marker. The
	// caller closes the connection with FrameError.
	ErrBadFrame = errors.New("malformed frame")
	// ErrSyntax reports a whole frame whose payload is not what it claims to be.
	ErrSyntax = errors.New("malformed payload")
	// ErrUnknownMethod reports a class and method that the protocol lacks.
	ErrUnknownMethod = errors.New("unknown method")
)

// Frame is one frame of a stream.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// NextFrame returns the first frame in buf and the bytes it spans, or n == 0
// if buf holds only part of one. The payload aliases buf.
//
// Like RabbitMQ, it holds the payload to frameMax and not the whole frame,
// because some clients leave the overhead out when they split a body. A read
// buffer therefore needs room for frameMax+FrameOverheadBytes.
func NextFrame(buf []byte, frameMax int) (f Frame, n int, err error) {
	if len(buf) < framePrefixBytes {
		return Frame{}, 0, nil
	}
	kind := FrameType(buf[0])
	if (kind < FrameMethod || kind > FrameBody) && kind != FrameHeartbeat {
		return Frame{}, 0, fmt.Errorf("%w: unknown type %d", ErrBadFrame, kind)
	}
	size := binary.BigEndian.Uint32(buf[3:])
	if int64(size) > int64(frameMax) { // Before waiting for the body: a peer must not size our buffer.
		return Frame{}, 0, fmt.Errorf("%w: %d bytes, limit %d", ErrFrameTooLarge, size, frameMax)
	}
	end := framePrefixBytes + int(size)
	if len(buf) <= end {
		return Frame{}, 0, nil
	}
	if buf[end] != FrameEnd {
		return Frame{}, 0, fmt.Errorf("%w: end marker is %#02x, not %#02x", ErrBadFrame, buf[end], FrameEnd)
	}
	return Frame{Type: kind, Channel: binary.BigEndian.Uint16(buf[1:]), Payload: buf[framePrefixBytes:end:end]}, end + 1, nil
}

// AppendFrame appends a frame around payload.
func AppendFrame(dst []byte, kind FrameType, channel uint16, payload []byte) []byte {
	dst = AppendFramePrefix(dst, kind, channel, len(payload))
	dst = append(dst, payload...)
	return append(dst, FrameEnd)
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte {
	return AppendFrame(dst, FrameHeartbeat, 0, nil)
}

// AppendFramePrefix appends what precedes a payload of size bytes. FrameEnd follows it.
func AppendFramePrefix(dst []byte, kind FrameType, channel uint16, size int) []byte {
	return append(dst, byte(kind), byte(channel>>8), byte(channel), byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}
