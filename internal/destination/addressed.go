package destination

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/wildcard"
)

// This file makes and finds the queues of Artemis's model.

// multicastArgument marks the binding by which a named queue gets its address's messages.
const multicastArgument = "x-multicast"

// locate returns a as the broker knows it, and whether a queue that has to be made for it is multicast.
func (m *model) locate(a message.Address) (_ message.Address, multicast bool, err error) {
	q, qualified, err := m.qualified(a)
	if qualified {
		return message.Address{Name: q.queue}, q.multicast, err
	}
	if declared := m.addresses[a.Name]; a.Kind == message.Queue && (declared == nil || !declared.Anycast) {
		a.Name = m.queueCalled(a.Name)
	}
	return a, false, nil
}

// checkAddress refuses an address that has to be declared and is not.
func (s *space) checkAddress(address string, set *settings) error {
	if set.createsAddresses || s.host.model.addresses[address] != nil || s.host.model.isWildcard(address) || s.own.QueueExists(address) {
		return nil
	}
	return fmt.Errorf("%w: the address %q is not declared, and auto-create-addresses is off", ErrUnknown, address)
}

// ensureAddressed makes a queue with the rights of by, unless some broker has it.
func (c *Conn) ensureAddressed(by *broker.Client, q namedQueue) error {
	s, m := c.space, c.space.host.model
	address, name, qualified := strings.Cut(q.queue, wildcard.QueueSeparator)
	if d := m.declared(q.queue); d != nil && s.own.VHost().Queue(q.queue) == nil {
		return s.declareQueue(d)
	} else if s.own.QueueExists(q.queue) || strings.HasPrefix(q.queue, "amq.") || qualified && m.graveWithQueue(name) == address {
		return s.own.EnsureQueue(q.queue)
	}
	set := m.settingsOf(address)
	if !set.createsQueues {
		return fmt.Errorf("%w: the queue %q is not declared, and auto-create-queues is off", ErrUnknown, q.queue)
	}
	err := cmp.Or(s.checkAddress(address, set), by.May(auth.CreateDurableQueue, message.Address{Name: q.queue}))
	if err == nil && m.addresses[address] == nil && !s.own.QueueExists(address) {
		err = by.May(auth.CreateAddress, message.Address{Name: q.queue})
	}
	switch {
	case err != nil:
	case !qualified:
		err = s.own.EnsureQueue(q.queue)
	case q.multicast:
		err = s.bind(q.queue, []broker.Binding{m.multicastBinding(address, "")})
	default:
		_, err = s.own.DeclareSubscription(broker.QueueSpec{Name: q.queue, Durable: true, Args: message.Table{anycastArgument: true}}, nil)
	}
	return err
}

func (m *model) multicastBinding(address, filter string) broker.Binding {
	b := broker.Binding{Source: message.TopicExchange, Key: m.bindingKey(address), Args: message.Table{multicastArgument: true}}
	if filter != "" {
		b.Args[broker.SelectorArgument] = filter
	}
	return b
}

// declareQueue keeps the messages of a queue whose filter or side has been edited.
func (s *space) declareQueue(q *declaredQueue) error {
	var bindings []broker.Binding
	if q.Multicast {
		bindings = append(bindings, s.host.model.multicastBinding(q.address, q.filter.String()))
	}
	before, _ := s.own.Lookup(q.brokerName)
	_, err := s.own.DeclareSubscription(broker.QueueSpec{Name: q.brokerName, Durable: !q.Transient}, bindings)
	for _, old := range before.Bindings {
		current := func(b broker.Binding) bool { return b.Key == old.Key && message.Equal(b.Args, old.Args) }
		if err == nil && old.Args[multicastArgument] != nil && !slices.ContainsFunc(bindings, current) {
			err = s.own.Unbind(old)
		}
	}
	return err
}

func (s *space) declareAddresses() error {
	m := s.host.model
	if m == nil {
		return nil
	}
	for _, a := range s.host.rules.Addressing.Addresses {
		if a.Multicast {
			s.catalog.do(func() { s.catalog.pin(message.Address{Kind: message.Topic, Name: a.Name}) })
		}
		for _, q := range a.Queues {
			if err := s.declareQueue(m.queues[q.Name]); err != nil {
				return fmt.Errorf("queue %q: %w", q.Name, err)
			}
		}
	}
	return nil
}

