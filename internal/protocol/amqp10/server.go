// Package amqp10 serves AMQP 1.0, with the addresses and conventions of Artemis,
// ActiveMQ and RabbitMQ 4.
//
// It turns frames into calls on a destination.Conn and broker sessions, and owns
// no queue and no file. One goroutine reads each connection, and hands the broker
// all that one read brought as one batch.
//
// Locks are taken in the order conn.serving, the broker's, session.mu, the write buffer's.
package amqp10

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/internal/transport"
)

// DefaultMaxMessageBytes is the default of Options.MaxMessageBytes.
const DefaultMaxMessageBytes = adapter.DefaultMaxMessageBytes

// The most that one connection may have at a time.
const (
	MaxFrameBytes   = 128 << 10
	MaxSessions     = 2048
	MaxLinks        = 10_000
	MaxTransactions = 4096
	MaxBrowsers     = 256
	// MaxHeadBytes bounds a message's sections before its body.
	MaxHeadBytes = 128 << 10
	// MaxLinkNameBytes leaves room for an address, which clients like to put in a link's name.
	MaxLinkNameBytes = 4096
)

// Options configures a Server.
type Options struct {
	Broker          *broker.Broker
	Destinations    *destination.Host
	Users           *auth.Registry
	Logger          *slog.Logger
	BrokerName      string
	Version         string
	MaxMessageBytes int // Of a message as it is encoded. Zero means the default.
	// IdleTimeout is how often clients are asked to send something. One that is silent
	// for twice as long is dropped. Zero asks for nothing.
	IdleTimeout time.Duration
}

// Server serves any number of connections.
type Server struct {
	opts        Options
	refusal     error // See Refusing.
	connections atomic.Int64
	warnings    *adapter.Warnings
	notes       notes
}

// NewServer returns a server that has no listener yet.
func NewServer(opts Options) *Server {
	opts.MaxMessageBytes = cmp.Or(opts.MaxMessageBytes, DefaultMaxMessageBytes)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &Server{opts: opts, warnings: adapter.NewWarnings(opts.Logger, "protocol", "amqp10")}
}

// Protocols plugs the server into a listener, for clients with SASL and without.
func (s *Server) Protocols(prefixes destination.Prefixes) []transport.Protocol {
	serve := func(ctx context.Context, socket net.Conn, opening transport.Opening) {
		c := newConn(ctx, s, socket, prefixes)
		c.In.Preload(opening[:])
		c.run()
	}
	return []transport.Protocol{{Prefix: wire.SASLHeader, Serve: serve}, {Prefix: wire.ProtocolHeader, Serve: serve}}
}

// WebSocket plugs the server into transport.WebSocket.
func (s *Server) WebSocket(prefixes destination.Prefixes) transport.WebSocketOptions {
	return transport.WebSocketOptions{
		Subprotocols: []string{"amqp", "AMQPWSB10"}, Binary: true, Cut: cutWebSocket,
		Serve: func(ctx context.Context, socket net.Conn) { newConn(ctx, s, socket, prefixes).run() },
	}
}

// cutWebSocket gives a protocol header a message of its own, as the binding asks,
// and keeps the others well below the 64 KiB at which many clients stop.
func cutWebSocket(b []byte) int {
	if bytes.HasPrefix(b, []byte(wire.SASLHeader)) || bytes.HasPrefix(b, []byte(wire.ProtocolHeader)) {
		return len(wire.ProtocolHeader)
	}
	return min(len(b), 32<<10)
}

// Connections returns how many connections are open.
func (s *Server) Connections() int { return int(s.connections.Load()) }
