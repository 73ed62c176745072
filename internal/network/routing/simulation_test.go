package routing

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
)

var seeds = flag.Uint64("routing.seeds", 150, "how many small networks to simulate")

var simulatedNames = []string{"orders.eu", "orders.us", "logs", "audit.eu.x"}

func TestSimulation(t *testing.T) {
	for seed := range *seeds {
		brokers := 2 + int(seed%13)
		t.Run(fmt.Sprintf("seed %d, %d brokers", seed, brokers), func(t *testing.T) { simulate(t, seed, brokers, 5) })
	}
	t.Run("60 brokers", func(t *testing.T) { simulate(t, 60, 60, 3) })
	t.Run("200 brokers", func(t *testing.T) { simulate(t, 200, 200, 1) })
}

func TestOneSeedGivesOneHistory(t *testing.T) {
	if a, b := simulate(t, 7, 12, 5), simulate(t, 7, 12, 5); a != b {
		t.Errorf("two runs gave the digests %x and %x", a, b)
	}
}

// backup is an old copy of a node's data directory.
type backup struct {
	id   BrokerID
	disk map[string]string
	own  map[string]Record
}

// anchor is a durable record that every broker has from its first start on.
const anchor = "anchor"

func simulate(t *testing.T, seed uint64, brokers, rounds int) (digest uint64) {
	w := newWorld(t, seed, 0)
	for i := range brokers {
		n := w.add()
		n.own[anchor] = Record{Value: []byte(n.address), Durable: true}
		n.onChange = func(c Change) {
			if c.Key == anchor && c.New == nil && !c.Forgotten {
				t.Fatalf("%s was told that an unchanged durable record is gone", n.address)
			}
		}
		n.start()
		if i > 0 {
			w.join(n, w.nodes[w.rng.IntN(i)])
		}
	}
	for range brokers / 2 {
		w.join(w.pick(), w.pick())
	}
	backups := map[*node]backup{}
	for range rounds {
		for range 10 + min(4*brokers, 100) {
			w.disturb(w.pick(), backups)
			for range w.rng.IntN(min(2*brokers, 30)) {
				if n := w.pick(); n.m != nil {
					n.work(false)
					n.checkCopies()
				}
			}
		}
		w.settle()
		w.check()
	}
	for _, n := range w.nodes {
		for _, c := range n.dials {
			c.setCut(false)
		}
		if n.m == nil {
			n.start()
		}
	}
	w.settle()
	w.check()
	if reached := len(w.distances(w.nodes[0], nil)); reached != brokers {
		t.Fatalf("the mended network joins %d of %d brokers", reached, brokers)
	}
	return w.digest
}

func (w *world) pick() *node { return w.nodes[w.rng.IntN(len(w.nodes))] }

func (w *world) join(a, b *node) {
	if w.rng.IntN(2) == 0 {
		a, b = b, a
	}
	if a != b {
		a.dial(b, w.randomPolicy())
	}
}

func (w *world) randomPolicy() Policy {
	policies := []Policy{
		{Include: []string{"orders.*"}},
		{Exclude: []string{"#.eu.#"}},
		{Include: []string{"orders.#", "logs"}, Exclude: []string{"*.us"}},
		{Direction: Outward},
		{Direction: Inward},
		{MaxHops: 2},
	}
	if i := w.rng.IntN(3 * len(policies)); i < len(policies) {
		return policies[i]
	}
	return Policy{}
}

func (w *world) disturb(n *node, backups map[*node]backup) {
	if n.m == nil {
		n.start()
		return
	}
	key := "k" + strconv.Itoa(w.rng.IntN(6))
	switch roll := w.rng.IntN(100); {
	case roll < 35:
		n.set(key, strconv.Itoa(w.rng.IntN(4)), w.rng.IntN(2) == 0)
	case roll < 45:
		n.delete(key)
	case roll < 63 && len(n.dials) > 0:
		n.dials[w.rng.IntN(len(n.dials))].setCut(w.rng.IntN(2) == 0)
	case roll < 66 && len(n.dials) > 0:
		n.dials[w.rng.IntN(len(n.dials))].policy = w.randomPolicy()
		n.configure()
	case roll < 72:
		backups[n] = backup{n.id, maps.Clone(n.disk), maps.Clone(n.own)}
	case roll < 79:
		n.stop()
	case roll < 86:
		n.restart()
	case roll < 93:
		if b, ok := backups[n]; ok {
			n.stop()
			n.id, n.disk, n.own = b.id, maps.Clone(b.disk), maps.Clone(b.own)
			n.start()
		}
	case roll < 95:
		n.stop()
		n.wipe()
		n.own[anchor] = Record{Value: []byte(n.address), Durable: true}
		n.start()
	default:
		known := n.m.Brokers()
		n.m.Forget(known[w.rng.IntN(len(known))].ID)
		n.stale = true
	}
}

