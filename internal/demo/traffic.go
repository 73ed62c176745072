package demo

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	queueName = "orders"
	bodyBytes = 256
	prefetch  = 500
	// The pace, 5,000 messages a second, is there so that a person can follow.
	burstMessages = 50
	burstInterval = 10 * time.Millisecond
	closeTimeout  = time.Second
)

// traffic is one producer and some consumers, all ordinary AMQP clients.
type traffic struct {
	ledger      *ledger
	fail        func(error)
	connections []*amqp.Connection
	workers     sync.WaitGroup
}

// startTraffic sends every message from one broker to consumers on others. It
// reports later trouble to fail.
func startTraffic(ctx context.Context, l *ledger, fail func(error), from *process, to []*process) (*traffic, error) {
	t := &traffic{ledger: l, fail: fail}
	var err error
	for _, p := range to {
		err = errors.Join(err, t.startConsumer(p))
	}
	if err = errors.Join(err, t.startProducer(ctx, from)); err != nil {
		t.stop()
		return nil, err
	}
	return t, nil
}

func (t *traffic) stop() {
	for _, conn := range t.connections {
		_ = conn.CloseDeadline(time.Now().Add(closeTimeout)) // The brokers are about to go anyway.
	}
	t.workers.Wait()
}

func (t *traffic) open(p *process) (*amqp.Channel, error) {
	conn, err := amqp.Dial("amqp://" + p.amqp)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", p.name, err)
	}
	t.connections = append(t.connections, conn)
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	_, err = ch.QueueDeclare(queueName, true, false, false, false, nil)
	return ch, err
}

func (t *traffic) startConsumer(p *process) error {
	ch, err := t.open(p)
	if err != nil {
		return err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(queueName, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	t.workers.Go(func() {
		for d := range deliveries {
			n, err := strconv.Atoi(d.MessageId)
			if err != nil || n < 0 || n >= messageCount || len(d.Body) != bodyBytes {
				t.fail(fmt.Errorf("%s delivered a message that was never sent", p.name))
				continue
			}
			t.ledger.receive(n)
			if err := d.Ack(false); err != nil {
				t.fail(fmt.Errorf("acknowledging on %s: %w", p.name, err))
			}
		}
		t.fail(fmt.Errorf("%s stopped delivering", p.name))
	})
	return nil
}

func (t *traffic) startProducer(ctx context.Context, p *process) error {
	ch, err := t.open(p)
	if err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirms := ch.NotifyPublish(make(chan amqp.Confirmation, burstMessages))
	t.workers.Go(func() {
		for c := range confirms {
			if c.Ack {
				t.ledger.confirm(int(c.DeliveryTag) - 1)
			} else {
				t.fail(fmt.Errorf("%s refused a message", p.name))
			}
		}
		t.fail(fmt.Errorf("%s closed the producer's channel", p.name))
	})
	t.workers.Go(func() {
		pace := time.NewTicker(burstInterval)
		defer pace.Stop()
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, bodyBytes)}
		for n := range messageCount {
			if n%burstMessages == 0 {
				<-pace.C
			}
			message.MessageId = strconv.Itoa(n)
			if err := ch.PublishWithContext(ctx, "", queueName, false, false, message); err != nil {
				t.fail(fmt.Errorf("publishing to %s: %w", p.name, err))
				return
			}
		}
	})
	return nil
}
