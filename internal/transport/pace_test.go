package transport

import (
	"testing"
	"time"
)

// sender plays a client against a pace for a second. It could send one message each
// gap, but stops once window of them are unread.
type sender struct {
	gap       time.Duration
	window    int
	syncEvery int // Reads.
}

func (s sender) play() (messages, reads int, stalled time.Duration) {
	const messageBytes = 300
	var p pace
	start := time.Unix(1, 0)
	for now := start; now.Sub(start) < time.Second; {
		wanted := max(1, (p.want+messageBytes-1)/messageBytes)
		n := min(wanted, s.window)
		took := time.Duration(n) * s.gap
		if n < wanted {
			stalled += gatherLimit - took
			took = gatherLimit
		}
		now, messages, reads = now.Add(took), messages+n, reads+1
		if s.syncEvery > 0 && reads%s.syncEvery == 0 {
			p.interrupted(now)
		} else {
			p.streamed(n, n*messageBytes, now)
		}
	}
	return messages, reads, stalled
}

func TestOnlyAFastOneWayStreamIsGathered(t *testing.T) {
	const fast = 10 * time.Microsecond
	for _, tc := range []struct {
		name       string
		sender     sender
		perRead    int
		maxStalled time.Duration
	}{
		{name: "a fast stream", sender: sender{gap: fast, window: 1000}, perRead: 33},
		{name: "5,000 a second", sender: sender{gap: 200 * time.Microsecond, window: 1000}, perRead: 1},
		{name: "a stream with requests in it", sender: sender{gap: fast, window: 1000, syncEvery: 500}, perRead: 1},
		{name: "one that awaits each message", sender: sender{gap: fast, window: 1}, perRead: 1, maxStalled: 30 * time.Millisecond},
		{name: "one with a small window", sender: sender{gap: fast, window: 20}, perRead: 1, maxStalled: 30 * time.Millisecond},
	} {
		t.Run(tc.name, func(t *testing.T) {
			messages, reads, stalled := tc.sender.play()
			if messages/reads != tc.perRead || stalled > tc.maxStalled {
				t.Errorf("%d messages took %d reads, and the sender was held up for %v", messages, reads, stalled)
			}
		})
	}
}
