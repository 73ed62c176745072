// Package node wires a store, a broker, the network, the protocols and the HTTP
// port into one running broker. It is the only package that knows them all.
//
// On a node of a cell the listeners last as long as the process, and a broker
// runs behind them only while the node leads.
package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/definitions"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/transport"
)

// Node is a running broker, or a running node of a cell.
type Node struct {
	started config.Config // As given to Start: what a reload cannot change stays so.
	logger  *slog.Logger
	member  *member // Nil on a single broker.
	drained chan error

	bound     []config.Listener
	http      string
	accepting map[string]*transport.Listener // By name.

	ready     atomic.Bool
	serverTLS atomic.Pointer[map[string]*tls.Config] // By listener.
	startTLS  atomic.Pointer[tls.Config]             // XMPP's. Nil if it is self-signed.

	mu      sync.Mutex    // Orders Start, Reload, Close, and the opening and closing of a reign.
	parts   *parts        // Nil on a node that does not lead.
	applied config.Config // Its links and users are in force.
	live    liveSettings
	vhosts  []string
}

// Start opens the data directory and returns once every listener accepts. A
// node of a cell does not wait for a leader.
func Start(cfg config.Config, logger *slog.Logger) (*Node, error) {
	n := &Node{started: cfg, applied: cfg, logger: logger, vhosts: slices.Clone(cfg.VHosts), drained: make(chan error, 1)}
	if err := n.start(cfg); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) start(cfg config.Config) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.live, err = n.prepare(cfg); err != nil {
		return err
	}
	n.useCertificates(n.live)
	files, err := definitions.Read(cfg.Catalog.Definitions...) // Before there is a data directory to leave behind.
	if err != nil {
		return notImported(err)
	}
	if cfg.Cell.Enabled() {
		err = n.startMember(cfg, files)
	} else {
		err = n.startSingle(cfg, files)
	}
	if err != nil {
		return err
	}
	n.ready.Store(true)
	n.warn(cfg)
	n.logReady()
	return nil
}

func (n *Node) startSingle(cfg config.Config, files []*definitions.File) (err error) {
	p := newParts(n)
	n.parts = p
	if p.store, err = store.Open(n.storeOptions()); err != nil {
		return fmt.Errorf("opening the data directory: %w", err)
	}
	p.onStop(p.store.Close)
	if err := p.open(cfg, files); err != nil {
		return err
	}
	if err := n.listen(cfg, p); err != nil {
		return err
	}
	// Last, so that a broker that cannot start never shows itself to the network.
	p.startFinder()
	p.setLinks(cfg, n.live)
	return nil
}

func (n *Node) storeOptions() store.Options {
	return store.Options{Dir: n.started.DataDir, Logger: n.logger, MinFreeBytes: n.started.Limits.FreeDiskBytes}
}

func (n *Node) logReady() {
	attrs := []any{"node", n.started.Cell.Node}
	if n.member == nil {
		attrs = []any{"name", n.parts.name}
	}
	attrs = append(attrs, "version", Version(), "data", n.started.DataDir)
	for _, l := range n.bound {
		attrs = append(attrs, l.Name, l.Address)
	}
	if n.http != "" {
		attrs = append(attrs, "http", n.http)
	}
	n.logger.Info("ready", attrs...)
}

// Close stops the listeners, the network, the broker and the store. A cell's
// leader hands over first. Later calls do nothing.
func (n *Node) Close() error {
	if n.member != nil {
		return n.member.close()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ready.Store(false); n.parts == nil {
		return nil
	}
	return n.parts.close()
}

// Failed yields why a node of a cell cannot go on, after which Close should follow.
// It is nil on a single broker.
func (n *Node) Failed() <-chan error {
	if n.member == nil {
		return nil
	}
	return n.member.cell.Failed()
}

// Drained yields the result of Close once a drain has finished.
func (n *Node) Drained() <-chan error { return n.drained }
