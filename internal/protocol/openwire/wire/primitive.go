package wire

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/message"
)

// MaxValues bounds the values in one property map, map body or stream body.
const MaxValues = 1 << 20

// The tags of primitive values.
const (
	nullTag byte = iota
	boolTag
	byteTag
	charTag
	shortTag
	intTag
	longTag
	doubleTag
	floatTag
	stringTag
	bytesTag
	mapTag
	listTag
	longStringTag
)

var fixedBytes = [...]int{boolTag: 1, byteTag: 1, charTag: 2, shortTag: 2, intTag: 4, longTag: 8, doubleTag: 8, floatTag: 4}

// Map is an encoded primitive map: a message's properties, or a map message's body.
// Its values are those of a message.Table. A Java char reads as a string.
type Map []byte

// Value is one encoded value of a Map.
type Value []byte

// valueReader reads primitives.
type valueReader struct {
	cursor
	values int
}

// Each calls f for every entry, until it returns false. The name is in modified
// UTF-8. It allocates nothing, and reports what is malformed up to there.
func (m Map) Each(f func(name []byte, v Value) bool) error {
	if len(m) == 0 {
		return nil
	}
	r := valueReader{cursor: cursor{rest: m}}
	for n := r.integer(); n > 0 && r.err == nil; n-- {
		name := r.take(int(r.short()))
		start := r.rest
		if r.skip(0); r.err == nil && !f(name, start[:len(start)-len(r.rest)]) {
			break
		}
	}
	return r.failure()
}

// Lookup returns one value. What follows a malformed entry is not found.
func (m Map) Lookup(name string) (value any, ok bool) {
	_ = m.Each(func(key []byte, v Value) bool {
		if ok = string(standardUTF8(key)) == name; ok {
			value = v.Decode()
		}
		return !ok
	})
	return value, ok
}

// Decode returns the entries, or after an error those before it. Byte slices alias m.
func (m Map) Decode() (t message.Table, err error) {
	err = m.Each(func(name []byte, v Value) bool {
		if t == nil {
			t = message.Table{}
		}
		t[decodeString(name)] = v.Decode()
		return true
	})
	return t, err
}

// Edit returns a copy without the entries that drop chooses, and with those of
// set. The rest keep their bytes. drop may be nil.
func (m Map) Edit(set message.Table, drop func(name []byte) bool) Map {
	out, n := make([]byte, 4, len(m)+64), len(set)
	_ = m.Each(func(name []byte, v Value) bool {
		if _, replaced := set[string(standardUTF8(name))]; !replaced && (drop == nil || !drop(name)) {
			out = append(append(binary.BigEndian.AppendUint16(out, uint16(len(name))), name...), v...)
			n++
		}
		return true
	})
	binary.BigEndian.PutUint32(out, uint32(n))
	for _, name := range slices.Sorted(maps.Keys(set)) {
		out = appendTopValue(appendShortString(out, name), set[name])
	}
	return out
}

// NewMap encodes t. A type that Java lacks becomes the next wider one, and a time its Unix milliseconds.
func NewMap(t message.Table) Map { return Map(nil).Edit(t, nil) }

// Decode returns the value.
func (v Value) Decode() any {
	r := valueReader{cursor: cursor{rest: v}}
	return r.value(0)
}

// tag starts a value. After a failure it gives nullTag.
func (r *valueReader) tag(depth int) byte {
	if r.values++; r.values > MaxValues {
		r.fail("more than %d values", MaxValues)
	} else if depth > MaxDepth {
		r.fail("values nested more than %d deep", MaxDepth)
	}
	tag := r.octet()
	if tag > longStringTag {
		r.fail("a value of the unknown type %d", tag)
		return nullTag
	}
	return tag
}

func (r *valueReader) skip(depth int) {
	switch tag := r.tag(depth); tag {
	case stringTag:
		r.take(int(r.short()))
	case bytesTag, longStringTag:
		r.take(int(r.integer()))
	case mapTag, listTag:
		for n := r.integer(); n > 0 && r.err == nil; n-- {
			if tag == mapTag {
				r.take(int(r.short()))
			}
			r.skip(depth + 1)
		}
	default:
		r.take(fixedBytes[tag])
	}
}

