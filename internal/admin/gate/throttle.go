package gate

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

const (
	freeFailures = 3  // For one name from one source.
	freeNames    = 20 // That one source may fail with.
	firstDelay   = 100 * time.Millisecond
	maxDelay     = 2 * time.Second
	// maxWait bounds the wait behind other attempts. None is ever turned away, so
	// the right password works even from a guesser's own address.
	maxWait = 5 * time.Second

	// A record lasts for one or two generations after its last use.
	generationAge     = 10 * time.Minute
	generationRecords = 16 << 10
)

// throttle spaces out the logins of a source that has been wrong. It counts by
// source and name together, so one source's failures never delay another's.
type throttle struct {
	mu           sync.Mutex
	young, old   map[subject]record
	youngStarted time.Time
}

// subject is a name at a source or, with a zero hash, the source as a whole.
type subject struct {
	source   netip.Addr
	nameHash uint64
}

type record struct {
	failures int  // For a whole source: the names that have failed.
	proven   bool // This name has logged in from this source.
	nextTurn time.Time
}

var nameSeed = maphash.MakeSeed()

func named(source netip.Addr, name string) subject {
	return subject{source, maphash.String(nameSeed, name) | 1}
}

// turn returns how long an attempt must wait before its password is checked.
func (t *throttle) turn(source netip.Addr, name string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	who := named(source, name)
	wait := t.reserve(who, freeFailures)
	if !t.find(who).proven {
		wait = max(wait, t.reserve(subject{source: source}, freeNames))
	}
	return wait
}

func (t *throttle) reserve(who subject, free int) time.Duration {
	r := t.find(who)
	if r.failures < free {
		return 0
	}
	const maxDoublings = 16
	now := time.Now()
	delay := min(firstDelay<<min(r.failures-free, maxDoublings), maxDelay)
	wait := min(max(r.nextTurn.Sub(now), 0)+delay, maxWait)
	r.nextTurn = now.Add(wait)
	t.young[who] = r
	return wait
}

func (t *throttle) record(source netip.Addr, name string, succeeded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	who := named(source, name)
	r := t.find(who)
	if succeeded {
		t.young[who] = record{proven: true}
		return
	}
	if r.failures == 0 && !r.proven {
		whole := t.find(subject{source: source})
		whole.failures++
		t.young[subject{source: source}] = whole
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
