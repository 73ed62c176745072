package routing

import (
	"encoding/binary"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
)

// reader adds ids, flags and limits to the common decoder.
type reader struct{ binenc.Reader }

func newReader(b []byte) *reader { return &reader{binenc.NewReader(b)} }

func malformed(what string) error { return fmt.Errorf("%w: %s", ErrMalformed, what) }

// require fails unless a decoded value makes sense.
func (r *reader) require(ok bool, otherwise string) {
	if !ok {
		r.Fail(malformed(otherwise))
	}
}

func (r *reader) unread() int {
	ahead := r.Reader
	return len(ahead.Rest())
}

func (r *reader) flag() bool {
	b := r.Byte()
	r.require(b <= 1, "a flag that is neither 0 nor 1")
	return b == 1
}

func (r *reader) fixed() (v uint64) {
	for range 8 {
		v = v<<8 | uint64(r.Byte())
	}
	return v
}

func (r *reader) broker() BrokerID {
	id := BrokerID(r.fixed())
	r.require(id != 0, "broker id 0")
	return id
}

// limited returns n, or fails and returns 0 if that is past the limit.
func (r *reader) limited(n, limit int, what string) int {
	if n > limit {
		r.Fail(fmt.Errorf("%w: %d %s, limit %d", ErrLimit, n, what, limit))
		return 0
	}
	return n
}

func (r *reader) count(limit int, what string) int { return r.limited(r.Count(), limit, what) }

func (r *reader) bytes(limit int, what string) []byte {
	b := r.Bytes()
	return b[:r.limited(len(b), limit, what)]
}

func (r *reader) string(limit int, what string) string { return string(r.bytes(limit, what)) }

func appendFixed(dst []byte, v uint64) []byte { return binary.BigEndian.AppendUint64(dst, v) }

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendFlag(dst []byte, set bool) []byte { return append(dst, binenc.Bits(set)) }