// checkCopies holds at every moment: a copy is exactly what its owner published
// under its stamp, and only a complete copy makes its owner reachable.
func (n *node) checkCopies() {
	for id, s := range n.m.states {
		want, got := n.w.published[publication{id, s.content.version, s.content.run}], checksumsOf(s.records)
		switch s.content.grade {
		case complete:
		case remnant:
			want.all = 2*want.durable - 1
			if n.m.Reachable(id) || n.m.Version(id) != 0 {
				n.w.t.Fatalf("%s takes a remnant of %x for the whole", n.address, id)
			}
		default:
			want = checksumsOf(nil)
		}
		if got != want {
			n.w.t.Fatalf("%s holds records of %x that were never published as %+v", n.address, id, s.content)
		}
		if s != n.m.self && checksumsOf(n.told[id]) != got {
			n.w.t.Fatalf("the changes reported to %s do not add up to its copy of %x", n.address, id)
		}
	}
}

// check holds once the network has settled.
func (w *world) check() {
	sent := w.sentMessages
	for _, n := range w.running() {
		if n.withdrawn != nil {
			w.t.Fatalf("%s withdrew: %v", n.address, n.withdrawn)
		}
		n.work(true)
		n.checkCopies()
		n.checkDisk()
		n.checkAgreement()
		n.checkPaths(nil)
		for _, name := range simulatedNames {
			n.checkPaths(&name)
		}
	}
	if w.sentMessages != sent {
		w.t.Fatal("a settled network is still sending")
	}
}

func (n *node) checkDisk() {
	loaded := n.load()
	if len(loaded.states) != len(n.m.states) {
		n.w.t.Fatalf("%s knows %d brokers and has stored %d", n.address, len(n.m.states), len(loaded.states))
	}
	for id, s := range n.m.states {
		if stored := loaded.states[id]; s != n.m.self &&
			(checksumsOf(stored.records).durable != checksumsOf(s.records).durable || !stored.profile.equal(s.profile.lasting())) {
			n.w.t.Fatalf("%s has stored something else than it holds of %x", n.address, id)
		}
	}
}

func (n *node) checkAgreement() {
	own := map[string]*Record{}
	for key, r := range n.own {
		own[key] = &r
	}
	if !maps.EqualFunc(own, maps.Collect(n.m.Records(n.id)), sameRecord) {
		n.w.t.Fatalf("%s has published something else than it was given", n.address)
	}
	for _, e := range n.ends {
		if !maps.EqualFunc(n.m.states, e.other.node.m.states, func(a, b *state) bool { return a.stamp == b.stamp }) {
			n.w.t.Fatalf("the neighbours %s and %s disagree", n.address, e.other.node.address)
		}
	}
}

// permits is the policy's meaning, stated apart from the code under test.
func (c *cable) permits(from *node, hop int, name *string) bool {
	if name == nil {
		return true
	}
	p := c.policy
	match := func(pattern string) bool { return referenceMatch(pattern, *name) }
	wrongWay := p.Direction == Outward && from != c.from || p.Direction == Inward && from != c.to
	return !wrongWay && (p.MaxHops == 0 || hop <= p.MaxHops) &&
		(p.Include == nil || slices.ContainsFunc(p.Include, match)) && !slices.ContainsFunc(p.Exclude, match)
}

func (w *world) liveCables() map[LinkID]*cable {
	cables := map[LinkID]*cable{}
	for _, n := range w.nodes {
		for _, c := range n.dials {
			if c.up() {
				cables[c.dialler.id] = c
			}
		}
	}
	return cables
}

// distances searches the real wires. A nil name ignores policies.
func (w *world) distances(source *node, name *string) map[*node]int {
	cables, distance := w.liveCables(), map[*node]int{source: 0}
	for queue := []*node{source}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		for _, e := range from.ends {
			if _, seen := distance[e.other.node]; !seen && cables[e.id].permits(from, distance[from]+1, name) {
				distance[e.other.node] = distance[from] + 1
				queue = append(queue, e.other.node)
			}
		}
	}
	return distance
}

// checkPaths walks each path over the real wires. One that is as short as the
// shortest has no loop.
func (n *node) checkPaths(name *string) {
	t, cables, distances := n.w.t, n.w.liveCables(), n.w.distances(n, name)
	for _, target := range n.w.nodes {
		path, found := n.m.UnfilteredPath(target.id)
		if name != nil {
			path, found = n.m.Path(target.id, Subject{Name: *name})
		}
		if distance, exists := distances[target]; found != exists || len(path) != distance {
			t.Fatalf("%s to %s: %d hops (%t), want %d (%t)", n.address, target.address, len(path), found, distance, exists)
		}
		if !found {
			continue
		}
		at := n
		for i, link := range path {
			c := cables[link]
			if c == nil || at != c.from && at != c.to || !c.permits(at, i+1, name) {
				t.Fatalf("%s to %s: hop %d is not open", n.address, target.address, i+1)
			}
			if at == c.from {
				at = c.to
			} else {
				at = c.from
			}
		}
		if at != target || !n.m.Intact(path) || name != nil && n.m.Hidden(target.id, Subject{Name: *name}) {
			t.Fatalf("%s to %s: the path ends at %s, is not intact, or its end is hidden", n.address, target.address, at.address)
		}
		if n.m.Version(target.id) != target.m.Version(target.id) {
			t.Fatalf("%s lacks the latest version of %s", n.address, target.address)
		}
	}
}
