package transfer

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/weftmq/weft/internal/binenc"
)

// Every frame starts with a head of fixed size. Other numbers are varints.
//
//	head    = kind lane:8 token:8
//	control = head life acked next limit room weight priority reason repeats count want...
//	want    = selector consumers<<1|open
//	data    = head from span flags count (peer version)... entry...
//	entry   = gap deliveries<<1|redelivered size:4 message
//	piece   = head last bytes...

type kind uint8

const (
	kindOpen    kind = iota + 1 // Source: resume this lane under a new token.
	kindData                    // Source: messages, or only a skip.
	kindPiece                   // Source: a slice of a large data frame.
	kindClose                   // Source: the lane no longer exists.
	kindOpened                  // Target: where it stands, and credit.
	kindRefused                 // Target: where it stands, and why it takes no more.
	kindAck                     // Target: what is committed, and credit.
	kindProbe                   // Target: reopen this lane or close it.
)

const headBytes = 17

// noDestination is the one reason for a refusal that a source acts on, so its words are part of the protocol.
const noDestination = "no such destination"

type head struct {
	kind  kind
	lane  LaneID
	token uint64
}

func (h head) appendTo(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, byte(h.kind)), uint64(h.lane))
	return binary.BigEndian.AppendUint64(dst, h.token)
}

func decodeHead(frame []byte) (h head, body []byte, err error) {
	if len(frame) < headBytes {
		return h, nil, fmt.Errorf("frame of %d bytes: %w", len(frame), binenc.ErrMalformed)
	}
	h = head{kind(frame[0]), LaneID(binary.BigEndian.Uint64(frame[1:])), binary.BigEndian.Uint64(frame[9:])}
	if h.kind < kindOpen || h.kind > kindProbe {
		return h, nil, fmt.Errorf("unknown frame kind %d", h.kind)
	}
	return h, frame[headBytes:], nil
}

// control is the body of every frame but data and pieces. Its numbers are
// exclusive bounds.
type control struct {
	life     uint64 // Changes when the sender loses its memory of the lane.
	acked    uint64 // Below this, all is settled.
	next     uint64 // From here on, the target has accepted nothing.
	limit    uint64
	room     uint64
	weight   int
	priority int
	reason   string

	wants   []Want
	repeats bool // The selectors are those of the frame before, and are left out.
}

func (c control) appendTo(dst []byte) []byte {
	for _, n := range [...]uint64{c.life, c.acked, c.next, c.limit, c.room, uint64(c.weight)} {
		dst = binary.AppendUvarint(dst, n)
	}
	dst = binary.AppendVarint(dst, int64(c.priority))
	dst = binenc.AppendString(dst, c.reason[:min(len(c.reason), maxReasonBytes)])
	dst = binary.AppendUvarint(append(dst, binenc.Bits(c.repeats)), uint64(len(c.wants)))
	for _, w := range c.wants {
		if !c.repeats {
			dst = binenc.AppendString(dst, w.Selector)
		}
		dst = binary.AppendUvarint(dst, uint64(min(w.Count, maxWeight))<<1|uint64(binenc.Bits(w.Open)))
	}
	return dst
}

func decodeControl(body []byte) (control, error) {
	r := binenc.NewReader(body)
	c := control{
		life: r.Uvarint(), acked: r.Uvarint(), next: r.Uvarint(), limit: r.Uvarint(), room: r.Uvarint(),
		weight: int(min(r.Uvarint(), maxWeight)), priority: int(r.Varint()), reason: r.Text(),
	}
	r.Bits(&c.repeats)
	count := r.Count()
	if c.acked > MaxNumber || c.next > MaxNumber || len(c.reason) > maxReasonBytes || count > maxWants || len(body) > MaxFrameBytes {
		r.Fail(binenc.ErrMalformed)
	}
	for ; count > 0 && r.Err() == nil; count-- {
		var w Want
		if !c.repeats {
			w.Selector = r.Text()
		}
		state := r.Uvarint()
		w.Count, w.Open = int(min(state>>1, maxWeight)), state&1 != 0
		c.wants = append(c.wants, w)
	}
	return c, r.End()
}

// data covers the numbers in [from, to). Those without a parcel are skipped.
type data struct {
	from, to uint64
	durable  bool // The source stores one of the parcels, so the target must store the number.
	news     []News
	parcels  []Parcel
}

func appendData(dst []byte, from, to uint64, news []News, entries []Entry) []byte {
	durable := false
	for i := range entries {
		durable = durable || entries[i].Stored
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, from), to-from)
	dst = binary.AppendUvarint(append(dst, binenc.Bits(durable)), uint64(len(news)))
	for _, n := range news {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(n.Peer)), n.Version)
	}
	for i := range entries {
		e := &entries[i]
		dst = binary.AppendUvarint(dst, e.Number-from)
		dst = binary.AppendUvarint(dst, uint64(e.Deliveries)<<1|uint64(binenc.Bits(e.Redelivered)))
		start := len(dst) + 4
		dst = e.Message.AppendTo(append(dst, 0, 0, 0, 0))
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		from = e.Number + 1
	}
	return dst
}

// decodeData appends the frame's parcels, which alias body, to parcels.
func decodeData(body []byte, parcels []Parcel) (data, error) {
	r := binenc.NewReader(body)
	d := data{from: r.Uvarint(), parcels: parcels}
	span := r.Uvarint()
	d.to = d.from + span
	if d.from > MaxNumber || span > MaxNumber-d.from {
		r.Fail(binenc.ErrMalformed)
	}
	r.Bits(&d.durable)
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		d.news = append(d.news, News{Peer(r.Uvarint()), r.Uvarint()})
	}
	for rest := r.Rest(); len(rest) > 0; {
		r = binenc.NewReader(rest)
		gap, state := r.Uvarint(), r.Uvarint()
		rest = r.Rest()
		if gap >= span || state>>1 > math.MaxUint32 || len(rest) < 4 {
			return d, binenc.ErrMalformed
		}
		end := 4 + uint64(binary.BigEndian.Uint32(rest))
		if end > uint64(len(rest)) {
			return d, binenc.ErrMalformed
		}
		d.parcels = append(d.parcels, Parcel{rest[4:end:end], uint32(state >> 1), state&1 != 0})
		span, rest = span-gap-1, rest[end:]
	}
	return d, r.Err()
}
