package destination

import (
	"strings"

	"github.com/weftmq/weft/internal/broker"
)

// A broker that drains leaves its scheduler's queue to another, which runs those
// jobs beside its own.

// Inherit starts to run the jobs in a queue, if it is another scheduler's. It does not block.
func (h *Host) Inherit(vhost, queue string) {
	if !strings.HasPrefix(queue, schedulerPrefix) {
		return
	}
	go func() {
		s, err := h.space(vhost)
		if err == nil {
			err = s.scheduler.inherit(queue)
		}
		if err != nil {
			h.log.Warn("cannot run the scheduled messages of a broker that has drained", "vhost", vhost, "error", err)
		}
	}()
}

// resumeAll starts a scheduler for each queue that an earlier run left, its own or inherited.
func (s *scheduler) resumeAll() error {
	var queues []string
	s.space.own.VHost().Watch(func(e broker.Event) {
		if e.Kind == broker.QueueDeclared && strings.HasPrefix(e.Queue.Spec().Name, schedulerPrefix) && !e.Queue.Spec().Exclusive {
			queues = append(queues, e.Queue.Spec().Name)
		}
	})()
	for _, queue := range queues {
		if err := s.inherit(queue); err != nil {
			return err
		}
	}
	return nil
}

func (s *scheduler) inherit(queue string) error {
	if queue == s.queue {
		return s.start()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	if s.inherited[queue] == nil {
		s.inherited[queue] = &scheduler{space: s.space, queue: queue}
	}
	return s.inherited[queue].start()
}
