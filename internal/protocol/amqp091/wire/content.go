package wire

import (
	"encoding/binary"
	"fmt"
)

// contentPrefixBytes covers a content header's class, weight and body size.
const contentPrefixBytes = 12

// ContentHeader is the frame between a method and its body.
type ContentHeader struct {
	BodyBytes uint64
	// Properties holds the flags and values as they arrived, not yet checked:
	// see Properties.Parse.
	Properties []byte
}

// ParseContentHeader parses a header frame's payload. Only the basic class
// carries content, so any other is an error.
func ParseContentHeader(payload []byte) (ContentHeader, error) {
	if len(payload) < contentPrefixBytes+propertyFlagsBytes {
		return ContentHeader{}, fmt.Errorf("%w: a content header of %d bytes", ErrSyntax, len(payload))
	}
	if class := binary.BigEndian.Uint16(payload); class != ClassBasic {
		return ContentHeader{}, fmt.Errorf("%w: a content header for class %d, not %d", ErrSyntax, class, ClassBasic)
	}
	return ContentHeader{BodyBytes: binary.BigEndian.Uint64(payload[4:]), Properties: payload[contentPrefixBytes:]}, nil
}

// AppendContentHeader appends a header frame from raw properties. Empty
// properties stand for a message that has none.
func AppendContentHeader(dst []byte, channel uint16, bodyBytes uint64, properties []byte) []byte {
	if len(properties) == 0 {
		properties = noProperties[:]
	}
	dst = AppendFramePrefix(dst, FrameHeader, channel, contentPrefixBytes+len(properties))
	dst = append(dst, 0, byte(ClassBasic), 0, 0)
	dst = binary.BigEndian.AppendUint64(dst, bodyBytes)
	return append(append(dst, properties...), FrameEnd)
}

// AppendBody appends body as frames of at most frameMax bytes, overhead
// included. An empty body has no frame.
func AppendBody(dst []byte, channel uint16, body []byte, frameMax int) []byte {
	room := frameMax - FrameOverheadBytes
	for len(body) > 0 {
		n := min(len(body), room)
		dst = AppendFrame(dst, FrameBody, channel, body[:n])
		body = body[n:]
	}
	return dst
}

// AppendContent appends the header and body frames that follow a
// basic.publish, deliver, return or get-ok.
func AppendContent(dst []byte, channel uint16, properties, body []byte, frameMax int) []byte {
	dst = AppendContentHeader(dst, channel, uint64(len(body)), properties)
	return AppendBody(dst, channel, body, frameMax)
}
