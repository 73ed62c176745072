package rocketmq

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/protocol/adapter"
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
	adapter.RequestLine
	server      *Server
	master      func(dialled net.Addr) string
	local, peer wire.Host
	request     wire.Command
	asked       atomic.Int32 // Numbers the requests to the client.

	current  *session // Nil until a request has needed a user.
	gathered *gathering
	saving   sync.WaitGroup
	pulls    pulls
}

func newConn(ctx context.Context, s *Server, socket net.Conn, master func(net.Addr) string) *conn {
	c := &conn{server: s, master: master}
	c.local, c.peer = hostOf(socket.LocalAddr()), hostOf(socket.RemoteAddr())
	if advertised, err := netip.ParseAddrPort(master(socket.LocalAddr())); err == nil { // Clients dial the host in a message's id.
		c.local = advertised
	}
	c.Open(ctx, socket)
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
	c.StartReading(opening)
	for c.Ctx.Err() == nil {
		if err := c.serveNext(); err != nil {
			c.Abort(err)
		}
	}
}

// serveNext serves a frame, or else waits for more of it.
func (c *conn) serveNext() error {
	held := c.In.Bytes()
	switch size, err := wire.Size(held, c.server.opts.MaxMessageBytes+wire.MaxHeaderBytes); {
	case err != nil:
		return err
	case size > 0 && size <= len(held):
		c.In.Consume(size)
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
	return c.In.Fill(c.Socket)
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
	frame, err := c.In.ReadApart(c.Socket, *buffer, size)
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
	if c.gathered != nil && c.gathered.full() || c.Out.Full() {
		return c.catchUp()
	}
	return nil
}

// catchUp hands on what has gathered, and waits for a client that does not read.
func (c *conn) catchUp() error {
	c.flush()
	c.Out.Flush()
	if c.Allow(IdleTimeout); c.Out.Full() {
		return c.Out.Wait()
	}
	return nil
}

func (c *conn) close() {
	c.Abort(nil)
	c.Interrupt()
	c.drain() // First, so that those who take over its queues find its last offsets.
	c.leave()
	c.pulls.close(c.server)
	if fault := c.Release(); fault != nil {
		c.warn("RocketMQ connection closed", "reason", fault)
	}
}

func (c *conn) warn(what string, args ...any) {
	c.server.warn(what, append(args, "client", c.Socket.RemoteAddr().String())...)
}

// write adds a frame to the buffer. Any goroutine may call it. fields may be nil.
func (c *conn) write(h wire.Header, remark string, body []byte, fields func(*wire.Writer)) {
	const headerBytes = 256
	w := wire.Begin(c.Out.Begin(headerBytes+len(body)), h, remark)
	if fields != nil {
		fields(&w)
	}
	c.Out.End(w.End(body))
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
