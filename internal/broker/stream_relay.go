package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/policy"
)

// This file publishes a stream's records to the exchange that a policy names. Each
// commit holds the messages and the offsets after them, so each goes exactly once.

// RelayProtocol is that of the groups in which policies keep their places. Each is named as its stream.
const RelayProtocol = "policy"

const (
	relayStepBytes = 1 << 20
	relayStall     = time.Second
)

// govern puts the stream's policies into force, under the virtual host's lock.
func (s *streamed) govern() {
	effective := s.queue.Effective()
	s.Impose(imposedBy(effective))
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.queue.vhost.broker; !s.relaying && effective.Definition[policy.PublishExchange] != nil && b.started.Load() {
		s.relaying = true
		b.spawn((&relay{streamed: s, group: stream.GroupID{Protocol: RelayProtocol, Name: s.Name()}}).run)
	}
	select {
	case s.governed <- struct{}{}:
	default:
	}
}

type relay struct {
	*streamed
	group    stream.GroupID
	exchange string
	key      *string
	turn     int // The partition that goes first, so that a busy one starves no other.
	crowded  <-chan struct{}
}

func (r *relay) run() {
	v := r.queue.vhost
	r.Watch(r.governed)
	for trouble := ""; r.follow(); {
		busy, err := r.step()
		if err != nil && err.Error() != trouble && r.ctx.Err() == nil {
			v.broker.log.Warn("a stream's records wait to be published", "vhost", v.name, "stream", r.Name(), "reason", err)
		}
		if trouble = ""; err != nil {
			trouble = err.Error()
			r.pause(time.After(relayStall))
		} else if !busy {
			r.await(r.governed)
		}
		if r.crowded != nil {
			r.await(r.crowded)
		}
		for block := v.broker.alarms.block.Load(); block != nil && r.await(block.Lifted); {
			block = v.broker.alarms.block.Load()
		}
	}
}

func (r *relay) await(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-r.ctx.Done():
		return false
	}
}

// follow reads the policy. If that no longer asks for a relay, it ends this one.
func (r *relay) follow() (wanted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	space, definition := r.queue.vhost.space, r.queue.Effective().Definition
	if r.exchange, wanted = definition[policy.PublishExchange].(string); !wanted || r.ctx.Err() != nil {
		r.relaying = false
		r.Unwatch(r.governed)
		_ = space.Attend(r.group, nil) // A limit matters only to the commits, which report it.
		return false
	}
	if r.key = nil; r.exchange == "amq.default" {
		r.exchange = ""
	}
	if key, given := definition[policy.PublishRoutingKey].(string); given {
		r.key = &key
	}
	_ = space.Attend(r.group, func() stream.Membership { return stream.Membership{State: "Stable"} })
	return true
}

// step makes one commit, if there is anything to publish.
func (r *relay) step() (busy bool, stalled error) {
	t, all := r.queue.vhost.broker.NewBatch(), r.Partitions()
	var reached []stream.Position
	r.crowded = nil
	for range all {
		r.turn = (r.turn + 1) % len(all)
		p := all[r.turn]
		was, _ := p.Committed(r.group)
		next, err := r.publish(t, p, was.Offset)
		if stalled = errors.Join(stalled, err); next > was.Offset {
			reached = append(reached, stream.Position{Partition: p, Offset: stream.Offset{Offset: next, Epoch: -1}})
		}
		if t.bytes >= relayStepBytes {
			break
		}
	}
	if len(reached) == 0 {
		t.recycle()
		return false, stalled
	}
	t.WriteStreams(func(w *stream.Write) {
		for _, at := range reached {
			if err := w.CommitOffset(r.group, at.Partition, at.Offset); err != nil {
				w.Ops().Refuse(err)
			}
		}
	})
	return true, t.commitAndWait()
}

// publish adds some of a partition's records to t, and returns the offset after them.
func (r *relay) publish(t *Batch, p *stream.Partition, from int64) (next int64, err error) {
	v, bounds := r.queue.vhost, p.Bounds()
	if max(from, bounds.Start) >= bounds.Stable {
		return from, nil
	}
	if x, exists := v.Exchange(r.exchange); !exists || x.Internal {
		return from, fmt.Errorf("%s is missing, or internal", v.exchangeNamed(r.exchange))
	}
	entries, next, err := p.Entries(max(from, bounds.Start), relayStepBytes)
	if from < bounds.Start && from > 0 && err == nil {
		v.broker.log.Warn("records were deleted before they were published", "vhost", v.name, "stream", r.Name(), "partition", p.Index(), "offsets", bounds.Start-from)
	}
	for i := range entries {
		m := r.Publication(&entries[i], r.exchange, r.key)
		queues := t.router.route(v, m)
		if t.router.source == nil { // It has just been deleted.
			return entries[i].Offset, nil
		}
		if v.broker.Tapped() {
			r.queue.tellRepublished(m, queues)
		}
		unroutable := uint64(1)
		for _, q := range queues {
			t.add(q, &Arrival{Message: m, Way: Pushed}, noReceipt)
			if unroutable = 0; r.crowded == nil {
				r.crowded = q.Crowded()
			}
		}
		t.router.source.add(1, unroutable)
		t.bytes += int64(m.Size())
	}
	if err != nil {
		return from, err
	}
	return next, nil
}
