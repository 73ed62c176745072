package destination

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

// maxListedSelectors bounds Demand.Selectors, so that a change costs the same
// however many subscribers a topic has.
const maxListedSelectors = 32

// catalog follows the broker's events on a goroutine of its own, because they
// come under locks that subscribing and unbinding need.
type catalog struct {
	space   *space
	unwatch func()
	done    chan struct{}

	mu     sync.Mutex
	posted sync.Cond
	tasks  []func()
	closed bool
	undone atomic.Int64 // Tasks posted and not finished.

	// The goroutine's own.
	destinations map[message.Address]*record
	shared       map[bindingID]place  // The bindings that several brokers can have.
	virtual      map[bindingID]uint64 // This broker's bindings for virtual topics, and when each was born.
	followers    map[*Subscription]struct{}
	watchers     map[*func(Event)]struct{}
}

// place is a set of where something is.
type place uint8

const (
	here place = 1 << iota
	elsewhere
)

func (p place) with(where place, present bool) place {
	if present {
		return p | where
	}
	return p &^ where
}

// record is what is known of one destination. It is small, since each filter of MQTT has one.
type record struct {
	parts     place          // Of its queue. A declared topic is here.
	consumers *partConsumers // Nil unless it is a queue's.

	bindings, unselective int32
	bound                 struct{ consumers, bridged, durable, virtual int32 } // What they add up to.
	selectors             map[string]int32                                     // Nil until one has a selector.
}

type partConsumers struct{ local, remote broker.Consumers }

func (r *record) queue() *partConsumers {
	if r.consumers == nil {
		r.consumers = new(partConsumers)
	}
	return r.consumers
}

func (r *record) exists(a message.Address) bool {
	return r.parts != 0 || a.Kind == message.Topic && r.bindings > 0 && !IsWildcard(a)
}

func (r *record) demand(a message.Address) Demand {
	if isTopic(a) {
		d := Demand{Consumers: int(r.bound.consumers), Bridged: int(r.bound.bridged), Durable: int(r.bound.durable), Virtual: int(r.bound.virtual)}
		if r.unselective == 0 && len(r.selectors) > 0 && len(r.selectors) <= maxListedSelectors {
			d.Selectors = slices.Sorted(maps.Keys(r.selectors))
		}
		return d
	}
	q := r.queue()
	d := Demand{Consumers: q.local.Count + q.remote.Count, Bridged: q.local.Bridged + q.remote.Bridged}
	takesAll := func(c broker.Consumers) bool { return c.Count > 0 && c.Selectors == nil }
	if !takesAll(q.local) && !takesAll(q.remote) && len(q.local.Selectors)+len(q.remote.Selectors) <= maxListedSelectors {
		d.Selectors = slices.Concat(q.local.Selectors, q.remote.Selectors)
		slices.Sort(d.Selectors)
		d.Selectors = slices.Compact(d.Selectors)
	}
	return d
}

func openCatalog(s *space) *catalog {
	c := &catalog{
		space: s, done: make(chan struct{}), destinations: map[message.Address]*record{}, virtual: map[bindingID]uint64{},
		shared: map[bindingID]place{}, followers: map[*Subscription]struct{}{}, watchers: map[*func(Event)]struct{}{},
	}
	c.posted.L = &c.mu
	c.unwatch = s.own.VHost().Watch(func(e broker.Event) {
		if s.host.model != nil && s.members.observe(&e) || isLoss(&e) {
			s.losses.Add(1)
		}
		if concernsCatalog(&e) {
			kept := e
			c.post(func() { c.apply(&kept) })
		}
	})
	go c.run()
	c.do(func() {}) // Bindings that no rule calls for are gone before anyone publishes.
	return c
}

// concernsCatalog is false of a queue that only collects a subscription's messages.
func concernsCatalog(e *broker.Event) (concerns bool) {
	if e.Queue == nil || e.Kind == broker.Bound || e.Kind == broker.Unbound {
		return true
	}
	_, concerns = addressOf(e.Queue.Spec())
	return concerns
}

// isLoss reports whether a queue that a Producer may count on has gone.
func isLoss(e *broker.Event) (lost bool) {
	if e.Kind == broker.QueueDeleted {
		_, lost = addressOf(e.Queue.Spec())
	}
	return lost || e.Kind == broker.RemoteQueueChanged && e.Remote == nil
}

func (c *catalog) close() {
	c.unwatch()
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.posted.Signal()
	<-c.done
}

func (c *catalog) post(task func()) (accepted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.tasks = append(c.tasks, task)
		c.undone.Add(1)
		c.posted.Signal()
	}
	return !c.closed
}

// do runs task on the catalog's goroutine, after every event so far, and waits for it.
func (c *catalog) do(task func()) {
	done := make(chan struct{})
	if c.post(func() { task(); close(done) }) {
		<-done
	}
}

func (c *catalog) run() {
	defer close(c.done)
	for closed := false; !closed; {
		c.mu.Lock()
		for len(c.tasks) == 0 && !c.closed {
			c.posted.Wait()
		}
		tasks := c.tasks
		c.tasks, closed = nil, c.closed
		c.mu.Unlock()
		for _, task := range tasks {
			task()
			c.undone.Add(-1)
		}
	}
}

