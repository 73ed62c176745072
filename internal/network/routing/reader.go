package routing

import (
	"encoding/binary"
	"fmt"
)

// reader decodes fields from bytes. After the first error every field is zero,
// so callers check once, at the end.
type reader struct {
	rest []byte
	err  error
}

func malformed(what string) error { return fmt.Errorf("%w: %s", ErrMalformed, what) }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// require fails unless a decoded value makes sense.
func (r *reader) require(ok bool, otherwise string) {
	if !ok {
		r.fail(malformed(otherwise))
	}
}

// finish returns the first error, counting unread bytes as one.
func (r *reader) finish() error {
	r.require(len(r.rest) == 0, "bytes after the end")
	return r.err
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(malformed("cut short"))
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) flag() bool {
	b := r.byte()
	r.require(b <= 1, "a flag that is neither 0 nor 1")
	return b == 1
}

func (r *reader) fixed() uint64 {
	if b := r.take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (r *reader) varint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail(malformed("a bad number"))
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// count reads a number of things that take at least one byte each.
func (r *reader) count(limit int, what string) int {
	n := r.varint()
	if n > uint64(limit) {
		r.fail(fmt.Errorf("%w: %d %s, limit %d", ErrLimit, n, what, limit))
		return 0
	}
	if int(n) > len(r.rest) {
		r.fail(malformed("cut short"))
		return 0
	}
	return int(n)
}

func (r *reader) bytes(limit int, what string) []byte { return r.take(r.count(limit, what)) }

func (r *reader) string(limit int, what string) string { return string(r.bytes(limit, what)) }

func (r *reader) broker() BrokerID {
	id := BrokerID(r.fixed())
	r.require(id != 0, "broker id 0")
	return id
}

func appendFixed(dst []byte, v uint64) []byte { return binary.BigEndian.AppendUint64(dst, v) }

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendString(dst []byte, s string) []byte { return append(appendCount(dst, len(s)), s...) }

func appendFlag(dst []byte, set bool) []byte {
	if set {
		return append(dst, 1)
	}
	return append(dst, 0)
}
