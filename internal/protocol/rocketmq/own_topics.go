package rocketmq

import (
	"strings"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// MaxOwnTopics bounds the topics of retries and dead letters, which any consumer can have made.
const MaxOwnTopics = 20_000

// ownQueue returns the first queue of a topic that the broker makes when it needs it, whatever the user may create.
func (s *Server) ownQueue(topic string) (*stream.Partition, error) {
	found := s.stream(topic)
	if found == nil {
		client, err := s.opts.Broker.ConnectInternal(s.opts.VHost)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		if !s.own.take(time.Now(), func() int { return countOwn(client.VHost()) }) {
			return nil, refuse(wire.Failed, "topic %s is not made, as there are %d topics of retries and dead letters", topic, MaxOwnTopics)
		} else if found, err = s.create(client, topic, 1); err != nil {
			return nil, err
		}
	}
	return found.Partition(0), nil
}

func countOwn(v *broker.VHost) (count int) {
	for _, s := range v.Streams() {
		if strings.HasPrefix(s.Name(), retryPrefix) || strings.HasPrefix(s.Name(), deadPrefix) {
			count++
		}
	}
	return count
}

// ownTopics counts at most once a second, since operators delete them unseen. The zero value is ready.
type ownTopics struct {
	mu      sync.Mutex
	count   int
	counted time.Time
}

func (o *ownTopics) take(now time.Time, count func() int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.Sub(o.counted) >= time.Second {
		o.count, o.counted = count(), now
	}
	o.count++
	return o.count <= MaxOwnTopics
}
