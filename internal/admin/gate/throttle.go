package gate

import (
	"context"
	"errors"
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

const (
	freeFailures = 3  // For one name from one source.
	freeNames    = 20 // That one source may fail with.
	freeSources  = 20 // That one name may fail from.
	firstDelay   = 100 * time.Millisecond
	maxDelay     = 2 * time.Second

	// A line moves faster to get its last attempt checked within lineTime, but never
	// faster than minSpacing: that is all that guessing in parallel gains.
	lineTime   = 10 * time.Second
	minSpacing = 250 * time.Millisecond
	maxLine    = 512 // More than a listener has connections.

	// A record lasts for one or two generations after its last use.
	generationAge     = 10 * time.Minute
	generationRecords = 16 << 10
)

var errLineFull = errors.New("too many logins are waiting")

// throttle makes suspect logins stand in line, and checks them one at a time. The
// right password waits like any other, but it is never turned away for others' failures.
type throttle struct {
	mu           sync.Mutex
	young, old   map[subject]record
	youngStarted time.Time
	lines        map[subject]*line // Only those that someone stands in.
}

// subject is a name at a source. Without one of the two, it is the other as a whole.
type subject struct {
	source   netip.Addr
	nameHash uint64
	anywhere bool
}

func (s subject) wholeSource() subject { return subject{source: s.source} }
func (s subject) wholeName() subject   { return subject{nameHash: s.nameHash, anywhere: true} }

type record struct {
	failures int  // For a whole source, the names that have failed; for a whole name, the sources.
	proven   bool // This name has logged in from this source.
}

type line struct {
	head    chan struct{} // Full while someone is at the head.
	waiting int
}

var nameSeed = maphash.MakeSeed()

func named(source netip.Addr, name string) subject {
	return subject{source: source, nameHash: maphash.String(nameSeed, name) | 1}
}

// delays returns how long an attempt is held in its source's line, and in its name's.
func (t *throttle) delays(who subject) (bySource, byName time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.find(who)
	bySource = delayAfter(own.failures - freeFailures)
	if own.proven {
		return bySource, 0
	}
	if !who.source.IsLoopback() { // The broker's own machine stays a way in.
		byName = delayAfter(t.find(who.wholeName()).failures - freeSources)
	}
	return max(bySource, delayAfter(t.find(who.wholeSource()).failures-freeNames)), byName
}

func delayAfter(excess int) time.Duration {
	const maxDoublings = 16
	if excess < 0 {
		return 0
	}
	return min(firstDelay<<min(excess, maxDoublings), maxDelay)
}

// stand returns once the attempt has been at the head of a line for delay. One
// whose client hangs up leaves the line, so it costs those behind it nothing more.
func (t *throttle) stand(ctx context.Context, in subject, delay time.Duration) error {
	if delay == 0 {
		return nil
	}
	l, length := t.join(in)
	defer t.leave(in, l)
	if length > maxLine {
		return errLineFull
	}
	select {
	case l.head <- struct{}{}:
		defer func() { <-l.head }()
	case <-ctx.Done():
		return ctx.Err()
	}
	t.mu.Lock()
	if length = max(length, l.waiting); length > 1 {
		delay = max(min(delay, lineTime/time.Duration(length)), minSpacing)
	}
	t.mu.Unlock()
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *throttle) join(in subject) (l *line, length int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[subject]*line{}
	}
	if l = t.lines[in]; l == nil {
		l = &line{head: make(chan struct{}, 1)}
		t.lines[in] = l
	}
	l.waiting++
	return l, l.waiting
}

func (t *throttle) leave(in subject, l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.waiting--; l.waiting == 0 {
		delete(t.lines, in)
	}
}

func (t *throttle) record(who subject, succeeded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.find(who)
	if succeeded {
		if r.proven = true; t.lines[who.wholeSource()] == nil { // Or each login would give a guesser beside it a fresh start.
			r.failures = 0
		}
		t.young[who] = r
		return
	}
	if r.failures == 0 && !r.proven {
		for _, whole := range []subject{who.wholeSource(), who.wholeName()} {
			failures := t.find(whole).failures
			t.young[whole] = record{failures: failures + 1}
		}
	}
	r.failures++
	t.young[who] = r
}

func (t *throttle) find(who subject) record {
	if age := time.Since(t.youngStarted); age >= generationAge || len(t.young) >= generationRecords {
		t.young, t.old, t.youngStarted = map[subject]record{}, t.young, time.Now()
		if age >= 2*generationAge {
			t.old = nil
		}
	}
	if r, ok := t.young[who]; ok {
		return r
	}
	return t.old[who]
}
