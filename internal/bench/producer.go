package bench

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	// batchBytes is about how much a producer hands to its client at once.
	batchBytes = 128 << 10
	// preciseNap is the longest wait left to napPrecisely, which cannot be interrupted.
	preciseNap = 2 * time.Millisecond
)

// peer is one connection to the broker. It reports to the run's tally from a
// goroutine of its own, and ends the run if it fails.
type peer interface {
	// finish sends what is owed, and waits for the broker to agree to close.
	finish() error
}

// publisher is a producer's connection.
type publisher interface {
	peer
	// publish sends n messages, numbered upward from first.
	publish(first stamp, n int) error
}

func batchMessages(o *Options) int { return min(o.InFlight, max(1, batchBytes/o.BodyBytes)) }

// newBody returns bytes that no broker or file system can compress.
func newBody(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body) // It never fails.
	return body
}

// produce sends as the window and the rate allow, until the tally stops it.
func produce(ctx context.Context, t *tally, index int, p publisher) error {
	next := stamp{run: t.run, producer: uint16(index)}
	pace := newSchedule(t.options, index, t.now())
	for ctx.Err() == nil {
		most := batchMessages(t.options)
		if t.options.Rate > 0 {
			due, wait := pace.due(t.now(), next.number)
			if due == 0 {
				if !nap(ctx, t, wait) {
					break
				}
				continue
			}
			most = min(most, due)
		}
		n := t.reserve(most)
		if n == 0 {
			break
		}
		next.sent = t.now()
		if err := p.publish(next, n); err != nil {
			return err
		}
		next.number += uint64(n)
	}
	return nil
}

// nap waits for at most d, and reports whether the run goes on.
func nap(ctx context.Context, t *tally, d time.Duration) bool {
	if d <= preciseNap {
		napPrecisely(d)
		return true
	}
	select {
	case <-time.After(d - preciseNap):
		return true
	case <-t.complete:
	case <-ctx.Done():
	}
	return false
}

// schedule gives each of a producer's messages a fixed time, so that lateness
// does not add up. Producers take turns.
type schedule struct {
	first    time.Duration
	interval float64 // Nanoseconds.
}

func newSchedule(o *Options, producer int, now time.Duration) schedule {
	turn := float64(time.Second) / float64(max(o.Rate, 1))
	return schedule{first: now + time.Duration(turn*float64(producer)), interval: turn * float64(o.Producers)}
}

// due returns how many more messages should have left by now or, if none, how
// long it is until the next.
func (s schedule) due(now time.Duration, sent uint64) (n int, wait time.Duration) {
	late := now - s.first - time.Duration(float64(sent)*s.interval)
	if late < 0 {
		return 0, -late
	}
	return 1 + int(float64(late)/s.interval), 0
}
