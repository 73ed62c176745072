package node

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync/atomic"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/cell/pass"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/transport"
)

// entrance is one of the leader's listeners, as it is to the clients of all nodes.
type entrance struct {
	secure    bool
	protocols []transport.Protocol
	limit     int64
	open      atomic.Int64
}

type entranceKey struct {
	name string
	http bool
}

// openEntrances includes the optional listeners whose ports were taken on this node.
func (r *reign) openEntrances(cfg config.Config) {
	n, p := r.member.node, r.parts
	r.entrances = map[entranceKey]*entrance{}
	if cfg.Listen.HTTP != "" {
		r.entrances[entranceKey{httpName, true}] = new(entrance)
	}
	for _, l := range cfg.AllListeners() {
		r.entrances[entranceKey{l.Name, l.Protocol == config.HTTP}] = &entrance{secure: l.TLS != nil, protocols: p.protocols(l), limit: int64(n.maxConnections(l))}
	}
	options := p.adminOptions()
	r.metrics = options.Collector()
	p.onStop(admin.Serve(r.lobby, admin.Routes(options), p.logger).Close)
	p.onStop(quietly(r.door.shut))
}

func (r *reign) admit(c pass.Client) (serve func(net.Conn), err error) {
	n := r.member.node
	e := r.entrances[entranceKey{c.Listener, c.HTTP}]
	if e == nil {
		err = errors.New("has no such listener")
	} else if e.secure {
		err = checkTLS(c.TLS, (*n.serverTLS.Load())[c.Listener])
	}
	switch {
	case r.door.serving.Err() != nil:
		return nil, pass.ErrNotLeading
	case err != nil:
	case c.HTTP: // Its server has a limit of its own.
		return func(conn net.Conn) { r.lobby.Hand(r.fence.Wrap(conn)) }, nil
	case e.open.Add(1) > e.limit:
		e.open.Add(-1)
		err = fmt.Errorf("has reached its limit of %d connections", e.limit)
	default:
		return func(conn net.Conn) {
			defer e.open.Add(-1)
			r.fence.Serve(conn, func(fenced net.Conn) { r.serve(e, fenced, c.Opening) })
		}, nil
	}
	return nil, fmt.Errorf("listener %.100q: the cell's leader, %s, %w", c.Listener, n.started.Cell.Node, err)
}

// checkTLS keeps a node that is configured more loosely from being a way round the leader's settings.
func checkTLS(state *tls.ConnectionState, own *tls.Config) error {
	switch {
	case state == nil:
		return errors.New("requires TLS")
	case own.ClientCAs == nil:
		return nil
	case len(state.PeerCertificates) > 0:
		options := x509.VerifyOptions{Roots: own.ClientCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return fmt.Errorf("does not accept the client's certificate: %w", err)
		}
	case own.ClientAuth == tls.RequireAndVerifyClientCert:
		return errors.New("requires a client certificate")
	}
	return nil
}

func (r *reign) serve(e *entrance, conn net.Conn, opening transport.Opening) {
	p := transport.Detect(e.protocols, opening)
	if p == nil || !r.door.enter(conn) {
		return
	}
	defer r.door.exit(conn)
	defer func() {
		if bug := recover(); bug != nil {
			r.parts.logger.Error("connection ended by a bug", "client", conn.RemoteAddr().String(), "panic", bug, "stack", string(debug.Stack()))
		}
	}()
	p.Serve(r.door.serving, conn, opening)
}

// full is false if there is no reign.
func (r *reign) full(listener string) bool {
	if r == nil {
		return false
	}
	e := r.entrances[entranceKey{name: listener}]
	return e != nil && e.open.Load() >= e.limit
}
