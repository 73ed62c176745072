package node

import (
	"context"
	"sync"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
)

// drain is the state of a node's leaving.
type drain struct {
	clients door
	feeders []func() // Stop the parts that publish and consume on the broker's own account.

	starting sync.Mutex // Held while a drain is checked.

	mu     sync.Mutex
	begun  bool
	status admin.DrainStatus

	ended chan error
}

// addFeeder has stop called once: when a drain begins, or else by Close.
func (n *Node) addFeeder(stop func()) {
	stop = sync.OnceFunc(stop)
	n.drain.feeders = append(n.drain.feeders, stop)
	n.stops = append(n.stops, func() error { stop(); return nil })
}

// Forget removes an absent broker from the network.
func (n *Node) Forget(name string) error { return n.network.Forget(name) }

// Drain begins to hand all that the broker holds to others, unless it has begun
// already. After an error nothing has changed. The node closes itself at the end.
func (n *Node) Drain() error {
	d := &n.drain
	d.starting.Lock()
	defer d.starting.Unlock()
	if _, begun := n.Draining(); begun {
		return nil
	}
	if err := n.network.BeginDrain(); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.ready.Swap(false) {
		return network.ErrStopped
	}
	ctx, cancel := context.WithCancel(context.Background())
	n.stops = append(n.stops, func() error { cancel(); return nil })
	d.report(admin.DrainStatus{DrainProgress: network.DrainProgress{Waiting: "the clients are being disconnected"}})
	go n.leave(ctx)
	return nil
}

func (n *Node) leave(ctx context.Context) {
	d := &n.drain
	n.logger.Info("draining: clients are disconnected, and messages go to other brokers")
	d.clients.shut()
	for i := range d.feeders {
		d.feeders[len(d.feeders)-1-i]()
	}
	var waiting string
	err := n.network.Drain(ctx, func(p network.DrainProgress) {
		if p.Waiting != waiting && p.Waiting != "" {
			n.logger.Warn("the drain waits", "reason", p.Waiting)
		}
		waiting = p.Waiting
		d.report(admin.DrainStatus{DrainProgress: p})
	})
	if err != nil { // The node is closing.
		return
	}
	n.logger.Info("drained")
	d.report(admin.DrainStatus{Done: true})
	d.ended <- n.Close()
}

func (d *drain) report(s admin.DrainStatus) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.begun, d.status = true, s
}

// Draining returns how far a drain has got, and whether one has begun.
func (n *Node) Draining() (admin.DrainStatus, bool) {
	n.drain.mu.Lock()
	defer n.drain.mu.Unlock()
	return n.drain.status, n.drain.begun
}

// Drained yields the result of Close once a drain has finished.
func (n *Node) Drained() <-chan error { return n.drain.ended }
