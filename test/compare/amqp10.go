package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net/url"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/internal/chans"
)

// amqp10Work is one producer and one consumer over AMQP 1.0. Transient messages
// travel settled. Durable ones are accepted by the broker and by the consumer.
type amqp10Work struct {
	title          string
	durable, stock bool
	cpu            target
}

// amqp10Run is one round of it. Its clients stop when ctx ends, and only then without an error.
type amqp10Run struct {
	amqp10Work
	host, address string
	body          []byte
	inFlight      int
	received      atomic.Int64
	progress      chans.Signal // Tells the producer that received has risen.
}

func (w amqp10Work) measurement() func(*lab, context.Context) ([]line, error) {
	return func(l *lab, ctx context.Context) ([]line, error) {
		var brokers [2]broker
		var err error
		if brokers[0], err = l.weft(); err == nil {
			brokers[1], err = l.rabbitMQ()
		}
		var results [2][]speed
		for round := 0; round < 2*l.rounds && err == nil; round++ {
			b := brokers[round%2]
			o := l.workload
			o.BrokerCPU = b.CPU
			s, roundErr := w.round(ctx, o, b.url)
			if roundErr != nil {
				return nil, fmt.Errorf("%s: %w", b.name, roundErr)
			}
			log.Printf("round %d, %s: %.0f msg/s, %.2f µs of CPU each", round/2+1, b.name, s.rate, s.cpuMicros)
			results[round%2] = append(results[round%2], s)
		}
		if err != nil {
			return nil, err
		}
		return speedLines(w.title, medians(results[0]), medians(results[1]), w.cpu, target{}, nil)
	}
}

func (w amqp10Work) round(ctx context.Context, o bench.Options, brokerURL string) (s speed, err error) {
	if w.durable {
		o.QueueType = "quorum"
	}
	queue := "compare-" + rand.Text()
	remove, err := declareQueue(brokerURL, queue, o.QueueType)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	at, err := url.Parse(brokerURL)
	if err != nil {
		return s, err
	}
	r := &amqp10Run{
		amqp10Work: w, host: at.Host, address: "/queues/" + queue, body: make([]byte, o.BodyBytes), inFlight: o.InFlight, progress: chans.NewSignal(),
	}
	_, _ = rand.Read(r.body) // It never fails.
	clients := [...]func(context.Context) error{r.leanProduce, r.leanConsume}
	if w.stock {
		clients = [...]func(context.Context) error{r.stockProduce, r.stockConsume}
	}
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	for _, client := range clients {
		running.Go(func() { stop(client(ctx)) })
	}
	return meter(ctx, o.BrokerCPU, &r.received, o.Warmup, o.Duration)
}

func declareQueue(brokerURL, name, kind string) (remove func() error, err error) {
	conn, err := amqp.Dial(brokerURL)
	if err != nil {
		return nil, err
	}
	ch, err := conn.Channel()
	if err == nil {
		_, err = ch.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": kind})
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return func() error {
		_, err := ch.QueueDelete(name, false, false, false)
		return errors.Join(err, conn.Close())
	}, nil
}

func (r *amqp10Run) receive(n int) {
	r.received.Add(int64(n))
	r.progress.Raise()
}

// room returns how many more messages may be in flight.
func (r *amqp10Run) room(sent int64) int { return r.inFlight - int(sent-r.received.Load()) }
