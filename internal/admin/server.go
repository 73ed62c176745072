// Package admin serves a broker's HTTP port: health, metrics and the API.
//
// Every answer is read from its Source when the request arrives. RabbitMQ's
// management routes are in package api.
package admin

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/admin/ui"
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

// ownSections are the parts of /api/ that RabbitMQ does not have.
var ownSections = []string{"", "network", "cell", "backup"}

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
	Source     Source
	Gate       *gate.Gate
	API        http.Handler                // For every path under /api/ but those of ownSections. May be nil.
	Collectors []prometheus.Collector      // Of more metrics.
	Details    Details                     // May be nil.
	Leaver     Leaver                      // May be nil.
	Cell       Cell                        // Nil on a single broker.
	Backup     func() (*store.Copy, error) // May be nil.
	Version    string
	Logger     *slog.Logger
}

// Server answers HTTP on one address until it is closed.
type Server struct {
	http    *http.Server
	addr    net.Addr
	stopped chan struct{}
}

// Listen binds addr and starts serving. secure is nil for plain HTTP.
func Listen(addr string, secure *tls.Config, handler http.Handler, logger *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return Serve(listener, handler, logger), nil
}

// Serve answers the connections of a listener, which Close closes.
func Serve(listener net.Listener, handler http.Handler, logger *slog.Logger) *Server {
	conns := newCrowd(maxConnections)
	s := &Server{addr: listener.Addr(), stopped: make(chan struct{}), http: &http.Server{
		Handler:        handler,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      conns.track,
		ConnContext:    gate.ConnContext,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}}
	s.http.RegisterOnShutdown(conns.closeUnused)
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP listener failed", "error", err)
		}
	}()
	return s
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

// Routes returns all that a broker answers over HTTP.
func Routes(opts Options) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !opts.Source.Ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", Metrics(opts.Version, opts.Collector()))
	if opts.Details != nil {
		mux.Handle("GET "+DetailsPath, detailedMetrics(opts.Gate, opts.Details))
	}
	mux.HandleFunc("GET "+networkPath, authenticated(opts.Gate, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = json.NewEncoder(w).Encode(opts.Source.Network()) // It fails only if the client has gone.
	}))
	if opts.Leaver != nil {
		routeLeaving(mux, opts.Gate, opts.Leaver)
	}
	routeCell(mux, opts)
	routeBackup(mux, opts)
	ui.Mount(mux, opts.Gate)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Not through the mux, which cleans paths and takes the virtual host "%2F" for a separator.
		section, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/"), "/")
		if opts.API != nil && !slices.Contains(ownSections, section) {
			if !refusesChange(w, r, opts.Leaver) {
				opts.API.ServeHTTP(w, r)
			}
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

func authenticated(g *gate.Gate, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, ok := g.Admit(w, r); ok {
			next(w, r)
		}
	}
}

func administrator(g *gate.Gate, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, ok := g.Admit(w, r); ok && user.HasTag(auth.TagAdministrator) {
			next(w, r)
		} else if ok {
			gate.Refuse(w, http.StatusUnauthorized, "not_authorised", "Not administrator user")
		}
	}
}
