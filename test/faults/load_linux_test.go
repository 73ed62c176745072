//go:build interop

package faults

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	soleQueue    = "sole"    // One consumer keeps up.
	sharedQueue  = "shared"  // Two consumers compete.
	backlogQueue = "backlog" // One consumer falls ever further behind, so each leader reads old bodies.

	firstBacklog = 3000

	hasty   = time.Second
	patient = 10 * time.Second // Outlasts a pause, and so hears what a deposed leader says on waking.
)

var queues = []string{soleQueue, sharedQueue, backlogQueue}

// load is the clients of a lab. What they record may be read once they have stopped.
type load struct {
	*lab
	publishers []*publisher
	consumers  []*consumer

	working []*publisher // Those that run beside the faults.
	stop    func()
}

// startLoad declares the queues, fills the backlog and sets the clients going.
func startLoad(l *lab) *load {
	w := &load{lab: l}
	w.declare()
	w.fill(backlogQueue, firstBacklog)
	ctx, cancel := context.WithCancel(l.t.Context())
	var running sync.WaitGroup
	w.stop = func() {
		cancel()
		running.Wait()
	}
	l.t.Cleanup(w.stop)
	publish := func(p *publisher) {
		w.working = append(w.working, p)
		running.Go(func() { p.run(ctx, p.publish) })
	}
	consume := func(c *consumer) {
		running.Go(func() { c.run(ctx, c.consume) })
	}
	for _, queue := range []string{soleQueue, soleQueue, sharedQueue, sharedQueue} {
		publish(w.newPublisher(queue, 8, hasty, l.nodes...))
	}
	for _, n := range l.nodes { // These stay with one node, so that every minority is tempted.
		publish(w.newPublisher(backlogQueue, 1, patient, n))
	}
	consume(w.newConsumer(soleQueue, true, hasty))
	consume(w.newConsumer(sharedQueue, false, hasty))
	consume(w.newConsumer(sharedQueue, false, patient))
	slow := w.newConsumer(backlogQueue, true, hasty)
	slow.prefetch, slow.pause = 8, tick
	consume(slow)
	return w
}

func (w *load) newPublisher(queue string, burst int, heartbeat time.Duration, nodes ...*node) *publisher {
	p := &publisher{client: client{clock: w.clock, nodes: nodes, queue: queue, heartbeat: heartbeat}, id: len(w.publishers), burst: burst}
	w.publishers = append(w.publishers, p)
	return p
}

func (w *load) newConsumer(queue string, exclusive bool, heartbeat time.Duration) *consumer {
	c := &consumer{client: client{clock: w.clock, nodes: w.nodes, queue: queue, heartbeat: heartbeat}, exclusive: exclusive, prefetch: 200}
	w.consumers = append(w.consumers, c)
	return c
}

// declare is the only time that the queues are declared, so a cell that forgot one stalls.
func (w *load) declare() {
	c := client{clock: w.clock, heartbeat: patient}
	for _, queue := range queues {
		w.await(func() error {
			return c.connect(w.t.Context(), w.nodes[0], func(ch *amqp.Channel, _ string, _ Time) error {
				_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
				return err
			})
		})
	}
}

// alone runs a client until obstacle returns nil.
func (w *load) alone(c *client, use func(*amqp.Channel, string, Time) error, obstacle func() error) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { c.run(ctx, use) })
	w.await(obstacle)
}

// fill has at least count messages confirmed, and returns the last.
func (w *load) fill(queue string, count int) (last ID) {
	p := w.newPublisher(queue, min(count, confirmWindow), patient, w.nodes...)
	w.alone(&p.client, p.publish, func() error {
		if p.confirmed.Load() < int64(count) {
			return p.stuck()
		}
		return nil
	})
	for number, s := range p.sends {
		if s.Confirmed != 0 {
			last = ID{p.id, number}
		}
	}
	return last
}

func (c *client) stuck() error {
	var trouble error
	if latest := c.trouble.Load(); latest != nil {
		trouble = *latest
	}
	return fmt.Errorf("a client of %s through %v has got nowhere since %v: %w", c.queue, names(c.nodes), Time(c.progress.Load()), trouble)
}

// confirmedSince reports whether anything that was sent after a time has been confirmed.
func (w *load) confirmedSince(t Time) bool {
	for _, p := range w.publishers {
		if Time(p.progress.Load()) > t {
			return true
		}
	}
	return false
}

// awaitPublishers waits until each is confirmed again, and so until every node serves.
func (w *load) awaitPublishers() {
	since := w.clock.now()
	w.await(func() error {
		for _, p := range w.working {
			if Time(p.progress.Load()) <= since {
				return p.stuck()
			}
		}
		return nil
	})
}

// drain stops the load and empties each queue, up to a message that is sent
// last. The consumer is exclusive, so no other can be holding any.
func (w *load) drain() {
	w.stop()
	for _, queue := range queues {
		last := w.fill(queue, 1)
		c := w.newConsumer(queue, true, patient)
		var reached atomic.Bool
		c.last = func(d Delivery) bool { return d.ID == last && !reached.Swap(true) }
		w.alone(&c.client, c.consume, func() error {
			if !reached.Load() {
				return c.stuck()
			}
			return nil
		})
	}
}

func (w *load) history(cuts []Cut) History {
	h := History{Cuts: cuts}
	for _, p := range w.publishers {
		h.Publishers = append(h.Publishers, Publisher{Queue: p.queue, Sends: p.sends})
	}
	for _, c := range w.consumers {
		h.Sessions = append(h.Sessions, c.sessions...)
	}
	return h
}
