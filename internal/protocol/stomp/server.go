// Package stomp serves STOMP 1.0 to 1.2, over TCP and WebSocket, with both
// ActiveMQ's and RabbitMQ's headers and destinations.
//
// It turns frames into calls on a destination.Conn and one broker.Session, and
// owns no queue and no file. One goroutine reads each connection, and hands the
// broker all that one read brought as one batch.
package stomp

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync/atomic"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
	"github.com/weftmq/weft/internal/transport"
)

// DefaultMaxMessageBytes is the default of Options.MaxMessageBytes.
const DefaultMaxMessageBytes = adapter.DefaultMaxMessageBytes

// The most that one connection may have at a time.
const (
	MaxSubscriptions = 10_000
	MaxTransactions  = 1024
	MaxTemporaries   = 10_000
	MaxBrowsers      = 16 // That have not reached their end.
	// MaxIDBytes bounds the id of a subscription, a transaction or a receipt.
	MaxIDBytes = 2048
)

// Options configures a Server.
type Options struct {
	Broker          *broker.Broker
	Destinations    *destination.Host
	Users           *auth.Registry
	Logger          *slog.Logger
	BrokerName      string
	Version         string
	MaxMessageBytes int // Of one body. Zero means the default.
}

// Server serves any number of connections.
type Server struct {
	opts        Options
	refusal     error // See Refusing.
	prefixes    destination.Prefixes
	connections *atomic.Int64
	warnings    *adapter.Warnings
}

// NewServer returns a server that has no listener yet.
func NewServer(opts Options) *Server {
	opts.MaxMessageBytes = cmp.Or(opts.MaxMessageBytes, DefaultMaxMessageBytes)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &Server{opts: opts, connections: new(atomic.Int64), warnings: adapter.NewWarnings(opts.Logger, "protocol", "stomp")}
}

// Protocol plugs the server into a listener of its own. It takes the openings
// that no other protocol claims.
func (s *Server) Protocol() transport.Protocol { return transport.Protocol{Serve: s.serveTCP} }

// Detected plugs the server into a listener that it shares with other protocols.
func (s *Server) Detected() []transport.Protocol {
	return []transport.Protocol{{Prefix: string(wire.Connect), Serve: s.serveTCP}, {Prefix: string(wire.Stomp), Serve: s.serveTCP}}
}

// WebSocket plugs the server into transport.WebSocket.
func (s *Server) WebSocket() transport.WebSocketOptions {
	return transport.WebSocketOptions{
		Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}, Cut: wire.Cut,
		Serve: func(ctx context.Context, socket net.Conn) {
			c := newConn(ctx, s, socket)
			c.wholeFrames = true
			c.run()
		},
	}
}

// Connections returns how many connections are open.
func (s *Server) Connections() int { return int(s.connections.Load()) }

func (s *Server) serveTCP(ctx context.Context, socket net.Conn, opening transport.Opening) {
	c := newConn(ctx, s, socket)
	c.In.Preload(opening[:])
	c.run()
}
