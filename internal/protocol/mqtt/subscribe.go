package mqtt

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

// A binding says in its arguments which subscription it is, unless its queue is
// exclusive. So any broker can resume a session, even while its home is away.
const (
	filterArgument  = "x-mqtt-filter"
	optionsArgument = "x-mqtt-options" // Under the subscription's identifier.
)

// binding returns what stands for a subscription. For a shared one that lets no message
// through: it only tells every broker that the share has a member.
func (c *conn) binding(sub *subscription) (b broker.Binding) {
	if c.durable || sub.shared() {
		b.Args = message.Table{filterArgument: sub.filter, optionsArgument: int64(sub.id)<<8 | int64(sub.options)}
	}
	if sub.shared() {
		b.Source, b.Key, b.Args[broker.SelectorArgument] = membersExchange, shareQueue(sub.filter), "FALSE"
	} else {
		b.Source, b.Key = message.TopicExchange, c.server.paths.BindingKey(sub.filter)
	}
	return b
}

func subscriptionOf(b broker.Binding) (*subscription, bool) {
	filter, _ := b.Args[filterArgument].(string)
	n, _ := message.Integer(b.Args[optionsArgument])
	_, _, ok := wire.SplitFilter(filter)
	sub := &subscription{filter: filter, id: uint32(n>>8) & wire.MaxVarint, options: wire.Options(n)}
	return sub, ok && sub.options.QoS() <= 2
}

// resumeSubscriptions takes up the bindings that the session's queue has on any broker.
func (c *conn) resumeSubscriptions() error {
	state, _ := c.client.Lookup(c.queue)
	var current, outdated []broker.Binding
	for _, b := range state.Bindings {
		if sub, ok := subscriptionOf(b); ok && c.subs.Get(sub.filter) != nil { // Each side of a partition made its own.
			outdated = append(outdated, b)
			continue
		} else if ok {
			sub.denied = !c.mayRead(sub.topics())
			c.add(sub)
		}
		current = append(current, b)
	}
	err := c.client.Rebind(c.queue, outdated, current)
	for sub := range c.subs.Values() {
		if sub.shared() && err == nil { // Even if it is denied, since the right may come back.
			err = c.join(sub)
		}
	}
	return err
}

// attend starts to consume from the session's queue.
func (c *conn) attend() error {
	if c.attending {
		return nil
	}
	if !c.durable {
		spec := broker.QueueSpec{Name: c.queue, Exclusive: true, Args: message.Table{ownerArgument: c.user.Name()}}
		if _, err := c.client.DeclareSubscription(spec, nil); err != nil {
			return err
		}
	}
	err := c.flow.Attend(c.queue, (*handler)(c), nil)
	c.attending = err == nil
	return err
}

func (c *conn) check(filter string, others int) error {
	topics, _, _ := wire.SplitFilter(filter)
	switch {
	case strings.HasPrefix(topics, queuePrefix):
		return wire.Fail(wire.InvalidFilter, "%.80q is for publishing only; share a subscription with %s", filter, wire.SharePrefix)
	case others >= MaxSubscriptions && c.subs.Get(filter) == nil:
		return wire.Fail(wire.QuotaExceeded, "the session has reached the limit of %d subscriptions", MaxSubscriptions)
	}
	if err := checkLimits("filter", wire.InvalidFilter, filter); err != nil {
		return err
	}
	return c.client.May(auth.Read, c.server.paths.Pattern(topics))
}

