package site

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/protocol/amqp091"
)

const (
	linksPerConnection = 500
	channelsPerLink    = 2
	// A failed dial answers for others this long, so that 1,000 links do not make 1,000 attempts.
	failureLife = 200 * time.Millisecond
	// CloseTimeout is how long a site has to answer a goodbye.
	CloseTimeout = 2 * time.Second
)

var errPoolClosed = errors.New("the broker is stopping")

// Options configures a Pool.
type Options struct {
	Broker          *broker.Broker
	Users           *auth.Registry
	ClusterName     func() string
	Version         string
	MaxMessageBytes int
	Dial            func(ctx context.Context, address string) (net.Conn, error) // Nil means TCP.
}

// Pool opens sites. It is safe for concurrent use.
type Pool struct {
	opts    Options
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	mu     sync.Mutex
	shared map[params.URI][]*line
}

// line is one connection.
type line struct {
	uri   params.URI
	ctx   context.Context // Ends with the connection, and says why.
	end   context.CancelCauseFunc
	ready chan struct{} // Closed once the dial has succeeded, and the next four are set.

	conn   *amqp.Connection
	socket net.Conn
	peer   Peer
	seats  int

	users, seated int       // Under the pool's lock.
	failedAt      time.Time // The same.

	mu    sync.Mutex
	types map[string]error // What the site said to an exchange type that it might not know.
}

// NewPool returns a pool with no connections.
func NewPool(opts Options) *Pool {
	if opts.Dial == nil {
		opts.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	p := &Pool{opts: opts, shared: map[params.URI][]*line{}}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	return p
}

// Close ends every connection, and with that every call that waits for one.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop(errPoolClosed)
	p.mu.Unlock()
	p.running.Wait()
}

// Request says how to open a site.
type Request struct {
	URI  params.URI
	Name string // Of the connection, if a new one is made.
	// Private asks for a connection that is not shared. One who publishes needs
	// that, because brokers hold back a publisher's whole connection.
	Private       bool
	SingleChannel bool
	// Fail hears of what ends the site's use. It may be called often, on any goroutine, and must not block.
	Fail func(error)
}

// Open returns a site, or gives up when ctx ends.
func (p *Pool) Open(ctx context.Context, r Request) (Site, error) {
	if r.URI.Local() {
		return p.openLocal(r)
	}
	l, err := p.seat(ctx, r)
	if err != nil {
		return nil, err
	}
	s := &remote{pool: p, line: l, request: r, ctx: ctx}
	s.unwatch = context.AfterFunc(l.ctx, func() { r.Fail(context.Cause(l.ctx)) })
	return s, nil
}

func (p *Pool) seat(ctx context.Context, r Request) (*line, error) {
	for {
		l, err := p.join(r)
		if err != nil {
			return nil, err
		}
		select {
		case <-l.ready:
		case <-l.ctx.Done():
			err = context.Cause(l.ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		p.mu.Lock()
		seated := err == nil && l.seated < l.seats // Only the handshake tells how many channels there are.
		if seated {
			l.seated++
		}
		p.mu.Unlock()
		if seated {
			return l, nil
		}
		if p.leave(l, false); err != nil {
			return nil, err
		}
	}
}

func (p *Pool) join(r Request) (*line, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil, errPoolClosed
	}
	if !r.Private {
		for _, l := range p.shared[r.URI] {
			hasRoom := l.users < linksPerConnection && (l.seated == 0 || l.seated < l.seats)
			if l.ctx.Err() == nil && hasRoom || time.Since(l.failedAt) < failureLife {
				l.users++
				return l, nil
			}
		}
	}
	l := &line{uri: r.URI, ready: make(chan struct{}), users: 1, types: map[string]error{}}
	l.ctx, l.end = context.WithCancelCause(p.ctx)
	if !r.Private {
		p.shared[r.URI] = append(p.shared[r.URI], l)
	}
	p.running.Go(func() { p.keep(l, r) })
	return l, nil
}

func (p *Pool) leave(l *line, seated bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if seated {
		l.seated--
	}
	if l.users--; l.users == 0 {
		l.end(explain(l.uri, amqp.ErrClosed))
	}
}

// keep dials a line, and closes it when it ends.
func (p *Pool) keep(l *line, r Request) {
	defer p.forget(l)
	conn, socket, err := p.dial(l.ctx, r)
	if err != nil {
		p.mu.Lock()
		if l.ctx.Err() == nil {
			l.failedAt = time.Now()
		}
		l.end(explainDial(l.uri, err))
		p.mu.Unlock()
		select {
		case <-time.After(failureLife):
		case <-p.ctx.Done():
		}
		return
	}
	capabilities, _ := conn.Properties["capabilities"].(amqp.Table)
	l.peer = Peer{Weft: capabilities[amqp091.PlacesCapability] == true, Priorities: capabilities["consumer_priorities"] == true}
	l.peer.ClusterName, _ = conn.Properties["cluster_name"].(string)
	l.conn, l.socket, l.seats = conn, socket, max(1, int(conn.Config.ChannelMax)/channelsPerLink)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	close(l.ready)
	select {
	case e := <-closed:
		l.end(explain(l.uri, orClosed(e)))
	case <-l.ctx.Done():
		impatient := time.AfterFunc(CloseTimeout, func() { _ = socket.Close() })
		defer impatient.Stop()
		_ = conn.Close()
	}
	_ = socket.Close()
}

func orClosed(e *amqp.Error) error {
	if e == nil {
		return amqp.ErrClosed
	}
	return e
}

func (p *Pool) forget(l *line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shared[l.uri] = slices.DeleteFunc(p.shared[l.uri], func(other *line) bool { return other == l }); len(p.shared[l.uri]) == 0 {
		delete(p.shared, l.uri)
	}
}
