package wire

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Composite is a described list, whose trailing nulls are left out.
type Composite struct {
	Code   Code
	Fields []any
}

// Compose returns a Composite.
func Compose(code Code, fields ...any) Composite { return Composite{code, fields} }

// Append appends v, which has a type that Decode gives, or is a Composite,
// Symbols, or a Value to be copied. Any other type is a bug, and panics.
func Append(dst []byte, v any) []byte {
	be := binary.BigEndian
	switch v := v.(type) {
	case nil:
		return append(dst, typeNull)
	case Value:
		if v == nil {
			return append(dst, typeNull)
		}
		return append(dst, v...)
	case bool:
		return appendBool(dst, v)
	case uint8:
		return append(dst, typeUbyte, v)
	case uint16:
		return be.AppendUint16(append(dst, typeUshort), v)
	case uint32:
		return appendUint(dst, v)
	case uint64:
		if v <= math.MaxUint8 {
			return append(dst, typeSmallUlong, byte(v))
		}
		return be.AppendUint64(append(dst, typeUlong), v)
	case int8:
		return append(dst, typeByte, byte(v))
	case int16:
		return be.AppendUint16(append(dst, typeShort), uint16(v))
	case int32:
		return be.AppendUint32(append(dst, typeInt), uint32(v))
	case int64:
		return be.AppendUint64(append(dst, typeLong), uint64(v))
	case float32:
		return be.AppendUint32(append(dst, typeFloat), math.Float32bits(v))
	case float64:
		return be.AppendUint64(append(dst, typeDouble), math.Float64bits(v))
	case Char:
		return be.AppendUint32(append(dst, typeChar), uint32(v))
	case Timestamp:
		return be.AppendUint64(append(dst, typeTimestamp), uint64(v))
	case UUID:
		return append(append(dst, typeUUID), v[:]...)
	case []byte:
		return append(appendSize(dst, typeBinary8, len(v)), v...)
	case string:
		return append(appendSize(dst, typeString8, len(v)), v...)
	case Symbol:
		return append(appendSize(dst, typeSymbol8, len(v)), v...)
	case Described:
		return Append(Append(append(dst, typeDescribed), v.Descriptor), v.Value)
	case Composite:
		fields := v.Fields
		for len(fields) > 0 && fields[len(fields)-1] == nil {
			fields = fields[:len(fields)-1]
		}
		return Append(AppendDescriptor(dst, v.Code), fields)
	}
	return appendCompound(dst, v)
}

func appendCompound(dst []byte, v any) []byte {
	start := len(dst)
	switch v := v.(type) {
	case []any:
		if len(v) == 0 {
			return append(dst, typeList0)
		}
		dst = openCompound(dst, typeList8)
		for _, item := range v {
			dst = Append(dst, item)
		}
		return closeCompound(dst, start, len(v))
	case Map:
		dst = openCompound(dst, typeMap8)
		for _, e := range v {
			dst = Append(Append(dst, e.Key), e.Value)
		}
		return closeCompound(dst, start, 2*len(v))
	case Symbols:
		if len(v) == 0 {
			return append(dst, typeNull)
		}
		return appendTexts(dst, typeSymbol8, v)
	case []string:
		return appendTexts(dst, typeString8, v)
	case []Map:
		dst = append(openCompound(dst, typeArray8), typeMap8|wide)
		for _, m := range v {
			dst = append(dst, Append(nil, m)[1:]...)
		}
		return closeCompound(dst, start, len(v))
	}
	panic(fmt.Sprintf("wire: AMQP has no type for a %T", v))
}

func appendTexts[T ~string](dst []byte, constructor byte, texts []T) []byte {
	start := len(dst)
	dst = append(openCompound(dst, typeArray8), constructor|wide)
	for _, text := range texts {
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
	}
	return closeCompound(dst, start, len(texts))
}

// AppendMerged appends a map of all that is in added, and of the entries of the map m that it does not replace.
func AppendMerged(dst []byte, m, added Value) []byte {
	start, count, replaced := len(dst), 0, map[string]bool{}
	dst = openCompound(dst, typeMap8)
	for key, value := range added.Entries() {
		dst, count, replaced[keyText(key)] = appendValue(appendValue(dst, key), value), count+2, true
	}
	for key, value := range m.Entries() {
		if !replaced[keyText(key)] {
			dst, count = appendValue(appendValue(dst, key), value), count+2
		}
	}
	return closeCompound(dst, start, count)
}

func keyText(key Value) string {
	if text := key.Bytes(); text != nil {
		return string(text)
	}
	return string(key)
}

// AppendDescriptor starts a described value.
func AppendDescriptor(dst []byte, code Code) []byte {
	if code > math.MaxUint8 {
		return binary.BigEndian.AppendUint64(append(dst, typeDescribed, typeUlong), uint64(code))
	}
	return append(dst, typeDescribed, typeSmallUlong, byte(code))
}

func appendValue(dst []byte, v Value) []byte {
	if v == nil {
		return append(dst, typeNull)
	}
	return append(dst, v...)
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, typeTrue)
	}
	return append(dst, typeFalse)
}

func appendUint(dst []byte, n uint32) []byte {
	switch {
	case n == 0:
		return append(dst, typeUint0)
	case n <= math.MaxUint8:
		return append(dst, typeSmallUint, byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, typeUint), n)
}

func appendOptional(dst []byte, n uint32, present bool) []byte {
	if present {
		return appendUint(dst, n)
	}
	return append(dst, typeNull)
}

func appendSize(dst []byte, constructor byte, n int) []byte {
	if n <= math.MaxUint8 {
		return append(dst, constructor, byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, constructor|wide), uint32(n))
}

func openCompound(dst []byte, constructor byte) []byte {
	return append(dst, constructor|wide, 0, 0, 0, 0, 0, 0, 0, 0)
}

func closeCompound(dst []byte, start, count int) []byte {
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-5))
	binary.BigEndian.PutUint32(dst[start+5:], uint32(count))
	return dst
}

// openShort starts a described list that is known to take less than 255 bytes.
// It returns where closeShort writes the size.
func openShort(dst []byte, code Code, count byte) (_ []byte, sizeAt int) {
	return append(dst, typeDescribed, typeSmallUlong, byte(code), typeList8, 0, count), len(dst) + 4
}

func closeShort(dst []byte, sizeAt int) []byte {
	dst[sizeAt] = byte(len(dst) - sizeAt - 1)
	return dst
}
