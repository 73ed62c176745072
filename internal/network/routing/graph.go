package routing

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// maxCachedTrees bounds the searches kept between two changes of topology.
const maxCachedTrees = 256

// graph is the topology at one moment. It is built when first asked for.
type graph struct {
	states  []*state // In id order.
	index   map[BrokerID]int
	self    int
	edges   [][]edge // For each broker, by the far end's id and then the link's.
	usable  map[LinkID]bool
	horizon Horizon
	filters []Policy // The distinct pairs of include and exclude lists.

	// Names that pass the same filters share a tree, so names cost no memory.
	trees map[string]*tree
	key   []byte
}

// edge is one direction of a link.
type edge struct {
	to      int
	link    LinkID // 0 unless the link is usable.
	open    bool   // The link's direction allows travel this way.
	maxHops int
	filter  int // An index into graph.filters, or -1.
}

// tree holds the shortest paths from this broker.
type tree struct {
	hops   []int // -1 for a broker that is not reached.
	parent []int
	via    []LinkID
	paths  [][]LinkID // Filled in as they are asked for.
}

// search says which edges a tree may use.
type search byte

const (
	withDownLinks search = 1 << iota
	withFilters
	withWays // Directions and hop limits.
	pastHorizon

	withPolicies = withFilters | withWays
)

func (m *Machine) topology() *graph {
	if m.graph != nil {
		return m.graph
	}
	g := &graph{
		states:  slices.DeleteFunc(m.sortedStates(), func(s *state) bool { return s.profile == nil }),
		index:   make(map[BrokerID]int, len(m.states)),
		usable:  make(map[LinkID]bool),
		trees:   make(map[string]*tree),
		horizon: m.horizon,
	}
	type ends struct{ dialler, acceptor BrokerID }
	accepted := make(map[LinkID]ends)
	for i, s := range g.states {
		g.index[s.id] = i
		for _, a := range s.profile.links {
			if !a.dialled() && a.id != 0 {
				accepted[a.id] = ends{a.peer, s.id}
			}
		}
	}
	g.self = g.index[m.self.id]
	g.edges = make([][]edge, len(g.states))
	for from, s := range g.states {
		for _, a := range s.profile.links {
			if to, known := g.index[a.peer]; known && a.dialled() {
				g.addLink(from, to, a, accepted[a.id] == ends{s.id, a.peer})
			}
		}
	}
	for _, edges := range g.edges {
		slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.link, b.link)) })
	}
	m.graph = g
	return g
}

func (g *graph) addLink(dialler, acceptor int, a advert, usable bool) {
	e := edge{maxHops: a.policy.MaxHops, filter: -1}
	if usable {
		e.link = a.id
		g.usable[a.id] = true
	}
	if a.policy.filters() {
		if e.filter = slices.IndexFunc(g.filters, a.policy.sameFilter); e.filter < 0 {
			e.filter = len(g.filters)
			g.filters = append(g.filters, a.policy)
		}
	}
	e.to, e.open = acceptor, a.policy.permitsTravel(true)
	g.edges[dialler] = append(g.edges[dialler], e)
	e.to, e.open = dialler, a.policy.permitsTravel(false)
	g.edges[acceptor] = append(g.edges[acceptor], e)
}

// tree returns the shortest paths of one kind. The subject matters only withFilters.
func (g *graph) tree(kind search, s Subject) *tree {
	if s.Kind == Exempt {
		kind &^= withPolicies
	}
	g.key = append(g.key[:0], byte(kind))
	if kind&withFilters != 0 {
		g.key = g.appendPasses(g.key, s)
	}
	t := g.trees[string(g.key)]
	if t == nil {
		if len(g.trees) == maxCachedTrees {
			clear(g.trees)
		}
		t = g.breadthFirst(kind, g.key[1:])
		g.trees[string(g.key)] = t
	}
	return t
}

// appendPasses adds a flag for each filter, and then the subject's reach.
func (g *graph) appendPasses(dst []byte, s Subject) []byte {
	for _, filter := range g.filters {
		dst = appendFlag(dst, filter.permits(s))
	}
	return binary.BigEndian.AppendUint16(dst, uint16(g.reach(s)))
}

// breadthFirst is exact in spite of hop limits: reaching a broker sooner never
// closes a link that reaching it later would leave open.
func (g *graph) breadthFirst(kind search, passes []byte) *tree {
	n := len(g.states)
	t := &tree{hops: slices.Repeat([]int{-1}, n), parent: make([]int, n), via: make([]LinkID, n)}
	t.hops[g.self] = 0
	farthest := MaxBrokers
	if kind&(withFilters|pastHorizon) == withFilters {
		if reach := int(binary.BigEndian.Uint16(passes[len(g.filters):])); reach == 0 || kind&withWays != 0 {
			farthest = reach
		}
	}
	queue := append(make([]int, 0, n), g.self)
	for i := 0; i < len(queue) && t.hops[queue[i]] < farthest; i++ {
		from := queue[i]
		hop := t.hops[from] + 1
		for _, e := range g.edges[from] {
			if t.hops[e.to] >= 0 || e.link == 0 && kind&withDownLinks == 0 {
				continue
			}
			if kind&withWays != 0 && !e.leads(hop) || kind&withFilters != 0 && e.filter >= 0 && passes[e.filter] == 0 {
				continue
			}
			t.hops[e.to], t.parent[e.to], t.via[e.to] = hop, from, e.link
			queue = append(queue, e.to)
		}
	}
	return t
}

func (e edge) leads(hop int) bool { return e.open && (e.maxHops == 0 || hop <= e.maxHops) }

func (g *graph) hidden(target BrokerID, s Subject) bool {
	return g.hops(target, withDownLinks|withPolicies, s) < 0 && (g.hops(target, withDownLinks, s) >= 0 || g.reach(s) == 0)
}

// hops returns the length of the shortest path of one kind, or -1.
func (g *graph) hops(target BrokerID, kind search, s Subject) int {
	i, known := g.index[target]
	if !known {
		return -1
	}
	return g.tree(kind, s).hops[i]
}

func (g *graph) path(target BrokerID, kind search, s Subject) ([]LinkID, bool) {
	i, known := g.index[target]
	if !known {
		return nil, false
	}
	t := g.tree(kind, s)
	if t.hops[i] < 0 {
		return nil, false
	}
	if t.paths == nil {
		t.paths = make([][]LinkID, len(t.hops))
	}
	if t.paths[i] == nil {
		t.paths[i] = make([]LinkID, t.hops[i])
		for at := i; at != g.self; at = t.parent[at] {
			t.paths[i][t.hops[at]-1] = t.via[at]
		}
	}
	return t.paths[i], true
}
