package wire

import (
	"encoding/binary"
	"fmt"
)

// MethodID is a class id in the high half and a method id in the low half,
// just as a method frame's payload begins.
type MethodID uint32

const methodIDBytes = 4

// Class returns the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Method returns the method's id within its class.
func (id MethodID) Method() uint16 { return uint16(id) }

// String returns the protocol's name for the method, such as "basic.get-ok".
func (id MethodID) String() string {
	if name := methodName(id); name != "" {
		return name
	}
	return fmt.Sprintf("class %d method %d", id.Class(), id.Method())
}

// Method is a pointer to one of this package's method structs.
type Method interface {
	// ID returns the method's class and method ids.
	ID() MethodID
	appendArguments(dst []byte) []byte
	readArguments(r *reader)
}

// PeekMethod returns the id that begins a method frame's payload, or 0 if the
// payload is too short to hold one.
func PeekMethod(payload []byte) MethodID {
	if len(payload) < methodIDBytes {
		return 0
	}
	return MethodID(binary.BigEndian.Uint32(payload))
}

// DecodeMethod decodes a method frame's payload. The error wraps
// ErrUnknownMethod or ErrSyntax.
func DecodeMethod(payload []byte) (Method, error) {
	if len(payload) < methodIDBytes {
		return nil, fmt.Errorf("%w: a method frame of %d bytes", ErrSyntax, len(payload))
	}
	id := PeekMethod(payload)
	m := newMethod(id)
	if m == nil {
		return nil, fmt.Errorf("%w: %v", ErrUnknownMethod, id)
	}
	r := argumentsOf(payload)
	m.readArguments(&r)
	if !r.finished() {
		return nil, r.failure(id.String())
	}
	return m, nil
}

// AppendMethod appends m as a whole frame. A short string is cut to
// MaxShortStringBytes, so that a reply text may quote names of any length.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	start := len(dst)
	dst = beginMethod(dst, channel, m.ID())
	return endFrame(m.appendArguments(dst), start)
}

// argumentsOf returns a reader placed after the method's id.
func argumentsOf(payload []byte) reader {
	r := reader{rest: payload}
	r.take(methodIDBytes)
	return r
}

func beginMethod(dst []byte, channel uint16, id MethodID) []byte {
	return append(dst, byte(FrameMethod), byte(channel>>8), byte(channel), 0, 0, 0, 0,
		byte(id>>24), byte(id>>16), byte(id>>8), byte(id))
}

// endFrame closes the frame that begins at dst[start] and fills in its size.
func endFrame(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+3:], uint32(len(dst)-start-framePrefixBytes))
	return append(dst, FrameEnd)
}
