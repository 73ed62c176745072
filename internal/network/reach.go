package network

import (
	"slices"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// Way is how messages get from this broker to another, or why they do not.
type Way struct {
	To      string          // An id.
	Open    bool            `json:",omitempty"`
	Links   []string        `json:",omitempty"` // The keys of the path's links, or of those that bar it.
	Barrier routing.Barrier `json:",omitempty"`
}

// Holder is another broker that has a part of a queue, by its records.
type Holder struct {
	Way
	Consumers int      `json:",omitempty"`
	Exclusive bool     `json:"-"`
	Selectors []string `json:"-"` // Nil if one of them takes everything.
}

// Lane is messages on their way to another broker.
type Lane struct {
	To                string // An id.
	Carrying, InDoubt int
	Since             time.Time `json:",omitzero"` // When it was last open, unless it is.
	Refusal           string    `json:",omitempty"`
}

// Reach is where a queue's messages can go from this broker.
type Reach struct {
	Holders        []Holder
	Lanes          []Lane // Those that carry something or are refused.
	InDoubtTimeout time.Duration
	// Redistribution is how long a message that no local consumer takes stays here. Negative means for ever.
	Redistribution time.Duration
}

// Reach describes the ways out of a queue's local part and outboxes, which are its sources.
func (n *Network) Reach(vhost, queue string, sources []*broker.Queue) (r Reach) {
	h, name := n.host, demand.Name{VHost: vhost, Name: queue}
	h.loop.call(func(done func()) {
		defer done()
		table := h.member.Demand
		subject := table.SubjectOf(name)
		for _, part := range table.Holders(name) {
			if part.Owner != h.self {
				r.Holders = append(r.Holders, Holder{h.wayTo(part.Owner, subject), part.Consumers.Count, part.Exclusive, part.Consumers.Selectors})
			}
		}
		for _, q := range sources {
			for _, l := range h.member.Transfer.Lanes(transfer.SourceID(q.Born())) {
				if l.Carrying > 0 || l.Refusal != "" {
					r.Lanes = append(r.Lanes, Lane{formatID(l.Target), l.Carrying, l.InDoubt, l.Since, l.Refusal})
				}
			}
		}
		r.InDoubtTimeout = h.member.Transfer.InDoubtTimeout()
		if mode, delay := table.Rules.For(queue); mode != balance.Pull && subject.Kind == routing.Queue {
			r.Redistribution = delay
		}
	})
	return r
}

// InDoubt is that of Stats, which takes longer.
func (n *Network) InDoubt() (messages int) {
	n.host.loop.call(func(done func()) {
		defer done()
		messages = n.host.member.Transfer.Stats().InDoubt
	})
	return messages
}

// TopicWays returns the open ways that a topic's messages have from this broker.
func (n *Network) TopicWays(topic string) (ways []Way) {
	h := n.host
	h.loop.call(func(done func()) {
		defer done()
		for _, b := range h.member.Routing.Brokers() {
			if way := h.wayTo(b.ID, routing.Subject{Kind: routing.SomeTopic, Name: topic}); way.Open && b.ID != h.self {
				ways = append(ways, way)
			}
		}
	})
	return ways
}

func (h *host) wayTo(target routing.BrokerID, s routing.Subject) Way {
	g, way := h.currentGraph(), Way{To: formatID(target)}
	var path []routing.LinkID
	if path, way.Open = h.member.Routing.Path(target, s); way.Open {
		for _, id := range path {
			if e := g.byConnection[id]; e != nil {
				way.Links = append(way.Links, e.Key)
			}
		}
		return way
	}
	why, near, far := h.member.Routing.Obstacle(target, s)
	a, b := formatID(near), formatID(far)
	for _, e := range slices.Concat(g.between[[2]string{a, b}], g.between[[2]string{b, a}]) {
		if why != routing.Down || !e.Up {
			way.Links = append(way.Links, e.Key)
		}
	}
	way.Barrier = why
	return way
}

// Placement is which brokers have a queue, by their records.
type Placement struct {
	Brokers   []string // Their names.
	Consumers int      // On those that can be reached.
}

// Placements returns that of each queue, and asks nobody.
func (n *Network) Placements(queues []demand.Name) []Placement {
	h, all := n.host, make([]Placement, len(queues))
	h.loop.call(func(done func()) {
		defer done()
		for i, name := range queues {
			for _, part := range h.member.Demand.Holders(name) {
				if all[i].Brokers = append(all[i].Brokers, h.nameOf(part.Owner)); h.member.Routing.Reachable(part.Owner) {
					all[i].Consumers += part.Consumers.Count
				}
			}
			slices.Sort(all[i].Brokers)
		}
	})
	return all
}

// Page reads one bounded page of what is ready in another broker's part, as broker.Queue.Page does.
// It is false if that broker did not answer, or a link did not let it.
func (n *Network) Page(vhost, queue, from string, bookmark []byte) (found []broker.Delivery, next []byte, ok bool) {
	var page []byte
	n.host.loop.call(func(done func()) {
		n.host.member.Page(demand.Name{VHost: vhost, Name: queue}, parseID(from), "", string(bookmark), func(answer []byte) {
			page = answer
			done()
		})
	})
	found, rest, err := decodePage(page)
	return found, []byte(rest), err == nil
}
