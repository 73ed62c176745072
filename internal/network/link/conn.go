package link

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/transport"
)

const (
	// HeartbeatInterval is how often each end shows that it is alive.
	HeartbeatInterval = 2 * time.Second
	// SilenceTimeout is how long a link may go without a byte from its peer.
	SilenceTimeout = 8 * time.Second
	// DefaultMaxBufferedBytes leaves room for the largest frame and as much again.
	DefaultMaxBufferedBytes = 2 * MaxFrameBytes

	// goodbyeTimeout is how long a closing link waits for the peer to read why.
	goodbyeTimeout = 500 * time.Millisecond
)

var (
	// ErrSilent reports a peer that has sent nothing for SilenceTimeout.
	ErrSilent = fmt.Errorf("the peer has been silent for %v", SilenceTimeout)
	// ErrBufferFull reports a peer that has fallen too far behind in reading.
	ErrBufferFull = errors.New("too much is waiting to be sent")
)

// Conn is one link. Its fields never change. Its methods are safe from any
// goroutine, never wait for the network and never call the Handler.
type Conn struct {
	// ID is the same at both ends.
	ID       routing.LinkID
	Peer     routing.BrokerID
	PeerName string
	// Key is that of the Target if this end dialled, and empty if it accepted.
	Key string
	// User is whom the peer logged in as, or nil if this end dialled or the peer
	// has proved the cluster login.
	User *auth.User

	endpoint   *Endpoint
	peer       identity
	terms      string
	cluster    Credentials    // What the peer proved, if it dialled as one of the cluster.
	ofCluster  bool           // Both ends have proved the cluster login.
	awaited    sync.Map       // Of echoes: a channel for each word.
	introduced []Introduction // Guarded by the endpoint's lock.
	ended      chan struct{}
	side       Side   // May be nil.
	aside      []byte // The part of its next message that has come.

	socket      net.Conn
	out         *transport.Outbound
	maxBuffered int
	frameStart  int // Guarded by the lock that out holds from Begin to End.
	reason      atomic.Pointer[error]
}

func (e *Endpoint) newConn(socket net.Conn, id routing.LinkID, peer identity) *Conn {
	return &Conn{
		ID: id, Peer: peer.Broker, PeerName: peer.Name, endpoint: e, peer: peer, ended: make(chan struct{}),
		socket: socket, out: transport.NewOutbound(socket, nil), maxBuffered: e.opts.MaxBufferedBytes,
	}
}

// Begin starts a frame of about n bytes. Append the payload to the slice that it
// returns, which may already hold other bytes, and pass the result to End. Other
// senders wait in between, so call nothing else on this Conn there.
//
//	buf := c.Begin(n)
//	c.End(append(buf, payload...))
//	c.Flush()
func (c *Conn) Begin(n int) []byte {
	buf := c.out.Begin(headerBytes + n)
	c.frameStart = len(buf)
	return append(buf, 0, 0, 0, 0)
}

// End finishes the frame. On a closed link it is dropped. A frame that is too
// large, or that overfills the buffer, closes the link, so the peer never sees
// a frame that follows a lost one.
func (c *Conn) End(buf []byte) {
	size := len(buf) - c.frameStart - headerBytes
	if size > MaxFrameBytes {
		c.Close(errTooLarge(size, MaxFrameBytes))
	} else if c.out.Buffered()+headerBytes+size > c.maxBuffered {
		c.Close(fmt.Errorf("%w: limit %d bytes", ErrBufferFull, c.maxBuffered))
	}
	if c.Err() != nil {
		c.out.End(buf[:c.frameStart])
		return
	}
	binary.BigEndian.PutUint32(buf[c.frameStart:], uint32(size))
	c.out.End(buf)
}

// Send adds one frame, whose payload is a copy of the parts joined together.
// Like End, it does not flush.
func (c *Conn) Send(parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > MaxFrameBytes {
		c.Close(errTooLarge(size, MaxFrameBytes))
		return
	}
	buf := c.Begin(size)
	for _, part := range parts {
		buf = append(buf, part...)
	}
	c.End(buf)
}

// Flush has the frames added so far written, without waiting for it.
func (c *Conn) Flush() { c.out.Flush() }

