package mqtt

import (
	"context"
	"errors"
	"math"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	handshakeTimeout = 10 * time.Second
	// lingerTimeout bounds the wait for a client that is still answering what came before our last words.
	lingerTimeout = 5 * time.Second
)

var (
	errDisconnected = errors.New("closed by the client")
	errTakenOver    = wire.Fail(wire.TakenOver, "another connection has this client identifier")
	errShuttingDown = wire.Fail(wire.ShuttingDown, "the broker is shutting down")
	errSilent       = wire.Fail(wire.KeepAliveTimeout, "nothing came for one and a half times the keep-alive")

	pong = []byte(wire.Pong)
)

// conn is one connection. Its fields belong to the reading goroutine, apart from
// those under mu, the atomic ones and those that are fixed by the handshake.
type conn struct {
	server   *Server
	shutdown context.Context
	unwatch  func() bool
	done     func()
	socket   net.Conn
	in       transport.Inbound
	out      *transport.Outbound
	debt     atomic.Pointer[transport.Debt] // Nil until out has been full.
	left     sync.WaitGroup                 // Until it has let go of its session.
	interruption

	web, verified, bridge bool
	accepted              bool // Its CONNACK has been written.
	version               wire.Version
	maxPacketBytes        int // That the client takes.
	window                int
	silence               time.Duration // The longest allowed. Zero for any.

	user         *auth.User
	space        *space
	destinations *destination.Conn
	client       *broker.Client
	awake        atomic.Pointer[broker.Client]
	consuming    *broker.Session // It also publishes at QoS 0.
	confirming   *broker.Session // Nil until it is needed.
	flow         *broker.Flow
	session      *session
	queue        string
	durable      bool // The queue is, so what is in flight is stored.
	attending    bool // It consumes from the queue.

	now      int64 // Of the last read, in Unix milliseconds.
	busy     bool  // It brought messages or their acknowledgements.
	streamed int   // The packets in it, unless someone may be waiting for one; then it is negative.
	sending  sending
	wakes    bool // What has been read makes room for deliveries.
	ahead    bool // Of the disk, by maxWaitingReplies.

	mu sync.Mutex // Also guards the session's flights.
	replies
	filters
	delivering
}

// start serves a connection, and calls done when that has ended. If it may park,
// that can be after start has returned.
func (s *Server) start(c *conn, done func()) {
	s.connections.Add(1)
	c.server, c.maxPacketBytes, c.done = s, wire.MaxPacketBytes, done
	c.out = transport.NewOutbound(c.socket, c.drained)
	c.out.Failed = func() { c.abort(net.ErrClosed) }
	c.left.Add(1)
	c.unwatch = context.AfterFunc(c.shutdown, func() { c.abort(errShuttingDown) })
	_ = c.readBy(time.Now().Add(handshakeTimeout)) // What fails here fails the first read too.
	if opening := c.in.Bytes(); len(opening) > 0 && !wire.MayOpen(opening) {
		c.abort(wire.Fail(wire.Malformed, "the connection starts with %q, which is no CONNECT", opening))
	}
	c.run()
}

// run reads until the connection ends, or is parked.
func (c *conn) run() {
	var parked bool
	defer func() {
		if parked {
			return
		}
		defer c.finish()
		if bug := recover(); bug != nil {
			c.server.opts.Logger.Error("connection ended by a bug", "client", c.socket.RemoteAddr().String(), "panic", bug, "stack", string(debug.Stack()))
			c.leave() // Or its session would stay taken.
		}
	}()
	for !parked {
		before := c.now
		if err := c.read(); err != nil {
			c.end(c.hearOut(err))
			return
		}
		parked = (!c.busy || c.now-before >= parkAfterMillis) && c.park()
	}
}

// read waits for bytes, and acts on them.
func (c *conn) read() error {
	if err := c.in.Fill(c.socket); err != nil {
		return err
	}
	c.busy, c.streamed, c.now = false, 0, time.Now().UnixMilli()
	return c.serveBuffered()
}

func (c *conn) finish() {
	if c.unwatch(); c.alarm != nil {
		c.alarm.Stop()
	}
	c.in.Release()
	c.server.connections.Add(-1)
	c.done()
}

// serveBuffered acts on every whole packet that has been read, as one batch.
func (c *conn) serveBuffered() error {
	for {
		limit := c.server.opts.MaxPacketBytes
		if !c.accepted {
			limit = maxConnectBytes
		}
		p, n, err := wire.Next(c.in.Bytes(), c.version, limit)
		if err != nil {
			return err
		} else if n == 0 {
			break
		}
		c.in.Consume(n)
		if err := c.serve(p); err != nil {
			return err
		}
		if c.ahead { // Only between packets, since all of one belongs in one commit.
			c.ahead = false
			c.client.Drain()
		}
	}
	if c.flush(); !c.accepted {
		return nil
	}
	c.in.Streamed(max(c.streamed, 0))
	if err := c.awaitDebt(); err != nil || c.silence == 0 {
		return err
	}
	return c.readBy(time.Now().Add(c.silence))
}

func (c *conn) serve(p wire.Packet) error {
	t := p.Type()
	if !c.accepted {
		return c.connect(p)
	}
	c.busy = c.busy || t <= wire.PubComp
	if c.streamed++; !c.awaitsNothing(p) {
		c.streamed = math.MinInt32
	}
	switch t {
	case wire.Publish:
		return c.publish(p)
	case wire.PubAck, wire.PubRec, wire.PubComp:
		return c.settle(p)
	case wire.PubRel:
		return c.release(p)
	case wire.Subscribe:
		return c.subscribe(p)
	case wire.Unsubscribe:
		return c.unsubscribe(p)
	case wire.Disconnect:
		return c.disconnect(p)
	case wire.PingReq:
		if len(p.Body) > 0 {
			return wire.Fail(wire.Malformed, "%s has a body", t)
		}
		c.write(pong)
		return nil
	}
	return wire.Fail(wire.ProtocolError, "a connected client cannot send %s", t)
}

// awaitsNothing reports whether a fast stream of such packets may gather in the socket.
func (c *conn) awaitsNothing(p wire.Packet) bool {
	const wideWindow = 256
	return p.Type() == wire.Publish && p.First&6 == 0 || p.Type() == wire.PubAck && c.window >= wideWindow
}

// write adds a packet that answers one of the client's, unless it is larger than the client takes.
func (c *conn) write(packet []byte) {
	if len(packet) <= c.maxPacketBytes {
		c.out.End(append(c.out.Begin(len(packet)), packet...))
		c.owe(len(packet))
	}
}

func (c *conn) flush() {
	if c.client == nil {
		return
	}
	if c.client.Flush(); c.accepted && c.durable && c.mayOrphan {
		c.releaseOrphans()
	}
	if c.wakes {
		c.wakes = false
		c.client.Wake()
	}
	(*handler)(c).Flush()
}

// drained runs on the writer's goroutine when a full buffer has room again.
func (c *conn) drained() {
	if debt := c.debt.Load(); debt != nil {
		debt.Drained()
	}
	if client := c.awake.Load(); client != nil && c.out.Err() == nil {
		client.Wake()
	}
}
