// Package openwire serves OpenWire, the protocol of ActiveMQ Classic's clients.
//
// It turns commands into calls on a destination.Conn and one broker.Session for
// each login. One goroutine reads each connection, and hands the broker all that
// one read brought as one batch. It does not wait for the disk on a send or a
// commit: the answer follows from the store's goroutine.
//
// Locks are taken in this order: a consumer's window, the broker's own, the
// advisories', a client's, and last a Conn's.
package openwire

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/transport"
)

// ProviderName is what Weft calls itself when a connection opens.
const ProviderName = "Weft"

// The defaults of Options and ListenerOptions.
const (
	DefaultMaxMessageBytes = adapter.DefaultMaxMessageBytes
	DefaultMaxInactivity   = 30 * time.Second
	DefaultInitialDelay    = 10 * time.Second

	// headerBytes is the room that a frame has, by default, around the largest body.
	headerBytes = 1 << 20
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

// ListenerOptions is what one listener offers. The zero value is ActiveMQ's
// defaults, with a limit on frames.
type ListenerOptions struct {
	MaxFrameBytes int64 // Zero means a little more than the largest message.
	// MaxInactivity is how long either side may be silent, once InitialDelay has
	// passed. Zero means the default; a negative one means for ever, or no delay.
	MaxInactivity, InitialDelay time.Duration
	Loose, NoCache              bool
	// OmitSizePrefix lets a client that asks for it leave out the frames' lengths.
	OmitSizePrefix bool
	Prefixes       destination.Prefixes
}

// BridgeHandler serves a connection on which another broker has introduced itself.
// Nobody has logged in yet. The connection is closed when it returns.
type BridgeHandler func(ctx context.Context, conn *Conn, peer *wire.BrokerInfo)

// Server serves any number of connections.
type Server struct {
	opts        Options
	refusal     error // See Refusing.
	brokerID    wire.BrokerID
	connections atomic.Int64
	warnings    *adapter.Warnings
	bridge      atomic.Pointer[BridgeHandler]

	advisories *advisories
	branches   *branches
	replays    *replays
	lobby      lobby

	mu      sync.Mutex
	clients map[wire.ConnectionID]*client
}

// NewServer returns a server that has no listener yet. A broker has at most one.
func NewServer(opts Options) *Server {
	opts.MaxMessageBytes = cmp.Or(opts.MaxMessageBytes, DefaultMaxMessageBytes)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	identity := opts.Broker.Store().Identity()
	s := &Server{
		opts: opts, brokerID: wire.BrokerID{Value: "weft-" + hex.EncodeToString(identity[:8])},
		warnings: adapter.NewWarnings(opts.Logger), clients: map[wire.ConnectionID]*client{},
		branches: restoreBranches(opts.Broker), replays: openReplays(opts.Broker.Store(), opts.Logger),
	}
	s.advisories = newAdvisories(s)
	return s
}

// BrokerID returns the id by which ActiveMQ's clients and brokers know this broker.
func (s *Server) BrokerID() wire.BrokerID { return s.brokerID }

// Offer returns what the server proposes to its peers.
func (s *Server) Offer(l ListenerOptions) wire.Offer {
	offer := wire.Offer{
		Format: wire.Format{
			Version: wire.MaxVersion, Tight: !l.Loose, NoSizePrefix: l.OmitSizePrefix,
			MaxFrameBytes: cmp.Or(l.MaxFrameBytes, int64(s.opts.MaxMessageBytes)+headerBytes),
		},
		MaxInactivity: max(0, cmp.Or(l.MaxInactivity, DefaultMaxInactivity)),
		InitialDelay:  max(0, cmp.Or(l.InitialDelay, DefaultInitialDelay)),
		ProviderName:  ProviderName, ProviderVersion: s.opts.Version,
	}
	if !l.NoCache {
		offer.CacheSize = wire.DefaultCacheSize
	}
	return offer
}

// Protocol plugs the server into a listener.
func (s *Server) Protocol(l ListenerOptions) transport.Protocol {
	offer := s.Offer(l)
	return transport.Protocol{
		Match: func(opening transport.Opening) bool { return wire.Opens(opening) },
		Serve: func(ctx context.Context, socket net.Conn, opening transport.Opening) {
			s.serve(ctx, socket, opening[:], offer, l.Prefixes)
		},
	}
}

// OnBridge names who serves ActiveMQ's network connectors. With nil they are refused.
func (s *Server) OnBridge(h BridgeHandler) { s.bridge.Store(&h) }

// Connections returns how many connections are open.
func (s *Server) Connections() int { return int(s.connections.Load()) }

func (s *Server) serve(ctx context.Context, socket net.Conn, opening []byte, offer wire.Offer, prefixes destination.Prefixes) {
	if s.refusal != nil {
		s.turnAway(ctx, socket, opening, offer)
		return
	}
	s.connections.Add(1)
	defer s.connections.Add(-1)
	conn, err := Negotiate(ctx, socket, opening, offer)
	if err == nil {
		defer conn.Close()
		conn.Send(&wire.BrokerInfo{BrokerID: s.brokerID, BrokerName: s.opts.BrokerName, BrokerURL: "tcp://" + socket.LocalAddr().String()})
		err = (&reader{server: s, conn: conn, serving: ctx, prefixes: prefixes}).run()
	}
	_, broken := errors.AsType[*net.OpError](err)
	if err != nil && !broken && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) && ctx.Err() == nil {
		s.warn("connection closed", "client", socket.RemoteAddr().String(), "reason", err)
	}
}

func (s *Server) warn(what string, args ...any) { s.warnings.Warn(what, args...) }
