// Package link carries frames between two brokers over one authenticated duplex
// connection, and keeps dialling the addresses that a broker is configured with.
//
// A link delivers frames whole and in order until it closes, and is never used
// again after that: a new connection has a new id. What frames mean is the
// business of the link's owner, whose callbacks run on the link's own goroutine.
//
//	dialler                         acceptor
//	"WEFT" version          ──▶
//	                        ◀──     "WEFT" version
//	hello (with credentials) ─▶
//	                        ◀──     answer (or a refusal)
//	frames, heartbeats      ◀─▶     frames, heartbeats
//
// The acceptor checks the dialler's user. With [SendPassword] the dialler trusts
// whom it dials, so across a network that is not trusted it should use TLS, which
// also keeps the password from being read on the way. With the other logins both
// ends prove that they know the password, and the link is encrypted.
package link

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/pake"
	"github.com/weftmq/weft/internal/transport"
)

// Options configures an Endpoint. ID, Users and Open are required.
type Options struct {
	// ID and Name are this broker's.
	ID   routing.BrokerID
	Name string
	// Users decides who may open a link to this broker.
	Users  *auth.Registry
	Logger *slog.Logger
	// Secret is known only to this broker, and to copies of its data directory.
	Secret []byte
	// Copied, if not nil, is told once that this broker has proved to be a copy. It must not block.
	Copied func()
	// Term and Leads are set if this broker is a cell's leader. Leads may wait, and
	// reports whether no later leader had begun when it was called.
	Term  uint64
	Leads func(context.Context) bool

	// Open is told of each link that has finished its handshake, dialled or
	// accepted, before any frame is read. It may send at once. If it returns an
	// error, the link closes and the peer is told that error.
	Open func(*Conn) (Handler, error)
	// DialFailed, if not nil, is told of each attempt that did not lead to a
	// Handler. The same cause always gives the same reason, and no reason holds a
	// password. For one key, it never overlaps with Open or a Handler's calls.
	DialFailed func(key, reason string)
	// Foreign, if not nil, is given the addresses at which no Weft answers.
	Foreign Foreign

	// MaxBufferedBytes closes a link on which more than this waits to be written.
	// Zero means DefaultMaxBufferedBytes.
	MaxBufferedBytes int
	// Dial opens a connection. Nil means TCP, with the name resolved each time.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// Handler receives what happens on one link. Its methods run one at a time on
// the link's goroutine, and nothing is read while they do.
type Handler interface {
	// Frame receives one frame. The payload aliases the read buffer and is valid
	// until the next EndOfRead returns. An error closes the link.
	Frame(payload []byte) error
	// EndOfRead follows the frames that one read brought, if it brought any. It
	// is the moment to act on them as a batch, and to flush other links.
	EndOfRead()
	// Closed is the last call. The reason's text is fit to show to an operator.
	Closed(reason error)
}

// Endpoint is one broker's end of all its links. It is safe for concurrent use.
type Endpoint struct {
	opts       Options
	process    string // Tells a link to this very broker from one to a copy of it.
	started    time.Time
	ctx        context.Context
	stop       context.CancelCauseFunc
	running    sync.WaitGroup
	warnings   rate.Sometimes // Strangers must not be able to flood the log.
	mistakes   rate.Sometimes // Nor hide the warnings about a login or a copy behind others.
	secrets    atomic.Pointer[Secrets]
	advertised atomic.Pointer[string]
	side       atomic.Pointer[func(*Conn) Side]
	withdrawn  atomic.Bool
	changed    chans.Signal

	// Apart, so that a guesser who dials cannot keep this broker from dialling its machine.
	acceptedGuesses, dialledGuesses pake.Guesses

	mu         sync.Mutex
	diallers   map[string]*dialler // By key. One that was stopped stays until it has ended.
	neighbours map[*Neighbour]struct{}
	introduced map[Introduction]int // On how many links each was heard.
}

// ErrStopping is the reason why links close when their broker or listener does.
var ErrStopping = errors.New("the broker is stopping")

// NewEndpoint returns an endpoint that dials nothing yet.
func NewEndpoint(opts Options) *Endpoint {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	if opts.MaxBufferedBytes == 0 {
		opts.MaxBufferedBytes = DefaultMaxBufferedBytes
	}
	if opts.Dial == nil {
		opts.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	e := &Endpoint{
		opts:       opts,
		process:    rand.Text(),
		warnings:   rate.Sometimes{First: 5, Interval: time.Minute},
		mistakes:   rate.Sometimes{First: 3, Interval: time.Minute},
		started:    time.Now(),
		changed:    chans.NewSignal(),
		diallers:   make(map[string]*dialler),
		neighbours: make(map[*Neighbour]struct{}),
		introduced: make(map[Introduction]int),
	}
	e.Advertise("")
	e.secrets.Store(new(Secrets))
	e.ctx, e.stop = context.WithCancelCause(context.Background())
	return e
}

// Protocol returns what a listener needs in order to accept links.
func (e *Endpoint) Protocol() transport.Protocol {
	return transport.Protocol{Prefix: openingPrefix, Serve: e.serve}
}

// Close ends every link and dialler, and returns once no callback can run any
// more. It must not be called from a callback, or under a lock that one takes.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.stop(ErrStopping)
	e.mu.Unlock()
	e.running.Wait()
}

func (e *Endpoint) serve(listening context.Context, socket net.Conn, opening transport.Opening) {
	e.mu.Lock()
	if e.ctx.Err() != nil {
		e.mu.Unlock()
		return
	}
	e.running.Add(1)
	e.mu.Unlock()
	defer e.running.Done()
	defer abort(socket)

	ctx, cancel := context.WithCancelCause(e.ctx)
	defer cancel(nil)
	defer context.AfterFunc(listening, func() { cancel(ErrStopping) })()

	remote := socket.RemoteAddr().String()
	c, err := handshake(ctx, socket, func() (*Conn, error) { return e.accept(socket, opening) })
	if err == nil {
		var handler Handler
		if handler, err = c.open(ctx); err == nil {
			user := "the cluster's"
			if c.User != nil {
				user = c.User.Name()
			}
			log := e.opts.Logger.With("peer", c.PeerName, "remote", remote, "user", user)
			log.Info("link accepted")
			reason := e.while(&Neighbour{Peer: c.Peer, Terms: c.terms, conn: c}, func() error { return c.run(ctx, handler) })
			log.Info("accepted link closed", "reason", reason.Error())
			return
		}
	}
	if ctx.Err() != nil || errors.Is(err, errProbed) || errors.Is(err, ErrSelf) || errors.Is(err, ErrIsCopy) {
		return // The last two have been said, or will be by this broker's dialler.
	}
	limit := &e.warnings
	if errors.Is(err, ErrWrongLogin) || errors.Is(err, errPeerIsCopy) {
		limit = &e.mistakes
	}
	limit.Do(func() { e.opts.Logger.Warn("link not accepted", "remote", remote, "reason", err.Error()) })
}
