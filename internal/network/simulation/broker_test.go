package simulation

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// queue is a model of a part, an exclusive queue or an outbox.
type queue struct {
	process *process
	id      transfer.SourceID
	list    transfer.SourceID // Its first id, under which it is stored.
	name    string
	outbox  bool
	home    routing.BrokerID // Set for an outbox of replies.
	bound   bool
	gone    bool
	watched bool

	ready     []entry
	consumers []*consumer
	outlets   []*hold
	turn      int
	delivered uint64

	seen, held demand.Buckets
	owners     map[int]*consumer
}

type entry struct {
	message     *message
	serial      uint64
	redelivered bool
	pulled      bool
	roams       bool // Another broker had a claim on it when it came.
}

// consumer works on up to its prefetch at once. What it has not finished when it
// leaves counts as never delivered, so every repeat is the network's doing.
type consumer struct {
	prefetch int
	pace     time.Duration // Zero if it is stalled.
	selector string
	sole     bool
	working  []entry
}

func (q *queue) exclusive() bool { return strings.HasPrefix(q.name, replyPrefix) }
func (q *queue) single() bool    { return q.name == singleQueue }

func (q *queue) picky() bool {
	return q.name == pickyQueue || q.name == groupedQueue && !q.outbox || q.balance() != nil
}

func (q *queue) binding() demand.Binding {
	return demand.Binding{Source: "public.exchange", Target: demand.ToQueue, Name: q.name}
}

func (q *queue) asOutbox() demand.Outbox {
	return demand.Outbox{Name: demand.Name{Name: q.name}, Home: q.home, ID: q.id, Former: q.id != q.list}
}

func (q *queue) store(d *image) { d.queues[q.list] = storedQueue{q.id, q.name, q.outbox, q.bound} }

func (p *process) addQueue(q *queue) *queue {
	q.process, p.queues[q.id] = p, q
	q.owners = map[int]*consumer{}
	switch {
	case q.id != q.list:
	case q.home != 0:
		p.homes[q.home] = q
	case q.outbox:
		p.outboxes[q.name] = q
	default:
		p.parts[q.name] = q
	}
	return q
}

func (q *queue) announce() {
	table := q.process.Demand
	if q.outbox {
		table.PutOutbox(q.asOutbox())
		return
	}
	table.PutQueue(demand.Queue{
		Name: demand.Name{Name: q.name}, ID: q.id, Spec: "spec", Durable: true, Exclusive: q.exclusive(), Single: q.single(),
		OneHome: q.name == subscription,
	})
	if q.bound {
		table.Bind(q.binding(), uint64(q.id))
	}
}

// create adds a queue. As in the real broker, the network hears a moment later.
func (p *process) create(q *queue) *queue {
	q.id = transfer.SourceID(p.world.id())
	q.list = q.id
	p.addQueue(q)
	if q.exclusive() || q.home != 0 {
		p.later(0, q.announce)
		return q
	}
	p.lazily(q.store)
	p.commit(commit{done: func(error) {
		if !q.gone {
			q.announce()
			q.tellConsumers()
			q.tellGroups()
		}
	}})
	return q
}

func (p *process) declare(name string, bound bool) *queue {
	if q := p.parts[name]; q != nil {
		return q
	}
	return p.create(&queue{name: name, bound: bound || name == subscription})
}

func (p *process) RemoveQueue(id transfer.SourceID) {
	q := p.queues[id]
	if q == nil {
		return
	}
	p.world.noteRemoval(q)
	for _, c := range slices.Clone(q.consumers) {
		q.cancel(c)
	}
	q.gone = true
	q.insert()
	delete(p.queues, id)
	switch {
	case q.id != q.list:
	case q.home != 0:
		delete(p.homes, q.home)
	case q.outbox:
		delete(p.outboxes, q.name)
	default:
		delete(p.parts, q.name)
	}
	// What is only on the disk, in a commit or in a lane goes with the queue too.
	for _, h := range p.holds {
		if h.lane.Source == id {
			for _, e := range h.entries {
				p.world.discard(e.Message.(*message))
			}
		}
	}
	p.lazily(func(d *image) {
		delete(d.queues, q.list)
		d.remove(func(_ uint64, e storedEntry) bool {
			if e.queue == q.list || e.lane != 0 && d.lanes[e.lane].Source == id {
				p.world.discard(e.message)
			}
			return e.queue == q.list
		})
	})
	p.later(0, func() {
		if q.outbox {
			p.Demand.RemoveOutbox(q.asOutbox())
			return
		}
		if q.bound {
			p.Demand.Unbind(q.binding())
		}
		p.Demand.RemoveQueue(demand.Name{Name: q.name}, id)
		p.Transfer.RoomChanged(transfer.Destination{Name: q.name})
	})
}

// route returns the queue that a publish goes to, or nil.
func (p *process) route(name string) *queue {
	r := p.remote[name]
	switch {
	case p.parts[name] != nil || r == nil:
		return p.parts[name]
	case r.Home != 0 && p.homes[r.Home] != nil:
		return p.homes[r.Home]
	case r.Home != 0:
		return p.create(&queue{outbox: true, home: r.Home})
	case p.outboxes[name] != nil:
		return p.outboxes[name]
	}
	return p.create(&queue{name: name, outbox: true})
}

func (p *process) publish(m *message) (routed bool) {
	q := p.route(m.queue)
	if q == nil {
		return false
	}
	m.from = p.node
	entries, store := p.admit(q, []entry{{message: m}})
	p.commit(commit{apply: store, done: func(err error) {
		if m.confirmed = err == nil; m.confirmed {
			q.insert(entries...)
		}
	}})
	return true
}

