package simulation

import (
	"bytes"
	"container/heap"
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/network/relay"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// world is the clock, the links and everything that a run can observe.
type world struct {
	scenario
	ledger
	rng    *rand.Rand
	now    time.Duration
	agenda agenda
	serial uint64

	nodes    []*node
	wires    []*wire
	conns    map[routing.LinkID][2]routing.BrokerID
	names    []string
	faulty   bool // Commits may fail.
	draining bool // The last consumers, wherever they are, take what is left.

	frames int
	trace  hash.Hash64 // Of every frame, to show that a seed replays.
}

type event struct {
	at     time.Duration
	serial uint64
	run    func()
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].serial < a[j].serial
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func newWorld(s scenario) *world {
	return &world{
		scenario: s, rng: rand.New(rand.NewPCG(s.seed, 1)), trace: fnv.New64a(),
		conns: map[routing.LinkID][2]routing.BrokerID{}, ledger: newLedger(),
	}
}

func (w *world) id() uint64 {
	w.serial++
	return w.serial
}

func (w *world) after(d time.Duration, run func()) {
	heap.Push(&w.agenda, event{w.now + d, w.id(), run})
}

func (w *world) runFor(d time.Duration) {
	end := w.now + d
	for len(w.agenda) > 0 && w.agenda[0].at <= end && w.failure == nil {
		e := heap.Pop(&w.agenda).(event)
		w.now = e.at
		e.run()
	}
	w.now = end
}

func (w *world) clock() time.Time { return time.Unix(1e9, 0).Add(w.now) }

// upTo returns a positive duration of at most d.
func (w *world) upTo(d time.Duration) time.Duration { return 1 + time.Duration(w.rng.Int64N(int64(d))) }

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

func pick[T any](w *world, from []T) T { return from[w.rng.IntN(len(from))] }

// filter is a link's policy, in the two forms that routing and the ledger use.
type filter int

const (
	unfiltered filter = iota
	noPrivate
	onlyPublic
)

func (f filter) policy() routing.Policy {
	return [...]routing.Policy{{}, {Exclude: []string{"private.#"}}, {Include: []string{"public.*"}}}[f]
}

func (f filter) permits(name string) bool {
	return f == unfiltered || strings.HasPrefix(name, "public.") || f == noPrivate && !strings.HasPrefix(name, "private.")
}

// wire is a configured link. The first end dials.
type wire struct {
	key     string
	ends    [2]*node
	filter  filter
	latency time.Duration
	cut     bool
	id      routing.LinkID // Of the live connection, or 0.
}

// port is one end of one connection.
type port struct {
	process *process
	wire    *wire
	id      routing.LinkID
	far     *port
	peer    routing.BrokerID
	gate    routing.Gate
	freeAt  time.Duration
	deadAt  time.Duration // Frames sent before the end may still arrive until then.
}

func (w *world) connect(l *wire) {
	a, b := l.ends[0].process, l.ends[1].process
	if l.cut || l.id != 0 || a == nil || b == nil {
		return
	}
	l.id = routing.LinkID(w.rng.Uint64() | 1)
	w.conns[l.id] = [2]routing.BrokerID{a.node.id, b.node.id}
	near, far := &port{process: a, wire: l, id: l.id, peer: b.node.id}, &port{process: b, wire: l, id: l.id, peer: a.node.id}
	near.far, far.far = far, near
	a.linkUp(near, l.key)
	b.linkUp(far, "")
}

// disconnect ends a connection. Each end notices in its own time, and some of
// what was on its way still arrives.
func (w *world) disconnect(l *wire) {
	if l.id == 0 {
		return
	}
	id := l.id
	l.id = 0
	for _, n := range l.ends {
		p := n.process
		if p == nil || p.ports[id] == nil {
			continue
		}
		p.ports[id].deadAt = w.now + w.upTo(2*l.latency)
		notice := w.upTo(20 * time.Millisecond)
		if w.oneIn(4) {
			notice = w.upTo(2 * time.Second)
		}
		p.later(notice, func() {
			delete(p.ports, id)
			p.Routing.LinkDown(id, "cut", w.clock())
		})
	}
	w.after(w.upTo(time.Second), func() { w.connect(l) })
}

func (p *port) Gate() routing.Gate                                { return p.gate }
func (p *port) Authorize(transfer.Destination, relay.Right) error { return nil }

func (p *port) Send(head, rest []byte) {
	w, frame := p.process.world, append(bytes.Clone(head), rest...)
	if head != nil {
		w.checkPath(p.process.node.id, frame)
	}
	for _, class := range []string{"private.", "other."} {
		if !p.wire.filter.permits(class) && bytes.Contains(frame, []byte(messageMark+class)) {
			w.failf(errCrossedFilter, "a message for %s* crossed link %s", class, p.wire.key)
		}
	}
	p.transmit(frame, func(to *process) {
		f, arrived, err := relay.Ports(to.Port).Receive(to.node.id, p.id, frame)
		if arrived {
			err = to.Receive(f)
		}
		w.check(err)
	})
}

func (p *port) transmit(frame []byte, arrive func(*process)) {
	w := p.process.world
	w.frames++
	_, _ = w.trace.Write(frame) // A hash never fails.
	if p.wire.id != p.id {
		return
	}
	delay := p.wire.latency + w.upTo(p.wire.latency)
	if w.faulty && w.oneIn(300) {
		delay += w.upTo(time.Second) // Long enough for another path to overtake.
	}
	p.freeAt = max(p.freeAt, w.now+delay)
	to := p.far
	to.process.later(p.freeAt-w.now, func() {
		if to.process.ports[p.id] != nil && (to.deadAt == 0 || w.now < to.deadAt) {
			arrive(to.process)
		}
	})
}

// checkPath follows a frame's route over the true links.
func (w *world) checkPath(from routing.BrokerID, frame []byte) {
	f, err := relay.Decode(frame)
	w.check(err)
	seen := map[routing.BrokerID]bool{from: true}
	for _, id := range relay.PathOf(f.Route) {
		if ends := w.conns[id]; from == ends[0] {
			from = ends[1]
		} else {
			from = ends[0]
		}
		if seen[from] {
			w.failf(errLooped, "a frame's path visits broker %x twice", from)
		}
		seen[from] = true
	}
}

// reach returns the running brokers that messages for a name can get to.
func (w *world) reach(from *node, name string) map[*node]bool {
	found := map[*node]bool{from: true}
	for grown := true; grown; {
		grown = false
		for _, l := range w.wires {
			if l.id != 0 && l.filter.permits(name) && found[l.ends[0]] != found[l.ends[1]] {
				found[l.ends[0]], found[l.ends[1]], grown = true, true, true
			}
		}
	}
	return found
}

func (w *world) buildGraph() {
	join := func(a, b *node) {
		l := &wire{key: fmt.Sprint(len(w.wires)), ends: [2]*node{a, b}, latency: w.upTo(5 * time.Millisecond)}
		if w.oneIn(2) {
			l.ends = [2]*node{b, a}
		}
		if w.filters && w.oneIn(4) {
			l.filter = filter(1 + w.rng.IntN(2))
		}
		w.wires = append(w.wires, l)
	}
	shape := w.rng.IntN(3)
	for i := range w.brokers {
		n := &node{world: w, name: fmt.Sprint("broker", i), id: routing.BrokerID(w.rng.Uint64() | 1), disk: newImage()}
		n.slow = w.oneIn(5)
		switch {
		case i == 0:
		case shape == 0: // Hubs and spokes.
			join(pick(w, w.nodes[:1+i/10]), n)
		case shape == 1: // Long chains.
			join(pick(w, w.nodes[max(0, i-2):]), n)
		default:
			join(pick(w, w.nodes), n)
		}
		w.nodes = append(w.nodes, n)
	}
	for range w.rng.IntN(2 + min(w.brokers, 60)) { // Cycles and parallel links.
		if a, b := pick(w, w.nodes), pick(w, w.nodes); a != b {
			join(a, b)
		}
	}
}
