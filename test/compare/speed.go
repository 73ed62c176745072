package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

const (
	latencyRate = 5000
	cpuFigure   = "CPU per message"
)

// speed holds one round of a contender, or the medians of its rounds.
type speed struct{ cpuMicros, rate, p99Millis float64 }

// contender is one side of a comparison.
type contender struct {
	name             string
	url, consumerURL string
	cpu              func() (time.Duration, error)
	// run, if set, takes the place of bench.Run and of the URLs.
	run func(context.Context, bench.Options) (bench.Result, error)
}

func (b broker) contender() contender { return contender{name: b.name, url: b.url, cpu: b.CPU} }

func (l *lab) transient(ctx context.Context) ([]line, error) {
	weft, peer, err := l.besideRabbitMQ(ctx, l.workload)
	return speedLines("AMQP 0-9-1, transient", weft, peer, ratioAtMost(1, 20), target{}, err)
}

func (l *lab) transientStock(ctx context.Context) ([]line, error) {
	o := l.workload
	o.Client = bench.Stock
	weft, peer, err := l.besideRabbitMQ(ctx, o)
	return speedLines("AMQP 0-9-1, transient, amqp091-go", weft, peer, ratioAtMost(1, 6), target{}, err)
}

// durableWorkload asks for a quorum queue, RabbitMQ's kind that syncs before it confirms.
func (l *lab) durableWorkload() bench.Options {
	o := l.workload
	o.Durable, o.QueueType = true, "quorum"
	return o
}

func (l *lab) durable(ctx context.Context) ([]line, error) {
	weft, peer, err := l.besideRabbitMQ(ctx, l.durableWorkload())
	return speedLines("AMQP 0-9-1, durable", weft, peer, ratioAtMost(1, 15), ratioAtLeast(3, 1), err)
}

func (l *lab) durableStock(ctx context.Context) ([]line, error) {
	o := l.durableWorkload()
	o.Client = bench.Stock
	weft, peer, err := l.besideRabbitMQ(ctx, o)
	return speedLines("AMQP 0-9-1, durable, amqp091-go", weft, peer, target{}, target{}, err)
}

func (l *lab) latency(ctx context.Context) ([]line, error) {
	o := l.workload
	o.Rate = latencyRate
	weft, peer, err := l.besideRabbitMQ(ctx, o)
	if err != nil {
		return nil, err
	}
	const work = "Transient at 5,000 msg/s"
	return []line{
		{work: work, figure: "p99 latency", unit: "ms", weft: weft.p99Millis, other: peer.p99Millis, target: ratioAtMost(1, 1)},
		{work: work, figure: "rate reached", unit: "msg/s", weft: weft.rate, other: peer.rate},
	}, nil
}

func (l *lab) network(ctx context.Context) ([]line, error) {
	single, err := l.weft()
	if err != nil {
		return nil, err
	}
	entry, entryErr := l.startWeft("entry", "")
	spoke, spokeErr := l.startWeft("spoke", "")
	if err := errors.Join(entryErr, spokeErr); err != nil {
		return nil, err
	}
	hub, err := l.startWeft("hub", harness.LinkTo(entry, spoke))
	if err != nil {
		return nil, err
	}
	chain := contender{name: "three brokers", url: entry.URL(), consumerURL: spoke.URL(), cpu: totalCPU([]*harness.Weft{entry, hub, spoke})}
	three, one, err := l.alternate(ctx, l.durableWorkload(), chain, single.contender())
	lines, err := speedLines("Durable over three brokers", three, one, target{}, ratioAtLeast(1, 3), err)
	return beside("One broker", lines), err
}

func speedLines(work string, weft, other speed, cpuTarget, rateTarget target, err error) ([]line, error) {
	if err != nil {
		return nil, err
	}
	return []line{
		{work: work, figure: cpuFigure, unit: "µs", weft: weft.cpuMicros, other: other.cpuMicros, target: cpuTarget},
		{work: work, figure: "rate", unit: "msg/s", weft: weft.rate, other: other.rate, target: rateTarget},
	}, nil
}

func (l *lab) besideRabbitMQ(ctx context.Context, o bench.Options) (weft, rabbitMQ speed, err error) {
	first, err := l.weft()
	if err != nil {
		return speed{}, speed{}, err
	}
	second, err := l.rabbitMQ()
	if err != nil {
		return speed{}, speed{}, err
	}
	return l.alternate(ctx, o, first.contender(), second.contender())
}

// alternate lets the contenders take turns, so that both see the machine's good and bad moments.
func (l *lab) alternate(ctx context.Context, o bench.Options, first, second contender) (_, _ speed, _ error) {
	var results [2][]speed
	for round := 1; round <= l.rounds; round++ {
		for i, c := range []contender{first, second} {
			o.URL, o.ConsumerURL, o.BrokerCPU = c.url, c.consumerURL, c.cpu
			if c.run == nil {
				c.run = bench.Run
			}
			r, err := c.run(ctx, o)
			if err == nil && (r.Messages == 0 || r.Repeated > 0) {
				err = fmt.Errorf("%d messages were measured and %d repeated", r.Messages, r.Repeated)
			}
			if err != nil {
				return speed{}, speed{}, fmt.Errorf("%s: %w", c.name, err)
			}
			s, latency := speed{cpuMicros: r.BrokerMicros, rate: r.Rate}, ""
			if r.Latency != nil {
				s.p99Millis, latency = float64(r.Latency.P99)/1000, fmt.Sprintf(", p50 %d µs, p99 %d µs", r.Latency.P50, r.Latency.P99)
			}
			log.Printf("round %d, %s: %.0f msg/s, %.2f µs of CPU each%s", round, c.name, r.Rate, r.BrokerMicros, latency)
			results[i] = append(results[i], s)
		}
	}
	return medians(results[0]), medians(results[1]), nil
}

// meter measures clients that internal/bench does not run, by their count of deliveries.
func meter(ctx context.Context, brokerCPU func() (time.Duration, error), received *atomic.Int64, warmup, duration time.Duration) (speed, error) {
	var at [2]time.Time
	var cpu [2]time.Duration
	var count [2]int64
	for i, wait := range [...]time.Duration{warmup, duration} {
		select {
		case <-ctx.Done():
			return speed{}, context.Cause(ctx)
		case <-time.After(wait):
		}
		var err error
		at[i], count[i] = time.Now(), received.Load()
		if cpu[i], err = brokerCPU(); err != nil {
			return speed{}, err
		}
	}
	messages := float64(count[1] - count[0])
	if messages == 0 {
		return speed{}, errors.New("no message arrived")
	}
	return speed{cpuMicros: float64((cpu[1] - cpu[0]).Microseconds()) / messages, rate: messages / at[1].Sub(at[0]).Seconds()}, nil
}

func medians(results []speed) speed {
	var cpu, rate, p99 []float64
	for _, r := range results {
		cpu, rate, p99 = append(cpu, r.cpuMicros), append(rate, r.rate), append(p99, r.p99Millis)
	}
	return speed{cpuMicros: median(cpu), rate: median(rate), p99Millis: median(p99)}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
