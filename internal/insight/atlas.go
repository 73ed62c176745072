package insight

import (
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/network"
)

// atlas looks things up in a graph, and mends what it cannot know of a link whose dialler is cut off.
type atlas struct {
	*network.Graph
	brokers map[string]*network.Vertex      // By id.
	nodes   map[string]string               // Node.ID, by id.
	links   map[string]*network.Edge        // By key.
	losses  map[[2]string]network.Neighbour // By the ids of the broker that was lost, and of the one that lost it.
}

func newAtlas(g *network.Graph) *atlas {
	a := &atlas{
		Graph: g, brokers: map[string]*network.Vertex{}, nodes: map[string]string{}, links: make(map[string]*network.Edge, len(g.Links)),
		losses: map[[2]string]network.Neighbour{},
	}
	taken := map[string]bool{}
	for _, reachable := range [...]bool{true, false} { // Of two namesakes, the one that lives has the plain name.
		for i, b := range g.Brokers {
			if b.Reachable != reachable {
				continue
			}
			node := "broker:" + b.Name
			if taken[node] {
				node += "#" + b.ID
			}
			a.brokers[b.ID], a.nodes[b.ID], taken[node] = &g.Brokers[i], node, true
		}
	}
	for i := range g.Links {
		a.links[g.Links[i].Key] = &g.Links[i]
	}
	return a
}

func (a *atlas) name(id string) string {
	if b := a.brokers[id]; b != nil {
		return b.Name
	}
	return id
}

func (a *atlas) hear(witness string, lost []network.Neighbour) {
	for _, n := range lost {
		a.losses[[2]string{n.ID, witness}] = n
	}
}

// trouble returns since when a link is down, if that is known, and why.
func (a *atlas) trouble(l *network.Edge) (since time.Time, reason string) {
	if loss, ok := a.losses[[2]string{l.From, l.To}]; ok && l.Since.IsZero() {
		return loss.LostAt, fmt.Sprintf("%s, and %s has not dialled again", loss.LostWhy, a.name(l.From))
	}
	return l.Since, l.Reason
}

func edgeID(linkKey string) string { return "link:" + linkKey }
