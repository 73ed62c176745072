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
	bits    []byte // The tight encoding's booleans that are not yet in word.
	word    uint64 // The next booleans, lowest first, under a one that marks their end.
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
	d.cursor, d.word, d.depth, d.objects = cursor{rest: b}, 0, 0, 0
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
	d.bits = d.take(n)
}

func (d *Decoder) flag() bool {
	if d.word <= 1 {
		d.loadFlags()
	}
	w := d.word
	d.word >>= 1
	return w&1 != 0
}

// loadFlags puts at least one boolean in word. After a failure that is a false one.
func (d *Decoder) loadFlags() {
	const wordBytes = 7
	switch {
	case !d.format.Tight:
		d.word = 0b10 | uint64(min(d.octet(), 1))
	case len(d.bits) == 0 || d.err != nil:
		d.fail("too few booleans")
		d.word = 0b10
	default:
		n, word := min(len(d.bits), wordBytes), uint64(1)
		for i := n - 1; i >= 0; i-- {
			word = word<<8 | uint64(d.bits[i])
		}
		d.word, d.bits = word, d.bits[n:]
	}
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

func (d *Decoder) text() string {
	if b := d.rawText(); len(b) > 0 {
		return decodeString(b)
	}
	return ""
}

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
	if n < 0 {
		c.fail("a length of %d", n)
	}
	if c.err != nil || n > len(c.rest) {
		c.starve(n)
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) starve(n int) {
	if c.err == nil {
		c.err, c.missing = io.ErrUnexpectedEOF, int64(n)
	}
}

func (c *cursor) octet() byte {
	b := c.rest
	if c.err != nil || len(b) < 1 {
		c.starve(1)
		return 0
	}
	c.rest = b[1:]
	return b[0]
}

func (c *cursor) short() uint16 {
	b := c.rest
	if c.err != nil || len(b) < 2 {
		c.starve(2)
		return 0
	}
	c.rest = b[2:]
	return binary.BigEndian.Uint16(b)
}

func (c *cursor) integer() int32 {
	b := c.rest
	if c.err != nil || len(b) < 4 {
		c.starve(4)
		return 0
	}
	c.rest = b[4:]
	return int32(binary.BigEndian.Uint32(b))
}

func (c *cursor) wide() int64 {
	b := c.rest
	if c.err != nil || len(b) < 8 {
		c.starve(8)
		return 0
	}
	c.rest = b[8:]
	return int64(binary.BigEndian.Uint64(b))
}
