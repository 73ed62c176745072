package cell

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/store"
)

// reasonDelay is how long a node is without a leader before its log says why.
const reasonDelay = 2 * time.Second

// Route says where clients go.
type Route struct {
	Leader string // "" if no leader serves clients.
	Local  bool   // This node is the leader.
	Err    error  // Why there is none.
	// Changed is closed when clients no longer go to this reign, or when one appears.
	Changed <-chan struct{}
}

// whyNotLocal is for a node that has just lost its reign, and may have heard of the next already.
func (r Route) whyNotLocal() error {
	return cmp.Or(r.Err, fmt.Errorf("node %s has taken over", r.Leader))
}

// Route returns where clients go now.
func (c *Cell) Route() Route { return c.board.route() }

// destination tells one reign from every other.
type destination struct {
	leader      string
	term, reign uint64
}

// board is where a node's goroutines post what they know of the cell.
type board struct {
	mu      sync.Mutex
	known   view
	closed  bool
	current destination
	changed chan struct{} // Closed and replaced when current changes.
	since   time.Time     // When it did.
	logged  string
}

func newBoard(node string, own report) *board {
	return &board{known: view{node: node, heard: map[string]report{node: own}, missed: map[string]string{}}, changed: make(chan struct{}), since: time.Now()}
}

func (b *board) view() view {
	b.mu.Lock()
	defer b.mu.Unlock()
	v := b.known
	v.heard, v.missed = maps.Clone(v.heard), maps.Clone(v.missed)
	return v
}

// own returns the node's report, and a channel that is closed when it should be sent anew at once.
func (b *board) own() (report, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.known.own(), b.changed
}

func (b *board) change(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
	if now := b.destination(); now != b.current {
		close(b.changed)
		b.current, b.changed, b.since = now, make(chan struct{}), time.Now()
	}
}

func (b *board) update(f func(own *report)) {
	b.change(func() {
		own := b.known.own()
		f(&own)
		b.known.heard[b.known.node] = own
	})
}

func (b *board) setRoster(r roster) { b.change(func() { b.known.roster = r }) }
func (b *board) close()             { b.change(func() { b.closed = true }) }

func (b *board) hear(name string, r report) {
	b.change(func() {
		b.known.heard[name] = r
		delete(b.known.missed, name)
	})
}

func (b *board) miss(name, reason string) {
	b.change(func() {
		b.known.missed[name] = reason
		delete(b.known.heard, name)
	})
}

func (b *board) destination() destination {
	if b.closed {
		return destination{reign: 1} // Not the zero value, so that those who wait for a leader hear of it.
	}
	leader, said := b.known.serving()
	if _, seated := (roster{Seats: said.Seats}).seat(b.known.node); !seated || b.known.own().Holds == store.HoldsSingle {
		return destination{}
	}
	return destination{leader: leader, term: said.Term, reign: said.Reign}
}

func (b *board) route() Route {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := Route{Leader: b.current.leader, Local: b.current.leader == b.known.node, Changed: b.changed}
	if b.closed {
		r.Err = errStopping
	} else if r.Leader == "" {
		r.Err = b.known.whyNoLeader()
	}
	return r
}

// logReason logs who leads or, after a while, why nobody does, unless it has already.
func (b *board) logReason(logger *slog.Logger) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current.leader != "" {
		if now := fmt.Sprint(b.current); now != b.logged {
			b.logged = now
			logger.Info("the cell has a leader", "leader", b.current.leader, "term", b.current.term)
		}
	} else if time.Since(b.since) > reasonDelay {
		if now := b.known.whyNoLeader().Error(); now != b.logged {
			b.logged = now
			logger.Warn("this node serves no clients", "reason", now)
		}
	}
}
