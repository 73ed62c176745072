// Package wire is the AMQP 1.0 codec: its type system, frames, performatives and
// message sections.
//
// Parsing is done in place: a Value, and every slice taken from one, aliases the
// input. Nothing here blocks, and nothing is sized by a length that has not been checked.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
)

// ErrMalformed is wrapped by every error about bytes that are not valid AMQP.
var ErrMalformed = errors.New("malformed AMQP 1.0")

var errTruncated = fmt.Errorf("%w: a value is cut short, or has an unknown constructor", ErrMalformed)

// The constructors. The high four bits of each say how long its value is.
const (
	typeDescribed                           = 0x00
	typeNull, typeTrue, typeFalse, typeBool = 0x40, 0x41, 0x42, 0x56
	typeUbyte, typeUshort                   = 0x50, 0x60
	typeUint0, typeSmallUint, typeUint      = 0x43, 0x52, 0x70
	typeUlong0, typeSmallUlong, typeUlong   = 0x44, 0x53, 0x80
	typeByte, typeShort                     = 0x51, 0x61
	typeSmallInt, typeInt                   = 0x54, 0x71
	typeSmallLong, typeLong                 = 0x55, 0x81
	typeFloat, typeDouble                   = 0x72, 0x82
	typeDec32, typeDec64, typeDec128        = 0x74, 0x84, 0x94
	typeChar, typeTimestamp, typeUUID       = 0x73, 0x83, 0x98
	typeBinary8, typeString8, typeSymbol8   = 0xa0, 0xa1, 0xa3
	typeList0, typeList8, typeMap8          = 0x45, 0xc0, 0xc1
	typeArray8                              = 0xe0
	// wide turns a constructor with a size of one byte into that with four.
	wide = 0x10
)

// Value is one encoded value, as Cut found it. Nil stands for null or absent.
type Value []byte

// extent returns how many bytes follow a primitive constructor, or -1 if b lacks them.
func extent(constructor byte, b []byte) int {
	var n uint64
	switch kind := constructor >> 4; {
	case kind < 4:
		return -1
	case kind <= 9:
		n = 1 << (kind - 4) >> 1
	case kind&1 == 0 && len(b) >= 1:
		n = 1 + uint64(b[0])
	case len(b) >= 4:
		n = 4 + uint64(binary.BigEndian.Uint32(b))
	default:
		return -1
	}
	if n > uint64(len(b)) {
		return -1
	}
	return int(n)
}

// Cut splits off the first value in b, without looking inside it.
func Cut(b []byte) (v Value, rest []byte, err error) {
	at := 0
	for wanted := 1; wanted > 0; {
		if at >= len(b) {
			return nil, nil, errTruncated
		}
		constructor := b[at]
		if at++; constructor == typeDescribed { // A descriptor and a value follow.
			wanted++
			continue
		}
		n := extent(constructor, b[at:])
		if n < 0 {
			return nil, nil, errTruncated
		}
		at, wanted = at+n, wanted-1
	}
	if b[0] == typeNull {
		return nil, b[1:], nil
	}
	return Value(b[:at:at]), b[at:], nil
}

func (v Value) constructor() byte {
	if len(v) == 0 {
		return typeNull
	}
	return v[0]
}

// Bool returns a boolean.
func (v Value) Bool() (b, ok bool) {
	c := v.constructor()
	return c == typeTrue || c == typeBool && v[1] != 0, c == typeTrue || c == typeFalse || c == typeBool
}

// Uint returns an unsigned integer of any width.
func (v Value) Uint() (n uint64, ok bool) {
	switch v.constructor() {
	case typeUint0, typeUlong0:
		return 0, true
	case typeUbyte, typeSmallUint, typeSmallUlong:
		return uint64(v[1]), true
	case typeUshort:
		return uint64(binary.BigEndian.Uint16(v[1:])), true
	case typeUint:
		return uint64(binary.BigEndian.Uint32(v[1:])), true
	case typeUlong:
		return binary.BigEndian.Uint64(v[1:]), true
	}
	return 0, false
}

// Int returns any integer that fits, or a timestamp in milliseconds.
func (v Value) Int() (n int64, ok bool) {
	switch v.constructor() {
	case typeByte, typeSmallInt, typeSmallLong:
		return int64(int8(v[1])), true
	case typeShort:
		return int64(int16(binary.BigEndian.Uint16(v[1:]))), true
	case typeInt:
		return int64(int32(binary.BigEndian.Uint32(v[1:]))), true
	case typeLong, typeTimestamp:
		return int64(binary.BigEndian.Uint64(v[1:])), true
	}
	u, ok := v.Uint()
	return int64(u), ok && u <= math.MaxInt64
}

// Bytes returns the content of a binary, a string or a symbol, and nil for anything else.
func (v Value) Bytes() []byte {
	switch v.constructor() {
	case typeBinary8, typeString8, typeSymbol8:
		return v[2:]
	case typeBinary8 | wide, typeString8 | wide, typeSymbol8 | wide:
		return v[5:]
	}
	return nil
}

