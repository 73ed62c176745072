package xmpp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	// handshakeTimeout is how long a client has to log in and bind a resource.
	handshakeTimeout = 30 * time.Second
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
	adapter.Line
	server *Server

	decoder  wire.Decoder
	answered bool // Our header of the present stream is written.
	language string
	login    login

	account      wire.JID
	rights       uint64 // The generation by which the user was last admitted.
	loggedIn     uint64 // And first.
	destinations *destination.Conn
	client       *broker.Client
	publisher    *broker.Session

	session *session
	hold    *hold
	batch   batch
	replies bool     // Its inbox has been made, for the replies to what it publishes.
	lastTo  struct { // It seldom changes, and is slow to parse.
		text string
		jid  wire.JID
	}
}

func newConn(ctx context.Context, s *Server, socket net.Conn) *conn {
	c := &conn{server: s}
	c.Open(ctx, socket, adapter.LineOptions{Warnings: s.warnings, Beat: []byte(" ")})
	c.restart(strangerBytes)
	return c
}

func (c *conn) restart(maxBytes int) { c.decoder, c.answered = wire.Decoder{MaxBytes: maxBytes}, false }

func (c *conn) run() {
	c.server.connections.Add(1)
	defer c.server.connections.Add(-1)
	defer c.Release()
	defer c.leave(errClosed) // Even after a panic, or its session would stay.
	err := c.StartReading(handshakeTimeout)
	for err == nil {
		if err = c.serveBuffered(); err == nil {
			err = c.Fill()
		}
	}
	c.StopReading()
	c.end(c.reason(err))
}

// serveBuffered acts on every whole stanza that has been read, as one batch.
func (c *conn) serveBuffered() error {
	for {
		event, e, n, err := c.decoder.Next(c.In.Bytes())
		switch c.In.Consume(n); {
		case err != nil:
		case event == wire.NeedMore:
			if _, readsAhead := c.Socket.(*transport.Upgraded); readsAhead { // It settles the batch when it has no more.
				return nil
			}
			return c.settle()
		case event == wire.Closed:
			return errClosed
		case event == wire.Opened:
			err = c.open(e)
		default:
			if err = c.Debt.Await(c.Ctx, func() {}); err == nil {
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
	case e.Space == saslSpace && c.User == nil:
		return c.authenticate(e)
	case isStanza(e) && c.User != nil:
		return c.serveUnbound(e)
	case isStanza(e):
		return wire.Errorf("not-authorized", "log in before sending stanzas")
	}
	return wire.Errorf("unsupported-stanza-type", "<%.40s xmlns=%.80q> is not expected here", e.Name, e.Space)
}

// say writes an element that stream management does not count.
func (c *conn) say(e *wire.Element) {
	b := e.Bytes()
	c.Out.Send(b)
	c.Debt.Add(len(b))
}

// reason returns a *wire.StreamError if the client is to be told why its stream ends.
func (c *conn) reason(err error) error {
	if told, ok := errors.AsType[*wire.StreamError](context.Cause(c.Ctx)); ok {
		return told
	} else if c.ShuttingDown() {
		return errShutdown
	} else if c.session == nil && errors.Is(err, os.ErrDeadlineExceeded) {
		return wire.Errorf("connection-timeout", "no resource was bound within %v", handshakeTimeout)
	}
	return err
}

// leave gives up all that the connection holds. Its session waits to be resumed unless the stream was ended.
func (c *conn) leave(why error) {
	c.Pulse.Stop()
	if c.client == nil {
		c.Abort(nil)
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
	c.Abort(nil)
}

func (c *conn) end(why error) {
	c.leave(why)
	c.AllowLastWords()
	if told, ok := errors.AsType[*wire.StreamError](why); ok {
		if !errors.Is(why, errShutdown) && !errors.Is(why, errResumed) {
			c.Warn("connection closed", "reason", told.Error())
		}
		c.answer("")
		c.Out.Send(told.Append(nil))
	} else if errors.Is(why, errClosed) {
		c.answer("")
		c.Out.Send([]byte(wire.End))
	} else if !errors.Is(why, io.EOF) { // It may have closed only its own direction.
		return
	}
	c.HangUp()
}
