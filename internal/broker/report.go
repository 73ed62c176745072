package broker

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/broker/route"
	"github.com/weftmq/weft/internal/policy"
)

// This file lets operators look in. Every call only reads, takes a time in
// proportion to its answer, and holds a lock only while it copies.

// Queues returns the local parts of all queues, in no order.
func (v *VHost) Queues() []*Queue {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.AppendSeq(make([]*Queue, 0, len(v.queues)), maps.Values(v.queues))
}

// QueueTotals counts what queues have done since the broker started.
type QueueTotals = queue.Totals

// QueueReport is the state of a queue's local part.
type QueueReport struct {
	queue.Usage
	Type          string      // "classic", "quorum" or "stream".
	Owner         *Connection // Of an exclusive queue, if its client has a connection.
	DeliveryLimit int64       // In force. Negative if there is none.
	Private       bool        // It serves direct reply-to, and RabbitMQ would not list it.
}

// Report takes a constant time, or for a stream one in proportion to its partitions and consumers.
func (q *Queue) Report() QueueReport {
	r := QueueReport{Usage: q.Usage(), Type: classicType, DeliveryLimit: q.inForce().DeliveryLimit, Private: q.private}
	if q.settings.quorum {
		r.Type = quorumType
	} else if q.log != nil {
		q.log.report(&r)
	}
	if q.owner != nil {
		r.Owner = q.owner.connection.Load()
	}
	return r
}

// ExchangeReport is an exchange, what governs it, and its totals.
type ExchangeReport struct {
	ExchangeSpec
	Policy policy.Effective
	// Published counts what clients sent straight to it, and Routed those of them that reached a queue.
	Published, Routed uint64
}

// traffic is counted once for each run of a client's publishes to one exchange.
type traffic struct{ published, unroutable atomic.Uint64 }

func (t *traffic) add(published, unroutable uint64) {
	t.published.Add(published)
	if unroutable > 0 {
		t.unroutable.Add(unroutable)
	}
}

func (x *exchange) report() ExchangeReport {
	unroutable, published := x.unroutable.Load(), x.published.Load() // In this order, the first is never the larger.
	return ExchangeReport{x.ExchangeSpec, x.effective, published, published - unroutable}
}

// Exchanges returns the default exchange, whose name is empty, and then the others in no order.
func (v *VHost) Exchanges() []ExchangeReport {
	v.mu.RLock()
	defer v.mu.RUnlock()
	all := append(make([]ExchangeReport, 0, 1+len(v.exchanges)), v.nameless.report())
	for _, x := range v.exchanges {
		all = append(all, x.report())
	}
	return all
}

// Exchange returns one exchange. The empty name is the default one's.
func (v *VHost) Exchange(name string) (report ExchangeReport, exists bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if name == "" {
		return v.nameless.report(), true
	} else if x := v.exchanges[name]; x != nil {
		return x.report(), true
	}
	return report, false
}

func (v *VHost) allExchanges() []*exchange {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Collect(maps.Values(v.exchanges))
}

// Bindings returns the bindings that were made on this broker, in no order. The
// default exchange has none.
func (v *VHost) Bindings() []Binding {
	v.mu.RLock()
	found := slices.AppendSeq(make([]*binding, 0, len(v.bindings)), maps.Values(v.bindings))
	v.mu.RUnlock()
	all := make([]Binding, len(found))
	for i, b := range found {
		all[i] = b.Binding
	}
	return all
}

// BindingsFrom returns those of Bindings that have an exchange as their source.
func (v *VHost) BindingsFrom(exchange string) []Binding {
	return v.bindingsAt(Target{Kind: ToExchange, Name: exchange}, func(b *binding) bool { return b.Source == exchange })
}

// BindingsTo returns those of Bindings that lead to a queue or an exchange.
func (v *VHost) BindingsTo(target Target) []Binding {
	return v.bindingsAt(target, func(b *binding) bool { return b.Target == target })
}

func (v *VHost) bindingsAt(end Target, wanted func(*binding) bool) (found []Binding) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var set bindingSet
	if q := v.queues[end.Name]; q != nil && end.Kind == route.ToQueue {
		set = q.bindings
	} else if x := v.exchanges[end.Name]; x != nil && end.Kind == route.ToExchange {
		set = x.bindings
	}
	for b := range set {
		if wanted(b) {
			found = append(found, b.Binding)
		}
	}
	return found
}

// VHostReport sums up a virtual host. Its totals include queues that have gone, so they never fall.
type VHostReport struct {
	Queues, Exchanges, Bindings int
	Ready, Unsettled, Consumers int
	Published, Confirmed        uint64 // Of clients' publishes.
	Dropped, Returned           uint64 // Those that no queue took.
	Totals                      QueueTotals
}