func (r *valueReader) value(depth int) any {
	switch r.tag(depth) {
	case boolTag:
		return r.octet() != 0
	case byteTag:
		return int8(r.octet())
	case charTag:
		return string(rune(r.short()))
	case shortTag:
		return int16(r.short())
	case intTag:
		return r.integer()
	case longTag:
		return r.wide()
	case doubleTag:
		return math.Float64frombits(uint64(r.wide()))
	case floatTag:
		return math.Float32frombits(uint32(r.integer()))
	case stringTag:
		return decodeString(r.take(int(r.short())))
	case longStringTag:
		return decodeString(r.take(int(r.integer())))
	case bytesTag:
		return r.take(int(r.integer()))
	case mapTag:
		t := message.Table{}
		for n := r.integer(); n > 0 && r.err == nil; n-- {
			name := decodeString(r.take(int(r.short())))
			t[name] = r.value(depth + 1)
		}
		return t
	case listTag:
		list := []any{}
		for n := r.integer(); n > 0 && r.err == nil; n-- {
			list = append(list, r.value(depth+1))
		}
		return list
	}
	return nil
}

// shortStringBytes is where Java goes over to the long form of a string.
const shortStringBytes = math.MaxInt16 / 4

// appendTopValue writes a string in standard UTF-8, because that is how the Java
// client reads the outermost values of a map, though it writes them modified.
func appendTopValue(dst []byte, v any) []byte {
	s, ok := v.(string)
	if !ok {
		return appendValue(dst, v, 0)
	}
	if s = strings.ToValidUTF8(s, "\uFFFD"); len(s) < shortStringBytes {
		return append(binary.BigEndian.AppendUint16(append(dst, stringTag), uint16(len(s))), s...)
	}
	return append(appendTagged(dst, longStringTag, len(s)), s...)
}

func appendTagged(dst []byte, tag byte, n int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, tag), uint32(n))
}

// appendValue writes a null in the place of what is nested too deep to be read back.
func appendValue(dst []byte, v any, depth int) []byte {
	switch v := v.(type) {
	case bool:
		if v {
			return append(dst, boolTag, 1)
		}
		return append(dst, boolTag, 0)
	case int8:
		return append(dst, byteTag, byte(v))
	case uint8:
		return append(dst, shortTag, 0, v)
	case int16:
		return append(dst, shortTag, byte(v>>8), byte(v))
	case uint16:
		return appendTagged(dst, intTag, int(v))
	case int32:
		return appendTagged(dst, intTag, int(v))
	case uint32, int, int64:
		n, _ := message.Integer(v)
		return binary.BigEndian.AppendUint64(append(dst, longTag), uint64(n))
	case time.Time:
		return appendValue(dst, v.UnixMilli(), depth)
	case float32:
		return binary.BigEndian.AppendUint32(append(dst, floatTag), math.Float32bits(v))
	case float64:
		return binary.BigEndian.AppendUint64(append(dst, doubleTag), math.Float64bits(v))
	case message.Decimal:
		return appendValue(dst, float64(v.Value)/math.Pow10(int(v.Scale)), depth)
	case string:
		if len(v) < shortStringBytes {
			return appendShortString(append(dst, stringTag), v)
		}
		return appendLongString(append(dst, longStringTag), v)
	case []byte:
		return append(appendTagged(dst, bytesTag, len(v)), v...)
	case []any:
		if depth < MaxDepth {
			dst = appendTagged(dst, listTag, len(v))
			for _, item := range v {
				dst = appendValue(dst, item, depth+1)
			}
			return dst
		}
	case message.Table:
		if depth < MaxDepth {
			dst = appendTagged(dst, mapTag, len(v))
			for _, name := range slices.Sorted(maps.Keys(v)) {
				dst = appendValue(appendShortString(dst, name), v[name], depth+1)
			}
			return dst
		}
	}
	return append(dst, nullTag)
}