// admit numbers new entries, and returns how to store the durable ones.
func (p *process) admit(q *queue, entries []entry) ([]entry, func(*image)) {
	for i := range entries {
		entries[i].serial = p.world.id()
		entries[i].roams = !entries[i].pulled && len(q.claimants(entries[i].message)) > 0
		if m := entries[i].message; !m.durable {
			p.transient = append(p.transient, m)
		}
	}
	return entries, func(d *image) {
		for _, e := range entries {
			if _, exists := d.queues[q.list]; !exists && e.message.durable {
				p.world.discard(e.message)
			} else if e.message.durable {
				d.entries[e.serial] = storedEntry{message: e.message, redelivered: e.redelivered, roams: e.roams, queue: q.list}
			}
		}
	}
}

// insert puts entries in their places, or discards all if the queue is gone.
func (q *queue) insert(entries ...entry) {
	q.ready = append(q.ready, entries...)
	slices.SortFunc(q.ready, func(a, b entry) int { return cmp.Compare(a.serial, b.serial) })
	if q.gone {
		for _, e := range q.ready {
			q.process.world.discard(e.message)
		}
		q.ready = nil
	}
	q.changed()
}

func (q *queue) consume(c *consumer) {
	q.consumers = append(q.consumers, c)
	q.tellConsumers()
	q.changed()
}

func (q *queue) cancel(c *consumer) {
	q.consumers = slices.DeleteFunc(q.consumers, func(other *consumer) bool { return other == c })
	unfinished := c.working
	c.working = nil
	for _, e := range unfinished {
		e.message.requeuedAtHome = e.message.requeuedAtHome || e.pulled && e.message.from == q.process.node
	}
	if len(q.consumers) == 0 {
		q.held = demand.Buckets{}
		q.tellGroups()
	}
	q.tellConsumers()
	q.insert(unfinished...)
}

func (q *queue) tellConsumers() {
	p, consumers := q.process, q.demand()
	p.later(0, func() {
		p.Demand.SetConsumers(demand.Name{Name: q.name}, consumers)
		p.Transfer.RoomChanged(transfer.Destination{Name: q.name})
	})
}

func (q *queue) active() []*consumer {
	r, at := q.process.remote[q.name], slices.IndexFunc(q.consumers, func(c *consumer) bool { return c.sole })
	switch {
	case len(q.consumers) == 0, at < 0 && r != nil && r.Consumers.Sole:
		return nil
	case at < 0 && !q.single():
		return q.consumers
	case r != nil && !r.Granted:
		return nil
	}
	return q.consumers[max(at, 0):][:1]
}

func (q *queue) changed() {
	switch {
	case q.name == pickyQueue || q.balance() != nil:
		q.ready = slices.DeleteFunc(q.ready, q.offer)
	case q.name == groupedQueue && !q.outbox:
		q.ready = slices.DeleteFunc(q.ready, q.offerGrouped)
	}
	for !q.picky() && len(q.ready) > 0 && q.offer(q.ready[0]) {
		q.ready = q.ready[1:]
	}
	if q.watched {
		q.watched = false
		q.process.later(0, func() { q.process.Transfer.RoomChanged(transfer.Destination{Name: q.name}) })
	}
}

// offer follows the real queue's rule: what was pulled here leaves again only for
// real room, and only if no local consumer has any.
func (q *queue) offer(e entry) bool {
	var takers []func(entry)
	home := q.place(e)
	for _, c := range q.active() {
		if len(c.working) < c.prefetch && selects(c.selector, e.message) && (home == 0 || home == q.process.node.id) {
			takers = append(takers, func(e entry) { q.deliver(c, e) })
		}
	}
	settled := e.pulled && len(q.active()) > 0
	if !settled || len(takers) == 0 {
		for _, h := range q.outlets {
			if h.hasCredit(settled) && h.wants(e.message) && (home == 0 || home == h.lane.Target) {
				takers = append(takers, h.fill)
			}
		}
	}
	if len(takers) > 0 {
		q.turn++
		takers[q.turn%len(takers)](e)
	}
	return len(takers) > 0
}

func (q *queue) deliver(c *consumer, e entry) {
	p := q.process
	q.delivered++
	c.working = append(c.working, e)
	if c.pace == 0 {
		return
	}
	p.later(p.world.upTo(c.pace), func() {
		if len(c.working) == 0 {
			return
		}
		done := c.working[0]
		c.working = c.working[1:]
		delete(p.node.disk.entries, done.serial)
		p.world.noteDelivery(q, done)
		q.changed()
	})
}

func (p *process) HasConsumers(id transfer.SourceID) bool {
	q := p.queues[id]
	return q != nil && len(q.active()) > 0
}

func (p *process) Room(d transfer.Destination) (transfer.Room, bool) {
	room, q := transfer.Room{Space: math.MaxInt32}, p.parts[d.Name]
	if q == nil {
		return room, d.Way == transfer.Home
	}
	room.Consumers, room.Ready, room.Delivered = len(q.active()), len(q.ready), q.delivered
	for _, c := range q.active() {
		room.Free += c.prefetch - len(c.working)
	}
	if q.picky() && room.Free > 0 {
		room.Ready = 0
	}
	if q.name == pickyQueue {
		room.Wants = q.wants(room.Free > 0)
	}
	if p.world.bug == roomExaggerated {
		room.Free += 1 + room.Ready
	}
	return room, true
}

func (p *process) WatchRoom(d transfer.Destination) {
	if q := p.parts[d.Name]; q != nil {
		q.watched = true
	}
}
