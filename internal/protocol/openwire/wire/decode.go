package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// Decoder reads one direction of one connection, whose cache it keeps.
type Decoder struct {
	format Format
	cursor
	bits    []byte // The tight encoding's booleans.
	bit     int
	depth   int
	objects int

	cache      []slot
	cacheBytes int
	// Without a size prefix, a frame is only known to be cut short once the cache has changed.
	undo  []displaced
	await int // It is not worth trying again with fewer bytes.

	message  Message
	dispatch MessageDispatch
	ack      MessageAck
	response Response
}

type slot struct {
	object Object
	bytes  int
}

type displaced struct {
	index int
	was   slot
}

// NewDecoder returns a decoder with an empty cache.
func NewDecoder(f Format) *Decoder { return &Decoder{format: f} }

// Next decodes the first frame in buf and returns the bytes it spans, or n == 0
// if buf holds only part of one. The object is nil if the frame is a null.
//
// Byte slices in the result alias buf. A Message, MessageDispatch, MessageAck or
// Response at the top is the decoder's own, and is overwritten by the next call.
func (d *Decoder) Next(buf []byte) (o Object, n int, err error) {
	if d.format.NoSizePrefix {
		return d.nextUnsized(buf)
	}
	if len(buf) < sizeBytes {
		return nil, 0, nil
	}
	size := int64(binary.BigEndian.Uint32(buf))
	if size > d.format.frameLimit() {
		return nil, 0, d.tooLarge(size)
	}
	if int64(len(buf)-sizeBytes) < size {
		return nil, 0, nil
	}
	n = sizeBytes + int(size)
	o = d.frame(buf[sizeBytes:n])
	if len(d.rest) > 0 {
		d.fail("%d bytes after the last field of %s", len(d.rest), Type(buf[sizeBytes]))
	}
	if err := d.failure(); err != nil {
		return nil, 0, err
	}
	return o, n, nil
}

func (d *Decoder) nextUnsized(buf []byte) (Object, int, error) {
	if len(buf) < d.await {
		return nil, 0, nil
	}
	d.undo, d.await = d.undo[:0], 0
	o := d.frame(buf)
	size := int64(len(buf)-len(d.rest)) + d.missing
	switch {
	case size > d.format.frameLimit():
		return nil, 0, d.tooLarge(size)
	case d.missing > 0:
		for _, u := range slices.Backward(d.undo) {
			d.store(u.index, u.was)
		}
		d.await = int(size)
		return nil, 0, nil
	case d.err != nil:
		return nil, 0, d.err
	}
	return o, int(size), nil
}

func (d *Decoder) tooLarge(size int64) error {
	return fmt.Errorf("a frame of %d bytes is %w: the limit is %d", size, ErrTooLarge, d.format.frameLimit())
}

// Release drops the decoder's references to the last frame's bytes.
func (d *Decoder) Release() {
	d.rest, d.bits, d.dispatch.Message = nil, nil, nil
	d.message.Content, d.message.Properties, d.message.DataStructure = nil, nil, nil
}

func (d *Decoder) frame(b []byte) Object {
	d.cursor, d.depth, d.objects = cursor{rest: b}, 0, 0
	t := Type(d.octet())
	if t == 0 {
		return nil
	}
	if d.format.Tight {
		d.readBits()
	}
	switch {
	case !t.In(d.format.Version):
		d.unknown(t)
		return nil
	case t.IsMessage():
		d.message = Message{}
		d.message.decode(d, t)
		return &d.message
	case t == TypeMessageAck:
		d.ack = MessageAck{}
		d.ack.decode(d)
		return &d.ack
	case t == TypeMessageDispatch:
		d.dispatch.decode(d)
		return &d.dispatch
	case t == TypeResponse:
		d.response.decode(d)
		return &d.response
	}
	return d.object(t)
}

func (d *Decoder) unknown(t Type) { d.fail("version %d has no %s", d.format.Version, t) }

func (d *Decoder) readBits() {
	n := int(d.octet())
	switch n {
	case bitsInByte:
		n = int(d.octet())
	case bitsInShort:
		n = int(d.short())
	}
	d.bits, d.bit = d.take(n), 0
}

func (d *Decoder) flag() bool {
	if !d.format.Tight {
		return d.octet() != 0
	}
	i := d.bit
	if i>>3 >= len(d.bits) || d.err != nil {
		d.fail("too few booleans")
		return false
	}
	d.bit++
	return d.bits[i>>3]>>(i&7)&1 != 0
}

func (d *Decoder) header() Header { return Header{d.integer(), d.flag()} }

func (d *Decoder) long() int64 {
	if !d.format.Tight {
		return d.wide()
	}
	switch high, low := d.flag(), d.flag(); {
	case high && low:
		return d.wide()
	case high:
		return int64(uint32(d.integer()))
	case low:
		return int64(d.short())
	}
	return 0
}

func (d *Decoder) text() string { return decodeString(d.rawText()) }

func (d *Decoder) rawText() []byte {
	if !d.flag() {
		return nil
	}
	if d.format.Tight {
		d.flag() // Whether it is ASCII, which reads the same either way.
	}
	return d.take(int(d.short()))
}

func (d *Decoder) name() string { return d.text() }

func (d *Decoder) bytes() []byte {
	if !d.flag() {
		return nil
	}
	return d.take(int(d.integer()))
}

