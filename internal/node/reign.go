package node

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/cell"
	"github.com/weftmq/weft/internal/cell/pass"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/transport"
)

// reign is the broker that a node runs for one period in which it leads.
type reign struct {
	member *member
	parts  *parts
	fence  *transport.Fence

	door      door // For clients and links.
	lobby     *pass.Lobby
	entrances map[entranceKey]*entrance

	scraping sync.RWMutex
	metrics  admin.Collector // Nil once the parts close.
}

// lead opens a broker as a restart would, and closes it when the reign ends.
func (m *member) lead(ruling *cell.Reign) error {
	r := &reign{member: m, parts: newParts(m.node), lobby: pass.NewLobby()}
	r.door.init()
	r.fence = transport.NewFence(ruling, r.lost)
	r.parts.store, r.parts.term, r.parts.dial = ruling.Store, ruling.Term, r.fence.Dial

	closed := make(chan struct{})
	defer close(closed)
	go func() {
		select {
		case <-ruling.Lost():
			r.fence.Cut()
		case <-closed:
		}
	}()

	err := r.open()
	if err == nil {
		ruling.Ready()
		<-ruling.Ending()
	} else if errors.Is(err, errNodeStopped) {
		<-ruling.Ending()
	}
	if chans.IsClosed(ruling.Ending()) || chans.IsClosed(ruling.Lost()) {
		err = nil // Whatever failed will be tried again by the next leader.
	}
	if chans.IsClosed(ruling.Lost()) {
		r.fence.Cut() // Before the protocols end their connections, or there would be no farewells.
	}
	if closing := r.close(); closing != nil {
		m.node.logger.Warn("the broker did not close cleanly", "error", closing)
	}
	return err
}

var errNodeStopped = errors.New("the node has stopped")

func (r *reign) open() error {
	n, p := r.member.node, r.parts
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.ready.Load() {
		return errNodeStopped
	}
	cfg := n.inForce()
	if err := p.open(cfg, r.member.definitions); err != nil {
		return err
	}
	r.member.definitions = nil
	r.openEntrances(cfg)
	p.startFinder()
	p.setLinks(n.applied, n.live)
	n.parts = p
	n.warn(cfg)
	r.member.reign.Store(r)
	n.logger.Info("the broker runs on this node", "name", p.name, "term", p.term)
	return nil
}

// lost runs before the fence cuts the connections, and returns what clients are told.
func (r *reign) lost() string {
	r.door.dismiss()
	r.parts.drain.clients.dismiss()
	reason := "this node no longer leads the cell"
	if route := r.member.cell.Route(); route.Err != nil {
		reason += ": " + route.Err.Error()
	}
	r.member.node.logger.Warn("all clients and links are cut off", "reason", reason)
	return reason
}

func (r *reign) close() error {
	r.member.reign.Store(nil)
	r.door.dismiss()
	r.scraping.Lock()
	r.metrics = nil
	r.scraping.Unlock()

	n := r.member.node
	n.mu.Lock()
	defer n.mu.Unlock()
	n.parts = nil
	return r.parts.close()
}

// collect adds the broker's metrics, if there is a reign.
func (r *reign) collect(out chan<- prometheus.Metric) {
	if r == nil {
		return
	}
	r.scraping.RLock()
	defer r.scraping.RUnlock()
	if r.metrics != nil {
		r.metrics(out)
	}
}
