package pass

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/cell"
)

const (
	// Patience is how long a client waits for a leader.
	Patience = 3 * time.Second
	// Hopeless is how long a node has been without a leader when clients no longer wait.
	Hopeless = 10 * time.Second
	// Grace is how long the last words of a leader have to arrive once it has been replaced.
	Grace = 500 * time.Millisecond

	retryPause = 50 * time.Millisecond
)

var errStopping = errors.New("this node of the cell is stopping")

// Cell is what a Router needs of a *cell.Cell.
type Cell interface {
	Route() cell.Route
	Dial(ctx context.Context, node string) (net.Conn, error)
}

// Router finds the broker for each client of one node. It is safe for concurrent use.
type Router struct {
	cell     Cell
	local    Admit
	open     context.Context
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu         sync.Mutex
	period     period
	leaderless time.Time // Since when. Zero while there is a leader.
}

// period is the time for which one route holds.
type period struct {
	number  uint64
	changed <-chan struct{}
	ctx     context.Context // Ends with it, so that no connection needs a goroutine to watch.
	end     context.CancelFunc
}

// NewRouter returns a router that gives clients to local while this node leads.
func NewRouter(c Cell, local Admit) *Router {
	r := &Router{cell: c, local: local}
	r.open, r.stop = context.WithCancel(context.Background())
	r.watching.Go(func() {
		for r.open.Err() == nil {
			route, _, _ := r.look()
			select {
			case <-route.Changed:
			case <-r.open.Done():
			}
		}
	})
	return r
}

// Close turns away all further clients, and ends within Grace those that were passed on.
func (r *Router) Close() {
	r.stop()
	r.watching.Wait()
}

// look returns the route as it is now, and whether it is worth waiting for another.
func (r *Router) look() (_ cell.Route, _ period, hopeful bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	route := r.cell.Route()
	if p := &r.period; p.end == nil || p.changed != route.Changed {
		if p.end != nil {
			p.end()
		}
		p.number, p.changed = p.number+1, route.Changed
		p.ctx, p.end = context.WithCancel(r.open)
	}
	if route.Leader != "" {
		r.leaderless = time.Time{}
	} else if r.leaderless.IsZero() {
		r.leaderless = time.Now()
	}
	return route, r.period, route.Leader != "" || time.Since(r.leaderless) < Hopeless
}

// Serve gives a client's connection to the leader, and returns when it has ended. After
// an error nothing has been read or written, and the error is fit to show to the client.
func (r *Router) Serve(ctx context.Context, conn net.Conn, c Client) error {
	w, err := r.find(ctx, c)
	switch {
	case err != nil:
	case w.serve != nil:
		w.serve(conn)
	default:
		defer w.atEnd(func() { abort(conn, w.leader) })()
		pipe(conn, w.leader)
	}
	return err
}

// way is where a client has been taken: by this node's broker, or by another's.
type way struct {
	serve  func(net.Conn)
	leader net.Conn
	during context.Context
}

// atEnd has f called a Grace after the route has changed, unless stop comes before the change.
func (w way) atEnd(f func()) (stop func() bool) {
	return context.AfterFunc(w.during, func() { time.AfterFunc(Grace, f) })
}

func (r *Router) find(ctx context.Context, c Client) (way, error) {
	for deadline := time.Now().Add(Patience); ; {
		route, p, hopeful := r.look()
		w, err := r.try(route, p, c)
		_, final := errors.AsType[refusal](err)
		pause := time.Until(deadline)
		if err == nil || final || !hopeful || pause <= 0 {
			return w, err
		}
		if route.Leader != "" {
			pause = min(pause, retryPause)
		}
		select {
		case <-time.After(pause):
		case <-p.ctx.Done():
		case <-ctx.Done():
			return way{}, errStopping
		}
	}
}

func (r *Router) try(route cell.Route, p period, c Client) (w way, err error) {
	switch {
	case r.open.Err() != nil:
		return w, refusal{errStopping}
	case route.Leader == "":
		return w, route.Err
	case route.Local:
		if w.serve, err = r.local(c); err != nil && !errors.Is(err, ErrNotLeading) {
			err = refusal{err}
		}
		return w, err
	}
	ctx, cancel := context.WithTimeout(p.ctx, offerTimeout)
	defer cancel()
	conn, err := r.cell.Dial(ctx, route.Leader)
	if err == nil {
		if err = offer(ctx, conn, c); err != nil {
			abort(conn)
		}
	}
	if _, final := errors.AsType[refusal](err); err == nil || final || errors.Is(err, ErrNotLeading) {
		return way{leader: conn, during: p.ctx}, err
	}
	// The cause is nothing that a client can act on, and the cell logs its own troubles.
	return w, fmt.Errorf("this node cannot reach the cell's leader, %s", route.Leader)
}
