package cell

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/store"
)

// lease is how long a leader may speak to clients after it asked its majority. A
// follower that answered votes for nobody else for electionTicks, less one.
const lease = (electionTicks - 2) * tickInterval

var processStart = time.Now()

// sinceStart reads the monotonic clock, which goes on while the process is stopped.
func sinceStart() time.Duration { return time.Since(processStart) }

// Reign is one period in which this node runs the broker.
type Reign struct {
	// Store is for the broker. The cell closes it, after Options.Lead has returned.
	Store *store.Store
	Term  uint64

	number  uint64
	board   *board
	commits *store.Reign

	leaseEnd     atomic.Int64 // By sinceStart.
	ending, lost chan struct{}

	mu      sync.Mutex
	renewed chan struct{} // Made by whoever waits for the lease.
}

// Ready says that clients may be sent here.
func (r *Reign) Ready() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !chans.IsClosed(r.ending) {
		r.board.update(func(own *report) { own.Reign = r.number })
	}
}

// Ending is closed when the broker must close. Commits still work unless Lost is closed too.
func (r *Reign) Ending() <-chan struct{} { return r.ending }

// Lost is closed when another node may lead. Commits then fail with store.ErrClosed
// though they may have taken effect, so nobody may be told anything more.
func (r *Reign) Lost() <-chan struct{} { return r.lost }

// Holds reports whether no other node can be leading. It is cheap enough for each write.
func (r *Reign) Holds() bool { return int64(sinceStart()) < r.leaseEnd.Load() }

// Hold waits until Holds, and reports false if the reign is lost first.
func (r *Reign) Hold() bool {
	for !r.Holds() {
		r.mu.Lock()
		if r.renewed == nil {
			r.renewed = make(chan struct{})
		}
		renewed := r.renewed
		r.mu.Unlock()
		if r.Holds() {
			break
		}
		select {
		case <-renewed:
		case <-r.lost:
			return false
		}
	}
	return true
}

func (r *Reign) renew(asked time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if chans.IsClosed(r.lost) {
		return
	}
	r.leaseEnd.Store(max(r.leaseEnd.Load(), int64(asked+lease)))
	if r.renewed != nil {
		close(r.renewed)
		r.renewed = nil
	}
}

// wind asks the broker to close.
func (r *Reign) wind() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.windLocked()
}

func (r *Reign) windLocked() {
	if !chans.IsClosed(r.ending) {
		close(r.ending)
	}
}

// lose silences the broker before any of its commits fails.
func (r *Reign) lose() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if chans.IsClosed(r.lost) {
		return
	}
	r.leaseEnd.Store(0)
	r.board.update(func(own *report) { own.Reign = 0 })
	close(r.lost)
	r.windLocked()
	r.commits.Abort()
}
