package wire

import (
	"bytes"
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

// reader consumes a packet's body. It remembers its first failure, and returns
// zero values after it.
type reader struct {
	rest []byte
	of   Type
	err  error
}

func (p Packet) reader() reader { return reader{rest: p.Body, of: p.Type()} }

func (r *reader) fail(reason Reason, what string) {
	if r.rest = nil; r.err == nil {
		r.err = Fail(reason, "%s %s", r.of, what)
	}
}

func (r *reader) end() error {
	if len(r.rest) > 0 {
		r.fail(Malformed, "goes on after its last field")
	}
	return r.err
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(Malformed, "ends in the middle of a field")
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// number reads a big-endian integer of this many bytes.
func (r *reader) number(width int) (n uint32) {
	for _, b := range r.take(width) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (r *reader) varint() uint32 {
	n, width := readVarint(r.rest)
	if width <= 0 {
		r.fail(Malformed, "has a length or an identifier that is not a valid number")
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

func (r *reader) id() uint16 {
	id := r.number(2)
	if id == 0 {
		r.fail(ProtocolError, "has the packet identifier 0")
	}
	return uint16(id)
}

func (r *reader) binary() []byte { return r.take(int(r.number(2))) }

func (r *reader) text() []byte {
	b := r.binary()
	if !IsText(b) {
		r.fail(Malformed, "has a string that is not UTF-8, or holds a NUL")
	}
	return b
}

func (r *reader) name() []byte {
	b := r.binary()
	if !IsName(b) {
		r.fail(Malformed, "has a name that is not UTF-8, or holds a control character or a noncharacter")
	}
	return b
}

// Discouraged reports whether a client may close its connection on finding this in a
// string. Many do, so one topic with it would stop a subscriber at each reconnection.
func Discouraged(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
}

// IsName reports whether these bytes are UTF-8 with nothing that is Discouraged.
func IsName(b []byte) bool {
	for i, c := range b {
		if c < ' ' || c > '~' {
			return utf8.Valid(b[i:]) && !bytes.ContainsFunc(b[i:], Discouraged)
		}
	}
	return true
}

// IsText reports whether a string may hold these bytes.
func IsText(b []byte) bool { return utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }

func appendString[S ~string | ~[]byte](dst []byte, s S) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(s))), s...)
}

func appendHeader(dst []byte, first byte, bodyBytes int) []byte {
	return binary.AppendUvarint(append(dst, first), uint64(bodyBytes))
}
