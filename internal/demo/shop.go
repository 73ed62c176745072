package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	shopTick       = 100 * time.Millisecond
	reconnectDelay = time.Second
	backlogLimit   = 500 // Of the queues that nobody empties, so that the demo can run for days.
	declinedEvery  = 100 // Payments.
)

// shopQueues holds each queue's arguments.
var shopQueues = map[string]amqp.Table{
	queueName:       nil,
	"invoices":      {"x-max-length": backlogLimit},
	"payments":      {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "payments.dead"},
	"payments.dead": {"x-max-length": backlogLimit},
	"price-board":   {"x-max-length": backlogLimit},
}

// client is one program of the shop.
type client struct {
	name    string
	address string
	queues  []string // Those that it declares.
	work    func(context.Context, *amqp.Channel) error
}

// shop returns traffic with something for each page of the console to show:
// a queue that flows, one with no consumer, dead letters, and a topic.
func shop(spokes []*process) []client {
	return []client{
		{"checkout", spokes[0].amqp, []string{queueName}, sends("", queueName, 240)},
		{"packing", spokes[1].amqp, []string{queueName}, takes(queueName, never)},
		{"packing", spokes[2].amqp, []string{queueName}, takes(queueName, never)},
		{"till", spokes[0].amqp, []string{"payments"}, sends("", "payments", 20)},
		{"bank", spokes[1].amqp, []string{"payments", "payments.dead"}, takes("payments", declined)},
		{"billing", spokes[0].amqp, []string{"invoices"}, sends("", "invoices", 1)},
		{"pricing", spokes[2].amqp, nil, sends("amq.topic", "prices.eu", 10)},
		{"storefront", spokes[0].amqp, []string{"price-board"}, func(ctx context.Context, ch *amqp.Channel) error {
			if err := ch.QueueBind("price-board", "prices.*", "amq.topic", false, nil); err != nil {
				return err
			}
			return takes("price-board", never)(ctx, ch)
		}},
	}
}

// keepRunning connects again whatever happens, since the console can close a connection or delete a queue.
func (c client) keepRunning(ctx context.Context) {
	for ctx.Err() == nil {
		_ = c.run(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(reconnectDelay):
		}
	}
}

func (c client) run(ctx context.Context) error {
	conn, err := amqp.DialConfig("amqp://"+c.address, amqp.Config{Properties: amqp.Table{"connection_name": c.name, "product": "weft demo"}})
	if err != nil {
		return err
	}
	hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(closeTimeout)) }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	for _, name := range c.queues {
		if _, err := ch.QueueDeclare(name, true, false, false, false, shopQueues[name]); err != nil {
			return err
		}
	}
	return c.work(ctx, ch)
}

func sends(exchange, key string, perSecond int) func(context.Context, *amqp.Channel) error {
	return func(ctx context.Context, ch *amqp.Channel) error {
		ticker := time.NewTicker(shopTick)
		defer ticker.Stop()
		for ticks, sent := 1, 0; ; ticks++ {
			for ; sent < ticks*perSecond/int(time.Second/shopTick); sent++ {
				err := ch.PublishWithContext(ctx, exchange, key, false, false, amqp.Publishing{
					MessageId: fmt.Sprint(key, "-", sent), ContentType: "application/json",
					Body: fmt.Appendf(nil, `{"number": %d, "cents": %d}`, sent, 500+sent*37%9000),
				})
				if err != nil {
					return err
				}
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-ticker.C:
			}
		}
	}
}

func takes(queue string, rejects func(amqp.Delivery) bool) func(context.Context, *amqp.Channel) error {
	return func(_ context.Context, ch *amqp.Channel) error {
		if err := ch.Qos(prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for d := range deliveries {
			if rejects(d) {
				err = d.Reject(false)
			} else {
				err = d.Ack(false)
			}
			if err != nil {
				return err
			}
		}
		return errors.New("the consumer was cancelled")
	}
}

func never(amqp.Delivery) bool { return false }

func declined(d amqp.Delivery) bool { return d.DeliveryTag%declinedEvery == 1 }
