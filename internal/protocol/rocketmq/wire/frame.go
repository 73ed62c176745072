// Package wire reads and writes RocketMQ's remoting protocol: frames with JSON or
// binary headers, and the messages and tables inside them.
//
// What it returns aliases its input. Nothing here blocks, and nothing is sized by
// a length that has not been checked.
//
//	frame = length of the rest (4), kind of header (1), its length (3), header, body
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The limits on a header.
const (
	MaxHeaderBytes = 256 << 10 // JSON may take six bytes for each of a message's properties'.
	MaxFields      = 128
)

const (
	lengthBytes = 4
	prefixBytes = 8

	jsonKind   = 0
	binaryKind = 1
)

// ErrMalformed is wrapped by every error of parsing. After one from a frame, the stream cannot be trusted.
var ErrMalformed = errors.New("malformed")

var be = binary.BigEndian

// The bits of a header's Flag.
const (
	Response = 1
	OneWay   = 2
)

// Header is what every frame has.
type Header struct {
	Binary       bool
	Code         Code
	Opaque, Flag int32
}

// Field is a named value of a header. Numbers are written as text.
type Field struct{ Name, Value []byte }

// Command is a frame that has been parsed. It may be used again for the next.
type Command struct {
	Header
	Language, Remark []byte
	Version          int
	Fields           []Field
	Body             []byte

	unescaped []byte
	invalid   error
}

// Size returns the length of the frame that buf starts with, or 0 if too little has come to tell.
// It refuses on the first bytes alone, so that a peer cannot size the caller's buffer.
func Size(buf []byte, maxBytes int) (int, error) {
	if len(buf) < lengthBytes {
		return 0, nil
	}
	size := int64(be.Uint32(buf))
	switch {
	case size > int64(maxBytes):
		return 0, fmt.Errorf("%w frame: it has %d bytes, and the limit is %d", ErrMalformed, size, maxBytes)
	case size < prefixBytes-lengthBytes:
		return 0, fmt.Errorf("%w frame: %d bytes cannot hold a header", ErrMalformed, size)
	case len(buf) < prefixBytes:
		return 0, nil
	case buf[lengthBytes] > binaryKind:
		return 0, fmt.Errorf("%w frame: %d is no kind of header", ErrMalformed, buf[lengthBytes])
	case headerBytes(buf) > min(int(size)-(prefixBytes-lengthBytes), MaxHeaderBytes):
		return 0, fmt.Errorf("%w frame: its header claims %d of its %d bytes, and the limit is %d", ErrMalformed, headerBytes(buf), size, MaxHeaderBytes)
	}
	return lengthBytes + int(size), nil
}

func headerBytes(frame []byte) int { return int(be.Uint32(frame[lengthBytes:]) & (1<<24 - 1)) }

// Parse reads a whole frame, whose length Size has given. The command is valid as long as the frame, and until the next Parse.
func (c *Command) Parse(frame []byte) error {
	end := prefixBytes + headerBytes(frame)
	*c = Command{Fields: c.Fields[:0], unescaped: c.unescaped[:0], Body: frame[end:len(frame):len(frame)]}
	if c.Binary = frame[lengthBytes] == binaryKind; c.Binary {
		return c.parseBinary(frame[prefixBytes:end])
	}
	return c.parseJSON(frame[prefixBytes:end])
}

// Forget lets go of the frame, and of more memory than a usual header needs.
func (c *Command) Forget() {
	const keptBytes = 2 << 10
	clear(c.Fields[:cap(c.Fields)])
	if *c = (Command{Fields: c.Fields[:0], unescaped: c.unescaped}); cap(c.unescaped) > keptBytes {
		c.unescaped = nil
	}
}

func (c *Command) add(name, value []byte) error {
	if len(c.Fields) == MaxFields {
		return fmt.Errorf("%w header: it has more than %d fields", ErrMalformed, MaxFields)
	}
	c.Fields = append(c.Fields, Field{name, value})
	return nil
}

func (c *Command) parseBinary(header []byte) error {
	r := reader{rest: header}
	c.Code = Code(int16(r.number(2)))
	if language := r.number(1); language < uint64(len(languages)) {
		c.Language = languages[language]
	}
	c.Version, c.Opaque, c.Flag = int(int16(r.number(2))), int32(r.number(4)), int32(r.number(4))
	c.Remark = r.sized(4)
	fields := reader{rest: r.sized(4)}
	for len(fields.rest) > 0 {
		if err := c.add(fields.sized(2), fields.sized(4)); err != nil {
			return err
		}
	}
	if r.short || fields.short {
		return fmt.Errorf("%w header: it is cut short", ErrMalformed)
	}
	return nil
}

// reader takes big-endian values from the front, and is empty after its first failure.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) number(width uint64) (n uint64) {
	for _, b := range r.bytes(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

// sized reads bytes that follow their length.
func (r *reader) sized(width uint64) []byte { return r.bytes(r.number(width)) }
