package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

const (
	orderedQueue = "public.ordered" // One producer on the first broker, one consumer on the last.
	singleQueue  = "public.single"  // Has a single active consumer.
	doomedQueue  = "public.doomed"  // Gets deleted.
	lonelyQueue  = "public.lonely"  // Has one part, on the first broker, so others fill outboxes.
	replyPrefix  = "public.reply"
)

// A bug is planted in the models to show that the ledger would see it.
type bug int

const (
	noBug bug = iota
	ackBeforeSync
	numberNotStored
	flagDropped
	filterIgnored
	wakeUpLost
	roomExaggerated
	selectorIgnored
	moveNotAwaited
)

type scenario struct {
	seed           uint64
	brokers        int
	inDoubtTimeout time.Duration
	batching       time.Duration // The longest wait for a Flush.
	dialWithin     time.Duration
	faults         int
	bug            bug
	mode           balance.Mode
	delay          time.Duration // Before redistribution.

	filters, cuts, crashes, failedCommits, deletes, restores, wipes bool
}

func scenarioOf(seed uint64) scenario {
	rng := rand.New(rand.NewPCG(seed, 0))
	chance := func(percent int) bool { return rng.IntN(100) < percent }
	s := scenario{
		seed: seed, brokers: 2 + rng.IntN(1+rng.IntN(14)), inDoubtTimeout: -1,
		batching: time.Millisecond, dialWithin: 300 * time.Millisecond, faults: 5 + rng.IntN(40),
		filters: chance(50), cuts: chance(75), crashes: chance(70), failedCommits: chance(40),
		deletes: chance(50), restores: chance(30), wipes: chance(20),
	}
	if chance(20) {
		s.cuts, s.crashes, s.restores, s.wipes = false, false, false, false
	}
	if chance(55) {
		s.inDoubtTimeout = time.Duration(rng.IntN(2000)) * time.Millisecond
	}
	return s
}

func (s scenario) exactlyOnce() bool { return s.inDoubtTimeout < 0 && !s.restores && !s.wipes }
func (s scenario) calm() bool        { return !s.cuts && !s.crashes && !s.restores && !s.wipes }

const (
	stormFor  = 8 * time.Second
	settleFor = 12 * time.Second
)

// run plays a scenario, and returns the world as it ended.
func run(s scenario) *world {
	w := newWorld(s)
	w.buildGraph()
	w.names = []string{"public.a", "public.b", "private.a", "other.a", singleQueue, doomedQueue, pickyQueue, groupedQueue, soleQueue, subscription}
	for _, n := range w.nodes {
		n.start()
	}
	for range 2 * len(w.names) {
		pick(w, w.running()).declare(pick(w, w.names), w.oneIn(2))
	}
	w.nodes[0].process.declare(orderedQueue, false)
	w.nodes[0].process.declare(lonelyQueue, false)
	w.runFor(time.Second)

	w.faulty = true
	for range 250 {
		w.after(w.upTo(stormFor), w.act)
	}
	for range w.faults {
		w.after(w.upTo(stormFor), w.injectFault)
	}
	w.runFor(stormFor)
	w.faulty = false

	// Some brokers and links are still down.
	w.runFor(2 * settleFor) // An outbox may have to try several parts.
	w.checkNothingStuck()

	w.heal()
	w.runFor(settleFor)
	w.checkNothingStuck()
	w.checkViews()
	w.checkGrants()
	w.checkSilence()

	w.cancelConsumers()
	w.draining = true
	for _, name := range append(w.names, orderedQueue, lonelyQueue) {
		pick(w, w.running()).declare(name, false).consume(&consumer{prefetch: 50, pace: time.Millisecond})
	}
	w.runFor(settleFor / 2)
	w.checkNothingStuck()
	if !w.wipes {
		w.checkOneHome()
	}
	w.cancelConsumers()
	w.runFor(settleFor / 2)
	w.checkNothingLost()
	if !w.wipes {
		w.checkNothingLeft()
	}
	return w
}

// runStalled has more messages than room: every broker's one consumer has stalled.
func runStalled(s scenario) *world {
	w := newWorld(s)
	w.buildGraph()
	for _, n := range w.nodes {
		n.start()
		n.process.declare("public.a", false).consume(&consumer{prefetch: 1})
	}
	w.runFor(time.Second)
	for range 4 * len(w.nodes) {
		p := pick(w, w.running())
		p.later(0, func() { p.publish(w.newMessage("public.a", true)) })
	}
	w.runFor(settleFor)
	w.checkSilence()
	return w
}

func (w *world) running() (processes []*process) {
	for _, n := range w.nodes {
		if n.process != nil {
			processes = append(processes, n.process)
		}
	}
	return processes
}

func (w *world) heal() {
	for _, n := range w.nodes {
		n.short = false
		n.start()
	}
	for _, l := range w.wires {
		l.cut = false
		w.connect(l)
	}
}

func (w *world) cancelConsumers() {
	for _, p := range w.running() {
		for _, name := range sortedKeys(p.parts) {
			for q := p.parts[name]; len(q.consumers) > 0 && !q.exclusive(); {
				q.cancel(q.consumers[0])
			}
		}
	}
}

