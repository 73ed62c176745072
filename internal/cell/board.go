package cell

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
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
	return &board{known: view{node: node, heard: map[string]report{node: own}}, changed: make(chan struct{}), since: time.Now()}
}

func (b *board) view() view {
	b.mu.Lock()
	defer b.mu.Unlock()
	v := b.known
	v.heard = maps.Clone(v.heard)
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

func (b *board) setRoster(r roster)         { b.change(func() { b.known.roster = r }) }
func (b *board) hear(name string, r report) { b.change(func() { b.known.heard[name] = r }) }
func (b *board) forget(name string)         { b.change(func() { delete(b.known.heard, name) }) }
func (b *board) close()                     { b.change(func() { b.closed = true }) }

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

func (v view) whyNoLeader() error {
	own := v.own()
	if own.Holds != store.HoldsSingle {
		if leader, _ := v.serving(); leader != "" {
			return fmt.Errorf("node %s is not a member of the cell that %s leads; weft ctl cell add %[1]s=%[3]s makes it one", v.node, leader, own.Address)
		}
	}
	switch {
	case own.Fault != "":
		return fmt.Errorf("node %s reaches no leader, and cannot use its disk: %s", v.node, own.Fault)
	case own.ID == 0 && own.Damage != "":
		return fmt.Errorf("node %s reaches no leader, and needs one to replace its data: %s", v.node, own.Damage)
	case own.Holds != store.HoldsReplica:
		if _, err := v.founder(); err != nil {
			return err
		}
		return errors.New("the cell is being founded")
	}
	voters := v.roster.voters()
	var missing []string
	for _, s := range voters {
		if !v.present(s) {
			missing = append(missing, s.Name+" "+v.absence(s))
		}
	}
	if present := len(voters) - len(missing); len(voters) > 0 && present < majority(len(voters)) {
		return fmt.Errorf("the cell has no majority: node %s reaches %d of %d voters, and %d are needed (%s)",
			v.node, present, len(voters), majority(len(voters)), strings.Join(missing, "; "))
	}
	return errors.New("the cell is electing a leader")
}

// absence says why a seat's voter is not present, to follow its name.
func (v view) absence(s seat) string {
	switch r, heard := v.heard[s.Name]; {
	case !heard:
		return "does not answer"
	case v.foreign(r):
		return "has the data of another cell"
	case r.Holds == store.HoldsSingle:
		return "has a single broker's data"
	case r.Fault != "":
		return "cannot use its disk"
	case r.Damage != "":
		return "has damaged data"
	case r.ID == 0 && r.Candidate == s.Voter:
		return "is starting"
	case s.Voter == 0:
		return "is joining"
	}
	return "has lost its data"
}
