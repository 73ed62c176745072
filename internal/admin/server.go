// Package admin serves a broker's HTTP port: health, metrics and the API.
//
// It keeps no state of its own. Every answer is read from its Source when the
// request arrives.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/store"
)

const (
	readTimeout    = 10 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	shutdownGrace  = time.Second
	maxHeaderBytes = 16 << 10
	maxConnections = 256

	networkPath = "/api/network"
)

// Source is the broker that the routes report on.
type Source interface {
	// Ready reports whether every listener accepts.
	Ready() bool
	Stats() Stats
	Network() network.Status
}

// Stats is one reading of a broker's counters.
type Stats struct {
	Broker      broker.Stats
	Network     network.Stats
	Store       store.Stats
	Connections int
}

// Options configures a Server.
type Options struct {
	Source  Source
	Users   *auth.Registry
	Version string
	Logger  *slog.Logger
}

// Server answers HTTP on one address until it is closed.
type Server struct {
	http    *http.Server
	addr    net.Addr
	stopped chan struct{}
}

// Listen binds addr and starts serving.
func Listen(addr string, opts Options) (*Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	s := &Server{addr: listener.Addr(), stopped: make(chan struct{}), http: &http.Server{
		Handler:        routes(opts),
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      limitConnections(maxConnections),
		ErrorLog:       slog.NewLogLogger(opts.Logger.Handler(), slog.LevelWarn),
	}}
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			opts.Logger.Error("the HTTP listener failed", "error", err)
		}
	}()
	return s, nil
}

// limitConnections closes connections beyond the limit at once, so that this
// port cannot use up the file descriptors that clients and the store need.
func limitConnections(limit int64) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew && open.Add(1) > limit {
			_ = conn.Close()
		} else if state == http.StateClosed {
			open.Add(-1)
		}
	}
}

// Addr returns the bound address.
func (s *Server) Addr() net.Addr { return s.addr }

// Close gives running requests a moment to finish, and then cuts them off.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if err != nil {
		err = s.http.Close()
	}
	<-s.stopped
	return err
}

func routes(opts Options) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !opts.Source.Ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", metricsHandler(opts))
	mux.HandleFunc("GET "+networkPath, authenticated(opts.Users, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = json.NewEncoder(w).Encode(opts.Source.Network()) // It fails only if the client has gone.
	}))
	return mux
}

func authenticated(users *auth.Registry, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, password, _ := r.BasicAuth()
		_, err := users.Login(name, password, peerAddr(r.RemoteAddr))
		if name == "" { // Anonymous clients may send messages, not look into the broker.
			err = auth.ErrCredentials
		}
		if err != nil {
			w.Header().Set("WWW-Authenticate", `Basic realm="Weft", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

// peerAddr makes a net.Addr of a request's RemoteAddr.
type peerAddr string

func (peerAddr) Network() string  { return "tcp" }
func (a peerAddr) String() string { return string(a) }
