package routing

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

// world is a network of machines on fake disks and wires, driven by one seed.
type world struct {
	t      testing.TB
	rng    *rand.Rand
	now    time.Time
	nodes  []*node
	digest uint64 // Of every output, in order.

	sentMessages, sentBytes int
	// published holds the checksums of each version that any broker has published.
	published map[publication]checksums
}

type publication struct {
	owner        BrokerID
	version, run uint64
}

// node is one place in the network, whose broker may stop, restart or be replaced.
type node struct {
	w       *world
	address string
	id      BrokerID
	m       *Machine // nil while stopped.
	disk    map[string]string
	own     map[string]Record
	dials   []*cable
	ends    []*end

	told      map[BrokerID]map[string]*Record // What Changes have said.
	onChange  func(Change)
	forgotten []BrokerID
	withdrawn error
	writes    int
	stale     bool // Has had events since its last flush.
}

// cable is a configured link, and its connection if it has one.
type cable struct {
	key      string
	from, to *node
	policy   Policy
	cut      bool
	dialler  *end
}

// end is one side of a connection. A broken one stays until its node notices.
type end struct {
	id     LinkID
	node   *node
	other  *end
	inbox  [][]byte
	broken bool
}

func newWorld(t testing.TB, seed uint64, brokers int) *world {
	w := &world{t: t, rng: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), published: map[publication]checksums{}}
	for range brokers {
		w.add().start()
	}
	return w
}

// chain returns settled brokers, each of which dials the next.
func chain(t testing.TB, brokers int) (*world, []*node) {
	w := newWorld(t, 1, brokers)
	for i := 1; i < brokers; i++ {
		w.nodes[i-1].dial(w.nodes[i], Policy{})
	}
	w.settle()
	return w, w.nodes
}

func (w *world) add() *node {
	n := &node{w: w, address: "b" + strconv.Itoa(len(w.nodes))}
	n.wipe()
	w.nodes = append(w.nodes, n)
	return n
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Helper()
		w.t.Fatal(err)
	}
}

func (n *node) wipe() {
	n.id, n.disk, n.own = BrokerID(n.w.rng.Uint64()|1), map[string]string{}, map[string]Record{}
}

func (n *node) load() *Machine {
	n.w.now = n.w.now.Add(time.Second)
	m, err := New(Config{Self: n.id, Name: n.address, Started: n.w.now})
	n.w.must(err)
	for _, key := range slices.Sorted(maps.Keys(n.disk)) {
		n.w.must(m.Load([]byte(key), []byte(n.disk[key])))
	}
	return m
}

func (n *node) start() {
	n.m, n.told = n.load(), map[BrokerID]map[string]*Record{}
	for key, r := range n.own {
		n.w.must(n.m.Set(key, r.Value, r.Durable))
	}
	n.configure()
	n.flush()
}

func (n *node) stop() {
	for _, e := range n.ends {
		e.sever()
	}
	n.m, n.ends, n.stale = nil, nil, false
	for _, c := range n.dials {
		c.dialler = nil
	}
	maps.DeleteFunc(n.own, func(_ string, r Record) bool { return !r.Durable })
}

func (n *node) restart() {
	n.stop()
	n.start()
}

func (n *node) set(key, value string, durable bool) {
	n.w.must(n.m.Set(key, []byte(value), durable))
	n.own[key], n.stale = Record{Value: []byte(value), Durable: durable}, true
}

func (n *node) delete(key string) {
	n.m.Delete(key)
	delete(n.own, key)
	n.stale = true
}

// sees returns the value that n has been told for another node's key, or "".
func (n *node) sees(owner *node, key string) string {
	if r := n.told[owner.id][key]; r != nil {
		return string(r.Value)
	}
	return ""
}

func (n *node) dial(to *node, policy Policy) *cable {
	c := &cable{key: strconv.Itoa(len(n.dials)), from: n, to: to, policy: policy}
	n.dials = append(n.dials, c)
	if n.m != nil {
		n.configure()
	}
	return c
}

func (n *node) configure() {
	var links []ConfiguredLink
	for _, c := range n.dials {
		links = append(links, ConfiguredLink{Key: c.key, Address: c.to.address, Policy: c.policy})
	}
	n.w.must(n.m.Configure(links))
	n.stale = true
}

func (e *end) sever() { e.broken, e.other.broken = true, true }

func (c *cable) setCut(cut bool) {
	if c.cut = cut; cut && c.dialler != nil {
		c.dialler.sever()
	}
}

func (c *cable) up() bool { return c.dialler != nil && !c.dialler.broken }

