package node

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/transport"
)

// httpName stands for the HTTP port of config.Listen among the listeners' names.
const httpName = "http"

// backend is what serves the listeners, and stops them: a single broker's parts, or a cell's member.
type backend interface {
	protocols(config.Listener) []transport.Protocol
	routes(listener string) http.Handler
	onStop(func() error)
}

func (n *Node) listen(cfg config.Config, b backend) error {
	all := cfg.AllListeners()
	n.accepting = map[string]*transport.Listener{}
	taken := n.listenHTTP(cfg.Listen.HTTP, all, b)
	if taken != nil && !cfg.Listen.OptionalHTTP {
		return listenError(httpName, "--http, listen.http", taken)
	}
	for _, l := range all {
		if err := n.listenFor(l, b); err != nil {
			if slices.Contains(cfg.Listeners, l) {
				return listenError(l.Name, "the configuration file", err)
			} else if !l.Optional {
				return listenError(l.Name, "listen."+l.Name, err)
			}
			n.logger.Warn("going on without a default listener", "listener", l.Name, "error", err)
		}
	}
	if taken != nil {
		n.replaceHTTP(cfg, taken, b)
	}
	return nil
}

// replaceHTTP gives a broker of a cluster any free port, since without one it could not be drained.
// The next port up would be one that --port-offset gives to another broker.
func (n *Node) replaceHTTP(cfg config.Config, taken error, b backend) {
	host, _, _ := config.SplitAddress(cfg.Listen.HTTP)
	if cfg.ClusterLogin == (config.ClusterLogin{}) || n.listenHTTP(net.JoinHostPort(host, "0"), nil, b) != nil {
		n.logger.Warn("going on without the HTTP port, which weft ctl needs; choose another with --http", "error", taken)
		return
	}
	n.logger.Warn("the default HTTP port is taken, so this broker has another until it stops; give weft ctl its --url, or choose a lasting one with --http",
		"url", "http://"+n.http, "error", taken)
}

func (n *Node) listenHTTP(address string, others []config.Listener, b backend) error {
	if address == "" {
		return nil
	}
	if err := (config.Listener{Name: httpName, Address: address}).Clash(others); err != nil {
		return err
	}
	var err error
	n.http, err = n.serveHTTP(httpName, address, nil, b)
	return err
}

// serveHTTP returns where it is bound.
func (n *Node) serveHTTP(name, address string, secure *tls.Config, b backend) (bound string, err error) {
	server, err := admin.Listen(address, secure, b.routes(name), n.logger)
	if err != nil {
		return "", err
	}
	b.onStop(server.Close)
	return server.Addr().String(), nil
}

func (n *Node) listenFor(l config.Listener, b backend) error {
	options := transport.Options{Protocols: b.protocols(l), Logger: n.logger, MaxConnections: n.maxConnections(l)}
	if l.TLS != nil { // Each handshake takes the latest certificates.
		options.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return (*n.serverTLS.Load())[l.Name], nil }}
	}
	if l.Protocol == config.HTTP {
		var err error
		l.Address, err = n.serveHTTP(l.Name, l.Address, options.TLS, b)
		n.bound = append(n.bound, l)
		return err
	}
	listener, err := transport.Listen(l.Address, options)
	if err != nil {
		return err
	}
	b.onStop(listener.Close)
	n.accepting[l.Name] = listener
	l.Address = listener.Addr().String()
	n.bound = append(n.bound, l)
	return nil
}

func (n *Node) maxConnections(l config.Listener) int {
	return cmp.Or(l.MaxConnections, n.started.Limits.Connections, transport.DefaultMaxConnections)
}

// full reports whether a listener would refuse a client for its limit.
func (n *Node) full(listener string) bool {
	return n.accepting[listener] != nil && n.accepting[listener].Full() || n.member != nil && n.member.reign.Load().full(listener)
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
		config.MQTT: {&bound.MQTT}, config.XMPP: {&bound.XMPP}, config.Kafka: {&bound.Kafka}, config.RocketMQ: {&bound.RocketMQ, &bound.RocketMQNames},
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
