package transport

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/chans"
)

const (
	// farewellTimeout is how long a peer has to take a farewell, and again to hang up.
	farewellTimeout = time.Second
	// alertTimeout is how long closing may wait to send TLS's last alert.
	alertTimeout = 100 * time.Millisecond
)

// SetFarewell gives a connection the frame with which to say why it was cut by a
// Fence. Every write from now on must be whole frames. The frame must say nothing of
// the outcome of any request. It has no effect on a connection that is not fenced.
func SetFarewell(conn net.Conn, frame func(reason string) []byte) {
	if c, ok := conn.(*fenced); ok && c.lingers {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.farewell = frame
	}
}

// fenced is a connection behind a Fence. Inbound and Outbound reach through it to the socket.
type fenced struct {
	net.Conn
	fence   *Fence
	lingers bool

	writing sync.Mutex
	torn    bool // A write failed, perhaps in the middle of a frame.

	mu       sync.Mutex
	farewell func(reason string) []byte
	parted   chan struct{} // Not nil once cut, and closed when the last byte has been written.
}

// beginWrite waits for the lease. Unless it fails, endWrite must follow.
func (c *fenced) beginWrite() error {
	c.writing.Lock()
	if lease := c.fence.lease; lease.Holds() || lease.Hold() {
		return nil
	}
	c.writing.Unlock()
	c.fence.Cut() // Before the caller closes the connection, which would leave no farewell.
	return ErrFenced
}

func (c *fenced) endWrite(err error) {
	c.torn = c.torn || err != nil
	c.writing.Unlock()
}

func (c *fenced) Write(b []byte) (int, error) {
	if err := c.beginWrite(); err != nil {
		return 0, err
	}
	n, err := c.Conn.Write(b)
	c.endWrite(err)
	return n, err
}

func (c *fenced) CloseWrite() error {
	if err := c.beginWrite(); err != nil {
		return err
	}
	err := CloseWrite(c.Conn)
	c.endWrite(err)
	return err
}

// ConnectionState is zero if the connection is plain.
func (c *fenced) ConnectionState() tls.ConnectionState { return TLSState(c.Conn) }

func (c *fenced) SetDeadline(t time.Time) error     { return c.unlessCut(net.Conn.SetDeadline, t) }
func (c *fenced) SetReadDeadline(t time.Time) error { return c.unlessCut(net.Conn.SetReadDeadline, t) }
func (c *fenced) SetWriteDeadline(t time.Time) error {
	return c.unlessCut(net.Conn.SetWriteDeadline, t)
}

func (c *fenced) unlessCut(set func(net.Conn, time.Time) error, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.parted != nil {
		return ErrFenced
	}
	return set(c.Conn, t)
}

func (c *fenced) parting() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.parted
}

// Close leaves a connection that was cut to whoever says its farewell.
func (c *fenced) Close() error {
	if chans.IsClosed(c.fence.lease.Lost()) { // A protocol can notice that before the fence does.
		c.fence.Cut()
	}
	if c.fence.remove(c); c.parting() != nil {
		return nil
	}
	if _, secure := c.Conn.(*tls.Conn); secure {
		defer time.AfterFunc(alertTimeout, c.abort).Stop()
	}
	return c.Conn.Close()
}

// abort closes the socket, and writes nothing.
func (c *fenced) abort() { _ = SocketOf(c.Conn).Close() }

func (c *fenced) cut(reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	farewell, parted := c.farewell, make(chan struct{})
	c.parted = parted
	_ = c.Conn.SetDeadline(time.Now())
	go func() {
		defer close(parted)
		if farewell == nil || !c.sayLast(farewell(reason)) {
			c.abort()
		}
	}()
}

func (c *fenced) sayLast(frame []byte) (said bool) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.torn || c.Conn.SetWriteDeadline(time.Now().Add(farewellTimeout)) != nil {
		return false
	}
	_, err := c.Conn.Write(frame)
	return err == nil && CloseWrite(c.Conn) == nil
}

// finish closes the connection. After a farewell it reads on for a moment, since closing
// with bytes unread would reset the connection, and the peer might never see why.
func (c *fenced) finish() {
	_ = c.Close()
	if parted := c.parting(); parted != nil {
		<-parted
		if c.Conn.SetReadDeadline(time.Now().Add(farewellTimeout)) == nil {
			_, _ = io.Copy(io.Discard, c.Conn)
		}
		c.abort()
	}
}