func (c *conn) subscribe(p wire.Packet) error {
	request, err := wire.ParseFilters(p, c.version)
	if err != nil {
		return err
	}
	c.client.Drain() // What the client has published comes before.
	var verdicts []wire.Reason
	var asked []*subscription // In the order of verdicts, with nil for a refusal.
	wanted, now := map[string]*subscription{}, time.Now().UnixNano()
	noCopies := c.roomForCopies()
	for filter, options := range request.All() {
		if len(asked) == MaxFilters {
			return wire.Fail(wire.QuotaExceeded, "a SUBSCRIBE has more than %d filters", MaxFilters)
		}
		sub, verdict := &subscription{filter: string(filter), id: request.SubscriptionID, options: options}, wire.Reason(options.QoS())
		if c.bridge && !sub.shared() { // Or what it brings would go straight back.
			sub.options |= wire.NoLocal | wire.RetainAsPublished
		}
		earlier := wanted[sub.filter]
		if earlier != nil && earlier.askedAt != 0 ||
			!sub.shared() && options&wire.RetainedNever == 0 && (options&wire.RetainedIfNew == 0 || c.subs.Get(sub.filter) == nil && earlier == nil) {
			sub.askedAt = now
		}
		err := c.check(sub.filter, c.subs.Len()+len(wanted))
		if err == nil && sub.askedAt != 0 {
			err = noCopies
		}
		if err != nil {
			sub, verdict = nil, refusalOf(err).Reason
			c.server.warn("subscription refused", "reason", err, "user", c.user.Name(), "client_id", c.session.name.id)
		} else {
			wanted[sub.filter] = sub
		}
		asked, verdicts = append(asked, sub), append(verdicts, verdict)
	}
	if err := c.install(wanted); err != nil {
		if refusalOf(err).Reason != wire.QuotaExceeded {
			return refusalOf(err)
		}
		c.server.warn("subscription refused", "reason", err, "user", c.user.Name(), "client_id", c.session.name.id)
		for i, sub := range asked {
			if sub != nil {
				asked[i], verdicts[i] = nil, wire.QuotaExceeded
			}
		}
	}
	c.write(wire.AppendVerdicts(nil, c.version, wire.SubAck, request.ID, verdicts))
	for _, sub := range asked {
		if sub != nil && sub.askedAt != 0 && sub == wanted[sub.filter] { // Once for a filter that is repeated.
			if err := c.sendRetained(sub); err != nil {
				return refusalOf(err)
			}
		}
	}
	return nil
}

// install adds subscriptions, or changes those that exist, in one commit. After an error none of the new ones remains.
func (c *conn) install(wanted map[string]*subscription) error {
	if len(wanted) == 0 {
		return nil
	}
	if err := c.attend(); err != nil {
		return err
	}
	var added []*subscription
	var remove, add []broker.Binding
	c.mu.Lock() // Before the bindings, so that no message finds nobody who wants it.
	for _, sub := range wanted {
		old := c.subs.Get(sub.filter)
		if old == nil {
			old, added = new(*sub), append(added, sub)
			c.add(old)
		} else if (old.id != sub.id || old.options != sub.options) && (c.durable || sub.shared()) {
			remove = append(remove, c.binding(old))
		}
		c.compare(sub)
		*old, add = *sub, append(add, c.binding(sub))
	}
	c.mu.Unlock()
	err := c.client.Rebind(c.queue, remove, add)
	for filter := range wanted {
		if sub := c.subs.Get(filter); sub.shared() && err == nil {
			err = c.join(sub)
		}
	}
	if err != nil {
		_ = c.uninstall(added) // The first error says more.
	}
	return err
}

func (c *conn) uninstall(subs []*subscription) error {
	if len(subs) == 0 {
		return nil
	}
	var remove []broker.Binding
	for _, sub := range subs {
		if remove = append(remove, c.binding(sub)); sub.shared() {
			c.consuming.Cancel(shareQueue(sub.filter))
		}
	}
	c.mu.Lock()
	for _, sub := range subs {
		c.remove(sub)
	}
	c.mu.Unlock()
	return c.client.Rebind(c.queue, remove, nil)
}

func (c *conn) unsubscribe(p wire.Packet) error {
	request, err := wire.ParseFilters(p, c.version)
	if err != nil {
		return err
	}
	c.client.Drain()
	var verdicts []wire.Reason
	ended := map[*subscription]bool{}
	for filter := range request.All() {
		verdict := wire.NoSubscription
		if sub := c.subs.Get(string(filter)); sub != nil && !ended[sub] {
			verdict, ended[sub] = wire.Success, true
		}
		verdicts = append(verdicts, verdict)
	}
	if err := c.uninstall(slices.Collect(maps.Keys(ended))); err != nil {
		return refusalOf(err)
	}
	c.write(wire.AppendVerdicts(nil, c.version, wire.UnsubAck, request.ID, verdicts))
	return nil
}
