// Package node wires a store, a broker, the network, the protocols and the HTTP
// port into one running broker. It is the only package that knows them all.
package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/admin/api"
	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/bridge"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/catalog"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/definitions"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/federation"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/discovery"
	"github.com/weftmq/weft/internal/protocol/amqp091"
	"github.com/weftmq/weft/internal/protocol/amqp10"
	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/stomp"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/transport"
)

// Node is a running broker.
type Node struct {
	started config.Config // As given to Start: what a reload cannot change stays so.
	logger  *slog.Logger
	name    string
	bound   []config.Listener
	http    string

	users      *auth.Registry
	store      *store.Store
	catalog    *catalog.Catalog
	broker     *broker.Broker
	network    *network.Network
	finder     *discovery.Finder
	bridge     *bridge.Bridge
	federation *federation.Federation
	amqp       *amqp091.Server
	openWire   *openwire.Server
	amqp10     *amqp10.Server
	stomp      *stomp.Server

	drain        drain
	destinations *destination.Host

	api       *api.API
	accepting map[string]*transport.Listener // By name.

	ready     atomic.Bool
	serverTLS atomic.Pointer[map[string]*tls.Config] // By listener.

	mu      sync.Mutex // Orders Reload and Close.
	linkTLS map[config.TLS]*tls.Config
	applied config.Config // Its links and users are in force.
	vhosts  []string
	stops   []func() error // In the order of starting.
}

// Start opens the data directory and returns once every listener accepts.
func Start(cfg config.Config, logger *slog.Logger) (*Node, error) {
	n := &Node{started: cfg, applied: cfg, logger: logger, vhosts: slices.Clone(cfg.VHosts)}
	n.drain.ended = make(chan error, 1)
	n.drain.clients.init()
	if err := n.start(cfg); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.ready.Store(true)
	n.warn(cfg)
	attrs := []any{"name", n.name, "version", Version(), "data", cfg.DataDir}
	for _, l := range n.bound {
		attrs = append(attrs, l.Name, l.Address)
	}
	if n.http != "" {
		attrs = append(attrs, "http", n.http)
	}
	logger.Info("ready", attrs...)
	return n, nil
}

func (n *Node) start(cfg config.Config) error {
	live, err := n.prepare(cfg)
	if err != nil {
		return err
	}
	if err := n.openParts(cfg); err != nil {
		return err
	}
	n.serverTLS.Store(&live.serverTLS)
	if err := n.listen(cfg); err != nil {
		return err
	}
	// Last, so that a broker that cannot start never shows itself to the network.
	n.startFinder()
	n.setLinks(cfg, live)
	return nil
}

func (n *Node) openParts(cfg config.Config) (err error) {
	files, err := definitions.Read(cfg.Catalog.Definitions...) // Before there is a data directory to leave behind.
	if err != nil {
		return notImported(err)
	}
	n.store, err = store.Open(store.Options{Dir: cfg.DataDir, Logger: n.logger, MinFreeBytes: cfg.Limits.FreeDiskBytes})
	if err != nil {
		return fmt.Errorf("opening the data directory: %w", err)
	}
	n.stops = append(n.stops, n.store.Close)

	if n.name, err = brokerName(cfg, n.store.Identity()); err != nil {
		return err
	}
	if err := n.openCatalog(cfg); err != nil {
		return err
	}
	n.broker, err = broker.Open(broker.Options{
		Store:           n.store,
		SpillDir:        filepath.Join(cfg.DataDir, "spill"),
		Logger:          n.logger,
		VHosts:          n.catalog.VHostNames(),
		MemoryBytes:     memoryLimit(cfg.Limits.MemoryBytes),
		OutboxBytes:     cfg.Limits.OutboxBytes,
		DuplicateWindow: cfg.Limits.DuplicateWindow,
		DuplicateKeys:   cfg.Limits.DuplicateKeys,
		ConsumerTimeout: cfg.Limits.ConsumerTimeout,
		Policy:          cfg.Destinations.Policy(),
	})
	if err != nil {
		return fmt.Errorf("opening the broker: %w", err)
	}
	n.stops = append(n.stops, func() error { n.broker.Close(); return nil })

	if err := n.attachCatalog(cfg, files); err != nil {
		return err
	}
	n.network, err = network.Start(network.Options{
		Name: n.name, Broker: n.broker, Store: n.store, Users: n.users, Logger: n.logger, InDoubtTimeout: cfg.InDoubtTimeout,
		MaxMessageBytes: cfg.Limits.MessageBytes, Rules: rulesOf(cfg),
		Inherited: func(vhost, queue string) { n.destinations.Inherit(vhost, queue) },
	})
	if err != nil {
		return fmt.Errorf("starting the network: %w", err)
	}
	n.stops = append(n.stops, func() error { n.network.Close(); return nil })
	n.broker.Start() // Only now can dead letters find the queues of other brokers.
	if err := n.openProtocols(cfg); err != nil {
		return err
	}
	n.startFederation(cfg)
	return nil
}

// Close stops the listeners, the network, the broker and the store, in that
// order. Later calls do nothing.
func (n *Node) Close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ready.Store(false)
	n.drain.clients.dismiss()
	var errs []error
	for _, stop := range slices.Backward(n.stops) {
		errs = append(errs, stop())
	}
	n.stops = nil
	return errors.Join(errs...)
}

// Ready reports whether every listener accepts.
func (n *Node) Ready() bool { return n.ready.Load() }

// Network returns the brokers and links that this one knows of.
func (n *Node) Network() network.Status { return n.network.Status() }

// Stats reads every part's counters.
func (n *Node) Stats() admin.Stats {
	return admin.Stats{Broker: n.broker.Stats(), Network: n.network.Stats(), Store: n.store.Stats(), Connections: n.connections()}
}
