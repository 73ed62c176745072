// Package mqtt serves MQTT 3.1, 3.1.1 and 5, over TCP and WebSocket.
//
// A topic is a key on amq.topic. A session is a queue named after its client, whose
// bindings are its subscriptions: exclusive if the session ends with its connection,
// and otherwise durable with one home. A shared subscription is a queue of its own.
// So the network carries them all. What the queue cannot hold, which is the expiry,
// the will and the packet identifiers in use, is stored in the same commits.
//
// One goroutine at a time reads a connection, and hands the broker all that one read
// brought as one batch. An idle connection has none. Locks are taken in this order: a
// session's turn, the retained messages, the broker's, a connection's.
package mqtt

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/retained"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
	"github.com/weftmq/weft/internal/transport"
)

// The defaults of Options.
const (
	DefaultMaxPacketBytes = 16 << 20
	DefaultMaxSessions    = 200_000
	DefaultInFlight       = 1024
)

// The limits that are not settings.
const (
	MaxClientIDBytes = 1024
	MaxTopicBytes    = 4000 // Of a topic or a filter.
	MaxTopicSlashes  = 200
	MaxSubscriptions = 1_000_000 // Of one session.
	MaxFilters       = 10_000    // In one SUBSCRIBE.
	// MaxAliases bounds the topic aliases in each direction.
	MaxAliases = 256
	// ReceiveMaximum bounds the QoS 2 messages that a client of MQTT 5 has yet to release.
	ReceiveMaximum = 1024

	maxConnectBytes = 512 << 10
)

// Options configures a Server. A zero limit takes its default.
type Options struct {
	Broker       *broker.Broker
	Destinations *destination.Host
	Retained     *retained.Set
	Users        *auth.Registry
	Logger       *slog.Logger
	// Ask puts a question to the Answer of each broker that can be reached, and reports
	// whether all replied. It may be nil.
	Ask func(vhost string, question []byte) (answers [][]byte, all bool)
	// Parameter returns the JSON of a global parameter, or nil.
	Parameter func(name string) []byte

	VHost            string   // Of a client that names none.
	NoAnonymous      bool     // The user who needs no password is refused.
	CertificateLogin NameFrom // Zero: a certificate logs nobody in.
	MaxPacketBytes   int
	MaxSessions      int           // That outlast their connections.
	InFlight         int           // The most that a client is sent and has not acknowledged.
	MaxSessionExpiry time.Duration // Zero: none.
	MaxKeepAlive     time.Duration // For MQTT 5. Zero: none.
}

// Server serves any number of connections.
type Server struct {
	opts                  Options
	refusal               error // See Refusing.
	id                    uint64
	started               time.Time
	paths                 destination.Paths
	connections           atomic.Int64
	lasting               atomic.Int64 // The sessions that count towards MaxSessions.
	warnings              *adapter.Warnings
	chores                chores
	unwatch               func()
	lot                   *transport.Lot
	byPort, byCertificate vhostMap

	mu       sync.Mutex
	spaces   map[string]*space
	sessions map[name]*session
}

func newServer(opts Options) *Server {
	opts.VHost = cmp.Or(opts.VHost, destination.DefaultVHost)
	opts.MaxPacketBytes = cmp.Or(opts.MaxPacketBytes, DefaultMaxPacketBytes)
	opts.MaxSessions = cmp.Or(opts.MaxSessions, DefaultMaxSessions)
	opts.InFlight = min(cmp.Or(opts.InFlight, DefaultInFlight), math.MaxUint16)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &Server{
		opts: opts, id: rand.Uint64(), started: time.Now(), warnings: adapter.NewWarnings(opts.Logger, "protocol", "mqtt"),
		spaces: map[string]*space{}, sessions: map[name]*session{},
	}
}

// Open restores the sessions, and returns a server that has no listener yet. Call it
// once the broker knows what is elsewhere.
func Open(opts Options) (s *Server, err error) {
	s = newServer(opts)
	s.paths = opts.Destinations.Paths()
	if err := s.restore(); err != nil {
		return nil, fmt.Errorf("restore sessions: %w", err)
	}
	if s.lot, err = transport.OpenLot(); err != nil {
		return nil, err
	}
	s.unwatch = opts.Broker.WatchVHosts(s.followVHost)
	opts.Retained.OnMerge(s.catchUp)
	s.chores.start(s.review)
	return s, nil
}

// Close stops the server from acting on its own. Connections must have gone.
func (s *Server) Close() {
	s.opts.Retained.OnMerge(nil)
	s.unwatch()
	s.chores.stop()
	s.lot.Close()
	s.mu.Lock()
	spaces, sessions := s.spaces, s.sessions
	s.spaces, s.sessions = map[string]*space{}, map[name]*session{}
	s.mu.Unlock()
	for _, sp := range spaces {
		sp.unwatch()
	}
	for _, ses := range sessions {
		ses.turn.Lock()
		ses.wakeAt(s, 0)
		ses.turn.Unlock()
	}
}

// Refusing returns a server with no broker, which answers every CONNECT with the reason.
func Refusing(reason string) *Server {
	s := newServer(Options{})
	s.refusal = wire.Fail(wire.Unavailable, "%s", reason)
	return s
}

// Listener is what sets one port apart.
type Listener struct {
	Shared   bool // With other protocols. Otherwise MQTT takes the openings that none claims.
	Verifies bool // Its clients' certificates.
}

// Protocol plugs the server into a listener.
func (s *Server) Protocol(l Listener) (p transport.Protocol) {
	if l.Shared {
		p.Prefix = string([]byte{byte(wire.Connect) << 4})
	}
	p.Disowns = func(start []byte) bool { return !wire.MayOpen(start) }
	open := func(ctx context.Context, socket net.Conn, opening transport.Opening) *conn {
		c := &conn{shutdown: ctx, socket: socket, verified: l.Verifies}
		c.in.Preload(opening[:])
		return c
	}
	p.Serve = func(ctx context.Context, socket net.Conn, opening transport.Opening) {
		s.start(open(ctx, socket, opening), func() {})
	}
	if s.lot != nil {
		p.Start = func(ctx context.Context, socket net.Conn, opening transport.Opening, done func()) {
			c := open(ctx, socket, opening)
			if _, plain := socket.(*net.TCPConn); plain {
				c.ticket = s.lot.Ticket()
			}
			s.start(c, done)
		}
	}
	return p
}

// WebSocket plugs the server into transport.WebSocket.
func (s *Server) WebSocket(l Listener) transport.WebSocketOptions {
	return transport.WebSocketOptions{
		Subprotocols: []string{"mqtt", "mqttv3.1"}, Binary: true, RefusesText: true, Cut: func(b []byte) int { return len(b) },
		Serve: func(ctx context.Context, socket net.Conn) {
			s.start(&conn{shutdown: ctx, socket: socket, verified: l.Verifies, web: true}, func() {})
		},
	}
}

// Connections returns how many connections are open.
func (s *Server) Connections() int { return int(s.connections.Load()) }

func (s *Server) warn(what string, args ...any) { s.warnings.Warn(what, args...) }
