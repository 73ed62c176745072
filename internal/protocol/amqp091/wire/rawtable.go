package wire

import (
	"fmt"
	"iter"

	"github.com/weftmq/weft/internal/message"
)

// Kind is the letter that gives a table value's type. These are RabbitMQ's
// letters, which differ from the specification's for 's' and 'l'.
type Kind byte

// The kinds of value.
const (
	KindVoid      Kind = 'V'
	KindBool      Kind = 't'
	KindInt8      Kind = 'b'
	KindUint8     Kind = 'B'
	KindInt16     Kind = 's'
	KindUint16    Kind = 'u'
	KindInt32     Kind = 'I'
	KindUint32    Kind = 'i'
	KindInt64     Kind = 'l'
	KindFloat32   Kind = 'f'
	KindFloat64   Kind = 'd'
	KindDecimal   Kind = 'D'
	KindTimestamp Kind = 'T'
	KindString    Kind = 'S'
	KindBytes     Kind = 'x'
	KindArray     Kind = 'A'
	KindTable     Kind = 'F'

	// kindSpecInt64 is the specification's letter, which a few clients send.
	// It is read as KindInt64.
	kindSpecInt64 Kind = 'L'
)

var errTooDeep = fmt.Errorf("tables and arrays nested more than %d deep", message.MaxTableDepth)

// RawTable is a field table's entries as they arrived, without the length that
// precedes them. Its methods stop at the first malformed entry.
type RawTable []byte

// Value is one value of a RawTable, still encoded.
type Value struct {
	Kind Kind
	Data []byte // Aliases the table. Excludes the length of a string, array or table.
}

// All walks the entries in wire order, without allocating.
func (t RawTable) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for r := (reader{rest: t}); len(r.rest) > 0; {
			name, value := r.shortString(), r.value()
			if r.err != nil || !yield(name, value) {
				return
			}
		}
	}
}

// Lookup returns the first entry called name, without allocating.
func (t RawTable) Lookup(name string) (Value, bool) {
	for key, value := range t.All() {
		if string(key) == name {
			return value, true
		}
	}
	return Value{}, false
}

// Items walks an array's values, without allocating. Other kinds have none.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind != KindArray {
			return
		}
		for r := (reader{rest: v.Data}); len(r.rest) > 0; {
			item := r.value()
			if r.err != nil || !yield(item) {
				return
			}
		}
	}
}

// Text returns the bytes of a string or a byte array.
func (v Value) Text() (text []byte, ok bool) {
	if v.Kind != KindString && v.Kind != KindBytes {
		return nil, false
	}
	return v.Data, true
}

// Integer returns an integer of any width.
func (v Value) Integer() (n int64, ok bool) {
	r := reader{rest: v.Data}
	switch v.Kind {
	case KindInt8:
		return int64(int8(r.octet())), true
	case KindUint8:
		return int64(r.octet()), true
	case KindInt16:
		return int64(int16(r.short())), true
	case KindUint16:
		return int64(r.short()), true
	case KindInt32:
		return int64(int32(r.long())), true
	case KindUint32:
		return int64(r.long()), true
	case KindInt64:
		return int64(r.longLong()), true
	default:
		return 0, false
	}
}

// value takes one value, without looking inside an array or table.
func (r *reader) value() Value {
	switch kind := Kind(r.octet()); kind {
	case KindVoid:
		return Value{Kind: kind}
	case KindBool, KindInt8, KindUint8:
		return Value{kind, r.take(1)}
	case KindInt16, KindUint16:
		return Value{kind, r.take(2)}
	case KindInt32, KindUint32, KindFloat32:
		return Value{kind, r.take(4)}
	case KindDecimal:
		return Value{kind, r.take(5)}
	case KindInt64, KindFloat64, KindTimestamp:
		return Value{kind, r.take(8)}
	case kindSpecInt64:
		return Value{KindInt64, r.take(8)}
	case KindString, KindBytes, KindArray, KindTable:
		return Value{kind, r.longString()}
	default:
		r.fail(fmt.Errorf("unknown field type %q", byte(kind)))
		return Value{}
	}
}

// rawTable takes a table and checks all that is nested in it.
func (r *reader) rawTable() RawTable {
	table := Value{KindTable, r.longString()}
	if err := table.check(1); err != nil {
		r.fail(err)
		return nil
	}
	return table.Data
}

// check validates the contents of an array or table at the given depth.
func (v Value) check(depth int) error {
	if depth > message.MaxTableDepth {
		return errTooDeep
	}
	r := reader{rest: v.Data}
	for len(r.rest) > 0 {
		if v.Kind == KindTable {
			r.shortString()
		}
		if item := r.value(); item.Kind == KindArray || item.Kind == KindTable {
			if err := item.check(depth + 1); err != nil {
				return err
			}
		}
	}
	return r.err
}
