package insight

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/routing"
)

// The kinds of destination.
const (
	KindQueue = "queue"
	KindTopic = "topic"
)

const maxPaths = 1000

// Flow is where a destination's messages come from, wait and go.
type Flow struct {
	VHost     string     `json:"vhost"`
	Kind      string     `json:"kind"`
	Name      string     `json:"name"`
	Producers []Producer `json:"producers"`
	Holders   []Holder   `json:"holders"`
	Consumers []Audience `json:"consumers"`
	Paths     []Path     `json:"paths"`
	Missing   []Missing  `json:"missing"`
}

// Place names a broker, and its Node.
type Place struct {
	Broker string `json:"broker"`
	Node   string `json:"node"`
}

// Producer is a broker on which a destination's messages are being published.
type Producer struct {
	Place
	Rate float64 `json:"rate"`
}

// Holder is a broker on which some wait.
type Holder struct {
	Place
	Messages int `json:"messages"`
}

// Audience is the consumers on one broker.
type Audience struct {
	Place
	Count int     `json:"count"`
	Rate  float64 `json:"rate"`
}

// Path is the way that messages take between two brokers, in the ids of a Map.
type Path struct {
	From  string   `json:"from"`
	To    string   `json:"to"`
	Nodes []string `json:"nodes"`
	Edges []string `json:"edges"`
}

// share is what one broker has to do with a destination.
type share struct {
	PublishRate, DeliverRate float64
	Messages, Consumers      int
	Ways                     []network.Way `json:",omitempty"`
	wanted                   []string      // The brokers that it sends to, even if they have no consumer.
}

// QueueFlow follows a queue's messages.
func (s *Service) QueueFlow(ctx context.Context, vhost, name string) (Flow, error) {
	f, err := s.find(ctx, vhost, name, question{Paths: true})
	if err != nil {
		return Flow{}, err
	}
	var shares []reply[share]
	for _, r := range f.reports {
		p := r.body.Part
		if p == nil {
			continue
		}
		own := share{PublishRate: p.PublishRate, DeliverRate: p.DeliverRate, Messages: p.waiting() + p.Delayed, Consumers: p.ConsumerCount}
		for _, h := range r.body.Reach.Holders {
			own.Ways = append(own.Ways, h.Way)
		}
		for _, l := range r.body.Reach.Lanes {
			own.wanted = append(own.wanted, l.To)
		}
		if open := slices.DeleteFunc(slices.Clone(own.Ways), func(w network.Way) bool { return !w.Open }); !p.Declared && len(open) == 1 {
			own.wanted = append(own.wanted, open[0].To)
		}
		shares = append(shares, reply[share]{r.id, r.broker, own})
	}
	return s.draw(Flow{VHost: vhost, Kind: KindQueue, Name: name, Missing: f.Missing}, shares), nil
}

// TopicFlow follows the messages of a topic, or of a pattern of topics.
func (s *Service) TopicFlow(ctx context.Context, vhost, topic string) Flow {
	shares, missing := gather[share](ctx, s, network.Scope{VHost: vhost}, question{Kind: askTopic, Name: []byte(topic)})
	return s.draw(Flow{VHost: vhost, Kind: KindTopic, Name: topic, Missing: missing}, shares)
}

// describeTopic counts a topic's publishes with a tap, since nothing else does.
func (s *Service) describeTopic(ctx context.Context, v *broker.VHost, topic string) (own share, err error) {
	published, err := renew(&s.leases, leaseKey{kind: askTopic, vhost: v, name: topic}, func() (*atomic.Uint64, func()) {
		count := new(atomic.Uint64)
		return count, v.Tap(func(step broker.Step) {
			if m := step.Message; step.Stage == queue.StageAccepted && m != nil && m.Exchange == message.TopicExchange && routing.Matches(topic, m.Key) {
				count.Add(1)
			}
		})
	})
	if err != nil {
		return own, err
	}
	subscribed := map[*broker.Queue]bool{}
	for _, b := range v.BindingsFrom(message.TopicExchange) {
		if b.Target.Kind == broker.ToQueue && (routing.Matches(b.Key, topic) || routing.Matches(topic, b.Key)) {
			subscribed[v.Queue(b.Target.Name)] = true
		}
	}
	delete(subscribed, nil)
	before, now, span := measure(ctx, &s.meter, published, func() (totals [2]uint64) {
		totals[0], own.Messages, own.Consumers = published.Load(), 0, 0
		for q := range subscribed {
			counts, t := q.Throughput()
			totals[1], own.Messages, own.Consumers = totals[1]+t.Delivered, own.Messages+counts.Ready, own.Consumers+counts.Consumers
		}
		return totals
	})
	if own.PublishRate, own.DeliverRate = span.rate(before[0], now[0]), span.rate(before[1], now[1]); own.PublishRate > 0 {
		own.Ways = s.Network.TopicWays(topic)
	}
	return own, nil
}

func (s *Service) draw(f Flow, shares []reply[share]) Flow {
	f.Producers, f.Holders, f.Consumers, f.Paths = []Producer{}, []Holder{}, []Audience{}, []Path{}
	a, takes := newAtlas(s.Network.Graph()), map[string]bool{}
	for _, r := range shares {
		place := Place{r.broker, a.nodes[r.id]}
		if r.body.PublishRate > 0 {
			f.Producers = append(f.Producers, Producer{place, r.body.PublishRate})
		}
		if r.body.Messages > 0 {
			f.Holders = append(f.Holders, Holder{place, r.body.Messages})
		}
		if r.body.Consumers > 0 {
			f.Consumers = append(f.Consumers, Audience{place, r.body.Consumers, r.body.DeliverRate})
		}
		takes[r.id] = r.body.Consumers > 0 || f.Kind == KindTopic && r.body.Messages > 0
	}
	for _, r := range shares {
		for _, way := range r.body.Ways {
			if way.Open && (takes[way.To] || slices.Contains(r.body.wanted, way.To)) && len(f.Paths) < maxPaths {
				f.Paths = append(f.Paths, a.walk(r.id, way))
			}
		}
	}
	return f
}

func (a *atlas) walk(from string, way network.Way) Path {
	p := Path{From: a.name(from), To: a.name(way.To), Nodes: []string{a.nodes[from]}, Edges: []string{}}
	for _, key := range way.Links {
		l := a.links[key]
		if l == nil { // This broker has yet to hear of it.
			break
		}
		if from == l.From {
			from = l.To
		} else {
			from = l.From
		}
		p.Nodes, p.Edges = append(p.Nodes, a.nodes[from]), append(p.Edges, edgeID(key))
	}
	return p
}
