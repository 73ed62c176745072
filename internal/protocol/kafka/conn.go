package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/transport"
)

// IdleTimeout ends a connection that sends no request or takes no response, as on Kafka.
const IdleTimeout = 10 * time.Minute

// conn is one client's connection. But for what says otherwise, it belongs to the reading goroutine.
type conn struct {
	adapter.RequestLine
	server   *Server
	nodes    func() []Node
	borrowed *[]byte // The buffer of a large request.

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
	c := &conn{server: s, nodes: nodes, wake: make(chan struct{}, 1)}
	c.Open(ctx, socket)
	return c
}

func (c *conn) run(opening transport.Opening) {
	c.server.connections.Add(1)
	defer c.server.connections.Add(-1)
	defer c.close()
	c.StartReading(opening)
	for c.Ctx.Err() == nil {
		c.allowTime()
		if err := c.serveNext(); err != nil {
			c.Abort(err)
		}
		c.returnFrame()
	}
}

func (c *conn) allowTime() {
	if c.client == nil && !c.welcome {
		c.Allow(transport.OpeningTimeout)
	} else {
		c.Allow(IdleTimeout)
	}
}

func (c *conn) close() {
	c.Abort(nil)
	c.producing.Wait()
	fault := c.Release()
	if c.client != nil {
		c.client.Close()
	}
	if fault != nil {
		c.warn("Kafka connection closed", "reason", fault)
	}
}

func (c *conn) warn(what string, args ...any) {
	c.server.warnings.Warn(what, append(args, "client", c.Socket.RemoteAddr().String(), "client_id", c.clientID)...)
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
		c.clientID = adapter.Shortened(h.clientID)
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
	if c.Ctx.Err() != nil { // A wait was cut short, so the response may say nothing true.
		return nil
	}
	buf := borrow()
	defer giveBack(buf)
	*buf = appendResponse(*buf, correlation, response)
	c.allowTime()
	c.Out.End(c.Out.Share(c.Out.Begin(0), *buf))
	return c.Out.Wait()
}