func (d *Decoder) opaque() string { return string(d.bytes()) }

func (d *Decoder) magic() {
	if string(d.take(len(Magic))) != Magic {
		d.fail("it does not start with %q", Magic)
	}
}

// throwable reads a chain of causes of any length, and keeps its start.
func (d *Decoder) throwable() (first *Throwable) {
	next := &first
	for kept := 0; d.flag(); kept++ {
		class, message := d.rawText(), d.rawText()
		if kept < MaxDepth {
			*next = &Throwable{Class: decodeString(class), Message: decodeString(message)}
			next = &(*next).Cause
		}
		if !d.format.StackTraces {
			break
		}
		for frames := d.short(); frames > 0 && d.err == nil; frames-- {
			_, _, _, _ = d.rawText(), d.rawText(), d.rawText(), d.integer()
			d.count()
		}
		d.count()
	}
	return first
}

func (d *Decoder) count() {
	if d.objects++; d.objects > MaxObjects {
		d.fail("more than %d objects in a frame", MaxObjects)
	}
}

// open starts a nested object, which the caller ends by lowering depth. It is false for a null.
func (d *Decoder) open() (Type, bool) {
	if !d.flag() {
		return 0, false
	}
	t := Type(d.octet())
	switch d.count(); {
	case d.depth >= MaxDepth:
		d.fail("objects nested more than %d deep", MaxDepth)
	case !t.In(d.format.Version):
		d.unknown(t)
	case d.format.Tight && t.hasSpareBit() && d.flag():
		d.fail("a nested %s in a frame of its own", t)
	}
	d.depth++
	return t, d.err == nil
}

func (d *Decoder) nested() (o Object) {
	if t, ok := d.open(); ok {
		o = d.object(t)
		d.depth--
	}
	return o
}

func (d *Decoder) messageID(id *MessageID) {
	if t, ok := d.open(); ok {
		if t != TypeMessageID {
			d.fail("a %s in the place of a MessageID", t)
		}
		id.decode(d)
		d.depth--
	}
}

func (d *Decoder) cached() Object {
	if d.format.CacheSize == 0 {
		return d.identifier()
	}
	fresh, index := d.flag(), int(int16(d.short()))
	switch {
	case fresh && index == -1:
		return d.identifier()
	case index < 0 || index >= d.format.CacheSize:
		d.fail("cache slot %d of %d", index, d.format.CacheSize)
	case fresh:
		return d.remember(index)
	case index < len(d.cache):
		return d.cache[index].object
	}
	return nil
}

// identifier reads what may be cached. Such an object is a value that aliases no frame.
func (d *Decoder) identifier() Object {
	o := d.nested()
	if o != nil && o.Type() < Queue {
		d.fail("a %s in the place of an id", o.Type())
		return nil
	}
	return o
}

func (d *Decoder) remember(index int) Object {
	before := len(d.rest)
	o := d.identifier()
	if d.err != nil {
		return nil
	}
	bytes := before - len(d.rest)
	switch o := o.(type) { // These can keep a string alive that came in another slot.
	case LocalTransactionID:
		bytes += len(o.ConnectionID.Value)
	case MessageID:
		bytes += len(o.ProducerID.ConnectionID)
	}
	for len(d.cache) <= index {
		d.cache = append(d.cache, slot{})
	}
	if d.format.NoSizePrefix {
		d.undo = append(d.undo, displaced{index, d.cache[index]})
	}
	if d.store(index, slot{o, bytes}); d.cacheBytes > MaxCacheBytes {
		d.fail("the cache holds more than %d bytes", MaxCacheBytes)
	}
	return o
}

func (d *Decoder) store(index int, s slot) {
	d.cacheBytes += s.bytes - d.cache[index].bytes
	d.cache[index] = s
}

func as[T any](d *Decoder, o Object) T {
	v, ok := o.(T)
	if !ok && o != nil {
		d.fail("a %s in the place of a %T", o.Type(), v)
	}
	return v
}

// readArray leaves out nulls, so that no caller meets one.
func readArray[T any](d *Decoder) (list []T) {
	if !d.flag() {
		return nil
	}
	list = []T{}
	for n := d.short(); n > 0 && d.err == nil; n-- {
		if o := d.nested(); o != nil {
			list = append(list, as[T](d, o))
		}
	}
	return list
}

// cursor reads big-endian numbers. It remembers its first failure, and gives zeros after it.
type cursor struct {
	rest    []byte
	err     error
	missing int64 // The size of the field, if it failed for want of bytes.
}

func (c *cursor) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
}

func (c *cursor) failure() error {
	if c.missing > 0 {
		return fmt.Errorf("%w: %w", ErrMalformed, c.err)
	}
	return c.err
}

func (c *cursor) take(n int) []byte {
	if c.err != nil || uint(n) > uint(len(c.rest)) {
		c.starve(n)
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) starve(n int) {
	if n < 0 {
		c.fail("a length of %d", n)
	} else if c.err == nil {
		c.err, c.missing = io.ErrUnexpectedEOF, int64(n)
	}
}

func (c *cursor) octet() byte {
	if b := c.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (c *cursor) short() uint16 {
	if b := c.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (c *cursor) integer() int32 {
	if b := c.take(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (c *cursor) wide() int64 {
	if b := c.take(8); b != nil {
		return int64(binary.BigEndian.Uint64(b))
	}
	return 0
}
