package demand

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// This file says what link filters see of queues and bindings. A subscription is
// a one-home queue that is bound to topics: they see its topics, and not its name.

// PrivatePrefix starts the name of a queue whose messages stay on their broker.
// Others hear of it only if it has a single active consumer, and then the parts
// elect one across every link, whatever its filter.
const PrivatePrefix = "weft://"

func (n Name) private() bool { return strings.HasPrefix(n.Name, PrivatePrefix) }

func (n Name) to(way transfer.Way) transfer.Destination {
	return transfer.Destination{Way: way, VHost: n.VHost, Name: n.Name}
}

// Destination returns what a lane or a request for a queue leads to.
func (t *Table) Destination(n Name, way transfer.Way) transfer.Destination {
	d := n.to(way)
	d.Topic = t.topicsOf(n)
	return d
}

// MayBeSubscription is false if the local part shows that a queue is not one.
func (t *Table) MayBeSubscription(n Name) bool {
	r, ok := t.lookup(t.Self, key{kind: kindPart, Name: n})
	return !ok || r.oneHome
}

// oneHome needs all parts to agree, so that nobody can pass a queue off as a
// subscription by declaring a part of it.
func (t *Table) oneHome(n Name) bool {
	parts := t.holders(key{kind: kindPart, Name: n})
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(h holder) bool { return !h.oneHome })
}

// bindingsOf returns the keys of every broker's bindings to a queue.
func (t *Table) bindingsOf(n Name) []key {
	set := t.bindingsTo[n]
	if set == nil {
		return nil
	}
	return slices.DeleteFunc(set.Keys(), func(k key) bool {
		holders := t.holders(k)
		return len(holders) == 0 || k.binding(holders[0].body).Target != ToQueue
	})
}

// topicsOf returns a pattern for all of a subscription's topics, or "" for any other queue.
func (t *Table) topicsOf(n Name) (pattern string) {
	if !t.oneHome(n) {
		return ""
	}
	if topics := t.sortedTopicsOf(n); topics != nil {
		return topics.pattern()
	}
	for _, k := range t.bindingsOf(n) {
		if topic, ok := k.topic(t.holders(k)[0].body); ok {
			pattern = widen(pattern, topic)
		}
	}
	return pattern
}

// topic returns the pattern of a binding that leads from topics to a queue.
func (k key) topic(body string) (pattern string, ok bool) {
	b := k.binding(body)
	return cmp.Or(b.Key, routing.AllTopics), b.Target == ToQueue && b.Source == message.TopicExchange
}

// widen returns a pattern that matches all that a, unless it is empty, and b do.
func widen(a, b string) string {
	if a == "" || a == b {
		return b
	}
	x, y := strings.Split(a, "."), strings.Split(b, ".")
	shared := 0
	for shared < min(len(x), len(y)) && x[shared] == y[shared] && x[shared] != routing.AllTopics {
		shared++
	}
	return strings.Join(append(x[:shared], routing.AllTopics), ".")
}

func subjectOf(d transfer.Destination) routing.Subject {
	if (Name{d.VHost, d.Name}).private() {
		return routing.Subject{Kind: routing.Exempt}
	}
	return d.Subject()
}

// recordSubject returns what must be able to reach a record's owner for the record
// to count here. Replies to exclusive queues pass every filter. One topic is
// enough, since the broker asks again for each message that it routes.
func (t *Table) recordSubject(k key, h holder) routing.Subject {
	switch {
	case k.kind == kindExchange:
		return routing.Subject{Kind: routing.Exchange, Name: k.Name.Name}
	case k.kind == kindPart && h.exclusive:
		return routing.Subject{Kind: routing.Exempt}
	case k.kind == kindBinding:
		switch b := k.binding(h.body); {
		case b.Source == message.TopicExchange && (b.Target != ToQueue || t.oneHome(k.Name)):
			return routing.Subject{Kind: routing.SomeTopic, Name: b.Key}
		case b.Target == ToHome && b.Source == message.TempTopicExchange && message.ParseAddress(b.Key).Kind == message.TempTopic:
			return routing.Subject{Kind: routing.Exempt}
		case b.Target != ToQueue:
			return routing.Subject{Kind: routing.Exchange, Name: b.Source}
		}
	}
	s := subjectOf(t.Destination(k.Name, transfer.Pull))
	if s.Kind == routing.Topics {
		s.Kind = routing.SomeTopic
	}
	return s
}
