package node

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/transport"
)

func (n *Node) listen(cfg config.Config) error {
	all := cfg.AllListeners()
	n.accepting = map[string]*transport.Listener{}
	taken := n.listenHTTP(cfg.Listen.HTTP, all)
	if taken != nil && !cfg.Listen.OptionalHTTP {
		return listenError("http", "--http, listen.http", taken)
	}
	for _, l := range all {
		if !l.Protocol.Served() {
			continue
		}
		if err := n.listenFor(l); err != nil {
			if slices.Contains(cfg.Listeners, l) {
				return listenError(l.Name, "the configuration file", err)
			} else if !l.Optional {
				return listenError(l.Name, "listen."+l.Name, err)
			}
			n.logger.Warn("going on without a default listener", "listener", l.Name, "error", err)
		}
	}
	if taken != nil {
		n.replaceHTTP(cfg, taken)
	}
	return nil
}

// replaceHTTP gives a broker of a cluster any free port, since without one it could not be drained.
// The next port up would be one that --port-offset gives to another broker.
func (n *Node) replaceHTTP(cfg config.Config, taken error) {
	host, _, _ := config.SplitAddress(cfg.Listen.HTTP)
	if cfg.ClusterLogin == (config.ClusterLogin{}) || n.listenHTTP(net.JoinHostPort(host, "0"), nil) != nil {
		n.logger.Warn("going on without the HTTP port, which weft ctl needs; choose another with --http", "error", taken)
		return
	}
	n.logger.Warn("the default HTTP port is taken, so this broker has another until it stops; give weft ctl its --url, or choose a lasting one with --http",
		"url", "http://"+n.http, "error", taken)
}

func (n *Node) listenHTTP(address string, others []config.Listener) error {
	if address == "" {
		return nil
	}
	if err := (config.Listener{Name: "http", Address: address}).Clash(others); err != nil {
		return err
	}
	var err error
	n.http, err = n.serveHTTP(address, nil)
	return err
}

// serveHTTP returns where it is bound. All HTTP listeners share their routes, and what they know of failed logins.
func (n *Node) serveHTTP(address string, secure *tls.Config) (bound string, err error) {
	options := n.adminOptions()
	options.TLS = secure
	server, err := admin.Listen(address, options)
	if err != nil {
		return "", err
	}
	n.stops = append(n.stops, server.Close)
	return server.Addr().String(), nil
}

func (n *Node) listenFor(l config.Listener) error {
	options := transport.Options{Protocols: n.protocols(l), Logger: n.logger, MaxConnections: l.MaxConnections}
	if options.MaxConnections == 0 {
		options.MaxConnections = n.started.Limits.Connections
	}
	if l.TLS != nil { // Each handshake takes the latest certificates.
		options.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return (*n.serverTLS.Load())[l.Name], nil }}
	}
	if l.Protocol == config.HTTP {
		var err error
		l.Address, err = n.serveHTTP(l.Address, options.TLS)
		n.bound = append(n.bound, l)
		return err
	}
	listener, err := transport.Listen(l.Address, options)
	if err != nil {
		return err
	}
	n.stops = append(n.stops, listener.Close)
	n.accepting[l.Name] = listener
	l.Address = listener.Addr().String()
	n.bound = append(n.bound, l)
	return nil
}

func listenError(name, where string, err error) error {
	return fmt.Errorf("opening the %s listener: %w; choose another address with %s or --port-offset", name, err, where)
}

// Addresses returns where the first listener of each kind is bound.
func (n *Node) Addresses() config.Listen {
	bound := config.Listen{HTTP: n.http}
	plain := map[config.Protocol][]*string{
		config.AMQP: {&bound.AMQP}, config.AMQP10: {&bound.AMQP},
		config.OpenWire: {&bound.OpenWire}, config.STOMP: {&bound.STOMP}, config.WebSocket: {&bound.WebSocket},
		config.Auto: {&bound.AMQP, &bound.OpenWire, &bound.STOMP},
	}
	secure := map[config.Protocol][]*string{config.AMQP: {&bound.AMQPS}, config.AMQP10: {&bound.AMQPS}, config.Auto: {&bound.AMQPS}}
	for _, l := range n.bound {
		fields := plain[l.Protocol]
		if l.TLS != nil {
			fields = secure[l.Protocol]
		}
		for _, field := range fields {
			if *field == "" {
				*field = l.Address
			}
		}
	}
	return bound
}
