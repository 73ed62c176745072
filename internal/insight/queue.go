package insight

import (
	"context"

	"github.com/weftmq/weft/internal/network"
)

// Queue is all that the network has of one queue.
type Queue struct {
	VHost   string    `json:"vhost"`
	Name    string    `json:"name"`
	Totals  Totals    `json:"totals"`
	Parts   []Part    `json:"parts"`
	Missing []Missing `json:"missing"`
}

// Totals sums up the parts that have answered.
type Totals struct {
	Counts
	Consumers int `json:"consumers"`
}

// findings is a Queue and the reports that it was made of.
type findings struct {
	Queue
	reports []reply[partReport]
	holders []network.Holder // The other brokers that have a part, as seen from here.
}

// Queue returns a queue's parts, this broker's first.
func (s *Service) Queue(ctx context.Context, vhost, name string) (Queue, error) {
	f, err := s.find(ctx, vhost, name, question{})
	return f.Queue, err
}

func (s *Service) find(ctx context.Context, vhost, name string, q question) (*findings, error) {
	f := &findings{Queue: Queue{VHost: vhost, Name: name, Parts: []Part{}}, holders: s.Network.Reach(vhost, name, nil).Holders}
	q.Kind, q.Name = askPart, []byte(name)
	f.reports, f.Missing = gather[partReport](ctx, s, network.Scope{VHost: vhost}, q)
	for _, r := range f.reports {
		if p := r.body.Part; p != nil {
			p.Broker = r.broker
			f.Parts = append(f.Parts, *p)
			f.Totals.add(p.Counts)
			f.Totals.Consumers += p.ConsumerCount
		}
	}
	if len(f.Parts)+len(f.holders) == 0 { // Only now, as other brokers do not know a stream by its name.
		return f, ErrNoQueue
	}
	return f, nil
}
