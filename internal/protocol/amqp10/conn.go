package amqp10

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/internal/transport"
)

// closeTimeout is how long a client has to read our last words.
const closeTimeout = time.Second

var errClosedByClient = errors.New("closed by the client")

// conn is one connection. Its fields, and those of its sessions and links, belong
// to whoever holds serving, unless they say otherwise or are fixed by the handshake.
type conn struct {
	server   *Server
	ctx      context.Context // Ends at shutdown, or with a fault from another goroutine.
	abort    context.CancelCauseFunc
	shutdown context.Context
	socket   net.Conn
	prefixes destination.Prefixes
	in       transport.Inbound
	out      *transport.Outbound
	pulse    *transport.Pulse
	debt     *transport.Debt
	tasks    tasks

	speaks, opened bool // We have sent the protocol's header; and an open.
	peerFrameBytes int  // The largest frame that the client takes.
	mechanism      string
	container      string // The client's.
	origin         uint64 // Stands for container in stored messages.
	// Before Qpid JMS leaves, it marks as failed whatever its application has seen.
	// In a transaction it commits without looking at the outcomes of its sends.
	qpidJMS      bool
	user         *auth.User
	destinations *destination.Conn
	client       *broker.Client
	awake        atomic.Pointer[broker.Client]

	serving         sync.Mutex // The reader lets go of it only to wait for the client.
	gone            bool
	now             int64
	sessions        map[uint16]*session
	recent          *session
	links, browsers int
	credited        []*outlet   // Their credit has changed in this batch.
	stalled         atomic.Bool // An outlet waits for room in the write buffer.
	assemblingBytes int
	overdraftBytes  int // Taken since the broker asked producers to wait.
	transactions    map[uint64]*transaction
	lastTransaction uint64
	tags            []uint64 // Scratch.
}

func newConn(ctx context.Context, s *Server, socket net.Conn, prefixes destination.Prefixes) *conn {
	c := &conn{server: s, shutdown: ctx, socket: socket, prefixes: prefixes, peerFrameBytes: wire.MinFrameBytes}
	c.ctx, c.abort = context.WithCancelCause(ctx)
	c.out = transport.NewOutbound(socket, c.drained)
	c.pulse = transport.NewPulse(socket, c.out, []byte(wire.EmptyFrame))
	c.debt = transport.NewDebt(c.out, c.pulse)
	return c
}

func (c *conn) run() {
	c.server.connections.Add(1)
	defer c.server.connections.Add(-1)
	defer c.in.Release()
	defer c.tasks.running.Wait()
	c.serving.Lock()
	defer c.serving.Unlock()
	defer c.leave() // Even after a panic, or its messages would stay unsettled.
	interrupted := make(chan struct{})
	keep := context.AfterFunc(c.ctx, func() {
		_ = c.socket.SetReadDeadline(time.Now())
		close(interrupted)
	})
	err := c.handshake()
	for err == nil {
		if err = c.serveBuffered(); err == nil {
			err = c.fill()
		}
	}
	if !keep() {
		<-interrupted // Or it could cut short the time for last words.
	}
	c.end(err)
}

func (c *conn) fill() error {
	c.serving.Unlock()
	defer c.serving.Lock()
	c.pulse.Listen()
	defer c.pulse.Heard()
	return c.in.Fill(c.socket)
}

// serveBuffered acts on every whole frame that has been read, as one batch.
func (c *conn) serveBuffered() error {
	c.now = 0
	var f wire.Frame
	for {
		n, err := f.Parse(c.in.Bytes(), MaxFrameBytes)
		if err != nil {
			return err
		} else if n == 0 {
			c.flush()
			return nil
		}
		c.in.Consume(n)
		if err := c.debt.Await(c.ctx, c.flush); err != nil {
			return err
		}
		if err := c.serveFrame(&f); err != nil {
			return err
		}
	}
}

func (c *conn) flush() {
	c.client.Flush()
	for i, o := range c.credited {
		o.applyCredit()
		c.credited[i] = nil
	}
	c.credited = c.credited[:0]
	c.out.Flush()
}

// catchUp precedes a request that could observe what came before it.
func (c *conn) catchUp() {
	c.flush()
	c.client.Drain()
	c.now = 0
}

