package transport

import (
	"context"
	"errors"
	"net"
	"sync"
)

// ErrFenced is the error of a write that came after a Fence's lease was lost.
var ErrFenced = errors.New("this node no longer leads")

// Lease is the right to speak for a broker. Once lost it does not come back.
type Lease interface {
	// Holds is called for every write, and must be cheap.
	Holds() bool
	// Hold waits until the lease holds, and returns false if it is lost instead.
	Hold() bool
	// Lost is closed once it is.
	Lost() <-chan struct{}
}

// Fence lets a set of connections be written to only under a lease.
//
// A write waits while the lease is in doubt. When it is lost, every connection is
// cut: what its protocol still writes goes nowhere, and its peer gets at most the
// farewell that was set beforehand.
type Fence struct {
	lease Lease
	lost  func() (reason string)
	once  sync.Once

	mu    sync.Mutex
	conns map[*fenced]struct{} // Nil once cut.
}

// NewFence returns a fence with no connections. lost is called once, before any
// is cut, and returns what their peers are told. It must not wait for a connection to close.
func NewFence(lease Lease, lost func() (reason string)) *Fence {
	return &Fence{lease: lease, lost: lost, conns: map[*fenced]struct{}{}}
}

// Wrap puts conn behind the fence. The result must be closed.
func (f *Fence) Wrap(conn net.Conn) net.Conn { return f.add(conn, false) }

// Serve runs serve with conn behind the fence, and then closes it. Unlike Wrap it
// allows a farewell, for which it may linger after serve has returned.
func (f *Fence) Serve(conn net.Conn, serve func(net.Conn)) {
	c := f.add(conn, true)
	defer c.finish()
	serve(c)
}

// Dial opens a TCP connection behind the fence.
func (f *Fence) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return f.Wrap(conn), nil
}

// Cut is for when the lease is lost. It interrupts every read and write, and does not wait.
func (f *Fence) Cut() {
	f.once.Do(func() {
		// Held throughout: a protocol that lost has dismissed must not close its connection before the farewell.
		f.mu.Lock()
		defer f.mu.Unlock()
		reason := f.lost()
		for c := range f.conns {
			c.cut(reason)
		}
		f.conns = nil
	})
}

func (f *Fence) add(conn net.Conn, lingers bool) *fenced {
	c := &fenced{Conn: conn, fence: f, lingers: lingers}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conns == nil {
		c.cut("")
	} else {
		f.conns[c] = struct{}{}
	}
	return c
}

func (f *Fence) remove(c *fenced) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.conns, c)
}
