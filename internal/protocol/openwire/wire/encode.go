package wire

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"
)

const (
	sizeBytes = 4
	// The tight encoding's booleans follow their length in bytes, or one of these and then the length.
	bitsInByte, bitsInShort = 0xC0, 0x80

	// headroomBytes is left before the fields for what is only known after them.
	headroomBytes = 48
	// spliceBytes is the size from which a Frame points at content instead of holding it.
	spliceBytes = 512
	keptBytes   = 64 << 10

	// encoderSlots is as much of the peer's cache as is used. Slot 0 holds null.
	encoderSlots = 256
	// maxCachedBytes keeps long names from filling the peer's cache.
	maxCachedBytes = 2 << 10
)

var slotSeed = maphash.MakeSeed()

// Frame is an encoded object in three pieces, so that a large body is not copied
// on the way. Body is a field of the object, or empty. The other two are the
// encoder's, until its next call.
type Frame struct{ Head, Body, Tail []byte }

// Len returns the frame's size.
func (f Frame) Len() int { return len(f.Head) + len(f.Body) + len(f.Tail) }

// Encoder writes one direction of one connection. Frames must be sent in the
// order in which they were encoded, because each may change the peer's cache.
type Encoder struct {
	format   Format
	data     []byte
	bits     []byte
	bit      int
	body     []byte
	bodyAt   int
	cache    []Object
	sentNull bool
}

// NewEncoder returns an encoder with an empty cache.
func NewEncoder(f Format) *Encoder { return &Encoder{format: f} }

// Append appends o as one frame.
func (e *Encoder) Append(dst []byte, o Object) []byte {
	f := e.Encode(o)
	return append(append(append(slices.Grow(dst, f.Len()), f.Head...), f.Body...), f.Tail...)
}

// Encode returns o as one frame. Fields that the version lacks are left out;
// whether it has o's type at all is the caller's to ask, with Type.In.
func (e *Encoder) Encode(o Object) Frame {
	e.data, e.bits, e.bit = append(e.data[:0], make([]byte, headroomBytes)...), e.bits[:0], 0
	o.encode(e)
	data, body, bodyAt := e.data, e.body, e.bodyAt
	if e.body = nil; body == nil {
		bodyAt = len(data)
	}
	if cap(data) > keptBytes {
		e.data = nil
	}

	var room [headroomBytes]byte
	front := e.appendFront(room[:0], o.Type(), len(data)-headroomBytes+len(body))
	if len(front) > headroomBytes {
		return Frame{slices.Concat(front, data[headroomBytes:bodyAt]), body, data[bodyAt:]}
	}
	start := headroomBytes - len(front)
	copy(data[start:], front)
	return Frame{data[start:bodyAt], body, data[bodyAt:]}
}

// appendFront appends what goes before a frame's fields.
func (e *Encoder) appendFront(front []byte, t Type, fieldBytes int) []byte {
	front = append(front, 0, 0, 0, 0, byte(t))
	switch n := len(e.bits); {
	case !e.format.Tight:
	case n < 64:
		front = append(front, byte(n))
	case n < 256:
		front = append(front, bitsInByte, byte(n))
	default:
		front = append(front, bitsInShort, byte(n>>8), byte(n))
	}
	front = append(front, e.bits...)
	if e.format.NoSizePrefix {
		return front[sizeBytes:]
	}
	binary.BigEndian.PutUint32(front, uint32(len(front)-sizeBytes+fieldBytes))
	return front
}

func (e *Encoder) flag(set bool) {
	var b byte
	if set {
		b = 1
	}
	if !e.format.Tight {
		e.data = append(e.data, b)
		return
	}
	if e.bit&7 == 0 {
		e.bits = append(e.bits, 0)
	}
	e.bits[e.bit>>3] |= b << (e.bit & 7)
	e.bit++
}

func (e *Encoder) octet(b byte) { e.data = append(e.data, b) }

func (e *Encoder) short(n int) { e.data = binary.BigEndian.AppendUint16(e.data, uint16(n)) }

