package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/admin/ui"
	"github.com/weftmq/weft/internal/cell"
	"github.com/weftmq/weft/internal/cell/pass"
	"github.com/weftmq/weft/internal/cell/peer"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/definitions"
	"github.com/weftmq/weft/internal/transport"
)

// member is what a node of a cell has for its whole life: it sends each client to whoever leads.
type member struct {
	node     *Node
	cell     *cell.Cell
	endpoint *peer.Endpoint
	router   *pass.Router
	proxy    *pass.Proxy
	metrics  http.Handler
	reign    atomic.Pointer[reign] // Nil unless this node takes clients.
	close    func() error
	// definitions are those read at the start, until a reign has dealt with them. Under the node's lock.
	definitions []*definitions.File
	stops       // The listeners.

	warnings rate.Sometimes // Clients must not be able to flood the log.
}

// startMember holds the node's lock, for which a first reign waits.
func (n *Node) startMember(cfg config.Config, files []*definitions.File) error {
	secure, err := cfg.Cell.PeerTLS()
	if err != nil {
		return fmt.Errorf("the cell's certificates: %w", err)
	}
	endpoint, err := peer.New(peer.Options{Name: cfg.Cell.Node, Secret: cfg.Cell.Secret, TLS: secure, Logger: n.logger})
	if err != nil {
		return err
	}
	m := &member{node: n, endpoint: endpoint, definitions: files, warnings: rate.Sometimes{First: 5, Interval: 5 * time.Second}}
	m.cell, err = cell.Start(cell.Options{
		Node: cfg.Cell.Node, Nodes: cfg.Cell.Addresses(), Listen: cfg.Cell.Listen, Endpoint: endpoint, Store: n.storeOptions(), Logger: n.logger,
		Lead: m.lead, Passed: m.take,
	})
	if err != nil {
		return err
	}
	m.router = pass.NewRouter(m.cell, m.admit)
	m.proxy = pass.NewProxy(m.router, func(w http.ResponseWriter, reason error) {
		gate.Refuse(w, http.StatusServiceUnavailable, "unavailable", reason.Error())
	})
	m.metrics = admin.Metrics(Version(), admin.CellCollector(m.cell), admin.Collector(func(out chan<- prometheus.Metric) {
		m.reign.Load().collect(out)
	}))
	m.close = sync.OnceValue(m.stop)
	m.onStop(quietly(m.proxy.Close))
	n.member = m
	if err := n.listen(cfg, m); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	var reporting sync.WaitGroup
	own := report{cfg.Cell.Node, n.addresses()}
	reporting.Go(func() { m.keepReporting(ctx, own) })
	m.onStop(quietly(func() { stop(); reporting.Wait() }))
	return nil
}

// stop closes the listeners last, so that a leader's clients get its last words.
func (m *member) stop() error {
	m.node.ready.Store(false)
	m.router.Close()
	return errors.Join(m.cell.Close(), m.stopAll())
}

// protocols takes every opening, since it is the leader who tells them apart.
func (m *member) protocols(l config.Listener) []transport.Protocol {
	return []transport.Protocol{{Serve: func(ctx context.Context, conn net.Conn, opening transport.Opening) {
		err := m.router.Serve(ctx, conn, pass.Describe(l.Name, conn, opening))
		if err == nil {
			return
		}
		m.warn("a client is refused", "client", conn.RemoteAddr().String(), "listener", l.Name, "reason", err)
		if p := transport.Detect(m.node.refusals(l, err.Error()), opening); p != nil {
			p.Serve(ctx, conn, opening)
		}
	}}}
}

func (m *member) routes(listener string) http.Handler {
	passOn := m.proxy.Handler(listener)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch reads := r.Method == http.MethodGet || r.Method == http.MethodHead; {
		case reads && r.URL.Path == "/healthz":
			m.health(w)
		case reads && r.URL.Path == "/metrics":
			m.metrics.ServeHTTP(w, r)
		case reads && r.URL.Path == admin.DetailsPath && r.URL.Query().Get("local") == "true" && !m.cell.Route().Local:
			admin.NoDetails(w, r) // Whoever scrapes every node must get the leader's series once.
		case reads && ui.IsFile(r.URL.Path): // So that the console can say why there is no leader.
			ui.ServeFile(w, r)
		default:
			passOn.ServeHTTP(w, r)
		}
	})
}

func (m *member) health(w http.ResponseWriter) {
	switch route := m.cell.Route(); {
	case !m.node.ready.Load():
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	case route.Leader == "":
		http.Error(w, route.Err.Error(), http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ok\n")
	}
}

// take serves a client that another node passes on.
func (m *member) take(conn net.Conn) {
	if err := pass.Take(conn, m.admit); err != nil && !errors.Is(err, pass.ErrNotLeading) && !errors.Is(err, io.EOF) {
		m.warn("a client of another node is refused", "from", conn.RemoteAddr().String(), "reason", err)
	}
}

func (m *member) admit(c pass.Client) (func(net.Conn), error) {
	if r := m.reign.Load(); r != nil && c.Listener == directoryListener {
		return r.parts.takeReport, nil
	} else if r != nil {
		return r.admit(c)
	}
	return nil, pass.ErrNotLeading
}

func (m *member) warn(what string, args ...any) {
	m.warnings.Do(func() { m.node.logger.Warn(what, args...) })
}
