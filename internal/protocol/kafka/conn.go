package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/transport"
)

// IdleTimeout ends a connection that sends no request or takes no response, as on Kafka.
const IdleTimeout = 10 * time.Minute

// conn is one client's connection. But for what says otherwise, it belongs to the reading goroutine.
type conn struct {
	server *Server
	socket net.Conn
	nodes  func() []Node
	ctx    context.Context
	end    context.CancelCauseFunc // Any goroutine may call it.

	in       transport.Inbound
	borrowed *[]byte
	out      *transport.Outbound
	renewed  time.Time // When the deadline was last set.

	login
	clientID                  string
	software, softwareVersion string
	client                    *broker.Client // Nil before the login.
	space                     *stream.Space
	rights                    rights

	producing sync.WaitGroup
	unsaved   atomic.Int32
	era       uint64 // Of the last produce.
	wake      chan struct{}
}

func newConn(ctx context.Context, s *Server, socket net.Conn, nodes func() []Node) *conn {
	c := &conn{server: s, socket: socket, nodes: nodes, out: transport.NewOutbound(socket, nil), wake: make(chan struct{}, 1)}
	c.ctx, c.end = context.WithCancelCause(ctx)
	return c
}

func (c *conn) run(opening transport.Opening) {
	c.server.connections.Add(1)
	defer c.server.connections.Add(-1)
	defer c.close()
	context.AfterFunc(c.ctx, c.interrupt)
	c.in.Preload(opening[:])
	for c.ctx.Err() == nil {
		c.allowTime()
		if err := c.serveNext(); err != nil {
			c.end(err)
		}
		c.release()
	}
}

// allowTime renews the deadlines, but not at every request.
func (c *conn) allowTime() {
	if now := time.Now(); now.Sub(c.renewed) > time.Second {
		allowed := IdleTimeout
		if c.client == nil && !c.welcome {
			allowed = transport.OpeningTimeout
		}
		c.renewed, _ = now, c.socket.SetDeadline(now.Add(allowed)) // If it fails, so does the read.
		if c.ctx.Err() != nil {
			c.interrupt()
		}
	}
}

func (c *conn) interrupt() {
	_ = c.socket.SetReadDeadline(time.Now())
	_ = c.socket.SetWriteDeadline(time.Now().Add(transport.ShutdownGrace))
}

func (c *conn) close() {
	c.end(nil)
	c.producing.Wait()
	c.interrupt()
	_ = c.out.Wait() // The client may have gone.
	c.in.Release()
	if c.client != nil {
		c.client.Close()
	}
	switch why := context.Cause(c.ctx); {
	case errors.Is(why, context.Canceled), errors.Is(why, io.EOF), errors.Is(why, net.ErrClosed), errors.Is(why, os.ErrDeadlineExceeded),
		errors.Is(why, syscall.ECONNRESET), errors.Is(why, syscall.EPIPE):
	default:
		c.warn("Kafka connection closed", "reason", why)
	}
}

func (c *conn) warn(what string, args ...any) {
	if c.server.warnings.Allow() {
		c.server.opts.Logger.Warn(what, append(args, "client", c.socket.RemoteAddr().String(), "client_id", c.clientID)...)
	}
}

func (c *conn) serveNext() error {
	if c.rawTokens {
		return c.serveToken()
	}
	head, err := c.peek(sizeBytes + 2)
	if err != nil {
		return err
	}
	key, limit := kmsg.Key(binary.BigEndian.Uint16(head[sizeBytes:])), MaxRequestBytes
	switch {
	case head[0] == 0x16 && head[1] == 3:
		return errors.New("the client speaks TLS, and this listener does not")
	case key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate:
		limit = MaxLoginBytes
	case c.client == nil:
		if err := c.loginAnonymously(); err != nil {
			return err
		}
	}
	if key == kmsg.Produce {
		limit = max(MaxProduceBytes, c.server.opts.MaxMessageBytes+MaxRequestBytes)
	}
	frame, err := c.readFrame(limit)
	if err != nil {
		return err
	}
	h, request, err := parse(frame)
	if err != nil {
		return err
	} else if h.clientID != c.clientID {
		c.clientID = shortened(h.clientID)
	}
	if c.client != nil && !c.described {
		if err := c.describe(); err != nil {
			return err
		}
	}
	if produce, ok := request.(*kmsg.ProduceRequest); ok {
		return c.produce(h.correlation, produce)
	}
	c.producing.Wait()
	switch request := request.(type) {
	case nil:
		return c.respond(h.correlation, laterVersions())
	case *kmsg.FetchRequest:
		return c.fetch(h.correlation, request)
	default:
		response := h.api.serve(c, request)
		return errors.Join(c.respond(h.correlation, response), c.refused)
	}
}

// respond returns once the response is written.
func (c *conn) respond(correlation int32, response kmsg.Response) error {
	if c.ctx.Err() != nil { // A wait was cut short, so the response may say nothing true.
		return nil
	}
	buf := borrow()
	defer giveBack(buf)
	*buf = appendResponse(*buf, correlation, response)
	c.allowTime()
	c.out.End(c.out.Share(c.out.Begin(0), *buf))
	return c.out.Wait()
}