// IsBinary reports whether v is a binary.
func (v Value) IsBinary() bool { return v.constructor()&^wide == typeBinary8 }

// IsMap reports whether v is a map.
func (v Value) IsMap() bool { return v.constructor()&^wide == typeMap8 }

// IsList reports whether v is a list.
func (v Value) IsList() bool { c := v.constructor(); return c == typeList0 || c&^wide == typeList8 }

// Described takes a described value apart. The code is Unknown if v is not
// described, or has a symbol for a descriptor that this package does not know.
func (v Value) Described() (Code, Value) {
	if v.constructor() != typeDescribed {
		return Unknown, nil
	}
	descriptor, inner, _ := Cut(v[1:]) // The Cut that made v has checked both.
	if inner[0] == typeNull {
		inner = nil
	}
	if n, ok := descriptor.Uint(); ok {
		return Code(n), inner
	}
	return codesByName[string(descriptor.Bytes())], inner
}

// compound returns the count and the content of a list, a map or an array.
func (v Value) compound() (count uint32, content []byte, ok bool) {
	switch c := v.constructor(); {
	case c == typeList0 || c == typeNull:
		return 0, nil, true
	case c < typeList8:
	case c&wide == 0 && len(v) >= 3:
		return uint32(v[2]), v[3:], true
	case c&wide != 0 && len(v) >= 9:
		return binary.BigEndian.Uint32(v[5:]), v[9:], true
	}
	return 0, nil, false
}

// Entries yields the keys and values of a map, as far as they can be read.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if !v.IsMap() {
			return
		}
		count, rest, _ := v.compound()
		for f := (Fields{rest: rest, left: count}); f.left >= 2; {
			if key, value := f.Next(), f.Next(); f.err != nil || !yield(key, value) {
				return
			}
		}
	}
}

// Lookup returns the value of a map's string or symbol key.
func (v Value) Lookup(name string) (Value, bool) {
	for key, value := range v.Entries() {
		if string(key.Bytes()) == name {
			return value, true
		}
	}
	return nil, false
}

// Fields reads a list in order. Fields past its end are absent, and the first
// error is kept for Err.
type Fields struct {
	rest []byte
	left uint32
	err  error
}

// Fields starts reading a list.
func (v Value) Fields() Fields {
	count, rest, ok := v.compound()
	if !ok || v != nil && !v.IsList() {
		return Fields{err: fmt.Errorf("%w: expected a list, got constructor %#02x", ErrMalformed, v.constructor())}
	}
	return Fields{rest: rest, left: count}
}

// Err returns the first error.
func (f *Fields) Err() error { return f.err }

// Next returns the next field, whatever its type.
func (f *Fields) Next() (v Value) {
	if f.left == 0 {
		return nil
	}
	f.left--
	if v, f.rest, f.err = Cut(f.rest); f.err != nil {
		f.left = 0
	}
	return v
}

func (f *Fields) mistyped(want string, v Value) {
	if f.err == nil {
		f.left, f.err = 0, fmt.Errorf("%w: expected %s, got constructor %#02x", ErrMalformed, want, v.constructor())
	}
}

// Bool reads a boolean, which is false if absent.
func (f *Fields) Bool() bool {
	v := f.Next()
	b, ok := v.Bool()
	if !ok && v != nil {
		f.mistyped("a boolean", v)
	}
	return b
}

// Optional reads an unsigned integer of at most 32 bits.
func (f *Fields) Optional() (n uint32, present bool) {
	v := f.Next()
	long, ok := v.Uint()
	if v != nil && (!ok || long > math.MaxUint32) {
		f.mistyped("an unsigned integer", v)
	}
	return uint32(long), ok
}

// Uint is Optional with a default.
func (f *Fields) Uint(absent uint32) uint32 {
	if n, present := f.Optional(); present {
		return n
	}
	return absent
}

// Required is Optional for a mandatory field.
func (f *Fields) Required() uint32 {
	n, present := f.Optional()
	if !present {
		f.mistyped("a mandatory unsigned integer", nil)
	}
	return n
}

// Bytes reads a binary, a string or a symbol, which is nil if absent.
func (f *Fields) Bytes() []byte {
	v := f.Next()
	b := v.Bytes()
	if b == nil && v != nil {
		f.mistyped("a string, a symbol or a binary", v)
	}
	return b
}

// Text is Bytes, copied.
func (f *Fields) Text() string { return string(f.Bytes()) }

// Symbols reads a field that may hold one symbol or an array of them.
func (f *Fields) Symbols() (symbols Symbols) {
	v := f.Next()
	decoded, err := v.Decode()
	items, many := decoded.([]any)
	if !many && v != nil {
		items = []any{decoded}
	}
	for _, item := range items {
		symbol, ok := item.(Symbol)
		if text, isText := item.(string); isText {
			symbol = Symbol(text)
		} else if !ok || err != nil {
			f.mistyped("symbols", v)
		}
		symbols = append(symbols, symbol)
	}
	return symbols
}
