package bench

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// counts are a run's totals so far.
type counts struct{ sent, confirmed, received, repeated int64 }

// tally is what a run's connections share: the totals, the window that they
// imply, and the latencies. Each connection visits it once for a batch.
type tally struct {
	options *Options
	run     uint32
	began   time.Time

	mu        sync.Mutex
	moved     sync.Cond     // Wakes producers that wait for the window.
	complete  chan struct{} // Closed when nothing more is to be sent and nothing is due.
	counts    counts
	stopped   bool // Producers may send no more.
	completed bool
	seen      seen
	recent    *hdrhistogram.Histogram
}

func newTally(o *Options, run uint32) *tally {
	t := &tally{options: o, run: run, began: time.Now(), complete: make(chan struct{}), recent: newHistogram()}
	t.moved.L = &t.mu
	return t
}

func (t *tally) now() time.Duration { return time.Since(t.began) }

// due returns how many messages have yet to be confirmed or received.
func (t *tally) due() int64 {
	switch o, c := t.options, t.counts; {
	case o.Mode == Drain:
		return o.Count - c.received
	case o.Mode == Fill:
		return c.sent - c.confirmed
	case o.Durable:
		return c.sent - min(c.confirmed, c.received)
	default:
		return c.sent - c.received
	}
}

// reserve waits for room in the window and takes up to most of it. It returns
// 0 when there is nothing more to send.
func (t *tally) reserve(most int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	for !t.stopped {
		n := min(int64(most), int64(t.options.InFlight)-t.due())
		if n <= 0 {
			t.moved.Wait()
			continue
		}
		if left := t.options.Count - t.counts.sent; t.options.Mode == Fill && n >= left {
			n, t.stopped = left, true
		}
		t.counts.sent += n
		return int(n)
	}
	return 0
}

func (t *tally) confirm(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.confirmed += int64(n)
	t.changed()
}

// receive records messages that have just arrived, and returns how many of
// them the run wants. Only those may be acknowledged.
func (t *tally) receive(batch []stamp) (wanted int, err error) {
	now := t.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.changed()
	draining := t.options.Mode == Drain
	for i, m := range batch {
		switch {
		case draining && t.due() == 0:
			return i, nil
		case m.producer == probeProducer:
		case !draining && m.run != t.run:
			return i, errForeign
		case !t.seen.add(m):
			t.counts.repeated++
		case draining: // The stamp's time is on another run's clock.
			t.counts.received++
		default:
			t.counts.received++
			if err := t.recent.RecordValue(min((now - m.sent).Microseconds(), maxLatencyMicros)); err != nil {
				return i, err
			}
		}
	}
	return len(batch), nil
}

// stop lets producers send no more.
func (t *tally) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	t.changed()
}

func (t *tally) changed() {
	t.moved.Broadcast()
	if !t.completed && t.due() <= 0 && (t.stopped || t.options.Mode == Drain) {
		t.completed = true
		close(t.complete)
	}
}

// reading is the tally at one moment.
type reading struct {
	counts
	due       int64
	at        time.Duration
	latencies *hdrhistogram.Histogram // Since the reading before.
}

func (t *tally) read() reading {
	fresh := newHistogram()
	t.mu.Lock()
	defer t.mu.Unlock()
	r := reading{counts: t.counts, due: t.due(), at: t.now(), latencies: t.recent}
	t.recent = fresh
	return r
}
