package insight

import (
	"cmp"
	"context"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
)

// Activity is a queue's figures, summed over the brokers on which it is among the busiest.
type Activity struct {
	VHost          string  `json:"vhost"`
	Name           string  `json:"name"`
	Brokers        int     `json:"brokers"`
	Ready          int     `json:"ready"` // Also in outboxes.
	Unacknowledged int     `json:"unacknowledged"`
	Consumers      int     `json:"consumers"`
	PublishRate    float64 `json:"publish_rate"`
	DeliverRate    float64 `json:"deliver_rate"`
	AckRate        float64 `json:"ack_rate"`
}

func (a *Activity) add(b Activity) {
	a.Ready, a.Unacknowledged, a.Consumers = a.Ready+b.Ready, a.Unacknowledged+b.Unacknowledged, a.Consumers+b.Consumers
	a.PublishRate, a.DeliverRate, a.AckRate = a.PublishRate+b.PublishRate, a.DeliverRate+b.DeliverRate, a.AckRate+b.AckRate
}

func busierFirst(a, b Activity) int {
	if order := cmp.Or(cmp.Compare(b.PublishRate+b.DeliverRate, a.PublishRate+a.DeliverRate), cmp.Compare(b.Ready+b.Unacknowledged, a.Ready+a.Unacknowledged)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.VHost, b.VHost), strings.Compare(a.Name, b.Name))
}

// ranking sums up activities by name.
type ranking struct {
	List[Activity]
	at map[[2]string]int
}

func (r *ranking) add(vhost string, a Activity) *Activity {
	key := [2]string{vhost, a.Name}
	if r.at == nil {
		r.at = map[[2]string]int{}
	}
	if _, known := r.at[key]; !known {
		r.at[key], r.Items, r.Total = len(r.Items), append(r.Items, Activity{VHost: vhost, Name: a.Name}), r.Total+1
	}
	sum := &r.Items[r.at[key]]
	sum.add(a)
	return sum
}

// Top lists the queues that move the most messages, and then those that hold the most. It leaves out those that do neither.
func (s *Service) Top(ctx context.Context, vhosts []string, limit int) List[Activity] {
	const spare = 3 // A queue that is busy in all may be less so on each broker.
	var all ranking
	all.Missing = gatherIn(ctx, s, vhosts, question{Kind: askTop, Limit: spare * limit}, func(vhost string, r reply[[]Activity]) {
		for _, a := range r.body {
			all.add(vhost, a).Brokers++
		}
	})
	return all.first(limit, busierFirst)
}

func (s *Service) listBusiest(ctx context.Context, v *broker.VHost, limit int) []Activity {
	type state struct {
		queue.Counts
		queue.Throughput
		name string
	}
	before, now, span := measure(ctx, &s.meter, [3]string{askTop, v.Name()}, func() map[uint64]state {
		states := map[uint64]state{}
		for _, q := range append(v.Queues(), v.Outboxes()...) {
			counts, t := flowOf(q)
			if name := queueOf(q); name != "" && !q.Private() && !strings.HasPrefix(name, streamAlias) && (t != queue.Throughput{} || counts.Ready+counts.Unsettled > 0) {
				states[q.Born()] = state{counts, t, name}
			}
		}
		return states
	})
	var own ranking
	for born, q := range now {
		was := before[born] // Zero if it had seen no message then.
		a := Activity{
			Name: q.name, Ready: q.Ready, Unacknowledged: q.Unsettled, Consumers: q.Consumers, PublishRate: span.rate(was.Originated, q.Originated),
			DeliverRate: span.rate(was.Delivered, q.Delivered), AckRate: span.rate(was.Acknowledged, q.Acknowledged),
		}
		if a.Ready+a.Unacknowledged > 0 || q.Throughput != was.Throughput {
			own.add("", a)
		}
	}
	return own.first(limit, busierFirst).Items
}