func (c *conn) serveFrame(f *wire.Frame) error {
	switch {
	case f.Code == wire.Unknown:
		return nil
	case f.SASL || f.Code < wire.CodeBegin || f.Code > wire.CodeClose:
		return fail(wire.IllegalState, "an open connection cannot take performative %#x", f.Code)
	case f.Code == wire.CodeClose:
		for _, s := range c.sessions {
			s.releaseUnseen()
		}
		return errClosedByClient
	case f.Code == wire.CodeBegin:
		return c.begin(f)
	}
	s := c.recent
	if s == nil || s.channel != f.Channel {
		if s = c.sessions[f.Channel]; s == nil {
			return fail(wire.IllegalState, "channel %d has no session", f.Channel)
		}
		c.recent = s
	}
	return s.serveFrame(f)
}

// send writes a performative that is not on the hot path.
func (c *conn) send(channel uint16, performative wire.Composite) {
	frame := wire.AppendFrame(nil, channel, performative)
	if len(frame) > c.peerFrameBytes {
		c.abort(fail(wire.FrameSizeTooSmall, "an answer of %d bytes does not fit the client's largest frame of %d", len(frame), c.peerFrameBytes))
		return
	}
	c.out.End(append(c.out.Begin(len(frame)), frame...))
	c.debt.Add(len(frame))
}

// drained runs on the writer's goroutine when a full buffer has room again.
func (c *conn) drained() {
	c.debt.Drained()
	client := c.awake.Load()
	if client == nil || c.out.Err() != nil {
		return
	}
	client.Wake()
	if c.stalled.Swap(false) {
		c.post(func() {
			for _, s := range c.sessions {
				s.resume()
			}
		})
	}
}

// leave gives up all that the connection holds in the broker. Its publishes have
// then been answered, and its acknowledgements are safe.
func (c *conn) leave() {
	c.pulse.Stop()
	c.tasks.stop()
	defer c.abort(nil)
	if c.gone || c.client == nil {
		return
	}
	c.gone = true
	for _, s := range c.sessions {
		s.acknowledgeSent()
	}
	c.client.Drain()
	if c.shutdown.Err() != nil {
		c.destinations.Suspend()
	} else {
		c.destinations.Close()
	}
	for _, t := range c.transactions {
		t.broker.Rollback()
	}
	for _, s := range c.sessions {
		for _, l := range s.links {
			if l.outlet != nil && l.outlet.kept != nil {
				l.outlet.kept.Release()
			}
		}
	}
}

func (c *conn) end(err error) {
	fault, known := asFault(context.Cause(c.ctx))
	if !known {
		fault, known = asFault(err)
	}
	c.leave()
	switch {
	case known:
		c.warn("connection closed", "reason", fault.Error())
	case errors.Is(err, errClosedByClient):
		fault = nil
	case c.shutdown.Err() != nil:
		fault = fail(wire.ConnectionForced, "the broker is shutting down")
	case c.pulse.Silent():
		c.warn("connection closed", "reason", "the client was silent for longer than the idle time-out")
		return
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.warn("connection closed", "reason", "the handshake did not finish in time")
		return
	default: // The client may have closed only its own direction.
		c.hangUp()
		return
	}
	if c.speaks {
		if !c.opened { // A close can only follow an open.
			c.sendOpen(0, wire.Entry{Key: wire.Symbol("amqp:connection-establishment-failed"), Value: true})
		}
		c.send(0, wire.Compose(wire.CodeClose, fault.Field()))
	}
	c.hangUp()
}

// hangUp reads on for a moment. Closing with bytes unread would reset the
// connection, and the client might never see why.
func (c *conn) hangUp() {
	_ = c.socket.SetDeadline(time.Now().Add(closeTimeout))
	if socket, ok := c.socket.(interface{ CloseWrite() error }); c.out.Wait() == nil && ok && socket.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

func (c *conn) warn(what string, args ...any) {
	if !c.server.warnings.Allow() {
		return
	}
	args = append(args, "protocol", "amqp10", "client", c.socket.RemoteAddr().String())
	if c.user != nil {
		args = append(args, "user", c.user.Name())
	}
	c.server.opts.Logger.Warn(what, args...)
}