// checkSilence finds whatever goes round and round, messages or not.
func (w *world) checkSilence() {
	before := w.frames
	if w.runFor(3 * time.Second); w.frames != before {
		w.failf(errLooped, "%d frames in a network with nothing to do", w.frames-before)
	}
}

// cast is the brokers that clients use. In a large network most only relay.
func (w *world) cast() []*node {
	var nodes []*node
	for i := 0; i < len(w.nodes); i += 1 + len(w.nodes)/20 {
		nodes = append(nodes, w.nodes[i])
	}
	return nodes
}

// act does what a client might.
func (w *world) act() {
	p, name := pick(w, w.cast()).process, pick(w, w.names)
	if p == nil {
		return
	}
	switch action := w.rng.IntN(24); {
	case action >= 22:
		w.publishSome(p, groupedQueue)
	case action >= 20:
		w.move(pick(w, []string{groupedQueue, subscription}), p)
	case action < 7:
		w.publishSome(p, name)
	case action < 8:
		w.publishSome(p, lonelyQueue)
	case action < 9:
		w.request(p, name)
	case action < 11:
		w.useOrderedQueue()
	case action < 14:
		p.declare(name, w.oneIn(2)).consume(w.newConsumer(name))
	case action < 17:
		if q := p.parts[name]; q != nil && len(q.consumers) > 0 {
			q.cancel(pick(w, q.consumers))
		}
	case action < 18:
		p.declare(name, w.oneIn(2))
	case action < 19:
		w.request(p, name)
	case w.deletes:
		w.deleteQueue(p)
	}
}

func (w *world) request(p *process, name string) {
	if name == groupedQueue {
		p.declare(name, false)
	}
	m := w.newMessage(name, w.oneIn(2))
	m.replyTo = fmt.Sprint(replyPrefix, m.id)
	p.declare(m.replyTo, false).consume(&consumer{prefetch: 1, pace: time.Millisecond})
	p.publish(m)
}

func (w *world) publishSome(p *process, name string) {
	if name == groupedQueue { // As a JMS client does.
		p.declare(name, false)
	}
	mixed, within := w.oneIn(3), w.upTo(500*time.Millisecond)
	for range 1 + w.rng.IntN(40) {
		p.later(w.upTo(within), func() { p.publish(w.newMessage(name, !mixed || w.oneIn(2))) })
	}
}

func (w *world) useOrderedQueue() {
	if p := w.nodes[0].process; p != nil {
		w.publishSome(p, orderedQueue)
	}
	if p := w.nodes[len(w.nodes)-1].process; p != nil {
		if q := p.declare(orderedQueue, false); len(q.consumers) == 0 {
			q.consume(&consumer{prefetch: 10, pace: time.Millisecond})
		}
	}
}

func (w *world) deleteQueue(p *process) {
	w.deletable[doomedQueue] = true
	if q := p.parts[doomedQueue]; q != nil {
		w.doomed[q.id] = true
		p.RemoveQueue(q.id)
	}
	p.later(0, func() {
		name := demand.Name{Name: doomedQueue}
		victims := p.Demand.PartsToDelete(name)
		for _, v := range victims {
			w.doomed[transfer.SourceID(v.Born)] = true
		}
		p.Delete(name, func(int) {
			for _, v := range victims { // A disk that goes back in time can bring a part back.
				w.buried[transfer.SourceID(v.Born)] = !w.crashes && !w.restores && !w.wipes
			}
		})
	})
}

func (w *world) injectFault() {
	// Some outages last until the network is healed.
	later := func(repair func()) {
		if !w.oneIn(6) {
			w.after(w.upTo(w.upTo(3*time.Second)), repair)
		}
	}
	n := pick(w, w.cast())
	if w.oneIn(3) {
		n = pick(w, w.nodes)
	}
	switch fault := w.rng.IntN(20); {
	case fault < 2:
		n.short = true
		if w.oneIn(2) {
			later(func() { n.short = false })
		}
	case fault < 8 && w.cuts:
		l := pick(w, w.wires)
		l.cut = true
		w.disconnect(l)
		later(func() {
			l.cut = false
			w.connect(l)
		})
	case fault < 14 && w.crashes:
		n.crash()
		later(n.start)
	case fault < 19 && w.restores:
		n.backup = n.disk.clone()
		w.after(w.upTo(2*time.Second), func() {
			if w.faulty && n.backup != nil {
				n.replaceDisk(n.backup.clone())
				later(n.start)
			}
		})
	case w.wipes && (fault == 19 || w.oneIn(4)):
		if w.oneIn(2) {
			n = w.nodes[0]
		}
		n.replaceDisk(newImage())
		n.id, n.backup = routing.BrokerID(w.rng.Uint64()|1), nil
		later(n.start)
	}
}

// replaceDisk loses what only the present disk holds. What the other holds in its
// queues is delivered again, and nothing can tell that it was before.
func (n *node) replaceDisk(other *image) {
	w := n.world
	n.crash()
	for _, e := range n.disk.entries {
		e.message.mayBeLost = true
	}
	for id, q := range n.disk.queues {
		if _, kept := other.queues[id]; !kept && !q.outbox && len(other.routing) > 0 {
			w.deletable[q.name] = true
		}
	}
	for _, e := range other.entries {
		if e.queue != 0 {
			e.message.copies++
		}
	}
	n.disk = other
}
