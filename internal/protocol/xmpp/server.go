// Package xmpp serves XMPP clients: RFC 6120 and 6121, stream management, ping,
// service discovery and publish-subscribe. It speaks to no other server.
//
// A conn is one stream, and a session is a bound resource, which stream management
// lets outlive it. Stanzas go straight from session to session. A user's inbox is an
// ordinary durable queue: it holds the chat that no session could take or that one
// alone must acknowledge, the events of the user's subscriptions, and whatever other
// protocols send there.
//
// Locks are taken in the order Server.changing, the broker's, Server.mu, session,
// letters. The shelf's also comes before the broker's. Only it and Server.changing
// are held while the disk is waited for.
package xmpp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/transport"
)

// The defaults of Options.
const (
	DefaultDomain        = "localhost"
	DefaultStanzaBytes   = 256 << 10
	DefaultResumeTimeout = 5 * time.Minute
)

// The store's tables. Each is described where it is written.
const (
	certificatesTable store.Table = 208 + iota
	rostersTable
	lettersTable
	nodesTable
	itemsTable
)

// Options configures a Server.
type Options struct {
	Broker       *broker.Broker
	Destinations *destination.Host
	Users        *auth.Registry
	Logger       *slog.Logger
	Version      string

	Domain, VHost string
	TLS           func() *tls.Config // The latest settings for STARTTLS, or nil.
	SelfSigned    bool               // While TLS gives none: a certificate that is made once, and stored.
	OptionalTLS   bool               // A client may log in without it.
	Mechanisms    []string           // Nil means all.
	StanzaBytes   int
	// MaxMessageBytes, if not zero, bounds the stanzas that go into queues.
	MaxMessageBytes int
	ResumeTimeout   time.Duration
}

// Server serves any number of connections.
type Server struct {
	opts                              Options
	domain, queueDomain, pubsubDomain string
	refusal                           string      // See Refusing.
	fallback                          *tls.Config // The self-signed certificate, if there is one.
	connections                       atomic.Int64
	warnings                          *adapter.Warnings
	letters                           letters
	shelf                             shelf

	// changing is held from reading a roster or a node until its change is stored and shown.
	changing sync.Mutex
	nodes    map[string]*node // See lockNodes.
	stale    staleNodes

	mu        sync.RWMutex
	rosters   map[wire.JID]roster // Changed under both locks.
	online    map[wire.JID]*account
	sessions  map[string]*session  // By id, until they have let go of everything.
	followers map[string]*session  // By the queue of their own subscriptions.
	ending    map[wire.JID][]*hold // Of the sessions that are giving back what they have not acknowledged.
	deleted   map[wire.JID]uint64  // The users' generation when each was last forgotten.
}

func newServer(opts Options) *Server {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.VHost = cmp.Or(opts.VHost, destination.DefaultVHost)
	opts.StanzaBytes = cmp.Or(opts.StanzaBytes, DefaultStanzaBytes)
	opts.ResumeTimeout = cmp.Or(opts.ResumeTimeout, DefaultResumeTimeout)
	if opts.TLS == nil {
		opts.TLS = func() *tls.Config { return nil }
	}
	if opts.Mechanisms == nil {
		opts.Mechanisms = append(slices.Clone(auth.ScramMechanisms), plain)
	}
	own, _ := wire.ParseJID(opts.Domain) // The configuration has checked it.
	domain := cmp.Or(own.Domain, DefaultDomain)
	return &Server{
		opts: opts, domain: domain, queueDomain: "queue." + domain, pubsubDomain: "pubsub." + domain, warnings: adapter.NewWarnings(opts.Logger, "protocol", "xmpp"),
		nodes: map[string]*node{}, rosters: map[wire.JID]roster{}, online: map[wire.JID]*account{}, sessions: map[string]*session{},
		followers: map[string]*session{}, ending: map[wire.JID][]*hold{}, deleted: map[wire.JID]uint64{}, shelf: shelf{waiting: map[string][]*letter{}},
	}
}

// Open reads the rosters and nodes, and puts the chat that was under way into its inboxes.
func Open(opts Options) (*Server, error) {
	s := newServer(opts)
	s.letters.store = opts.Broker.Store()
	err := errors.Join(s.loadRosters(), s.loadNodes(), s.recoverLetters())
	if err == nil && opts.SelfSigned {
		s.fallback, err = s.selfSigned()
	}
	if err != nil {
		s.shelf.close()
	}
	return s, err
}

// Refusing returns a server with no broker, which ends every stream with the reason.
func Refusing(reason, domain string) *Server {
	s := newServer(Options{Domain: domain})
	s.refusal = reason
	return s
}

// Close ends the sessions that wait to be resumed. The connections must have gone.
func (s *Server) Close() {
	s.mu.RLock()
	sessions := slices.Collect(maps.Values(s.sessions))
	s.mu.RUnlock()
	for _, waiting := range sessions {
		waiting.terminate(errShutdown)
	}
	s.shelf.close()
}

// Protocol plugs the server into a listener of its own.
func (s *Server) Protocol() transport.Protocol {
	return transport.Protocol{Serve: func(ctx context.Context, socket net.Conn, opening transport.Opening) {
		c := newConn(ctx, s, socket)
		c.In.Preload(opening[:])
		c.run()
	}}
}

// Connections returns how many connections are open.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// commit waits until b is safe.
func (s *Server) commit(b *store.Batch) error {
	if err := s.opts.Broker.Store().CommitAndWait(b); err != nil {
		return fmt.Errorf("the change could not be stored: %w", err)
	}
	return nil
}

func (s *Server) warn(what string, args ...any) { s.warnings.Warn(what, args...) }
