package federation

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// rateSeconds is how far back a rate looks.
const rateSeconds = 5

// gauge holds a worker's figures. It is safe for concurrent use.
type gauge struct {
	ready, onTheWay atomic.Int64
	repeats         atomic.Uint64

	mu          sync.Mutex
	forwarded   uint64
	remaining   int64
	seconds     [rateSeconds]second
	held        string
	idle        string
	blocked     func() string
	exactlyOnce bool
}

type second struct {
	at    int64
	count int
}

func (g *gauge) count(forwarded int, remaining int64) {
	now := time.Now().Unix()
	g.mu.Lock()
	defer g.mu.Unlock()
	s := &g.seconds[now%rateSeconds]
	if s.at != now {
		*s = second{at: now}
	}
	s.count += forwarded
	g.forwarded, g.remaining = g.forwarded+uint64(forwarded), remaining
}

// hold says why the mover takes nothing, if it does not.
func (g *gauge) hold(why string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = why
}

// setIdle says why nothing comes to the mover, if that is known.
func (g *gauge) setIdle(why string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.idle = why
}

// follow names what to ask about the destination, as a mover that is stuck in a write cannot tell.
func (g *gauge) follow(blocked func() string, exactlyOnce bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.blocked, g.exactlyOnce = blocked, exactlyOnce
}

func (g *gauge) read() (t Traffic, blocked bool, remaining int64) {
	now := time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	t = Traffic{Forwarded: g.forwarded, Repeats: g.repeats.Load(), Backlog: g.ready.Load() + g.onTheWay.Load(), ExactlyOnce: g.exactlyOnce}
	for _, s := range g.seconds {
		if now.Unix()-s.at < rateSeconds {
			t.Rate += float64(s.count)
		}
	}
	t.Rate /= rateSeconds - 1 + float64(now.Nanosecond())/float64(time.Second)
	if g.blocked != nil {
		why := g.blocked()
		t.Waiting, blocked = cmp.Or(why, g.held, g.idle), why != ""
	}
	return t, blocked, g.remaining
}
