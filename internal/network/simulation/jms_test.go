package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/transfer"
)

// This file adds selectors, message groups, sole consumers and durable
// subscribers to the model broker and to the ledger.

const (
	pickyQueue   = "public.picky"   // Most of its consumers have selectors.
	groupedQueue = "public.grouped" // All its messages are in groups.
	soleQueue    = "public.sole"    // Some of its consumers are sole.
	subscription = "public.sub"     // Has one home.

	groupCount = 6
)

func (m *message) Group() string { return m.group }

func (m *message) colour() string { return [...]string{"red", "green", "blue"}[m.id%3] }

func selects(selector string, m *message) bool { return selector == "" || selector == m.colour() }

func (p *process) BucketOf(group string) int { return int(group[0]) }

func (w *world) newConsumer(name string) *consumer {
	c := &consumer{prefetch: 1 + w.rng.IntN(20), pace: w.upTo(30 * time.Millisecond)}
	switch name {
	case singleQueue, groupedQueue:
		return c
	case soleQueue:
		c.sole = w.oneIn(2)
		return c
	case pickyQueue:
		c.selector = pick(w, []string{"red", "red", "green", "green", "blue", ""})
	}
	if w.oneIn(3) {
		c.pace = 0
	}
	return c
}

// move ends a queue's consumers on one broker, and starts one on another.
func (w *world) move(name string, to *process) {
	holders := slices.DeleteFunc(w.running(), func(p *process) bool { return p.parts[name] == nil || len(p.parts[name].consumers) == 0 })
	if len(holders) > 0 {
		for q := pick(w, holders).parts[name]; len(q.consumers) > 0; {
			q.cancel(q.consumers[0])
		}
	}
	to.declare(name, true).consume(w.newConsumer(name))
}

func (q *queue) demand() (d demand.Consumers) {
	for _, c := range q.consumers {
		d.Count, d.Sole, d.Selectors = d.Count+1, d.Sole || c.sole, append(d.Selectors, c.selector)
	}
	if slices.Sort(d.Selectors); slices.Contains(d.Selectors, "") {
		d.Selectors = nil
	}
	d.Selectors = slices.Compact(d.Selectors)
	return d
}

func (q *queue) wants(anyRoom bool) (wants []transfer.Want) {
	for _, selector := range []string{"", "blue", "green", "red"} {
		want := transfer.Want{Selector: selector, Open: !anyRoom}
		for _, c := range q.consumers {
			if c.selector == selector {
				want.Count, want.Open = want.Count+1, want.Open || len(c.working) < c.prefetch
			}
		}
		if want.Count > 0 {
			wants = append(wants, want)
		}
	}
	return wants
}

func (h *hold) wants(m *message) bool {
	return len(h.credit.Wants) == 0 || h.process.world.bug == selectorIgnored ||
		slices.ContainsFunc(h.credit.Wants, func(w transfer.Want) bool { return w.Open && selects(w.Selector, m) })
}

// offerGrouped follows the real queue's rules for a message in a group.
func (q *queue) offerGrouped(e entry) bool {
	p, bucket := q.process, q.process.BucketOf(e.message.group)
	if !q.seen.Has(bucket) {
		q.seen.Add(bucket)
		q.tellGroups()
	}
	home, moving := p.node.id, false
	if r := p.remote[q.name]; r != nil && r.Reachable {
		if home = 0; r.Groups != nil {
			home, moving = r.Groups.Home[bucket], r.Groups.Moving.Has(bucket) && p.world.bug != moveNotAwaited
		}
		if home == 0 && !moving && q.held.Has(bucket) {
			home = p.node.id
		}
	}
	if moving && !e.pulled {
		return false
	}
	for _, h := range q.outlets {
		if h.lane.Target == home && (h.hasCredit(false) || moving && h.bytes < h.credit.LimitBytes) {
			h.fill(e)
			return true
		}
	}
	if home != p.node.id || len(q.consumers) == 0 {
		return false
	}
	if !slices.Contains(q.consumers, q.owners[bucket]) {
		q.owners[bucket] = pick(p.world, q.consumers)
		q.held.Add(bucket)
		q.tellGroups()
	}
	c := q.owners[bucket]
	if len(c.working) == c.prefetch {
		return false
	}
	q.deliver(c, e)
	return true
}

