package mqtt

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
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

// hearOut serves what is in the socket of a connection that has been taken over. A client
// that publishes, disconnects and connects again can be quicker than this goroutine.
// It returns why the connection ends. A WebSocket cannot be read after a deadline.
func (c *conn) hearOut(err error) error {
	const maxReads, patience = 32, 5 * time.Millisecond
	interrupted := func(err error) bool { return errors.Is(err, errTakenOver) || errors.Is(err, os.ErrDeadlineExceeded) }
	if c.web || !interrupted(err) || !errors.Is(c.aborted(), errTakenOver) {
		return err
	}
	for range maxReads {
		_ = c.socket.SetReadDeadline(time.Now().Add(patience))
		if err = c.read(); err != nil && !errors.Is(err, errTakenOver) {
			return err
		}
	}
	return errTakenOver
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

func (c *conn) disconnect(p wire.Packet) error {
	reason, properties, err := wire.ParseDisconnect(p, c.version)
	if err != nil {
		return err
	}
	if expiry, given := properties.Get(wire.SessionExpiry); given {
		if c.session.expiry == 0 && expiry.Number > 0 {
			return wire.Fail(wire.ProtocolError, "DISCONNECT cannot give an expiry to a session that had none")
		}
		c.session.expiry = c.server.limitExpiry(expiry.Number)
	}
	if reason == wire.Success {
		c.session.will = nil
	}
	return errDisconnected
}

// leave gives up all that the connection holds in the broker. Its publishes and
// acknowledgements are then safe, so the replies that are due have been written.
func (c *conn) leave() {
	if c.client == nil {
		return
	}
	defer c.left.Done()
	if c.session != nil {
		c.leaveShares()
	}
	c.awake.Store(nil)
	if c.shutdown.Err() != nil {
		c.destinations.Suspend()
	} else {
		c.destinations.Close()
	}
	if (*handler)(c).Flush(); c.durable {
		c.parcels.Wait()
	}
	if c.session != nil {
		c.server.detach(c)
	}
	c.client = nil
}

func (c *conn) end(err error) {
	cause := c.stopInterrupting()
	c.leave()
	refusal, refused := errors.AsType[*wire.Error](err)
	switch {
	case errors.Is(cause, errShuttingDown) && !errors.Is(err, errDisconnected):
		c.refuse(cause)
		return
	case refused:
	case errors.Is(err, errDisconnected), errors.Is(err, io.EOF): // It may have closed only its own direction.
		c.hangUp()
		return
	case errors.As(cause, &refusal):
	case errors.Is(err, os.ErrDeadlineExceeded) && c.accepted && cause == nil:
		refusal = refusalOf(errSilent)
	default:
		return
	}
	args := []any{"reason", refusal.Text, "client", c.socket.RemoteAddr().String()}
	if c.session != nil {
		args = append(args, "user", c.user.Name(), "client_id", c.session.name.id)
	}
	c.server.warn("connection closed", args...)
	c.refuse(refusal)
}

func (c *conn) refuse(err error) {
	c.write(c.lastWords(refusalOf(err)))
	c.hangUp()
}

// lastWords returns the packet that tells the client why it is refused, if its version has one.
func (c *conn) lastWords(why *wire.Error) (packet []byte) {
	text := []byte(why.Text[:min(len(why.Text), MaxTopicBytes)])
	for _, properties := range []wire.Properties{withText(nil, wire.ReasonString, text), nil} {
		switch {
		case !c.accepted && (c.version != 0 || why.Reason == wire.UnsupportedVersion):
			packet = wire.AppendConnAck(nil, c.version, false, why.Reason, properties)
		case c.version == wire.V5:
			packet = wire.AppendDisconnect(nil, why.Reason, properties)
		}
		if len(packet) <= c.maxPacketBytes {
			break
		}
	}
	return packet
}

func (c *conn) farewell(reason string) []byte {
	return c.lastWords(&wire.Error{Reason: wire.ShuttingDown, Text: reason})
}

// hangUp reads on for a moment. Closing with bytes unread would reset the
// connection, and the client might never see why.
func (c *conn) hangUp() {
	_ = c.socket.SetDeadline(time.Now().Add(adapter.CloseTimeout))
	if c.out.Wait() != nil || transport.CloseWrite(c.socket) != nil {
		return
	}
	for began := time.Now(); time.Since(began) < lingerTimeout; _ = c.socket.SetDeadline(time.Now().Add(adapter.CloseTimeout)) {
		if n, err := io.Copy(io.Discard, c.socket); n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
}

// refusalOf gives the broker's and the destinations' errors their reason codes.
func refusalOf(err error) *wire.Error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal
	}
	reason := wire.Unspecified
	if refusal, ok := errors.AsType[*broker.Error](err); ok && refusal.Fault == broker.AccessRefused {
		reason = wire.NotAuthorized
	} else if ok && refusal.Fault == broker.PreconditionFailed { // All that is asked for here is well formed, so it is a limit.
		reason = wire.QuotaExceeded
	} else if errors.Is(err, destination.ErrInvalid) || errors.Is(err, destination.ErrUnsupported) {
		reason = wire.InvalidTopic
	}
	return &wire.Error{Reason: reason, Text: err.Error()}
}
