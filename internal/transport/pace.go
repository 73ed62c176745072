package transport

import "time"

const (
	// gatherTime is how much of a fast stream one read should bring.
	gatherTime = 500 * time.Microsecond
	// gatherLimit ends a wait for bytes that do not come. Go's timers are no finer.
	gatherLimit = time.Millisecond
	// maxGatherBytes is well within a socket's buffer, so the sender is never held up.
	maxGatherBytes = 48 << 10

	// A stream is fast if it brings fastMessages in a samplePeriod: 20,000 a second.
	samplePeriod = 10 * time.Millisecond
	fastMessages = 200

	// After maxMisses waits in a row that were not filled, nothing is waited for during a restPeriod.
	maxMisses  = 3
	restPeriod = 100 * time.Millisecond
)

// pace decides how many bytes are worth waiting for. A client that makes a system
// call for each message would wake the reader for every few, and waking costs more
// than they do.
//
// A sender may be waiting for its own messages in a way that no frame shows. Its
// waits are then never filled, and so they stop.
type pace struct {
	since           time.Time // The start of the sample. During a rest it is yet to come.
	messages, bytes int
	want            int
	misses          int
}

// streamed notes a read of messages that nobody waits for.
func (p *pace) streamed(messages, bytes int, now time.Time) {
	if p.misses++; bytes >= p.want {
		p.misses = 0
	} else if p.misses == maxMisses {
		*p = pace{since: now.Add(restPeriod)}
	}
	if p.since.IsZero() {
		p.since = now
	}
	elapsed := now.Sub(p.since)
	if elapsed <= 0 {
		return
	}
	p.messages, p.bytes = p.messages+messages, p.bytes+bytes
	if elapsed < samplePeriod {
		return
	}
	if p.want = 0; time.Duration(p.messages)*samplePeriod >= fastMessages*elapsed {
		p.want = int(min(time.Duration(p.bytes)*gatherTime/elapsed, maxGatherBytes))
	}
	p.since, p.messages, p.bytes = now, 0, 0
}

// interrupted notes a read of something that should not have been kept waiting.
func (p *pace) interrupted(now time.Time) {
	if p.want > 0 {
		*p = pace{since: now.Add(restPeriod)}
	} else if p.messages > 0 {
		*p = pace{}
	}
}