func (c *cable) connect() {
	w := c.from.w
	if c.dialler != nil || c.from.withdrawn != nil {
		return
	}
	if c.cut || c.to.m == nil || c.to.withdrawn != nil {
		c.from.m.DialFailed(c.key, "connection refused", w.now)
		return
	}
	id := LinkID(w.rng.Uint64() | 1)
	near, far := &end{id: id, node: c.from}, &end{id: id, node: c.to}
	near.other, far.other, c.dialler = far, near, near
	w.must(c.from.m.LinkUp(Connection{ID: id, Peer: c.to.id, Key: c.key}, w.now))
	w.must(c.to.m.LinkUp(Connection{ID: id, Peer: c.from.id}, w.now))
	c.from.ends, c.to.ends = append(c.from.ends, near), append(c.to.ends, far)
	c.from.stale, c.to.stale = true, true
}

// work lets a node read some of what waits for it, or all, and flush.
func (n *node) work(all bool) {
	rng := n.w.rng
	for _, e := range slices.Clone(n.ends) {
		count := len(e.inbox)
		if !all {
			count = rng.IntN(count + 1)
		}
		for _, message := range e.inbox[:count] {
			if err := n.m.Receive(e.id, message); !n.m.withdrawn {
				n.w.must(err)
			}
		}
		e.inbox = e.inbox[count:]
		if e.broken && (all || rng.IntN(3) == 0) {
			n.drop(e)
		}
	}
	for _, c := range n.dials {
		if !n.m.withdrawn && (all || rng.IntN(3) == 0) {
			c.connect()
		}
	}
	n.flush()
}

func (n *node) drop(e *end) {
	n.m.LinkDown(e.id, "connection reset", n.w.now)
	n.ends = slices.DeleteFunc(n.ends, func(o *end) bool { return o == e })
	for _, c := range n.dials {
		if c.dialler == e {
			c.dialler = nil
		}
	}
}

func (n *node) flush() {
	w, out := n.w, n.m.Flush()
	n.stale = false
	self := n.m.self
	if p := (publication{n.id, self.stamp.version, self.stamp.run}); w.published[p] == (checksums{}) {
		w.published[p] = checksumsOf(self.records)
	}
	for _, s := range out.Sends {
		w.sentMessages, w.sentBytes = w.sentMessages+1, w.sentBytes+len(s.Message)
		w.digest = hash(w.digest, s.Message)
		i := slices.IndexFunc(n.ends, func(e *end) bool { return e.id == s.Link })
		if e := n.ends[i]; !e.broken {
			e.other.inbox = append(e.other.inbox, s.Message)
		}
	}
	for _, write := range out.Writes {
		n.writes++
		w.digest = hash(w.digest, write.Key)
		if n.disk[string(write.Key)] = string(write.Value); write.Delete {
			delete(n.disk, string(write.Key))
		}
	}
	for _, c := range out.Changes {
		w.digest = hash(w.digest, []byte(c.Key))
		n.note(c)
	}
	n.forgotten = append(n.forgotten, out.Forgotten...)
	if out.Withdrawn != nil {
		n.withdrawn = out.Withdrawn
		for _, e := range n.ends {
			e.sever()
		}
	}
}

func (n *node) note(c Change) {
	if n.told[c.Owner] == nil {
		n.told[c.Owner] = map[string]*Record{}
	}
	told := n.told[c.Owner]
	if !sameRecord(told[c.Key], c.Old) || sameRecord(c.Old, c.New) {
		n.w.t.Fatalf("%s was told of %q: %v to %v, after %v", n.address, c.Key, c.Old, c.New, told[c.Key])
	}
	if told[c.Key] = c.New; c.New == nil {
		delete(told, c.Key)
	}
	if n.onChange != nil {
		n.onChange(c)
	}
}

func (w *world) running() []*node {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.m == nil })
}

// settle runs until nothing is sent any more, and fails if that never happens.
func (w *world) settle() {
	w.t.Helper()
	busy := func(n *node) bool {
		return n.stale || slices.ContainsFunc(n.ends, func(e *end) bool { return e.broken || len(e.inbox) > 0 })
	}
	nodes := w.running()
	for range 100 + 4*len(nodes) {
		for _, i := range w.rng.Perm(len(nodes)) {
			nodes[i].work(true)
		}
		if !slices.ContainsFunc(nodes, busy) {
			return
		}
	}
	w.t.Fatal("control traffic does not stop")
}

// checksums identify a set of records, and its durable part.
type checksums struct{ all, durable uint64 }

func checksumsOf(records map[string]*Record) checksums {
	sums := checksums{1, 1}
	for key, r := range records {
		h := hash(hash(0, []byte(key)), r.Value)
		if sums.all += h; r.Durable {
			sums.all, sums.durable = sums.all+h, sums.durable+h
		}
	}
	return sums
}

func hash(h uint64, b []byte) uint64 {
	const prime = 1099511628211
	for _, c := range b {
		h = (h ^ uint64(c)) * prime
	}
	return (h + 1) * prime
}

func (r *Record) String() string {
	if r == nil {
		return "none"
	}
	return fmt.Sprintf("%.20q (durable: %t)", r.Value, r.Durable)
}