// Close ends the link for a reason, which must not be nil and which the peer is
// told if it is still reading. The first reason counts. Handler.Closed follows
// on the link's goroutine; a dialled link is then dialled again.
func (c *Conn) Close(reason error) {
	if c.reason.CompareAndSwap(nil, &reason) {
		_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // Wakes the reader. It fails only if that is awake.
	}
}

// Err returns the reason why the link closed, or nil if it has not.
func (c *Conn) Err() error {
	if reason := c.reason.Load(); reason != nil {
		return *reason
	}
	return nil
}

// open asks the owner for a handler, and tells the peer if it refuses.
func (c *Conn) open(ctx context.Context) (handler Handler, err error) {
	if err = c.endpoint.keepOutCopies(ctx, c); err == nil {
		handler, err = c.endpoint.opts.Open(c)
	}
	if err != nil {
		c.Close(err)
		c.sayGoodbye()
	}
	return handler, err
}

// run serves the link until it closes, and returns why it did.
func (c *Conn) run(ctx context.Context, handler Handler) error {
	defer context.AfterFunc(ctx, func() { c.Close(context.Cause(ctx)) })()
	var beating sync.WaitGroup
	beating.Go(c.beat)
	if open := c.endpoint.side.Load(); open != nil {
		c.side = (*open)(c)
	}

	peerGone := func() bool {
		// Deferred, so that the owner hears of the end even if its handler panics.
		defer func() {
			c.Close(errors.New("the link's handler failed"))
			close(c.ended)
			if beating.Wait(); c.side != nil {
				c.side.Closed()
			}
			handler.Closed(c.Err())
		}()
		return c.read(handler)
	}()
	if peerGone {
		abort(c.socket)
		_ = c.out.Wait() // The link's reason is already known.
	} else {
		c.sayGoodbye()
	}
	return c.Err()
}

func (c *Conn) beat() {
	heartbeat := appendControl(nil, "")
	ticker := time.NewTicker(HeartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.out.Send(heartbeat)
		case <-c.ended:
			return
		}
	}
}

// read hands frames to the handler until the link closes. It reports whether
// that was the peer's doing, in which case there is nobody to say goodbye to.
func (c *Conn) read(handler Handler) (peerGone bool) {
	var in transport.Inbound
	defer in.Release()
	for {
		// Set anew for each read, so that part of a large frame counts as life, and
		// time spent in the handler does not count as silence.
		err := c.socket.SetReadDeadline(time.Now().Add(SilenceTimeout))
		if c.Err() != nil { // After the line above, which may have undone Close's wake-up.
			return false
		}
		if err == nil {
			err = in.Fill(c.socket)
		}
		if c.Err() != nil {
			return false
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.Close(ErrSilent)
			return true
		}
		if err != nil {
			c.Close(plain(err))
			return true
		}
		if c.deliver(&in, handler) {
			return true
		}
	}
}

// deliver hands over the whole frames that have been read.
func (c *Conn) deliver(in *transport.Inbound, handler Handler) (goodbye bool) {
	delivered := false
	for c.Err() == nil {
		payload, control, n, err := nextFrame(in.Bytes())
		if err == nil && n == 0 {
			break
		}
		in.Consume(n)
		switch {
		case err != nil:
		case !control:
			delivered = true
			err = handler.Frame(payload)
		case len(payload) > 0:
			goodbye, err = c.control(string(payload))
		}
		if err != nil {
			c.Close(err)
		}
	}
	if delivered {
		handler.EndOfRead()
	}
	return goodbye
}

// sayGoodbye sends the reason after the frames that are waiting, and closes the
// socket. It is a courtesy, so errors only cut it short.
func (c *Conn) sayGoodbye() {
	timer := time.AfterFunc(goodbyeTimeout, func() { abort(c.socket) })
	defer timer.Stop()
	c.out.Send(appendControl(nil, forPeer(c.Err())))
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && c.out.Wait() == nil {
		_ = half.CloseWrite() // Lets go of a peer that is waiting in this function too.
	}
	// Closing with bytes unread would reset the connection, and the goodbye with it.
	_ = c.socket.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, c.socket)
	abort(c.socket)
	_ = c.out.Wait()
}

// abort closes a socket at once, where closing TLS could wait to send its alert.
func abort(socket net.Conn) {
	if secured, ok := socket.(*tls.Conn); ok {
		abort(secured.NetConn()) // A proved link on a TLS port has two layers.
		return
	}
	_ = socket.Close()
}
