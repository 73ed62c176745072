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
	bits     []byte  // The tight encoding's booleans, a byte each until they are packed.
	flags    *[]byte // Where booleans go: bits or data.
	body     []byte
	bodyAt   int
	cache    []Object
	recent   [256]uint8 // For each type, the slot that it last used.
	sentNull bool
}

// NewEncoder returns an encoder with an empty cache.
func NewEncoder(f Format) *Encoder {
	e := &Encoder{format: f}
	if e.flags = &e.data; f.Tight {
		e.flags = &e.bits
	}
	return e
}

// Append appends o as one frame.
func (e *Encoder) Append(dst []byte, o Object) []byte {
	f := e.Encode(o)
	return append(append(append(slices.Grow(dst, f.Len()), f.Head...), f.Body...), f.Tail...)
}

// Encode returns o as one frame. Fields that the version lacks are left out;
// whether it has o's type at all is the caller's to ask, with Type.In.
func (e *Encoder) Encode(o Object) Frame {
	e.data, e.bits = append(e.data[:0], make([]byte, headroomBytes)...), e.bits[:0]
	o.encode(e)
	e.bits = pack(e.bits)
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

// pack turns bytes that are 0 or 1 into bits, in place, with the first lowest.
func pack(flags []byte) []byte {
	const gather = 0x0102040810204080 // Moves the low bit of each byte into the top byte.
	n := (len(flags) + 7) / 8
	flags = binary.LittleEndian.AppendUint64(flags, 0)
	for i := range n {
		flags[i] = byte(binary.LittleEndian.Uint64(flags[8*i:]) * gather >> 56)
	}
	return flags[:n]
}

func (e *Encoder) flag(set bool) {
	var b byte
	if set {
		b = 1
	}
	*e.flags = append(*e.flags, b)
}

func (e *Encoder) octet(b byte) { e.data = append(e.data, b) }

func (e *Encoder) short(n int) { e.data = binary.BigEndian.AppendUint16(e.data, uint16(n)) }

func (e *Encoder) integer(n int32) { e.data = binary.BigEndian.AppendUint32(e.data, uint32(n)) }

func (e *Encoder) header(h Header) {
	e.integer(h.CommandID)
	e.flag(h.ResponseRequired)
}

func (e *Encoder) long(n int64) {
	switch u := uint64(n); {
	case !e.format.Tight:
		e.data = binary.BigEndian.AppendUint64(e.data, u)
	case u == 0:
		e.bits = append(e.bits, 0, 0)
	case u <= math.MaxUint16:
		e.bits = append(e.bits, 0, 1)
		e.short(int(u))
	case u <= math.MaxUint32:
		e.bits = append(e.bits, 1, 0)
		e.integer(int32(u))
	default:
		e.bits = append(e.bits, 1, 1)
		e.data = binary.BigEndian.AppendUint64(e.data, u)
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

// cachedNull writes a null in a cached field.
func (e *Encoder) cachedNull() {
	if e.format.CacheSize > 0 {
		e.flag(!e.sentNull)
		if e.short(0); e.sentNull {
			return
		}
		e.sentNull = true
	}
	e.flag(false)
}

// writeCached writes a cached field that is not null. t is v's type.
func writeCached[T nullable](e *Encoder, t Type, v T) {
	index := int(e.recent[t])
	if index != 0 && holds(e, index, v) { // Most frames repeat the ids of the last, and need no hash.
		e.flag(false)
		e.short(index)
		return
	}
	switch slots := min(e.format.CacheSize, encoderSlots); slots {
	case 0:
		writeNested(e, v)
	case 1:
		e.flag(true)
		e.short(-1)
		writeNested(e, v)
	default:
		index = e.slotFor(t, maphash.Comparable(slotSeed, v), slots)
		fresh := !holds(e, index, v)
		e.flag(fresh)
		if e.short(index); fresh {
			e.remember(index, v)
		}
	}
}

func holds[T nullable](e *Encoder, index int, v T) bool {
	held, ok := e.cache[index].(T)
	return ok && held == v
}

// slotFor gives each value the slot that its hash names, so there is no table to search or
// sweep. It steps past another type's, or two ids of one frame could evict each other for ever.
func (e *Encoder) slotFor(t Type, hash uint64, slots int) int {
	if e.cache == nil {
		e.cache = make([]Object, slots)
	}
	index := 1 + int(uint32(hash)%uint32(slots-1))
	if held := e.cache[index]; held != nil && held.Type() != t {
		index = 1 + index%(slots-1)
	}
	e.recent[t] = uint8(index)
	return index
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
