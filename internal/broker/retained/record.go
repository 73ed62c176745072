package retained

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
)

// Record is what a topic last retained. It is immutable. On disk and between brokers:
//
//	record = vhost topic stamp draw hops cleared message...
type Record struct {
	// Message has only an envelope if the topic is Cleared.
	Message *message.Message
	Stamp   int64 // When it was written, in Unix nanoseconds. The latest wins.
	Hops    int   // The links that it has crossed.
	Cleared bool

	draw   uint32 // Decides between equal stamps.
	path   string // See pathOf.
	id     [16]byte
	number uint64 // Rises with each change to this Set.
	source uint64 // The broker that it came from, if that was in this run.
}

// separator sorts before every byte of a name, so paths are in the order of their levels.
const separator = "\x00"

// pathOf makes the virtual host the first level of a topic or a filter.
func pathOf(vhost, topic string) string {
	return strings.ReplaceAll(vhost, separator, "") + separator + strings.ReplaceAll(topic, "/", separator)
}

func (r *Record) place(path string) {
	sum := sha256.Sum256([]byte(path))
	r.path, r.id = path, [16]byte(sum[:])
}

// VHost returns the record's virtual host.
func (r *Record) VHost() string {
	vhost, _, _ := strings.Cut(r.path, separator)
	return vhost
}

// Topic returns the record's topic, with slashes between its levels.
func (r *Record) Topic() string {
	_, topic, _ := strings.Cut(r.path, separator)
	return strings.ReplaceAll(topic, separator, "/")
}

// Number returns the record's place among the changes to its Set.
func (r *Record) Number() uint64 { return r.number }

// Source returns what Merge was told of the record, or 0.
func (r *Record) Source() uint64 { return r.source }

// Size returns about what the record takes in memory.
func (r *Record) Size() int64 {
	const overheadBytes = 128
	return int64(overheadBytes + len(r.path) + r.Message.Size())
}

// Live reports whether the record has a message to deliver at a time in Unix milliseconds.
func (r *Record) Live(now int64) bool {
	return !r.Cleared && (!r.Message.Expires || now < r.Message.Time+r.Message.TTL)
}

// replaces also prefers the same write by a shorter way, which may then travel further.
func (r *Record) replaces(old *Record) bool {
	if r.Stamp != old.Stamp {
		return r.Stamp > old.Stamp
	} else if r.draw != old.draw {
		return r.draw > old.draw
	}
	return r.Hops < old.Hops
}

func (r *Record) emptied() *Record {
	grave := *r
	grave.Cleared, grave.Message = true, &message.Message{Exchange: r.Message.Exchange, Key: r.Message.Key}
	return &grave
}

// AppendTo appends the record's stored form.
func (r *Record) AppendTo(dst []byte) []byte {
	dst = binenc.AppendString(binenc.AppendString(dst, r.VHost()), r.Topic())
	dst = binary.AppendUvarint(binary.AppendUvarint(binary.AppendVarint(dst, r.Stamp), uint64(r.draw)), uint64(r.Hops))
	return r.Message.AppendTo(append(dst, binenc.Bits(r.Cleared)))
}

// Decode reads what AppendTo wrote. The record keeps none of b.
func Decode(b []byte) (r *Record, err error) {
	in := binenc.NewReader(b)
	vhost, topic := in.Text(), in.Text()
	r = &Record{Stamp: in.Varint(), draw: uint32(in.Uvarint()), Hops: int(uint16(in.Uvarint()))}
	in.Bits(&r.Cleared)
	if err = in.Err(); err == nil {
		r.Message, err = message.Decode(bytes.Clone(in.Rest()))
	}
	if err != nil {
		return nil, fmt.Errorf("retained message: %w", err)
	}
	r.place(pathOf(vhost, topic))
	return r, nil
}

// Digest sums up a Set. Two that agree in a bucket hold the same writes there.
type Digest [1024]uint64

// Bucket returns the record's place in a Digest.
func (r *Record) Bucket() int { return int(binary.BigEndian.Uint16(r.id[:])) % len(Digest{}) }

// toggle adds a record, or takes it out again.
func (d *Digest) toggle(r *Record) {
	h := binary.BigEndian.Uint64(r.id[8:])
	for _, word := range [...]uint64{uint64(r.Stamp), uint64(r.draw)} {
		h = (h ^ word) * 0x9e3779b97f4a7c15
		h ^= h >> 29
	}
	d[r.Bucket()] ^= h
}
