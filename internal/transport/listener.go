// Package transport accepts connections, tells protocols apart by their first
// bytes, and gives them buffers that cost nothing while a connection is idle.
//
// It knows no protocol. Adapters and links call it; it calls only their Serve.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// DefaultMaxConnections bounds the open connections of one listener.
	DefaultMaxConnections = 100_000
	// OpeningTimeout is how long a client has for TLS and its first bytes.
	OpeningTimeout = 10 * time.Second
	// ShutdownGrace is how long a protocol has to say goodbye.
	ShutdownGrace = 2 * time.Second

	acceptPause = 50 * time.Millisecond
)

// Options configures a Listener.
type Options struct {
	TLS            *tls.Config // Nil for plain TCP.
	Protocols      []Protocol
	Logger         *slog.Logger
	MaxConnections int // Zero means DefaultMaxConnections.
}

// Listener accepts connections on one address until it is closed.
type Listener struct {
	opts     Options
	socket   net.Listener
	serving  context.Context
	stop     context.CancelFunc
	cutting  context.Context
	cut      context.CancelFunc
	running  sync.WaitGroup
	open     atomic.Int64
	warnings rate.Sometimes // Strangers must not be able to flood the log.
}

// Listen binds addr and starts accepting.
func Listen(addr string, opts Options) (*Listener, error) {
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
	if err != nil {
		return nil, err
	}
	if opts.MaxConnections == 0 {
		opts.MaxConnections = DefaultMaxConnections
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	l := &Listener{opts: opts, socket: socket, warnings: rate.Sometimes{First: 10, Interval: time.Second}}
	l.serving, l.stop = context.WithCancel(context.Background())
	l.cutting, l.cut = context.WithCancel(context.Background())
	l.running.Go(l.accept)
	return l, nil
}

// Addr returns the bound address.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Full reports whether the listener would refuse a connection for its limit.
func (l *Listener) Full() bool { return l.open.Load() >= int64(l.opts.MaxConnections) }

// Close stops accepting, ends every connection and waits for their goroutines.
func (l *Listener) Close() error {
	err := l.socket.Close()
	l.stop()
	grace := time.AfterFunc(ShutdownGrace, l.cut)
	l.running.Wait()
	grace.Stop()
	l.cut()
	return err
}

func (l *Listener) accept() {
	for {
		conn, err := l.socket.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // Most often out of file descriptors, which passes.
			l.warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		case l.Full():
			l.warn("connection refused: too many connections", "client", conn.RemoteAddr().String(), "limit", l.opts.MaxConnections)
			_ = conn.Close()
		default:
			l.open.Add(1)
			l.running.Add(1)
			go l.serve(conn)
		}
	}
}

func (l *Listener) serve(socket net.Conn) {
	conn := socket
	if l.opts.TLS != nil {
		conn = tls.Server(socket, l.opts.TLS)
	}
	closeSocket := func() { _ = socket.Close() }
	keep := context.AfterFunc(l.cutting, closeSocket)
	finish := func() {
		_ = conn.Close()
		keep()
		l.open.Add(-1)
		l.running.Done()
	}
	var started bool
	defer func() {
		if p := recover(); p != nil {
			l.opts.Logger.Error("connection ended by a bug", "client", socket.RemoteAddr().String(), "panic", p, "stack", string(debug.Stack()))
		}
		if !started {
			finish()
		}
	}()

	opening, err := l.readOpening(conn, closeSocket)
	if err != nil {
		if !errors.Is(err, io.EOF) && l.serving.Err() == nil { // Port probes connect and close.
			l.warn("connection ended before it named a protocol", "client", socket.RemoteAddr().String(), "error", err)
		}
		return
	}
	if p := Detect(l.opts.Protocols, opening); p != nil && p.Start != nil {
		started = true
		p.Start(l.serving, conn, opening, finish)
	} else if p != nil {
		p.Serve(l.serving, conn, opening)
	}
}

func (l *Listener) readOpening(conn net.Conn, abort func()) (opening Opening, err error) {
	defer context.AfterFunc(l.serving, abort)()
	if err := conn.SetDeadline(time.Now().Add(OpeningTimeout)); err != nil {
		return opening, err
	}
	for n := 0; n < len(opening); {
		if n > 0 && disowned(l.opts.Protocols, opening[:n]) {
			return opening, fmt.Errorf("it starts with %q", opening[:n])
		}
		more, err := io.ReadAtLeast(conn, opening[n:], 1)
		if errors.Is(err, io.EOF) && n > 0 {
			return opening, io.ErrUnexpectedEOF
		} else if err != nil {
			return opening, err
		}
		n += more
	}
	return opening, conn.SetDeadline(time.Time{})
}

func (l *Listener) warn(what string, args ...any) {
	l.warnings.Do(func() { l.opts.Logger.Warn(what, append(args, "listener", l.Addr().String())...) })
}
