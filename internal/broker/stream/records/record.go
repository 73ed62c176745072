package records

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
)

// Record is one message. A nil key or value is absent, which an empty one is not.
type Record struct {
	Delta      int32 // Its offset less the batch's.
	Timestamp  int64 // In Unix milliseconds.
	Key, Value []byte
	Headers    Headers
}

// Size returns the bytes of the key, the value and the headers.
func (r *Record) Size() int { return len(r.Key) + len(r.Value) + len(r.Headers.pairs) }

// Clone returns a record that shares no memory with r.
func (r *Record) Clone() Record {
	return Record{r.Delta, r.Timestamp, bytes.Clone(r.Key), bytes.Clone(r.Value), Headers{r.Headers.count, bytes.Clone(r.Headers.pairs)}}
}

// Headers is a record's headers, in order and as they are encoded. The zero value has none.
type Headers struct {
	count int
	pairs []byte
}

// Add appends a header. A nil value is absent.
func (h *Headers) Add(name string, value []byte) {
	h.count++
	h.pairs = appendNullable(append(binary.AppendVarint(h.pairs, int64(len(name))), name...), value)
}

// All yields each name and value.
func (h Headers) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		c := cursor{rest: h.pairs}
		for range h.count {
			if name := c.nullable(); !yield(name, c.nullable()) {
				return
			}
		}
	}
}

// Last returns the value of the last header of a name, which is the one that clients heed.
func (h Headers) Last(name string) (value []byte, found bool) {
	for n, v := range h.All() {
		if string(n) == name {
			value, found = v, true
		}
	}
	return value, found
}

// AppendTo appends what ReadHeaders reads.
func (h Headers) AppendTo(dst []byte) []byte {
	return append(binary.AppendVarint(dst, int64(h.count)), h.pairs...)
}

// ReadHeaders reports false unless data is exactly a count and as many headers.
func ReadHeaders(data []byte) (Headers, bool) {
	c := cursor{rest: data}
	count := c.varint()
	if count < 0 || count > int64(len(c.rest)) {
		return Headers{}, false
	}
	h := Headers{int(count), c.rest[:len(c.rest):len(c.rest)]}
	for range count {
		if c.nullable() == nil {
			return Headers{}, false
		}
		c.nullable()
	}
	if c.bad || len(c.rest) > 0 {
		return Headers{}, false
	}
	return h, true
}

// Each calls f for the records of a batch that has passed Check, until f fails.
// They are valid only during the call, or as long as b if that is not compressed. f must
// not block or call Each.
func (b Batch) Each(f func(*Record) error) error {
	return b.expanded(maxStoredBytes, func(data []byte) error { return b.each(data, f) })
}

func (b Batch) each(data []byte, f func(*Record) error) error {
	var r Record
	all, base, isStamped := cursor{rest: data}, b.baseTimestamp(), b.attributes()&stamped != 0
	for i := range b.Count() {
		c := cursor{rest: all.nullable()}
		if len(c.rest) == 0 {
			return fmt.Errorf("%w: record %d of %d is cut short", ErrInvalid, i, b.Count())
		}
		c.rest = c.rest[1:] // Attributes, of which there are none.
		if r.Timestamp = base + c.varint(); isStamped {
			r.Timestamp = b.MaxTimestamp()
		}
		delta := c.varint()
		r.Delta, r.Key = int32(delta), c.nullable()
		r.Value = c.nullable()
		var whole bool
		if r.Headers, whole = ReadHeaders(c.rest); !whole || delta < 0 || delta > math.MaxInt32 {
			return fmt.Errorf("%w: record %d is malformed", ErrInvalid, i)
		}
		if err := f(&r); err != nil {
			return err
		}
	}
	if len(all.rest) > 0 {
		return fmt.Errorf("%w: %d bytes follow its %d records", ErrInvalid, len(all.rest), b.Count())
	}
	return nil
}

func (r *Record) appendTo(dst []byte, baseTimestamp int64) []byte {
	size := 1 + varintBytes(r.Timestamp-baseTimestamp) + varintBytes(int64(r.Delta)) + nullableBytes(r.Key) + nullableBytes(r.Value) +
		varintBytes(int64(r.Headers.count)) + len(r.Headers.pairs)
	dst = append(binary.AppendVarint(dst, int64(size)), 0)
	dst = binary.AppendVarint(binary.AppendVarint(dst, r.Timestamp-baseTimestamp), int64(r.Delta))
	return r.Headers.AppendTo(appendNullable(appendNullable(dst, r.Key), r.Value))
}

func appendNullable(dst, b []byte) []byte {
	if b == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

func nullableBytes(b []byte) int { return varintBytes(int64(len(b))) + len(b) } // -1 is as long as 0.

func varintBytes(n int64) int {
	var room [binary.MaxVarintLen64]byte
	return binary.PutVarint(room[:], n)
}

// cursor reads from the front, and is empty after its first failure.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) varint() int64 {
	n, size := binary.Varint(c.rest)
	if size <= 0 {
		c.rest, c.bad = nil, true
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

func (c *cursor) nullable() []byte {
	n := c.varint()
	if n < -1 || n > int64(len(c.rest)) {
		c.rest, c.bad = nil, true
	}
	if n < 0 || c.bad {
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}
