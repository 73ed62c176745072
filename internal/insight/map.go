package insight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network"
)

// Map is the network and all that is joined to it.
type Map struct {
	Self    string    `json:"self"`
	Nodes   []Node    `json:"nodes"`
	Edges   []Edge    `json:"edges"`
	Missing []Missing `json:"missing"`
}

// The kinds of Node, and of Edge.
const (
	KindBroker   = "broker"
	KindCell     = "cell"
	KindActiveMQ = "activemq"
	KindSite     = "site"    // The far end of a federation link or a shovel.
	KindAddress  = "address" // At which no broker has been seen.

	KindLink       = "link"
	KindBridge     = "bridge"
	KindFederation = "federation"
	KindShovel     = "shovel"
)

// Node is a broker of any make.
type Node struct {
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	Kind      string   `json:"kind"`
	Reachable bool     `json:"reachable"`
	Hops      int      `json:"hops"`
	Figures   *Figures `json:"figures,omitempty"`
	Alarms    []string `json:"alarms"`
	Cell      *Cell    `json:"cell,omitempty"`
}

// Edge joins two nodes. From dials a link or a bridge, and is the source of a federation link or a shovel.
type Edge struct {
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	From    string    `json:"from"`
	To      string    `json:"to"`
	Address string    `json:"address,omitempty"`
	Label   string    `json:"label,omitempty"`
	VHost   string    `json:"vhost,omitempty"`
	Up      bool      `json:"up"`
	Since   time.Time `json:"since,omitzero"`
	Reason  string    `json:"reason,omitempty"`
	// Rate is the messages a second from From to To, relayed ones too. Each is nil if it is not known.
	Rate     *float64 `json:"rate,omitempty"`
	RateBack *float64 `json:"rate_back,omitempty"`
	Limits   string   `json:"limits,omitempty"`
}

// Viewer is what a user may see of the map.
type Viewer struct {
	// Monitors allows figures, which sum up all virtual hosts, and cells, federation links and shovels.
	Monitors bool
	Enters   func(vhost string) bool
}

// drawing is a Map that is being made.
type drawing struct {
	Map
	*atlas
	viewer  Viewer
	reports map[string]*brokerReport
	nodeAt  map[string]int
	dialled map[[2]string][]int // The edges that are no links between Wefts, by their node and address.
}

// Map has the shape of now, and the figures of the last survey.
func (s *Service) Map(ctx context.Context, viewer Viewer) Map {
	last := s.survey(ctx)
	d := &drawing{atlas: newAtlas(s.Network.Graph()), viewer: viewer, reports: map[string]*brokerReport{}, nodeAt: map[string]int{}, dialled: map[[2]string][]int{}}
	d.Map = Map{Self: d.name(d.Graph.Self), Nodes: []Node{}, Edges: []Edge{}, Missing: []Missing{}}
	brokers := slices.SortedStableFunc(slices.Values(d.Brokers), func(a, b network.Vertex) int { return cmp.Compare(a.Name, b.Name) })
	for _, b := range brokers {
		d.addBroker(b, last)
	}
	for i := range d.Links {
		d.addLink(&d.Links[i])
	}
	for _, b := range brokers {
		if r := d.reports[b.ID]; r != nil {
			d.addBridges(b, r.Bridges)
			d.addFeeds(b, r.feeds)
		}
	}
	for i := range d.Edges { // Only now, as a bridge may have taken a link's place.
		if e := &d.Edges[i]; e.To == "" {
			e.To = d.outsider(KindAddress, e.Address, e.Up)
		}
	}
	return d.Map
}

func (d *drawing) addBroker(b network.Vertex, last *survey) {
	n := Node{ID: d.nodes[b.ID], Name: b.Name, Kind: KindBroker, Reachable: b.Reachable, Hops: b.Hops, Alarms: []string{}}
	if b.Cell {
		n.Kind = KindCell
	}
	if r := last.reports[b.ID]; !b.Reachable {
		d.Missing = append(d.Missing, Missing{Broker: b.Name, Reason: network.ErrUnreachable.Error(), id: b.ID})
	} else if r != nil {
		d.reports[b.ID] = r
		d.hear(b.ID, r.Lost)
		if n.Alarms = append(n.Alarms, r.Alarms...); d.viewer.Monitors {
			n.Figures, n.Cell = &r.Figures, r.Cell
		}
	} else if i := slices.IndexFunc(last.missing, func(m Missing) bool { return m.id == b.ID }); i >= 0 && last.missing[i].Reason != network.ErrUnreachable.Error() {
		d.Missing = append(d.Missing, last.missing[i])
	}
	d.Nodes = append(d.Nodes, n)
}

