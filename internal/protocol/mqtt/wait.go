package mqtt

import (
	"context"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/transport"
)

// This file holds the ways in which a connection's goroutine waits, and is woken.
// Most connections are idle, so what only a wait needs is made when that begins.

// interruption is how other goroutines end a connection.
type interruption struct {
	lock   sync.Mutex
	cause  error
	cancel context.CancelFunc // Of a wait for something other than the socket.
	// Zero if the connection never parks. The alarm stands in for its deadline while it does.
	ticket transport.Ticket
	alarm  *time.Timer
	ending bool // Its deadlines are now for its last words.
}

// abort starts to end the connection, and never blocks. The first cause counts.
func (c *conn) abort(cause error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.cause != nil || c.ending {
		return
	}
	_ = c.socket.SetReadDeadline(time.Now())
	if c.cause = cause; c.cancel != nil {
		c.cancel()
	}
	if c.ticket != 0 {
		c.server.lot.Wake(c.ticket)
	}
}

// parkAfterMillis is the pause between messages from which a connection counts as idle.
const parkAfterMillis = 250

// park has run called again when there is something to read. If it is true, the
// connection is no longer this goroutine's.
func (c *conn) park() bool {
	if c.ticket == 0 || !c.accepted || len(c.in.Bytes()) > 0 {
		return false
	}
	c.in.Release()
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.alarm != nil {
		c.alarm.Reset(c.silence)
	} else if c.silence > 0 {
		c.alarm = time.AfterFunc(c.silence, c.ring)
	}
	return c.cause == nil && c.server.lot.Park(c.ticket, c.socket, c.run)
}

func (c *conn) ring() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.server.lot.Wake(c.ticket)
}

func (c *conn) aborted() error {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.cause
}

func (c *conn) stopInterrupting() (cause error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.ending = true
	return c.cause
}

// readBy also reports an interruption, whose own deadline it may have replaced.
func (c *conn) readBy(at time.Time) error {
	if err := c.socket.SetReadDeadline(at); err != nil {
		return err
	}
	return c.aborted()
}

// await runs wait with a context that abort ends.
func (c *conn) await(wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.lock.Lock()
	if c.cancel = cancel; c.cause != nil {
		cancel()
	}
	c.lock.Unlock()
	return wait(ctx)
}

// pulse is never started, since a deadline keeps the keep-alive more exactly. It beats
// only in a pause, which stands in for the answers to the pings that are not read.
func (c *conn) pulse() *transport.Pulse { return transport.NewPulse(c.socket, c.out, pong) }

func (c *conn) pause(lifted <-chan struct{}) error {
	return c.await(func(ctx context.Context) error { return c.pulse().Pause(ctx, lifted) })
}

// owe counts a reply that went into a full buffer.
func (c *conn) owe(bytes int) {
	if c.out.Buffered() < transport.FullBytes {
		return
	}
	if c.debt.Load() == nil {
		c.debt.CompareAndSwap(nil, transport.NewDebt(c.out, c.pulse()))
	}
	c.debt.Load().Add(bytes)
}

// awaitDebt holds back a client that asks for much and reads nothing.
func (c *conn) awaitDebt() error {
	debt := c.debt.Load()
	if debt == nil || c.out.Buffered() < transport.FullBytes {
		return nil
	}
	return c.await(func(ctx context.Context) error { return debt.Await(ctx, c.flush) })
}
