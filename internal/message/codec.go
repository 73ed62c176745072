package message

import (
	"encoding/binary"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
)

// A message on disk and between brokers. Numbers are varints, and a field in
// brackets is there if its flag is set. The spare flags leave room for more.
//
//	format flags priority time exchange key [ttl] [extra] bodyAt raw...
//	extra = deliverAt duplicateKey cc bcc group flags [schedule] count death...

// AppendTo appends the form in which m is stored and sent to other brokers.
func (m *Message) AppendTo(dst []byte) []byte {
	return append(m.AppendEnvelope(dst), m.Raw...)
}

// AppendEnvelope appends what AppendTo writes before Raw.
func (m *Message) AppendEnvelope(dst []byte) []byte {
	dst = append(dst, byte(m.Format), binenc.Bits(m.Durable, m.Expires, m.Extra != nil, m.Replies, m.Mourned), m.Priority)
	dst = binary.AppendVarint(dst, m.Time)
	dst = binenc.AppendString(dst, m.Exchange)
	dst = binenc.AppendString(dst, m.Key)
	if m.Expires {
		dst = binary.AppendVarint(dst, m.TTL)
	}
	if m.Extra != nil {
		dst = m.Extra.appendTo(dst)
	}
	return binary.AppendUvarint(dst, uint64(m.BodyAt))
}

// movedMark stands for Death.Moved in a death's TTL, since an older Weft refuses a message with a flag that it does not know.
const movedMark = 1 << 62

func (x *Extra) appendTo(dst []byte) []byte {
	dst = binary.AppendVarint(dst, x.DeliverAt)
	dst = binenc.AppendString(dst, x.DuplicateKey)
	dst = binenc.AppendStrings(dst, x.CC)
	dst = binenc.AppendStrings(dst, x.BCC)
	scheduled := x.Schedule != Schedule{}
	dst = append(binenc.AppendString(dst, x.Group), binenc.Bits(x.EndsGroup, scheduled))
	if s := x.Schedule; scheduled {
		dst = binenc.AppendString(dst, s.Cron)
		dst = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, s.PeriodMillis), s.Repeats), s.Occurrence)
	}
	dst = binary.AppendUvarint(dst, uint64(len(x.Deaths)))
	for _, d := range x.Deaths {
		dst = binenc.AppendString(dst, d.Queue)
		dst = binenc.AppendString(dst, d.Reason)
		dst = binenc.AppendString(dst, d.Cause)
		dst = binenc.AppendString(dst, d.Exchange)
		dst = binenc.AppendStrings(dst, d.Keys)
		dst = binary.AppendVarint(dst, d.Count)
		dst = binary.AppendVarint(dst, d.Time)
		if d.Moved {
			d.TTL = max(0, d.TTL) | movedMark
		}
		dst = binary.AppendVarint(dst, d.TTL)
		dst = append(dst, binenc.Bits(d.HadTTL, d.First))
	}
	return dst
}

// Decode reads what AppendTo wrote. The message keeps b.
func Decode(b []byte) (*Message, error) {
	r := binenc.NewReader(b)
	m := &Message{Format: Format(r.Byte())}
	var hasExtra bool
	r.Bits(&m.Durable, &m.Expires, &hasExtra, &m.Replies, &m.Mourned)
	m.Priority, m.Time = r.Byte(), r.Varint()
	m.Exchange, m.Key = r.Text(), r.Text()
	if m.Expires {
		m.TTL = r.Varint()
	}
	if hasExtra {
		m.Extra = readExtra(&r)
	}
	bodyAt := r.Uvarint()
	m.Raw, m.BodyAt = r.Rest(), uint32(bodyAt)
	if bodyAt > uint64(len(m.Raw)) {
		r.Fail(binenc.ErrMalformed)
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("message: %w", err)
	}
	return m, nil
}

func readExtra(r *binenc.Reader) *Extra {
	x := &Extra{DeliverAt: r.Varint(), DuplicateKey: r.Text(), CC: r.Strings(), BCC: r.Strings(), Group: r.Text()}
	var scheduled bool
	if r.Bits(&x.EndsGroup, &scheduled); scheduled {
		x.Schedule = Schedule{Cron: r.Text(), PeriodMillis: r.Varint(), Repeats: r.Varint(), Occurrence: r.Varint()}
	}
	n := r.Count()
	if n > MaxDeaths {
		r.Fail(fmt.Errorf("%d deaths, limit %d", n, MaxDeaths))
	}
	for ; n > 0 && r.Err() == nil; n-- {
		d := Death{
			Queue: r.Text(), Reason: Reason(r.Text()), Cause: r.Text(), Exchange: r.Text(), Keys: r.Strings(),
			Count: r.Varint(), Time: r.Varint(), TTL: r.Varint(),
		}
		if d.Moved = d.TTL >= movedMark; d.Moved {
			d.TTL -= movedMark
		}
		r.Bits(&d.HadTTL, &d.First)
		x.Deaths = append(x.Deaths, d)
	}
	return x
}
