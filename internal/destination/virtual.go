package destination

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

// virtualArgument marks a binding that a virtual topic's rule made, and which
// goes when no rule calls for it.
const virtualArgument = "x-virtual-topic"

type virtualRule struct {
	VirtualTopic
	queues *regexp.Regexp // Its group is the topic.
}

func (r Rules) virtualRules() (rules []virtualRule) {
	if r.Addressing != nil {
		return nil
	}
	topics := slices.Clone(r.VirtualTopics)
	if !r.NoDefaultVirtualTopic {
		topics = append(topics, VirtualTopic{Name: "VirtualTopic.>", Prefix: DefaultVirtualPrefix})
	}
	expression := func(affix string) string {
		return strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(affix, "")), `\*`, `[^.*>]+`)
	}
	for _, v := range topics {
		rules = append(rules, virtualRule{v, regexp.MustCompile(`(?s)\A` + expression(v.Prefix) + `(.+)` + expression(v.Postfix) + `\z`)})
	}
	return rules
}

// feed is a topic, or a pattern of them, whose messages a queue gets.
type feed struct {
	rule         *VirtualTopic
	queue, topic string
}

// feedsOf returns a queue's feeds. Where rules overlap, the first one holds.
func (h *Host) feedsOf(queue string) (feeds []feed) {
	for i := range h.virtual {
		rule := &h.virtual[i]
		match := rule.queues.FindStringSubmatch(queue)
		if match == nil {
			continue
		}
		topic, ok := intersect(match[1], rule.Name)
		known := slices.ContainsFunc(feeds, func(f feed) bool { return f.topic == topic })
		if ok && !known && checkPattern(message.Address{Kind: message.Topic, Name: topic}) == nil {
			feeds = append(feeds, feed{&rule.VirtualTopic, queue, topic})
		}
	}
	return feeds
}

// holdsMessages reports whether a is one queue, and not a wildcard for many.
// Consumer.A.VirtualTopic.> is one: it collects from all of those topics.
func (s *space) holdsMessages(a message.Address) bool {
	return !IsWildcard(a) || a.Kind == message.Queue && len(s.host.feedsOf(a.Name)) > 0
}

func (c *Conn) mayFeed(f feed) error {
	if !c.byExchange {
		return nil
	}
	return c.client.May(auth.Read, message.Address{Kind: message.Topic, Name: f.topic})
}

func (f feed) binding(selector string) broker.Binding {
	b := broker.Binding{
		Source: message.TopicExchange, Key: bindingKey(f.topic), Target: broker.Target{Kind: broker.ToQueue, Name: f.queue},
		Args: message.Table{virtualArgument: true},
	}
	if selector != "" {
		b.Args[broker.SelectorArgument] = selector
	}
	return b
}

func (s *space) bind(queue string, bindings []broker.Binding) error {
	if len(bindings) == 0 {
		return nil
	}
	_, err := s.own.DeclareSubscription(broker.QueueSpec{Name: queue, Durable: true}, bindings)
	return err
}

// bindingID is a binding in a form that can be a map key.
type bindingID struct {
	target            broker.Target
	source, key, args string
}

func idOf(b broker.Binding) bindingID {
	return bindingID{b.Target, b.Source, b.Key, string(b.Args.AppendTo(nil))}
}

// startSelecting feeds a selector-aware queue for one more consumer.
func (s *space) startSelecting(b broker.Binding) error {
	s.virtualMu.Lock()
	defer s.virtualMu.Unlock()
	err := s.bind(b.Target.Name, []broker.Binding{b})
	if err == nil {
		s.selecting[idOf(b)]++
	}
	return err
}

func (s *space) stopSelecting(b broker.Binding) {
	id := idOf(b)
	s.virtualMu.Lock()
	if s.selecting[id]--; s.selecting[id] == 0 {
		delete(s.selecting, id)
	}
	s.virtualMu.Unlock()
	s.catalog.do(func() {
		if born, bound := s.catalog.virtual[id]; bound {
			s.review(b, born)
		}
	})
}

// review removes a virtual topic's binding from this broker if nothing calls for it.
func (s *space) review(b broker.Binding, born uint64) {
	_, selects := b.Args[broker.SelectorArgument]
	for _, f := range s.host.feedsOf(b.Target.Name) {
		lasting := f.rule.SelectorAware && f.rule.RemembersSelectors || !f.rule.SelectorAware && !selects
		if lasting && bindingKey(f.topic) == b.Key {
			return
		}
	}
	s.virtualMu.Lock()
	defer s.virtualMu.Unlock()
	if s.selecting[idOf(b)] == 0 {
		s.own.VHost().RemoveBinding(b, born)
	}
}