func (e *Encoder) integer(n int32) { e.data = binary.BigEndian.AppendUint32(e.data, uint32(n)) }

func (e *Encoder) header(h Header) {
	e.integer(h.CommandID)
	e.flag(h.ResponseRequired)
}

func (e *Encoder) long(n int64) {
	u := uint64(n)
	if e.format.Tight {
		e.flag(u > math.MaxUint16)
		e.flag(u > math.MaxUint32 || u != 0 && u <= math.MaxUint16)
	}
	switch {
	case !e.format.Tight || u > math.MaxUint32:
		e.data = binary.BigEndian.AppendUint64(e.data, u)
	case u > math.MaxUint16:
		e.integer(int32(u))
	case u > 0:
		e.short(int(u))
	}
}

func (e *Encoder) text(s string) {
	if s == "" {
		e.flag(false)
		return
	}
	e.name(s)
}

func (e *Encoder) name(s string) {
	e.flag(true)
	if e.format.Tight {
		e.flag(len(s) < math.MaxInt16 && isPlain(s)) // Java reads an ASCII string's length as signed.
	}
	e.data = appendShortString(e.data, s)
}

func (e *Encoder) bytes(b []byte) {
	if e.flag(b != nil); b == nil {
		return
	}
	e.integer(int32(len(b)))
	if len(b) >= spliceBytes && e.body == nil {
		e.body, e.bodyAt = b, len(e.data)
	} else {
		e.data = append(e.data, b...)
	}
}

func (e *Encoder) opaque(s string) {
	e.flag(true)
	e.integer(int32(len(s)))
	e.data = append(e.data, s...)
}

func (e *Encoder) magic() { e.data = append(e.data, Magic...) }

func (e *Encoder) throwable(t *Throwable) {
	if e.flag(t != nil); t == nil {
		return
	}
	e.name(t.Class)
	e.text(t.Message)
	if e.format.StackTraces {
		e.short(0)
		e.throwable(t.Cause)
	}
}

// open starts a nested object that is not null.
func (e *Encoder) open(t Type) {
	e.flag(true)
	e.octet(byte(t))
	if e.format.Tight && t.hasSpareBit() {
		e.flag(false)
	}
}

// nullable is an Object whose zero value stands for null.
type nullable interface {
	comparable
	Object
}

func writeNested[T nullable](e *Encoder, v T) {
	var null T
	if v == null {
		e.flag(false)
		return
	}
	e.open(v.Type())
	v.encode(e)
}

// writeCached gives each value the slot that its hash names, so there is no table to search or sweep.
func writeCached[T nullable](e *Encoder, v T) {
	var null T
	switch slots := min(e.format.CacheSize, encoderSlots); {
	case slots == 0:
		writeNested(e, v)
	case v == null:
		e.flag(!e.sentNull)
		if e.short(0); !e.sentNull {
			e.sentNull = true
			e.flag(false)
		}
	case slots == 1:
		e.flag(true)
		e.short(-1)
		writeNested(e, v)
	default:
		if e.cache == nil {
			e.cache = make([]Object, slots)
		}
		index := 1 + int(uint32(maphash.Comparable(slotSeed, v))%uint32(slots-1))
		held, ok := e.cache[index].(T)
		fresh := !ok || held != v
		e.flag(fresh)
		if e.short(index); fresh {
			e.remember(index, v)
		}
	}
}

func (e *Encoder) remember(index int, o Object) {
	at := len(e.data)
	writeNested(e, o)
	if len(e.data)-at > maxCachedBytes {
		binary.BigEndian.PutUint16(e.data[at-2:], math.MaxUint16)
		return
	}
	e.cache[index] = o // Only now, as the peer does: an id inside it may have taken the same slot.
}

func writeArray[T nullable](e *Encoder, list []T) {
	if e.flag(list != nil); list == nil {
		return
	}
	list = list[:min(len(list), math.MaxInt16)]
	e.short(len(list))
	for _, v := range list {
		writeNested(e, v)
	}
}
