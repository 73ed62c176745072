package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/policy"
)

// This file puts RabbitMQ's policies into force.

// DefaultDeliveryLimit is a quorum queue's limit if neither it nor a policy names one.
const DefaultDeliveryLimit = 20

// SchedulerPrefix starts the names of the queues that hold scheduled messages.
// No policy governs them, or one for ".*" could drop what is not yet due.
const SchedulerPrefix = "scheduler://"

// SetPolicies makes set govern every queue and exchange, now and from now on.
// Nil means none. The broker does not store it, so call it between Open and Start.
// Patterns are matched with no lock held.
func (v *VHost) SetPolicies(set *policy.Set) {
	v.governing.Lock()
	defer v.governing.Unlock()
	v.mu.Lock()
	v.policies = set
	v.mu.Unlock()
	for _, x := range v.allExchanges() {
		if effective := set.Match(x.Name, policy.Exchange); !effective.Equal(x.effective) {
			v.governExchange(x, effective)
		}
	}
	for _, q := range v.allQueues() {
		if effective := q.match(set); !effective.Equal(q.Effective()) {
			v.governQueue(q, effective)
		}
	}
}

func (v *VHost) governExchange(x *exchange, effective policy.Effective) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.exchanges[x.Name] == x {
		x.effective = effective
		v.routeAs(x.Name)
		v.tellWatchers(x.event(PolicyChanged))
	}
}

func (v *VHost) governQueue(q *Queue, effective policy.Effective) {
	was, now := q.inForce(), q.settings.under(effective)
	v.mu.Lock()
	held := v.holds(q) && !v.closed
	if held {
		if q.governed.Store(now); q.log != nil {
			q.log.govern()
		}
		v.watchTimeouts(q)
		v.tellWatchers(Event{Kind: PolicyChanged, Queue: q, Policy: effective})
		if now.expiresMillis != was.expiresMillis && v.broker.started.Load() {
			q.touch()
		}
	}
	v.mu.Unlock()
	if held {
		q.SetLimits(now.Limits) // It may dead-letter.
	}
}

// Effective returns the policies that govern the queue. It takes no lock.
func (q *Queue) Effective() policy.Effective { return q.inForce().effective }

// inForce returns the queue's settings as its policies leave them.
func (q *Queue) inForce() *settings { return cmp.Or(q.governed.Load(), &q.settings) }

// governable is false for the queues that are the broker's own workings.
func (q *Queue) governable() bool {
	return q.outbox == nil && !q.private && !strings.HasPrefix(q.spec.Name, SchedulerPrefix)
}

func (q *Queue) match(set *policy.Set) policy.Effective {
	switch {
	case !q.governable():
		return policy.Effective{}
	case q.settings.isStream:
		return set.Match(q.spec.Name, policy.Stream)
	case q.settings.quorum:
		return set.Match(q.spec.Name, policy.QuorumQueue)
	}
	return set.Match(q.spec.Name, policy.ClassicQueue)
}

// under returns what the arguments and a definition mean together. As in RabbitMQ,
// the lower of two numbers wins, and otherwise the argument does, except for a
// quorum queue's overflow.
func (s *settings) under(effective policy.Effective) *settings {
	if effective.Definition == nil {
		return s
	}
	definition, merged := effective.Definition, new(*s)
	if merged.effective = effective; s.isStream { // Its log heeds the policy, and its queue proper must drop nothing.
		return merged
	}
	if s.defaultsDeliveryLimit && definition[policy.DeliveryLimit] != nil {
		merged.DeliveryLimit = queue.None
	}
	for key, limit := range map[string]*int64{
		policy.MaxLength: &merged.MaxLength, policy.MaxLengthBytes: &merged.MaxBytes, policy.DeliveryLimit: &merged.DeliveryLimit,
	} {
		if n, given := definition[key].(int64); given {
			*limit = max(queue.None, policy.Stricter(*limit, n))
		}
	}
	for key, millis := range map[string]*int64{policy.MessageTTL: &merged.TTLMillis, policy.ConsumerTimeout: &merged.timeoutMillis} {
		if n, given := definition[key].(int64); given {
			*millis = policy.Stricter(*millis, min(n, MaxMillis))
		}
	}
	if n, given := definition[policy.Expires].(int64); given && (s.expiresMillis == 0 || n < s.expiresMillis) {
		merged.expiresMillis, merged.expiresIfEmpty = min(n, MaxMillis), false
	}
	if name, given := definition[policy.Overflow].(string); given && (!s.namesOverflow || s.quorum) {
		merged.Overflow = queue.Overflow(slices.Index(overflows, name))
	}
	if name, given := definition[policy.DeadLetterExchange].(string); given && s.deadLetterExchange == nil {
		merged.deadLetterExchange, merged.OnlyMourned = &name, false
	}
	if key, given := definition[policy.DeadLetterRoutingKey].(string); given && s.deadLetterKey == nil {
		merged.deadLetterKey = &key
	}
	if strategy, given := definition[policy.DeadLetterStrategy]; given && !s.namesStrategy {
		merged.deadLetterAlways = strategy == atLeastOnce
	}
	return merged
}
