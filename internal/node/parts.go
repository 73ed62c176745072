package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"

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
	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/discovery"
	"github.com/weftmq/weft/internal/protocol/mqtt"
	"github.com/weftmq/weft/internal/store"
)

// parts is the broker on one open store. A single broker has one for its whole
// life, and a cell's node a new one for each reign.
type parts struct {
	node   *Node
	logger *slog.Logger
	name   string

	// These are zero on a single broker.
	term uint64
	dial func(ctx context.Context, address string) (net.Conn, error)

	users        *auth.Registry
	store        *store.Store
	catalog      *catalog.Catalog
	broker       *broker.Broker
	network      *network.Network
	finder       *discovery.Finder
	bridge       *bridge.Bridge
	federation   *federation.Federation
	insight      *insight.Service
	destinations *destination.Host
	servers      servers
	api          *api.API

	drain drain
	stops // Under the node's lock.
}

// stops is what has to be stopped, in the order of starting.
type stops []func() error

func (s *stops) onStop(stop func() error) { *s = append(*s, stop) }

// stopAll does nothing when it is called again.
func (s *stops) stopAll() error {
	var errs []error
	for _, stop := range slices.Backward(*s) {
		errs = append(errs, stop())
	}
	*s = nil
	return errors.Join(errs...)
}

func quietly(stop func()) func() error { return func() error { stop(); return nil } }

func newParts(n *Node) *parts {
	p := &parts{node: n, logger: n.logger}
	p.drain.clients.init()
	return p
}

// open starts all that rests on the store, but for the listeners and the links. After an error close must follow.
func (p *parts) open(cfg config.Config, files []*definitions.File) (err error) {
	if p.name, err = brokerName(cfg, p.store); err != nil {
		return err
	}
	if err := p.openCatalog(cfg); err != nil {
		return err
	}
	p.broker, err = broker.Open(broker.Options{
		Store:           p.store,
		SpillDir:        filepath.Join(cfg.DataDir, "spill"),
		Logger:          p.logger,
		VHosts:          p.catalog.VHostNames(),
		Pledged:         mqtt.Pledged,
		MemoryBytes:     memoryLimit(cfg.Limits.MemoryBytes),
		OutboxBytes:     cfg.Limits.OutboxBytes,
		DuplicateWindow: cfg.Limits.DuplicateWindow,
		DuplicateKeys:   cfg.Limits.DuplicateKeys,
		ConsumerTimeout: cfg.Limits.ConsumerTimeout,
		Policy:          cfg.Destinations.Policy(),
		Copies:          p.majority,
	})
	if err != nil {
		return fmt.Errorf("opening the broker: %w", err)
	}
	p.onStop(quietly(p.broker.Close))

	if err := p.attachCatalog(cfg, files); err != nil {
		return err
	}
	p.network, err = network.Start(network.Options{
		Name: p.name, Broker: p.broker, Store: p.store, Users: p.users, Logger: p.logger, InDoubtTimeout: cfg.InDoubtTimeout,
		MaxMessageBytes: cfg.Limits.MessageBytes, Rules: rulesOf(cfg), Term: p.term, Dial: p.dial,
		Inherited: func(vhost, queue string) { p.destinations.Inherit(vhost, queue) },
	})
	if err != nil {
		return fmt.Errorf("starting the network: %w", err)
	}
	p.onStop(quietly(p.network.Close))
	p.broker.Start() // Only now can dead letters find the queues of other brokers.
	if err := p.openProtocols(cfg); err != nil {
		return err
	}
	p.startFederation(cfg)
	p.startInsight()
	return nil
}

// close stops the listeners, the network and the broker, in that order, and then the store if it is the parts' own.
func (p *parts) close() error {
	p.drain.clients.dismiss()
	return p.stopAll()
}

// Ready reports whether every listener accepts.
func (p *parts) Ready() bool { return p.node.ready.Load() }

// Network returns the brokers and links that this one knows of.
func (p *parts) Network() network.Status { return p.network.Status() }

// Stats reads every part's counters.
func (p *parts) Stats() admin.Stats {
	return admin.Stats{Broker: p.broker.Stats(), Network: p.network.Stats(), Store: p.store.Stats(), Connections: p.servers.connections()}
}