func (q *queue) tellGroups() {
	p, seen, held := q.process, q.seen, q.held
	if seen != (demand.Buckets{}) {
		p.later(0, func() { p.Demand.SetGroups(demand.Name{Name: q.name}, seen, held) })
	}
}

func (p *process) Strays(id transfer.SourceID, among demand.Buckets, served bool) (found demand.Buckets) {
	if q := p.queues[id]; q != nil {
		for _, e := range q.ready {
			if bucket := p.BucketOf(e.message.group); e.pulled && among.Has(bucket) {
				found.Add(bucket)
			}
		}
	}
	if !served && found != (demand.Buckets{}) {
		p.world.counts.shipments++
	}
	return found
}

func (h *hold) Groups(f func(string)) {
	for _, e := range h.outlet {
		f(e.message.group)
	}
}

func (q *queue) idle() bool {
	return len(q.consumers)+len(q.ready) == 0 && !slices.ContainsFunc(q.outlets, func(h *hold) bool { return len(h.outlet) > 0 })
}

func (p *process) Demote(id transfer.SourceID) bool {
	q := p.queues[id]
	if q == nil || !q.idle() {
		return false
	}
	p.world.counts.demotions++
	delete(p.queues, id)
	delete(p.parts, q.name)
	q.id, q.outbox, q.bound = transfer.SourceID(p.world.id()), true, false
	p.lazily(p.addQueue(q).store)
	p.later(0, func() {
		p.Demand.Unbind(q.binding())
		p.Transfer.RoomChanged(transfer.Destination{Name: q.name})
		q.announce()
	})
	return true
}

func (p *process) RemoveIdle(id transfer.SourceID) bool {
	if q := p.queues[id]; q != nil && !q.idle() {
		return false
	}
	p.RemoveQueue(id)
	return true
}

func (p *process) Offers(n demand.Name, _ string, _ demand.Peer) bool { return p.Depth(n) > 0 }
func (p *process) Page(demand.Name, string, string) []byte            { return nil }

// stream is the messages whose order holds: one publisher's, in one group.
type stream struct {
	from  *node
	group string
}

func (w *world) noteGroupDelivery(m *message) {
	// A broker that is absent keeps its older messages, while the group goes on.
	if !w.calm() || w.failedCommits || m.requeuedAtHome {
		return
	}
	s := stream{m.from, m.group}
	if m.id < w.lastInStream[s] {
		w.failf(errReordered, "%v came after %d", m, w.lastInStream[s])
	}
	w.lastInStream[s] = m.id
}

func (w *world) partsOf(name string) (parts []*queue) {
	for _, p := range w.running() {
		if q := p.parts[name]; q != nil {
			parts = append(parts, q)
		}
	}
	return parts
}

// checkGrants needs the network to be whole and quiet.
func (w *world) checkGrants() {
	soles, consumers, active, activeSoles := 0, 0, 0, 0
	for _, q := range w.partsOf(soleQueue) {
		for _, c := range q.consumers {
			runs := slices.Contains(q.active(), c)
			consumers, soles, active, activeSoles = consumers+1, soles+one(c.sole), active+one(runs), activeSoles+one(runs && c.sole)
		}
	}
	if soles > 0 && (active != 1 || activeSoles != 1) || soles == 0 && active != consumers {
		w.failf(errWrongView, "of %d consumers %d are sole, %d active and %d both", consumers, soles, active, activeSoles)
	}

	parts := w.partsOf(groupedQueue)
	if len(parts) < 2 || !slices.ContainsFunc(parts, func(q *queue) bool { return len(q.consumers) > 0 }) {
		return
	}
	views := map[demand.Groups]bool{}
	for _, q := range parts {
		var view demand.Groups
		if g := q.process.remote[groupedQueue].Groups; g != nil {
			view = *g
		}
		if views[view] = true; len(views) > 1 || view.Moving != (demand.Buckets{}) {
			w.failf(errWrongView, "%s disagrees on the groups, or a move has not ended", q.process.node.name)
		}
	}
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// checkOneHome needs the network to be whole, and the subscription to have had
// one consumer for a while.
func (w *world) checkOneHome() {
	if parts := w.partsOf(subscription); len(parts) != 1 {
		w.failf(errLeftOver, "the subscription has %d parts", len(parts))
	}
}

func (w *world) newGroup() string { return fmt.Sprint(w.rng.IntN(groupCount)) }
