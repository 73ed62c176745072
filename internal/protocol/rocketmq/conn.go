package rocketmq

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	// IdleTimeout ends a connection that sends no request or takes no response, as on RocketMQ.
	IdleTimeout = 2 * time.Minute

	// smallFrameBytes is what anyone may send. A larger frame needs a login, or room among maxUnprovenBytes.
	smallFrameBytes = 64 << 10
)

// frames holds the buffers of large ones.
var frames = sync.Pool{New: func() any { return new([]byte) }}

// conn is one client's connection. But for what says otherwise, it belongs to the reading goroutine.
type conn struct {
	server      *Server
	socket      net.Conn
	master      func(dialled net.Addr) string
	local, peer wire.Host
	ctx         context.Context
	end         context.CancelCauseFunc // Any goroutine may call it.

	in      transport.Inbound
	request wire.Command
	out     *transport.Outbound
	renewed time.Time    // When the deadlines were last set.
	asked   atomic.Int32 // Numbers the requests to the client.

	current  *session // Nil until a request has needed a user.
	gathered *gathering
	saving   sync.WaitGroup
	pulls    pulls
}

func newConn(ctx context.Context, s *Server, socket net.Conn, master func(net.Addr) string) *conn {
	c := &conn{server: s, socket: socket, master: master, out: transport.NewOutbound(socket, nil)}
	c.local, c.peer = hostOf(socket.LocalAddr()), hostOf(socket.RemoteAddr())
	if advertised, err := netip.ParseAddrPort(master(socket.LocalAddr())); err == nil { // Clients dial the host in a message's id.
		c.local = advertised
	}
	c.ctx, c.end = context.WithCancelCause(ctx)
	return c
}

func hostOf(address net.Addr) wire.Host {
	host, _ := netip.ParseAddrPort(address.String()) // A pipe has none.
	return host
}

func (c *conn) run(opening transport.Opening) {
	c.server.connections.Add(1)
	defer c.server.connections.Add(-1)
	defer c.close()
	if opening[0] == 0x16 && opening[1] == 3 {
		c.end(errors.New("the client speaks TLS, and this listener does not"))
	}
	context.AfterFunc(c.ctx, c.interrupt)
	c.in.Preload(opening[:])
	for c.ctx.Err() == nil {
		if err := c.serveNext(); err != nil {
			c.end(err)
		}
	}
}

// serveNext serves a frame, or else waits for more of it.
func (c *conn) serveNext() error {
	held := c.in.Bytes()
	switch size, err := wire.Size(held, c.server.opts.MaxMessageBytes+wire.MaxHeaderBytes); {
	case err != nil:
		return err
	case size > 0 && size <= len(held):
		c.in.Consume(size)
		return c.serveFrame(held[:size])
	case size > smallFrameBytes:
		return c.serveLarge(size)
	}
	if len(held) == 0 { // A parsed request would keep the read buffer alive.
		c.request.Forget()
	}
	if err := c.catchUp(); err != nil {
		return err
	}
	return c.in.Fill(c.socket)
}

// serveLarge gives the rest of a frame one IdleTimeout to come, however it trickles in.
func (c *conn) serveLarge(size int) error {
	if weight := int64(min(size, maxUnprovenBytes)); c.current == nil {
		if !c.server.unproven.TryAcquire(weight) {
			return errors.New("too many large frames are coming from clients that have not logged in")
		}
		defer c.server.unproven.Release(weight)
	}
	if err := c.catchUp(); err != nil {
		return err
	}
	buffer := frames.Get().(*[]byte)
	defer frames.Put(buffer)
	frame, err := c.in.ReadApart(c.socket, *buffer, size)
	if *buffer = frame; err != nil {
		return err
	}
	return c.serveFrame(frame)
}

func (c *conn) serveFrame(frame []byte) error {
	if err := c.request.Parse(frame); err != nil {
		return err
	}
	if c.request.Flag&wire.Response == 0 { // Nothing waits for a client's answers.
		c.serve(&c.request)
	}
	if c.gathered != nil && c.gathered.full() || c.out.Full() {
		return c.catchUp()
	}
	return nil
}

// catchUp hands on what has gathered, and waits for a client that does not read.
func (c *conn) catchUp() error {
	c.flush()
	c.out.Flush()
	if c.allowTime(); c.out.Full() {
		return c.out.Wait()
	}
	return nil
}

// allowTime renews the deadlines, but not at every read.
func (c *conn) allowTime() {
	if now := time.Now(); now.Sub(c.renewed) > time.Second {
		c.renewed, _ = now, c.socket.SetDeadline(now.Add(IdleTimeout)) // If it fails, so does the read.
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
	c.interrupt()
	c.drain() // First, so that those who take over its queues find its last offsets.
	c.leave()
	c.pulls.close(c.server)
	_ = c.out.Wait() // The client may have gone.
	c.in.Release()
	switch why := context.Cause(c.ctx); {
	case errors.Is(why, context.Canceled), errors.Is(why, io.EOF), errors.Is(why, net.ErrClosed), errors.Is(why, io.ErrClosedPipe),
		errors.Is(why, os.ErrDeadlineExceeded), errors.Is(why, syscall.ECONNRESET), errors.Is(why, syscall.EPIPE):
	default:
		c.warn("RocketMQ connection closed", "reason", why)
	}
}

func (c *conn) warn(what string, args ...any) {
	c.server.warn(what, append(args, "client", c.socket.RemoteAddr().String())...)
}

// write adds a frame to the buffer. Any goroutine may call it. fields may be nil.
func (c *conn) write(h wire.Header, remark string, body []byte, fields func(*wire.Writer)) {
	const headerBytes = 256
	w := wire.Begin(c.out.Begin(headerBytes+len(body)), h, remark)
	if fields != nil {
		fields(&w)
	}
	c.out.End(w.End(body))
}

// respond answers a request, unless that wants no answer. Any goroutine may call it, and must then flush.
func (c *conn) respond(to wire.Header, code wire.Code, remark string, body []byte, fields func(*wire.Writer)) {
	if to.Flag&wire.OneWay == 0 {
		c.write(wire.Header{Binary: to.Binary, Code: code, Opaque: to.Opaque, Flag: wire.Response}, remark, body, fields)
	}
}

// refuseConnection answers before it closes, as clients otherwise wait out their timeouts.
func refuseConnection(socket net.Conn, opening transport.Opening, reason string) {
	var in transport.Inbound
	defer in.Release()
	in.Preload(opening[:])
	_ = socket.SetDeadline(time.Now().Add(transport.OpeningTimeout)) // If it fails, so does the read.
	size, err := wire.Size(in.Bytes(), smallFrameBytes)
	for err == nil && len(in.Bytes()) < size {
		err = in.Fill(socket)
	}
	var request wire.Command
	if err == nil && request.Parse(in.Bytes()[:size]) == nil && request.Flag == 0 && !receiptOf(&request).deaf {
		w := wire.Begin(nil, wire.Header{Binary: request.Binary, Code: wire.Unavailable, Opaque: request.Opaque, Flag: wire.Response}, reason)
		_, _ = socket.Write(w.End(nil)) // The client may have gone.
	}
}
