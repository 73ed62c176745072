package xmpp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	// handshakeTimeout is how long a client has to log in and bind a resource.
	handshakeTimeout = 30 * time.Second
	// closeTimeout is how long a client has to read our last words.
	closeTimeout = time.Second
	// keepAlive is the longest that a stream goes without a byte from us.
	keepAlive = 2 * time.Minute
	// strangerBytes bounds a stanza before the login.
	strangerBytes = 10_000
)

var (
	errClosed   = errors.New("closed by the client")
	errShutdown = wire.Errorf("system-shutdown", "the broker is shutting down")
)

// conn is one connection. Its fields belong to the reading goroutine.
type conn struct {
	server   *Server
	ctx      context.Context // Ends at shutdown, or with a stream error from another goroutine.
	abort    context.CancelCauseFunc
	shutdown context.Context

	// STARTTLS replaces these.
	socket net.Conn
	in     *transport.Inbound
	out    *transport.Outbound
	pulse  *transport.Pulse
	debt   *transport.Debt

	decoder  wire.Decoder
	answered bool // Our header of the present stream is written.
	language string
	login    login

	user         *auth.User
	account      wire.JID
	rights       uint64 // The generation by which the user was last admitted.
	loggedIn     uint64 // And first.
	destinations *destination.Conn
	client       *broker.Client
	publisher    *broker.Session

	session *session
	hold    *hold
	awake   atomic.Pointer[session]
	batch   batch
	replies bool     // Its inbox has been made, for the replies to what it publishes.
	lastTo  struct { // It seldom changes, and is slow to parse.
		text string
		jid  wire.JID
	}
}

func newConn(ctx context.Context, s *Server, socket net.Conn) *conn {
	c := &conn{server: s, shutdown: ctx}
	c.ctx, c.abort = context.WithCancelCause(ctx)
	c.use(socket)
	return c
}

// use drops whatever has been read, and expects a new stream.
func (c *conn) use(socket net.Conn) {
	c.socket, c.in = socket, new(transport.Inbound)
	var debt *transport.Debt
	c.out = transport.NewOutbound(socket, func() { // On the writer's goroutine, when a full buffer has room again.
		debt.Drained()
		if s := c.awake.Load(); s != nil {
			s.client.Wake()
		}
	})
	c.pulse = transport.NewPulse(socket, c.out, []byte(" "))
	debt = transport.NewDebt(c.out, c.pulse)
	c.debt = debt
	c.restart(strangerBytes)
}

func (c *conn) restart(maxBytes int) { c.decoder, c.answered = wire.Decoder{MaxBytes: maxBytes}, false }

func (c *conn) run() {
	c.server.connections.Add(1)
	defer c.server.connections.Add(-1)
	defer func() { c.in.Release() }()
	defer c.leave(errClosed) // Even after a panic, or its session would stay.
	socket, interrupted := c.socket, make(chan struct{})
	keep := context.AfterFunc(c.ctx, func() {
		_ = socket.SetReadDeadline(time.Now())
		close(interrupted)
	})
	err := c.setDeadline(time.Now().Add(handshakeTimeout))
	for err == nil {
		if err = c.serveBuffered(); err == nil {
			err = c.in.Fill(c.socket)
		}
	}
	if !keep() {
		<-interrupted // Or it could cut short the time for last words.
	}
	c.end(c.reason(err))
}

// setDeadline also reports an interruption, whose own deadline it may have replaced.
func (c *conn) setDeadline(at time.Time) error {
	if err := c.socket.SetDeadline(at); err != nil {
		return err
	}
	return c.ctx.Err()
}

// serveBuffered acts on every whole stanza that has been read, as one batch.
func (c *conn) serveBuffered() error {
	for {
		event, e, n, err := c.decoder.Next(c.in.Bytes())
		switch c.in.Consume(n); {
		case err != nil:
		case event == wire.NeedMore:
			if _, readsAhead := c.socket.(*transport.Upgraded); readsAhead { // It settles the batch when it has no more.
				return nil
			}
			return c.settle()
		case event == wire.Closed:
			return errClosed
		case event == wire.Opened:
			err = c.open(e)
		default:
			if err = c.debt.Await(c.ctx, func() {}); err == nil {
				err = c.serve(e)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) serve(e *wire.Element) error {
	switch {
	case e.Is(wire.StreamSpace, "error"):
		return errClosed
	case isStanza(e) && c.session != nil:
		return c.serveStanza(e)
	case e.Space == managementSpace:
		return c.manage(e)
	case e.Is(tlsSpace, "starttls"):
		return c.startTLS()
	case e.Space == saslSpace && c.user == nil:
		return c.authenticate(e)
	case isStanza(e) && c.user != nil:
		return c.serveUnbound(e)
	case isStanza(e):
		return wire.Errorf("not-authorized", "log in before sending stanzas")
	}
	return wire.Errorf("unsupported-stanza-type", "<%.40s xmlns=%.80q> is not expected here", e.Name, e.Space)
}

// say writes an element that stream management does not count.
func (c *conn) say(e *wire.Element) {
	b := e.Bytes()
	c.out.Send(b)
	c.debt.Add(len(b))
}

// reason returns a *wire.StreamError if the client is to be told why its stream ends.
func (c *conn) reason(err error) error {
	if told, ok := errors.AsType[*wire.StreamError](context.Cause(c.ctx)); ok {
		return told
	} else if c.shutdown.Err() != nil {
		return errShutdown
	} else if c.session == nil && errors.Is(err, os.ErrDeadlineExceeded) {
		return wire.Errorf("connection-timeout", "no resource was bound within %v", handshakeTimeout)
	}
	return err
}

// leave gives up all that the connection holds. Its session waits to be resumed unless the stream was ended.
func (c *conn) leave(why error) {
	c.pulse.Stop()
	if c.client == nil {
		c.abort(nil)
		return
	}
	_, ended := errors.AsType[*wire.StreamError](why)
	clean := errors.Is(why, errClosed)
	if c.settle() != nil { // Its count of handled stanzas would promise too much.
		ended, why = true, errUnsaved
	} else if s := c.session; s != nil && s.managed && clean {
		c.say(acknowledgement(s.handled))
	}
	c.destinations.Close()
	c.client = nil
	if s := c.session; s != nil && s.resumable && !clean && (!ended || errors.Is(why, errResumed)) {
		s.detach(c.hold)
	} else if s != nil {
		s.end(c.hold, errors.Is(why, errShutdown))
	}
	c.abort(nil)
}

func (c *conn) end(why error) {
	c.leave(why)
	_ = c.socket.SetDeadline(time.Now().Add(closeTimeout))
	if told, ok := errors.AsType[*wire.StreamError](why); ok {
		if !errors.Is(why, errShutdown) && !errors.Is(why, errResumed) {
			c.warn("connection closed", "reason", told.Error())
		}
		c.answer("")
		c.out.Send(told.Append(nil))
	} else if errors.Is(why, errClosed) {
		c.answer("")
		c.out.Send([]byte(wire.End))
	} else if !errors.Is(why, io.EOF) { // It may have closed only its own direction.
		return
	}
	// Closing with bytes unread would reset the connection, and the client might never see why.
	if c.out.Wait() == nil && transport.CloseWrite(c.socket) == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

func (c *conn) warn(what string, args ...any) {
	if args = append(args, "client", c.socket.RemoteAddr().String()); c.user != nil {
		args = append(args, "user", c.user.Name())
	}
	c.server.warn(what, args...)
}
