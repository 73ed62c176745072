// Package amqp091 serves AMQP 0-9-1 as RabbitMQ speaks it.
//
// It turns frames into calls on a broker.Client and its Sessions, and owns no
// queue and no file. One goroutine reads each connection, and hands the broker
// all that one read brought as one batch.
package amqp091

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
	"github.com/weftmq/weft/internal/transport"
)

// The defaults of Options.
const (
	DefaultMaxMessageBytes = adapter.DefaultMaxMessageBytes
	DefaultHeartbeat       = 60 * time.Second

	frameMaxBytes = 128 << 10
	channelMax    = 2047
)

// Options configures a Server.
type Options struct {
	Broker          *broker.Broker
	Users           *auth.Registry
	Logger          *slog.Logger
	ClusterName     func() string // Asked for each connection. May be nil.
	Version         string
	MaxMessageBytes int           // Of one body. Zero means the default.
	Heartbeat       time.Duration // What clients are offered. Zero means the default, and a negative one none.
	FrameBytes      int           // The largest frame that a client may ask for. Zero means the default.
	Channels        uint16        // On one connection. Zero means the default.
}

// Server serves any number of connections.
type Server struct {
	opts        Options
	refusal     error // See Refusing.
	greeting    atomic.Pointer[greeting]
	connections atomic.Int64
	warnings    *adapter.Warnings
}

// NewServer returns a server that has no listener yet.
func NewServer(opts Options) *Server {
	opts.MaxMessageBytes = cmp.Or(opts.MaxMessageBytes, DefaultMaxMessageBytes)
	opts.Heartbeat = max(cmp.Or(opts.Heartbeat, DefaultHeartbeat), 0)
	opts.FrameBytes, opts.Channels = cmp.Or(opts.FrameBytes, frameMaxBytes), cmp.Or(opts.Channels, channelMax)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.ClusterName == nil {
		opts.ClusterName = func() string { return "" }
	}
	return &Server{opts: opts, warnings: adapter.NewWarnings(opts.Logger)}
}

// Protocol plugs the server into a listener. It also takes the openings that no
// protocol claims, and answers them with the version that it speaks.
func (s *Server) Protocol() transport.Protocol { return transport.Protocol{Serve: s.serve} }

// Connections returns how many connections are open.
func (s *Server) Connections() int { return int(s.connections.Load()) }

func (s *Server) serve(ctx context.Context, socket net.Conn, opening transport.Opening) {
	c := newConn(ctx, s, socket)
	if string(opening[:]) != wire.ProtocolHeader {
		defer c.Release()
		c.Warn("connection refused: it does not speak AMQP 0-9-1", "opening", string(opening[:4]))
		c.Out.Send([]byte(wire.ProtocolHeader))
		c.hangUp(func(wire.Frame) bool { return false })
		return
	}
	s.connections.Add(1)
	defer s.connections.Add(-1)
	c.run()
}
