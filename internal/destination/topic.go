package destination

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// A subscription's queue says in its arguments what it was made for.
const (
	topicsArgument    = "x-jms-topics"
	selectorArgument  = "x-jms-selector"
	noLocalArgument   = "x-jms-no-local"
	maxLengthArgument = "x-max-length"
	bridgedArgument   = "x-bridged" // On a binding.

	durablePrefix = "durable" + scheme
)

func subscribedTopics(spec broker.QueueSpec) (topics []message.Address) {
	if list, ok := spec.Args[topicsArgument].(string); ok && (spec.Exclusive || strings.HasPrefix(spec.Name, durablePrefix) || strings.HasPrefix(spec.Name, sharedPrefix)) {
		topics, _ = Split(message.Address{Kind: message.Topic, Name: list})
	}
	return topics
}

// topicQueue describes the queue that collects the topics' messages, and its bindings.
func (c *Conn) topicQueue(r *Request, topics []message.Address) (spec broker.QueueSpec, bindings []broker.Binding, err error) {
	args, err := r.bindingArguments()
	if err != nil {
		return spec, nil, err
	}
	var names []string
	for _, a := range topics {
		b := broker.Binding{Args: args}
		if b.Source, b.Key = a.Route(); a.Kind == message.Topic {
			b.Key = c.space.host.model.bindingKey(a.Name)
		} else if r.Durable != "" {
			return spec, nil, fmt.Errorf("%w: a durable or shared subscription needs a lasting topic, not %q", ErrInvalid, a)
		}
		names, bindings = append(names, a.String()), append(bindings, b)
	}
	slices.Sort(names)
	return broker.QueueSpec{Args: message.Table{topicsArgument: strings.Join(names, ",")}}, bindings, nil
}

// prepareTopics makes and binds that queue.
func (sub *Subscription) prepareTopics(topics []message.Address) error {
	c, r := sub.conn, &sub.request
	spec, bindings, err := c.topicQueue(r, topics)
	if err != nil {
		return err
	}
	if r.Durable != "" {
		return sub.prepareDurable(spec, bindings)
	}
	if err := c.mayCollect(auth.CreateNonDurableQueue, topics...); err != nil {
		return err
	}
	spec.Exclusive = true
	if limit, limited := r.pendingLimit(c.space.host.policies.of(topics[0])); limited {
		spec.Args[maxLengthArgument] = limit
	}
	sub.private, err = c.client.DeclareSubscription(spec, bindings)
	return err
}

// pendingLimit counts the prefetch in. ActiveMQ would buffer that much for a
// subscriber whose socket is full, while here it waits in the queue.
func (r *Request) pendingLimit(p *Policy) (limit int64, limited bool) {
	if p.PendingLimit != nil && *p.PendingLimit >= 0 {
		limit, limited = *p.PendingLimit, true
	}
	if own := int64(r.PendingLimit); own > 0 && (!limited || own < limit) {
		limit, limited = own, true
	}
	return min(limit, 1<<62) + int64(max(r.Window, 1)), limited && r.Window != broker.Unlimited
}

var likeEscaper = strings.NewReplacer("'", "''", "!", "!!", "%", "!%", "_", "!_")

// bindingArguments turns noLocal into part of the selector, so that it holds on every broker.
func (r *Request) bindingArguments() (message.Table, error) {
	args, text := message.Table{}, r.Selector.String()
	if r.NoLocal != "" {
		foreign := "(JMSMessageID IS NULL OR JMSMessageID NOT LIKE '" + likeEscaper.Replace(r.NoLocal) + "%' ESCAPE '!')"
		if rest, _ := strings.CutPrefix(text, selector.ConvertStrings); rest != "" {
			foreign = text[:len(text)-len(rest)] + foreign + " AND (" + rest + ")"
		}
		if _, err := selector.Parse(foreign); err != nil {
			return nil, fmt.Errorf("with noLocal: %w", err)
		}
		text = foreign
	}
	if text != "" {
		args[broker.SelectorArgument] = text
	}
	if r.Bridged {
		args[bridgedArgument] = true
	}
	return args, nil
}

