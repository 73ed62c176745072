package insight

import (
	"cmp"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/network/demand"
)

// candidate is a queue that may have metrics of its own.
type candidate struct {
	*broker.Queue
	vhost string
	depth int
}

// listed is the queues that had metrics at the last scrape, by their Born.
type listed struct {
	mu     sync.Mutex
	queues map[uint64]bool
}

// choose keeps the queues that are listed, fills free places with the deepest of the
// others, and lets a few that are much deeper replace the shallowest.
func (l *listed) choose(all []candidate) (chosen []candidate) {
	const margin = 100
	l.mu.Lock()
	defer l.mu.Unlock()
	var others []candidate
	for _, c := range all {
		if l.queues[c.Born()] {
			chosen = append(chosen, c)
		} else if len(l.queues) < maxListedQueues || c.depth >= margin || len(others) < maxListedQueues {
			others = append(others, c)
		}
	}
	deeperFirst := func(a, b candidate) int { return cmp.Compare(b.depth, a.depth) }
	slices.SortFunc(others, deeperFirst)
	free := min(len(others), maxListedQueues-len(chosen))
	chosen, others = append(chosen, others[:free]...), others[free:]
	slices.SortFunc(chosen, deeperFirst)
	for i := range min(maxSwaps, len(others)) {
		if last := &chosen[len(chosen)-1-i]; others[i].depth >= 2*last.depth+margin {
			*last = others[i]
		}
	}
	l.queues = make(map[uint64]bool, len(chosen))
	for _, c := range chosen {
		l.queues[c.Born()] = true
	}
	return chosen
}

// areLabels is false for names that Prometheus could not take, or not tell apart.
func areLabels(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !utf8.ValidString(name) })
}

func (s *Service) collectQueues(out sink, vhosts []*broker.VHost, enters func(vhost string) bool) {
	var all []candidate
	count := 0
	for i, v := range vhosts {
		var sum queue.Counts
		name, queues := v.Name(), slices.DeleteFunc(v.Queues(), func(q *broker.Queue) bool { return q.Stream() != nil })
		all, count = slices.Grow(all, len(queues)), count+len(queues)
		for _, q := range queues {
			c := q.Counts()
			sum = queue.Counts{Ready: sum.Ready + c.Ready, Delayed: sum.Delayed + c.Delayed, Unsettled: sum.Unsettled + c.Unsettled, Consumers: sum.Consumers + c.Consumers}
			if spec := q.Spec(); !spec.Exclusive && areLabels(name, spec.Name) {
				all = append(all, candidate{q, name, c.Ready + c.Unsettled})
			}
		}
		if i < maxListedVHosts && areLabels(name) {
			out.gauge(vhostQueues, float64(len(queues)), name)
			for j, f := range figures {
				out.gauge(vhostFigures[j], float64(f.value(sum)), name)
			}
		}
	}
	chosen := s.listed.choose(all)
	out.gauge(queuesUnlisted, float64(count-len(chosen)))
	chosen = slices.DeleteFunc(chosen, func(c candidate) bool { return !enters(c.vhost) })
	names := make([]demand.Name, len(chosen))
	for i, q := range chosen {
		names[i] = demand.Name{VHost: q.vhost, Name: q.Spec().Name}
	}
	for i, placed := range s.Network.Placements(names) {
		collectQueue(out, chosen[i].Queue, placed.Consumers, names[i].VHost, names[i].Name)
	}
}

func collectQueue(out sink, q *broker.Queue, consumers int, labels ...string) {
	c := q.Condition()
	for i, f := range figures {
		out.gauge(queueFigures[i], float64(f.value(c.Counts)), labels...)
	}
	var age time.Duration
	if c.Oldest != 0 {
		age = max(0, time.Since(timeOf(c.Oldest)))
	}
	out.gauge(queueAge, age.Seconds(), labels...)
	out.gauge(queueBytes, float64(c.Bytes), labels...)
	out.gauge(queueConsumers, float64(consumers), labels...)
	_, t := q.Tally()
	out.counter(queueArrived, t.Published, labels...)
	out.counter(queueDelivered, t.Delivered+t.Got, labels...)
	out.counter(queueAcknowledged, t.Acknowledged, labels...)
	out.counter(queueRedelivered, t.Redelivered, labels...)
}