// Report takes a time in proportion to the number of queues.
func (v *VHost) Report() VHostReport {
	r := VHostReport{Published: v.published.Load(), Dropped: v.dropped.Load(), Returned: v.returned.Load(), Confirmed: v.confirmed.Load()}
	v.mu.RLock()
	queues := slices.Collect(maps.Values(v.queues))
	r.Queues, r.Exchanges, r.Bindings, r.Totals = len(queues), 1+len(v.exchanges), len(v.bindings), v.departed
	v.mu.RUnlock()
	for _, q := range queues {
		counts, totals := q.Tally()
		r.Ready, r.Unsettled, r.Consumers = r.Ready+counts.Ready, r.Unsettled+counts.Unsettled, r.Consumers+counts.Consumers
		r.Totals.Add(totals)
	}
	return r
}

// Churn counts what has come and gone since the broker started. Channels are the
// sessions that clients opened by number.
type Churn struct {
	ConnectionsCreated, ConnectionsClosed, ChannelsCreated, ChannelsClosed uint64
	QueuesDeclared, QueuesCreated, QueuesDeleted                           uint64
}

// Churn takes a constant time.
func (b *Broker) Churn() Churn {
	b.census.mu.Lock()
	defer b.census.mu.Unlock()
	return b.census.churn
}

// SessionReport is the state of a session: an AMQP channel.
type SessionReport struct {
	Number                                int // One, in a protocol that has no channels.
	Prefetch, SharedPrefetch              int
	Confirming, Transactional             bool
	Unacknowledged, Consumers             int
	Unconfirmed                           int
	UncommittedPublishes, UncommittedAcks int
	// Since it opened. Acknowledged leaves out what a transaction settles.
	Published, Confirmed, Delivered, Acknowledged uint64
}

// Sessions returns the connection's sessions, by number.
func (c *Connection) Sessions() (all []SessionReport) {
	for _, s := range c.client.openSessions() {
		s.mu.Lock()
		tx, r := s.transaction, SessionReport{
			Number: s.number, Prefetch: s.prefetch, SharedPrefetch: s.sharedPrefetch, Confirming: s.confirming, Transactional: s.transaction != nil,
			Unacknowledged: s.unsettled.live, Consumers: len(s.consumers), Delivered: s.lastTag,
		}
		s.mu.Unlock()
		if s.work.report(&r); tx != nil {
			tx.report(&r)
		}
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b SessionReport) int { return cmp.Compare(a.Number, b.Number) })
	return all
}

// ConsumerReport is the state of a consumer.
type ConsumerReport struct {
	Queue, Tag string
	Connection *Connection // Nil for one of the broker's own, such as a shovel.
	Session    int

	NoAck, Exclusive bool
	Active           bool // It does not stand by.
	Priority         int
	Prefetch         int // Zero if it has no limit, or pulls each message.
	Unacknowledged   int // Within its prefetch window.
	Selector         string
	TimeoutMillis    int64 // Negative if there is none.
}

// ConsumerReports returns the queue's local consumers, the oldest first.
func (q *Queue) ConsumerReports() (all []ConsumerReport) {
	if q.log != nil {
		for _, reader := range q.log.allReaders() {
			all = append(all, reader.ConsumerReports()...)
		}
	}
	q.EachConsumer(func(s queue.Sink, active bool) {
		if c, ok := sinkOf(s); ok {
			all = append(all, (*Consumer)(c).report(active))
		}
	})
	return all
}

// Consumers returns the connection's consumers, by session and tag.
func (c *Connection) Consumers() (all []ConsumerReport) {
	for _, s := range c.client.openSessions() {
		for _, consumer := range s.consumerList() {
			all = append(all, consumer.report(consumer.queue.Serves(consumer.handle)))
		}
	}
	slices.SortFunc(all, func(a, b ConsumerReport) int {
		return cmp.Or(cmp.Compare(a.Session, b.Session), cmp.Compare(a.Tag, b.Tag))
	})
	return all
}

func (c *Consumer) report(active bool) ConsumerReport {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	opts := c.handle.Options()
	return ConsumerReport{
		Queue: c.queue.spec.Name, Tag: c.Tag, Connection: s.connection(), Session: s.number,
		NoAck: c.noAck, Exclusive: opts.Exclusive, Active: active, Priority: opts.Priority, Selector: c.selector.String(),
		Prefetch: max(0, c.flow.window), Unacknowledged: c.flow.unsettled, TimeoutMillis: c.queue.timeoutMillis(),
	}
}
