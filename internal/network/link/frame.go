package link

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A frame is a 4-byte big-endian length and a payload. The length's top bit
// marks a control frame: a heartbeat if empty, else one of the kinds in control.go
// or the reason for a goodbye.
const (
	headerBytes = 4
	controlBit  = 1 << 31

	// MaxFrameBytes bounds a frame's payload.
	MaxFrameBytes = 256 << 20
	// maxControlBytes bounds a goodbye, and each frame of the handshake.
	maxControlBytes = 4 << 10
)

// ErrFrameTooLarge reports a frame above its limit, sent or received.
var ErrFrameTooLarge = errors.New("frame too large")

func errTooLarge(size, limit int) error {
	return fmt.Errorf("%w: %d bytes, limit %d", ErrFrameTooLarge, size, limit)
}

// nextFrame returns the first frame in buf and the bytes it spans, or n == 0 if
// buf holds only part of one. It refuses a frame on its header alone.
func nextFrame(buf []byte) (payload []byte, control bool, n int, err error) {
	if len(buf) < headerBytes {
		return nil, false, 0, nil
	}
	header := binary.BigEndian.Uint32(buf)
	size, limit := int(header&^controlBit), MaxFrameBytes
	if control = header&controlBit != 0; control {
		limit = maxControlBytes
	}
	if size > limit {
		return nil, false, 0, errTooLarge(size, limit)
	}
	if n = headerBytes + size; len(buf) < n {
		return nil, false, 0, nil
	}
	return buf[headerBytes:n:n], control, n, nil
}

func appendControl(dst []byte, payload string) []byte {
	return append(binary.BigEndian.AppendUint32(dst, controlBit|uint32(len(payload))), payload...)
}
