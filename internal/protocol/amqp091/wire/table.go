package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/message"
)

// Decode returns the table's entries as Go values, or nil if it has none. Of
// two entries with one name the first counts, as it does for Lookup.
func (t RawTable) Decode() message.Table { return t.decode(1) }

// Decode returns the value as one of the types that a message.Table holds.
func (v Value) Decode() any { return v.decode(1) }

func (t RawTable) decode(depth int) message.Table {
	var table message.Table
	for name, value := range t.All() {
		if table == nil {
			table = message.Table{}
		}
		if _, repeated := table[string(name)]; !repeated {
			table[string(name)] = value.decode(depth)
		}
	}
	return table
}

// decode converts a value that lies inside depth containers.
func (v Value) decode(depth int) any {
	if depth > message.MaxTableDepth {
		return nil // Only bytes that skipped validation get this far.
	}
	r := reader{rest: v.Data}
	switch v.Kind {
	case KindBool:
		return r.octet() != 0
	case KindInt8:
		return int8(r.octet())
	case KindUint8:
		return r.octet()
	case KindInt16:
		return int16(r.short())
	case KindUint16:
		return r.short()
	case KindInt32:
		return int32(r.long())
	case KindUint32:
		return r.long()
	case KindInt64:
		return int64(r.longLong())
	case KindFloat32:
		return math.Float32frombits(r.long())
	case KindFloat64:
		return math.Float64frombits(r.longLong())
	case KindDecimal:
		return message.Decimal{Scale: r.octet(), Value: int32(r.long())}
	case KindTimestamp:
		return time.Unix(int64(r.longLong()), 0)
	case KindString:
		return string(v.Data)
	case KindBytes:
		return bytes.Clone(v.Data)
	case KindArray:
		list := []any{}
		for item := range v.Items() {
			list = append(list, item.decode(depth+1))
		}
		return list
	case KindTable:
		return RawTable(v.Data).decode(depth + 1)
	default:
		return nil
	}
}

func (r *reader) table() message.Table { return r.rawTable().Decode() }

// DecodeEntries checks and decodes a table that has no length in front, such
// as the response of the AMQPLAIN mechanism.
func DecodeEntries(entries []byte) (message.Table, error) {
	if err := (Value{KindTable, entries}).check(1); err != nil {
		return nil, fmt.Errorf("%w: field table: %w", ErrSyntax, err)
	}
	return RawTable(entries).Decode(), nil
}

// AppendTable appends t with its length, sorted by name. An int is written as
// an int64. A type that a message.Table may not hold is a bug, and panics.
func AppendTable(dst []byte, t message.Table) []byte {
	dst, start := beginSized(dst)
	return endSized(appendEntries(dst, t), start)
}

func appendEntries(dst []byte, t message.Table) []byte {
	if len(t) == 0 {
		return dst
	}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		dst = appendValue(appendShortString(dst, name), t[name])
	}
	return dst
}

func appendValue(dst []byte, v any) []byte {
	be := binary.BigEndian
	switch v := v.(type) {
	case nil:
		return append(dst, byte(KindVoid))
	case bool:
		return append(dst, byte(KindBool), bit(v, 0))
	case int8:
		return append(dst, byte(KindInt8), byte(v))
	case uint8:
		return append(dst, byte(KindUint8), v)
	case int16:
		return be.AppendUint16(append(dst, byte(KindInt16)), uint16(v))
	case uint16:
		return be.AppendUint16(append(dst, byte(KindUint16)), v)
	case int32:
		return be.AppendUint32(append(dst, byte(KindInt32)), uint32(v))
	case uint32:
		return be.AppendUint32(append(dst, byte(KindUint32)), v)
	case int64:
		return be.AppendUint64(append(dst, byte(KindInt64)), uint64(v))
	case int:
		return be.AppendUint64(append(dst, byte(KindInt64)), uint64(v))
	case float32:
		return be.AppendUint32(append(dst, byte(KindFloat32)), math.Float32bits(v))
	case float64:
		return be.AppendUint64(append(dst, byte(KindFloat64)), math.Float64bits(v))
	case message.Decimal:
		return be.AppendUint32(append(dst, byte(KindDecimal), v.Scale), uint32(v.Value))
	case time.Time:
		return be.AppendUint64(append(dst, byte(KindTimestamp)), uint64(v.Unix()))
	case string:
		return appendLongString(append(dst, byte(KindString)), v)
	case []byte:
		return appendLongString(append(dst, byte(KindBytes)), v)
	case []any:
		dst, start := beginSized(append(dst, byte(KindArray)))
		for _, item := range v {
			dst = appendValue(dst, item)
		}
		return endSized(dst, start)
	case message.Table:
		return AppendTable(append(dst, byte(KindTable)), v)
	default:
		panic(fmt.Sprintf("wire: a table cannot hold a %T", v))
	}
}

// beginSized leaves room for the length of what follows, which endSized fills in.
func beginSized(dst []byte) (_ []byte, start int) {
	dst = append(dst, 0, 0, 0, 0)
	return dst, len(dst)
}

func endSized(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}