// readableAddress is readable for one destination under Artemis's model. It makes the queue.
func (c *Conn) readableAddress(op auth.Op, a message.Address) (message.Address, error) {
	m := c.space.host.model
	if isTemporary(a) {
		return a, cmp.Or(c.client.May(op, a), c.checkOwner(a))
	}
	a, multicast, err := m.locate(a)
	if err == nil && a.Kind == message.Queue {
		a.Name, err = c.space.queueToRead(a.Name)
	}
	switch err = cmp.Or(err, c.client.May(op, a)); {
	case err != nil || a.Kind == message.Queue && IsWildcard(a):
		return a, err
	case a.Kind == message.Topic:
		return a, c.space.checkAddress(a.Name, m.settingsOf(a.Name))
	}
	return a, c.ensureAddressed(c.client, namedQueue{a.Name, multicast})
}

// queueToRead returns the queue that a consumer of an anycast address reads: the
// one named like it, or else its first. A wildcard comes back as JMS writes it.
func (s *space) queueToRead(name string) (string, error) {
	m := s.host.model
	if strings.Contains(name, wildcard.QueueSeparator) {
		return name, checkTarget(message.Address{Name: name})
	}
	if m.isWildcard(name) {
		key := m.bindingKey(name)
		if pattern := topicOfKey(key); m.syntax.Delimiter == "." && bindingKey(pattern) == key {
			return pattern, nil
		}
		return "", fmt.Errorf("%w: the wildcard %q for queues, which needs dots between its words and %s only at its end", ErrUnsupported, name, m.syntax.AnyWords)
	}
	if queues := s.anycastQueues(name); len(queues) > 0 {
		return queues[0], nil // Any other name starts with that of the address.
	}
	return name, nil
}

// admit counts a consumer of a queue that has a limit on them.
func (sub *Subscription) admit(queue string) error {
	s, m := sub.conn.space, sub.conn.space.host.model
	limit := m.settingsOf(addressPart(queue)).maxConsumers
	if q := m.declared(queue); q != nil && q.MaxConsumers != nil {
		limit = *q.MaxConsumers
	}
	if limit < 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.admitted[queue] >= limit {
		return fmt.Errorf("the queue %q is %w by its max-consumers of %d", queue, ErrInUse, limit)
	}
	s.admitted[queue]++
	sub.admitted = append(sub.admitted, queue)
	return nil
}

func (s *space) dismiss(queue string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.admitted[queue]--; s.admitted[queue] == 0 {
		delete(s.admitted, queue)
	}
}

func (m *model) isWildcard(address string) bool {
	if !strings.ContainsAny(address, m.syntax.SingleWord+m.syntax.AnyWords) {
		return false
	}
	words := strings.Split(address, m.syntax.Delimiter)
	return slices.Contains(words, m.syntax.SingleWord) || slices.Contains(words, m.syntax.AnyWords)
}

// wordsRoot starts the second routing key of a topic whose words are not parted by dots.
const wordsRoot = "words" + scheme + "."

var levelEscaper = strings.NewReplacer("%", "%25", ".", "%2E", "*", "%2A", "#", "%23", ">", "%3E")

// bindingKey returns the key that binds a queue to an address, or to a pattern of them.
func (m *model) bindingKey(address string) string {
	if m == nil || !m.isWildcard(address) {
		return bindingKey(address)
	}
	return m.levels(address)
}

// wordsKey returns the key by which wildcards find a topic, if that is not its name.
func (m *model) wordsKey(topic string) []string {
	if m.syntax.Delimiter == "." {
		return nil
	}
	return []string{m.levels(topic)}
}

func (m *model) levels(address string) string {
	dotted, words := m.syntax.Delimiter == ".", strings.Split(address, m.syntax.Delimiter)
	for i, word := range words {
		switch {
		case word == m.syntax.SingleWord:
			words[i] = anyLevel
		case word == m.syntax.AnyWords:
			words[i] = "#"
		case !dotted:
			words[i] = levelEscaper.Replace(word)
		}
	}
	if dotted {
		return bindingKey(strings.Join(words, "."))
	}
	return wordsRoot + strings.Join(words, ".")
}

// fine returns the right that Artemis's model asks for, if that is in force, and else the usual one.
func (h *Host) fine(byAddress, usual auth.Op) auth.Op {
	if h.model != nil {
		return byAddress
	}
	return usual
}

// mayCollect checks the right to make the queue of a subscription to topics.
func (c *Conn) mayCollect(op auth.Op, topics ...message.Address) (err error) {
	for i := 0; i < len(topics) && err == nil && c.space.host.model != nil; i++ {
		err = c.client.May(op, topics[i])
	}
	return err
}
