// Package binenc holds the two primitives of Weft's own binary formats: varints
// and length-prefixed bytes.
//
// A Reader remembers its first failure and returns zero values after it, so a
// decoder reads every field and checks once. Nothing is sized by a length that
// has not been checked against the input.
package binenc

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports input that ends early, or goes on after its last field.
var ErrMalformed = errors.New("malformed or truncated data")

// AppendString appends s after its length.
func AppendString[S ~string | ~[]byte](dst []byte, s S) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// AppendStrings appends a count and then each string.
func AppendStrings(dst []byte, list []string) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(list)))
	for _, s := range list {
		dst = AppendString(dst, s)
	}
	return dst
}

// Bits packs up to eight booleans, the first in the lowest bit.
func Bits(bits ...bool) (packed byte) {
	for i, set := range bits {
		if set {
			packed |= 1 << i
		}
	}
	return packed
}

// Reader consumes a byte slice from the front.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads b without copying it.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Fail records err unless an earlier failure stands, and ends the input.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// End returns the first failure, or ErrMalformed if input is left over.
func (r *Reader) End() error {
	if len(r.rest) > 0 {
		r.Fail(ErrMalformed)
	}
	return r.err
}

// Rest consumes and returns what has not been read.
func (r *Reader) Rest() []byte {
	rest := r.rest
	r.rest = nil
	return rest
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.rest) == 0 {
		r.Fail(ErrMalformed)
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

// Bits reads a byte written by Bits into the given booleans.
func (r *Reader) Bits(bits ...*bool) {
	packed := r.Byte()
	if int(packed)>>len(bits) != 0 {
		r.Fail(ErrMalformed)
	}
	for i, bit := range bits {
		*bit = packed&(1<<i) != 0
	}
}

// Uvarint reads an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	if b := r.rest; len(b) > 0 && b[0] < 0x80 { // Most are lengths and small numbers.
		r.rest = b[1:]
		return uint64(b[0])
	}
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail(ErrMalformed)
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Varint reads a signed varint.
func (r *Reader) Varint() int64 {
	zigzag := r.Uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Count reads the number of items that follow, each at least one byte long.
func (r *Reader) Count() int {
	n := r.Uvarint()
	if n > uint64(len(r.rest)) {
		r.Fail(ErrMalformed)
		return 0
	}
	return int(n)
}

// Bytes reads length-prefixed bytes. The result aliases the input.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Text reads length-prefixed bytes into a new string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Strings reads what AppendStrings wrote.
func (r *Reader) Strings() (list []string) {
	for n := r.Count(); n > 0 && r.err == nil; n-- {
		list = append(list, r.Text())
	}
	return list
}