func (c *catalog) apply(e *broker.Event) {
	switch e.Kind {
	case broker.QueueDeclared, broker.QueueDeleted, broker.ConsumersChanged:
		if a, ok := addressOf(e.Queue.Spec()); ok {
			c.localQueueChanged(a, e)
		}
	case broker.RemoteQueueChanged:
		c.remoteQueueChanged(e.Name, e.Remote)
	case broker.Bound, broker.Unbound:
		c.bindingChanged(e.Binding, here, e.Kind == broker.Bound, e.Queue == nil || !e.Queue.Spec().Exclusive)
		if e.Binding.Args[virtualArgument] == nil {
			return
		}
		if delete(c.virtual, idOf(e.Binding)); e.Kind == broker.Bound {
			c.virtual[idOf(e.Binding)] = e.Born
			c.space.review(e.Binding, e.Born)
		}
	case broker.RemoteBound, broker.RemoteUnbound:
		c.bindingChanged(e.Binding, elsewhere, e.Kind == broker.RemoteBound, e.Binding.Target.Kind != broker.ToHome)
	}
}

func (c *catalog) localQueueChanged(a message.Address, e *broker.Event) {
	c.change(a, func(r *record) {
		if e.Kind != broker.ConsumersChanged {
			r.parts, r.queue().local = r.parts.with(here, e.Kind == broker.QueueDeclared), broker.Consumers{}
		} else if r.parts&here != 0 {
			r.queue().local = e.Consumers
		}
	})
	for sub := range c.followers {
		if e.Kind == broker.QueueDeclared {
			sub.follow(a)
		} else if e.Kind == broker.QueueDeleted && !slices.Contains(sub.addresses, a) {
			sub.forget(a.String())
		}
	}
}

func (c *catalog) remoteQueueChanged(name string, q *broker.RemoteQueue) {
	a, visible, appeared := message.ParseAddress(name), false, false
	if q != nil {
		_, visible = addressOf(broker.QueueSpec{Name: name, Exclusive: q.Spec.Exclusive})
	}
	if a.Kind == message.Topic {
		return
	}
	c.change(a, func(r *record) {
		appeared = visible && r.parts == 0
		if r.parts, r.queue().remote = r.parts.with(elsewhere, visible), (broker.Consumers{}); visible && q.Reachable {
			r.queue().remote = q.Consumers
		}
	})
	if appeared {
		for sub := range c.followers {
			sub.follow(a)
		}
	}
}

func (c *catalog) bindingChanged(b broker.Binding, where place, present, durable bool) {
	a := message.ParseAddress(b.Key)
	if b.Source == message.TopicExchange {
		a = message.Address{Kind: message.Topic, Name: topicOfKey(b.Key)}
	} else if b.Source != message.TempTopicExchange || a.Kind != message.TempTopic {
		return
	}
	if durable {
		id := idOf(b)
		before := c.shared[id]
		after := before.with(where, present)
		if c.shared[id] = after; after == 0 {
			delete(c.shared, id)
		}
		if (before == 0) == (after == 0) {
			return
		}
	}
	n := int32(-1)
	if present {
		n = 1
	}
	c.change(a, func(r *record) { r.count(b, durable, n) })
}

func (r *record) count(b broker.Binding, durable bool, n int32) {
	if r.bindings += n; b.Args[virtualArgument] != nil {
		r.bound.virtual += n
		return
	}
	r.bound.consumers += n
	if durable {
		r.bound.durable += n
	}
	if b.Args[bridgedArgument] != nil {
		r.bound.bridged += n
	}
	selector, _ := b.Args[broker.SelectorArgument].(string)
	if selector == "" {
		r.unselective += n
		return
	} else if r.selectors == nil {
		r.selectors = map[string]int32{}
	}
	if r.selectors[selector] += n; r.selectors[selector] == 0 {
		delete(r.selectors, selector)
	}
}

func (c *catalog) pin(topic message.Address) {
	if !IsWildcard(topic) {
		c.change(topic, func(r *record) { r.parts = here })
	}
}

// change edits a destination's record, and tells the watchers what that changed.
func (c *catalog) change(a message.Address, edit func(*record)) {
	r := c.destinations[a]
	if r == nil {
		r = new(record)
		c.destinations[a] = r
	}
	existed, before := r.exists(a), r.demand(a)
	edit(r)
	exists, after := r.exists(a), r.demand(a)
	if r.parts == 0 && r.bindings == 0 {
		delete(c.destinations, a)
	}
	for f := range c.watchers {
		if exists && !existed {
			(*f)(Event{Kind: Created, Address: a})
		}
		if !before.equal(after) {
			(*f)(Event{ConsumersChanged, a, after})
		}
		if existed && !exists {
			(*f)(Event{Kind: Removed, Address: a})
		}
	}
}

func (d Demand) equal(o Demand) bool {
	return d.Consumers == o.Consumers && d.Bridged == o.Bridged && d.Durable == o.Durable && d.Virtual == o.Virtual &&
		slices.Equal(d.Selectors, o.Selectors)
}

func (c *catalog) addFollower(sub *Subscription) {
	c.do(func() {
		c.followers[sub] = struct{}{}
		for a := range c.destinations {
			sub.follow(a)
		}
	})
}

func (c *catalog) removeFollower(sub *Subscription) { c.do(func() { delete(c.followers, sub) }) }

func (c *catalog) queuesMatching(pattern message.Address) (names []string) {
	c.do(func() {
		for a := range c.destinations {
			if Matches(pattern, a) {
				names = append(names, a.Name)
			}
		}
	})
	return names
}
