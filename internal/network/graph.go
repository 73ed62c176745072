package network

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/network/member"
	"github.com/weftmq/weft/internal/network/routing"
)

// Graph is Status by identity, since names need not differ. It leaves out bridges, and never changes.
type Graph struct {
	Self    string // An id.
	Brokers []Vertex
	Links   []Edge

	byConnection map[routing.LinkID]*Edge
	between      map[[2]string][]*Edge // By From and To.
}

// Vertex is a known broker.
type Vertex struct {
	BrokerStatus
	Cell bool
}

// Edge is a link that some broker is configured to dial. Its From and To are ids.
type Edge struct {
	LinkStatus
	Key        string // The same on every broker, whether the link is up or down.
	Connection uint64 // Zero unless it is up.
	Limits     string // Its filters, direction and hop limit, in words.
}

// Graph takes a constant time unless the topology has changed.
func (n *Network) Graph() *Graph {
	g := new(Graph)
	n.host.loop.call(func(done func()) {
		defer done()
		g = n.host.currentGraph()
	})
	return g
}

func (h *host) currentGraph() *Graph {
	if h.graph != nil {
		return h.graph
	}
	g := &Graph{Self: formatID(h.self), byConnection: map[routing.LinkID]*Edge{}, between: map[[2]string][]*Edge{}}
	for _, b := range h.member.Routing.Brokers() {
		g.Brokers = append(g.Brokers, Vertex{BrokerStatus{b.Name, formatID(b.ID), b.Reachable, b.Hops}, h.member.TraitsOf(b.ID)&member.IsCell != 0})
	}
	links, parallel := h.member.Routing.Links(), map[string]int{}
	g.Links = make([]Edge, len(links))
	for i, l := range links {
		e := &g.Links[i]
		e.LinkStatus = LinkStatus{From: formatID(l.From), Address: l.Address, Up: l.Up, Since: l.Since, Reason: l.Reason}
		if _, known := h.member.Routing.Name(l.To); known {
			e.To = formatID(l.To)
		}
		dialled := e.From + ":" + l.Address
		e.Key, e.Connection, e.Limits = fmt.Sprint(dialled, "#", parallel[dialled]), uint64(l.ID), describe(l.Policy)
		parallel[dialled]++
		g.byConnection[l.ID], g.between[[2]string{e.From, e.To}] = e, append(g.between[[2]string{e.From, e.To}], e)
	}
	h.graph = g
	return g
}

func describe(p routing.Policy) string {
	const maxPatternChars = 200
	var limits []string
	if p.Direction != routing.Both {
		limits = append(limits, "one-way")
	}
	if len(p.Include) > 0 {
		limits = append(limits, fmt.Sprintf("includes only %.*s", maxPatternChars, strings.Join(p.Include, ", ")))
	}
	if len(p.Exclude) > 0 {
		limits = append(limits, fmt.Sprintf("excludes %.*s", maxPatternChars, strings.Join(p.Exclude, ", ")))
	}
	if p.MaxHops > 0 {
		limits = append(limits, fmt.Sprint("hop limit ", p.MaxHops))
	}
	return strings.Join(limits, "; ")
}

// neighbour is a broker that has had a link with this one.
type neighbour struct {
	received atomic.Uint64
	lostAt   time.Time
	lostWhy  string
}

func (h *host) neighbour(id routing.BrokerID) *neighbour {
	if h.neighbours[id] == nil {
		for other, n := range h.neighbours {
			if _, known := h.member.Routing.Name(other); !known && !n.lostAt.IsZero() {
				delete(h.neighbours, other)
			}
		}
		h.neighbours[id] = new(neighbour)
	}
	return h.neighbours[id]
}

// Neighbourhood is what only this broker knows of its links. Its counts include messages that it relays.
type Neighbourhood struct {
	Received   map[uint64]uint64 // Messages, by the Connection of each link that is up.
	Neighbours []Neighbour
	Bridges    []LinkStatus
}

// Neighbour is a broker that has had a link with this one since this one started.
type Neighbour struct {
	ID, Name string
	Received uint64
	// When and why a link to it last went down, unless one has come up since. A broker that dials cannot say that once it is cut off.
	LostAt  time.Time
	LostWhy string
}

// Neighbourhood takes a time in proportion to this broker's links.
func (n *Network) Neighbourhood() Neighbourhood {
	h, around := n.host, Neighbourhood{Received: map[uint64]uint64{}, Bridges: n.bridgeStatus()}
	for id, p := range *h.ports.Load() {
		around.Received[uint64(id)] = p.received.Load()
	}
	h.loop.call(func(done func()) {
		defer done()
		for id, other := range h.neighbours {
			if name, known := h.member.Routing.Name(id); known {
				around.Neighbours = append(around.Neighbours, Neighbour{formatID(id), name, other.received.Load(), other.lostAt, other.lostWhy})
			}
		}
	})
	return around
}

// StandsForBridge reports whether the link's dialler has found another vendor's broker at its address.
func (e *Edge) StandsForBridge() bool { return e.Reason == bridgedReason }