// outsider returns the id of a node that is no part of the network. It is reachable if any edge to it is up.
func (d *drawing) outsider(kind, name string, up bool) string {
	id := kind + ":" + name
	if _, known := d.nodeAt[id]; !known {
		d.nodeAt[id], d.Nodes = len(d.Nodes), append(d.Nodes, Node{ID: id, Name: name, Kind: kind, Alarms: []string{}})
	}
	n := &d.Nodes[d.nodeAt[id]]
	n.Reachable = n.Reachable || up
	return id
}

func (d *drawing) addLink(l *network.Edge) {
	e := Edge{ID: edgeID(l.Key), Kind: KindLink, From: d.nodes[l.From], To: d.nodes[l.To], Address: l.Address, Up: l.Up, Since: l.Since, Limits: l.Limits}
	switch {
	case l.Up:
		e.Rate, e.RateBack = d.arriving(l.To, l.Connection), d.arriving(l.From, l.Connection)
	case l.StandsForBridge():
		e.Kind, e.To, e.Up = KindBridge, "", true
	default:
		e.Since, e.Reason = d.trouble(l)
	}
	if !l.Up {
		key := [2]string{e.From, e.Address}
		d.dialled[key] = append(d.dialled[key], len(d.Edges))
	}
	d.Edges = append(d.Edges, e)
}

func (d *drawing) arriving(at string, connection uint64) *float64 {
	if r := d.reports[at]; r != nil {
		return d.shown(r.Arriving[connection])
	}
	return nil
}

func (d *drawing) shown(rate float64) *float64 {
	if !d.viewer.Monitors {
		return nil
	}
	return &rate
}

func (d *drawing) addBridges(b network.Vertex, bridges []bridgeReport) {
	node := d.nodes[b.ID]
	for _, r := range bridges {
		key := [2]string{node, r.Address}
		if waiting := d.dialled[key]; r.From == b.Name && len(waiting) > 0 {
			e := &d.Edges[waiting[0]]
			if d.dialled[key] = waiting[1:]; e.Kind == KindBridge { // Or it has ended since the survey.
				e.To, e.Since, e.Rate, e.RateBack = d.outsider(KindActiveMQ, r.To, true), r.Since, d.shown(r.Out), d.shown(r.In)
			}
			continue
		}
		replaced := slices.ContainsFunc(d.Brokers, func(other network.Vertex) bool { return other.Reachable && other.Name == r.From })
		if r.From == b.Name || replaced && !r.Up {
			continue
		}
		e := Edge{
			ID: fmt.Sprint("bridge:", b.ID, ":", r.Address), Kind: KindBridge, From: d.outsider(KindActiveMQ, r.From, r.Up), To: node,
			Address: r.Address, Up: r.Up, Since: r.Since, Reason: r.Reason,
		}
		if r.Up {
			e.Rate, e.RateBack = d.shown(r.In), d.shown(r.Out)
		}
		d.Edges = append(d.Edges, e)
	}
}

func (d *drawing) addFeeds(b network.Vertex, feeds []feed) {
	for _, f := range feeds {
		if !d.viewer.Monitors || !d.viewer.Enters(f.VHost) {
			continue
		}
		e := Edge{
			ID: fmt.Sprintf("%s:%s:%q:%q:%t", f.Kind, b.ID, f.VHost, f.Name, f.Outward), Kind: f.Kind,
			From: d.outsider(KindSite, cmp.Or(f.Site, b.Name+" itself"), f.Down == 0), To: d.nodes[b.ID],
			Address: f.Site, Label: f.Label, VHost: f.VHost, Up: f.Down == 0, Reason: f.Reason, Rate: d.shown(f.Rate),
		}
		if n := &d.Nodes[d.nodeAt[e.From]]; f.Kind == KindFederation && n.Name == f.Site { // The first upstream at an address names it.
			n.Name = f.Name
		}
		if f.Outward {
			e.From, e.To = e.To, e.From
		}
		d.Edges = append(d.Edges, e)
	}
}