var slashEscaper = strings.NewReplacer("%", "%25", "/", "%2F")

func (c *Conn) durableQueue(name string) (string, error) {
	switch {
	case c.clientID == "":
		return "", fmt.Errorf("%w: a durable subscription needs one", ErrClientID)
	case name == "" || len(name) > MaxNameBytes:
		return "", fmt.Errorf("%w: a subscription's name must have from 1 to %d bytes", ErrInvalid, MaxNameBytes)
	}
	return durablePrefix + slashEscaper.Replace(c.clientID) + "/" + name, nil
}

func parseDurableQueue(queue string) (clientID, name string, ok bool) {
	rest, durable := strings.CutPrefix(queue, durablePrefix)
	clientID, name, ok = strings.Cut(rest, "/")
	clientID, err := url.PathUnescape(clientID)
	return clientID, name, durable && ok && err == nil
}

func (s *space) claimDurable(queue, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.durables[queue] {
		return fmt.Errorf("durable subscription %q is %w", name, ErrInUse)
	}
	s.durables[queue] = true
	return nil
}

func (s *space) releaseDurable(queue string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.durables, queue)
}

func (sub *Subscription) prepareDurable(spec broker.QueueSpec, bindings []broker.Binding) (err error) {
	c, r := sub.conn, &sub.request
	if spec.Name, err = c.durableQueue(r.Durable); err != nil {
		return err
	}
	if err := c.space.claimDurable(spec.Name, r.Durable); err != nil {
		return err
	}
	sub.durable, spec.Durable = spec.Name, true
	spec.Args[broker.OneHomeArgument], spec.Args[noLocalArgument] = true, r.NoLocal != ""
	// The same subscription may be resumed over STOMP, which adds the prefix.
	spec.Args[selectorArgument] = strings.TrimPrefix(r.Selector.String(), selector.ConvertStrings)

	before, exists := c.client.Lookup(spec.Name)
	if !exists || !message.Equal(before.Spec.Args, spec.Args) {
		if err := c.mayCollect(auth.CreateDurableQueue, subscribedTopics(spec)...); err != nil {
			return err
		}
	}
	if exists && !message.Equal(before.Spec.Args, spec.Args) {
		if err := c.removeDurable(before.Spec); err != nil {
			return err
		}
		before.Bindings = nil
	}
	if _, err := c.client.DeclareSubscription(spec, bindings); err != nil {
		return err
	}
	for _, old := range before.Bindings { // The noLocal of an earlier connection.
		current := func(b broker.Binding) bool { return b.Key == old.Key && message.Equal(b.Args, old.Args) }
		if err == nil && !slices.ContainsFunc(bindings, current) {
			err = c.space.own.Unbind(old)
		}
	}
	return err
}

func (c *Conn) removeDurable(spec broker.QueueSpec) error {
	for _, topic := range subscribedTopics(spec) {
		if err := c.client.May(c.space.host.fine(auth.DeleteDurableQueue, auth.Read), topic); err != nil {
			return err
		}
	}
	return c.client.DeleteSubscription(spec.Name, false)
}

// Unsubscribe deletes one of this client id's durable subscriptions, wherever it
// is. It must have no subscriber.
func (c *Conn) Unsubscribe(name string) error {
	queue, err := c.durableQueue(name)
	if err != nil {
		return err
	}
	if err := c.space.claimDurable(queue, name); err != nil {
		return err
	}
	defer c.space.releaseDurable(queue)
	state, exists := c.client.Lookup(queue)
	if !exists {
		return fmt.Errorf("%w: %q of client %q", ErrNoSubscription, name, c.clientID)
	}
	return c.removeDurable(state.Spec)
}
