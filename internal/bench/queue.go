package bench

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/bench/endpoint"
)

const probeInterval = 50 * time.Millisecond

// session runs f on a connection of its own, for no longer than the run's patience.
func (r *run) session(ctx context.Context, e *endpoint.Endpoint, f func(*amqp.Connection) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.options.Patience)
	defer cancel()
	socket, err := connect(ctx, e)
	if err != nil {
		return err
	}
	conn, err := e.Open(socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if err := f(conn); err != nil {
		return fmt.Errorf("queue %q at %v: %w", r.queue, e, err)
	}
	return nil
}

func (r *run) prepareQueue(ctx context.Context) error {
	home := r.to
	if r.options.Mode == Fill {
		home = r.from
	}
	return r.session(ctx, home, func(conn *amqp.Connection) error {
		if r.options.Mode == Drain {
			_, err := endpoint.InspectQueue(conn, r.queue)
			return err
		}
		queue, err := endpoint.EnsureQueue(conn, r.queue, amqp.Table{"x-queue-type": r.options.QueueType})
		if err == nil && r.options.Mode == Flow && queue.Messages+queue.Consumers > 0 {
			return fmt.Errorf("it is in use, with %d messages and %d consumers; the benchmark needs a queue of its own", queue.Messages, queue.Consumers)
		}
		if err != nil || r.options.Exchange == "" {
			return err
		}
		ch, err := conn.Channel()
		if err != nil {
			return err
		}
		return ch.QueueBind(r.queue, r.queue, r.options.Exchange, false, nil)
	})
}

func (r *run) deleteQueue(ctx context.Context) error {
	return r.session(ctx, r.to, func(conn *amqp.Connection) error {
		ch, err := conn.Channel()
		if err == nil {
			_, err = ch.QueueDelete(r.queue, false, false, false)
		}
		return err
	})
}

// awaitRoute waits until the producers' broker has heard of a queue that was
// declared on another. Until then it would drop what it is sent.
func (r *run) awaitRoute(ctx context.Context) error {
	return r.session(ctx, r.from, func(conn *amqp.Connection) error {
		ch, err := conn.Channel()
		if err != nil {
			return err
		}
		if err := ch.Confirm(false); err != nil {
			return err
		}
		returns := ch.NotifyReturn(make(chan amqp.Return, 1))
		probe := amqp.Publishing{Body: make([]byte, stampBytes)}
		stamp{run: r.run, producer: probeProducer}.put(probe.Body)
		for {
			confirm, err := ch.PublishWithDeferredConfirm(r.options.Exchange, r.queue, true, false, probe)
			if err != nil {
				return fmt.Errorf("no route to it appeared; is this broker linked to %v? (%w)", r.to, err)
			}
			if confirm.Wait() && len(returns) == 0 { // A return comes before its confirm.
				return nil
			}
			select {
			case <-returns:
			default:
			}
			time.Sleep(probeInterval)
		}
	})
}
