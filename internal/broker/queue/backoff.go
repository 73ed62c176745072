package queue

import (
	"math"
	"math/rand/v2"
	"time"
)

// Backoff is how long an entry that a consumer gave back waits before it is offered again.
type Backoff struct {
	Millis, MaxMillis int64
	Factor            float64 // By which each wait is longer than the last.
	Spread            float64 // From 0 to 1: the share by which a wait may be longer or shorter, at random.
}

func (b *Backoff) after(deliveries uint32) time.Duration {
	millis := float64(b.Millis) * math.Pow(b.Factor, float64(deliveries-1))
	millis = min(millis, float64(b.MaxMillis))
	return time.Duration(min(millis*(1+b.Spread*(2*rand.Float64()-1)), float64(b.MaxMillis), math.MaxInt64/2e6) * float64(time.Millisecond))
}

// backOff keeps an entry out, as if a consumer still had it. It keeps its place
// in the store, so a restart only cuts the wait short.
func (q *Queue) backOff(e Entry) {
	q.countOut(&e, 1)
	time.AfterFunc(q.cfg.Backoff.after(e.Deliveries), func() { q.Settle(nil, []Entry{e}, Untouched) })
}
