package insight

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network/demand"
)

// MaxItems bounds a List.
const MaxItems = 500

// List is the first items of Total.
type List[T any] struct {
	Total   int       `json:"total"`
	Items   []T       `json:"items"`
	Missing []Missing `json:"missing"`
}

func (l List[T]) first(limit int, order func(a, b T) int) List[T] {
	slices.SortFunc(l.Items, order)
	l.Items = append([]T{}, l.Items[:max(0, min(len(l.Items), limit, MaxItems))]...)
	return l
}

func hasText(name, lowerText string) bool {
	return lowerText == "" || strings.Contains(strings.ToLower(name), lowerText)
}

// Destination is a queue that some broker has, or a pattern of topics that is subscribed to.
type Destination struct {
	VHost string `json:"vhost"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	// These are those of a queue.
	Brokers   []string `json:"brokers"`
	Consumers int      `json:"consumers"`
}

// Search narrows a list of destinations.
type Search struct {
	Text      string // In the name, in any case.
	Kind      string // Empty for both.
	Elsewhere bool   // Only queues that have no part on this broker.
	Limit     int
}

// Destinations asks no other broker: each knows all names.
func (s *Service) Destinations(vhosts []*broker.VHost, search Search) List[Destination] {
	list, text := List[Destination]{Missing: []Missing{}}, strings.ToLower(search.Text)
	for _, v := range vhosts {
		var queues []string
		topics := map[string]bool{}
		if search.Kind != KindTopic {
			v.EachName(func(name string) { queues = append(queues, name) })
		}
		if search.Kind != KindQueue && !search.Elsewhere {
			v.EachKey(message.TopicExchange, func(key string) { topics[key] = true })
		}
		for _, name := range queues {
			if hasText(name, text) && !IsInternal(name) && !(search.Elsewhere && v.Queue(name) != nil) {
				list.Items = append(list.Items, Destination{VHost: v.Name(), Kind: KindQueue, Name: name})
			}
		}
		for name := range topics {
			if hasText(name, text) {
				list.Items = append(list.Items, Destination{VHost: v.Name(), Kind: KindTopic, Name: name, Brokers: []string{}})
			}
		}
	}
	list.Total = len(list.Items)
	list = list.first(search.Limit, func(a, b Destination) int {
		if a.VHost != b.VHost {
			return strings.Compare(a.VHost, b.VHost)
		}
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
	})
	names := make([]demand.Name, len(list.Items))
	for i, d := range list.Items {
		names[i] = demand.Name{VHost: d.VHost, Name: d.Name}
	}
	for i, p := range s.Network.Placements(names) {
		if d := &list.Items[i]; d.Kind == KindQueue {
			d.Brokers, d.Consumers = append([]string{}, p.Brokers...), p.Consumers
		}
	}
	return list
}

// IsInternal reports whether a queue is one that the broker keeps for its own work.
func IsInternal(queue string) bool {
	return strings.HasPrefix(queue, demand.PrivatePrefix) || strings.HasPrefix(queue, broker.SchedulerPrefix) || strings.HasPrefix(queue, streamAlias)
}

// Subscription is one broker's part of a queue that is bound to topics.
type Subscription struct {
	VHost          string   `json:"vhost"`
	Name           string   `json:"name"`
	Broker         string   `json:"broker"`
	Durable        bool     `json:"durable"`
	Topics         []string `json:"topics"` // The first few.
	Selector       string   `json:"selector,omitempty"`
	Ready          int      `json:"ready"`
	Unacknowledged int      `json:"unacknowledged"`
	Consumers      int      `json:"consumers"`
}

// Subscriptions lists those whose name or one of whose topics has a text in it.
func (s *Service) Subscriptions(ctx context.Context, vhosts []string, text string, limit int) (list List[Subscription]) {
	list.Missing = gatherIn(ctx, s, vhosts, question{Kind: askSubscriptions, Name: []byte(text), Limit: limit}, func(vhost string, r reply[List[Subscription]]) {
		list.Total += r.body.Total
		for _, item := range r.body.Items {
			item.VHost, item.Broker = vhost, r.broker
			list.Items = append(list.Items, item)
		}
	})
	return list.first(limit, orderSubscriptions)
}

func orderSubscriptions(a, b Subscription) int {
	return cmp.Or(strings.Compare(a.VHost, b.VHost), strings.Compare(a.Name, b.Name), strings.Compare(a.Broker, b.Broker))
}

func listSubscriptions(v *broker.VHost, text string, limit int) (list List[Subscription]) {
	const maxTopics, maxChars = 8, 128
	text = strings.ToLower(text)
	bindings := slices.DeleteFunc(v.BindingsFrom(message.TopicExchange), func(b broker.Binding) bool { return b.Target.Kind != broker.ToQueue })
	slices.SortFunc(bindings, func(a, b broker.Binding) int {
		return cmp.Or(strings.Compare(a.Target.Name, b.Target.Name), strings.Compare(a.Key, b.Key))
	})
	for len(bindings) > 0 {
		name, n := bindings[0].Target.Name, 1
		for n < len(bindings) && bindings[n].Target.Name == name {
			n++
		}
		own := bindings[:n]
		bindings = bindings[n:]
		if !hasText(name, text) && !slices.ContainsFunc(own, func(b broker.Binding) bool { return hasText(b.Key, text) }) {
			continue
		}
		if list.Total++; len(list.Items) >= min(limit, MaxItems) {
			continue
		}
		q := v.Queue(name)
		if q == nil {
			continue
		}
		counts := q.Counts()
		item := Subscription{Name: name, Durable: q.Spec().Durable, Ready: counts.Ready, Unacknowledged: counts.Unsettled, Consumers: counts.Consumers}
		for _, b := range own[:min(n, maxTopics)] {
			selector, _ := b.Args[broker.SelectorArgument].(string)
			item.Topics, item.Selector = append(item.Topics, clip(b.Key, maxChars)), cmp.Or(item.Selector, clip(selector, maxTextChars))
		}
		list.Items = append(list.Items, item)
	}
	return list
}
