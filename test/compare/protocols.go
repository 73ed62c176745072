package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

// load is one protocol's usual work. It reads the broker's CPU when it begins and ends measuring.
type load struct {
	title string
	run   func(ctx context.Context, o bench.Options) (speed, error)
}

// everyProtocol starts one broker, and returns the loads that it can be given in any order.
func (l *lab) everyProtocol(flags ...string) (*harness.Weft, []load, error) {
	w, err := harness.NewWeft(l.binary, l.brokerDir("weft"), harness.Options{Listen: []string{"openwire", "mqtt", "kafka", "rocketmq"}, Flags: flags})
	if err != nil {
		return nil, nil, err
	}
	l.closers = append(l.closers, w.Kill)
	java, err := l.startJavaClient()
	if err != nil {
		return nil, nil, err
	}
	amqp091 := func(durable bool, bodyBytes int) func(context.Context, bench.Options) (speed, error) {
		return func(ctx context.Context, o bench.Options) (speed, error) {
			o.URL, o.Durable, o.BodyBytes = w.URL(), durable, bodyBytes
			return speedOf(bench.Run(ctx, o))
		}
	}
	amqp10 := func(work amqp10Work) func(context.Context, bench.Options) (speed, error) {
		return func(ctx context.Context, o bench.Options) (speed, error) { return work.round(ctx, o, w.URL()) }
	}
	jms := func(work jmsWork) func(context.Context, bench.Options) (speed, error) {
		return func(_ context.Context, o bench.Options) (speed, error) {
			addresses := []string{w.Address("openwire")}
			return java.run(fleet{cpu: o.BrokerCPU, producers: addresses, consumers: addresses}, work, o)
		}
	}
	mqtt := func(work mqttWork) func(context.Context, bench.Options) (speed, error) {
		return func(ctx context.Context, o bench.Options) (speed, error) {
			topic := fmt.Sprint("site/7/sensor/", time.Now().UnixNano())
			r := newMQTTLoad(ctx, work, o, w.Address("mqtt"), topic)
			defer r.close()
			if err := r.subscribe(topic); err != nil {
				return speed{}, err
			}
			return r.measure(o.BrokerCPU)
		}
	}
	pair := oneProducer
	pair.consumers = 1
	return w, []load{
		{"AMQP 0-9-1, transient", amqp091(false, l.workload.BodyBytes)},
		{"AMQP 0-9-1, transient, 1 KiB", amqp091(false, kibibyte)},
		{"AMQP 0-9-1, durable", amqp091(true, l.workload.BodyBytes)},
		{"AMQP 1.0, transient", amqp10(amqp10Work{})},
		{"AMQP 1.0, durable", amqp10(amqp10Work{durable: true})},
		{"JMS, transient", jms(jmsWork{producers: 1})},
		{"JMS, persistent", jms(jmsWork{producers: 1, persistent: true})},
		{"MQTT, QoS 0", mqtt(mqttWork{})},
		{"MQTT, QoS 1", mqtt(mqttWork{qos: 1})},
		{"Kafka, batches of 1,000", func(ctx context.Context, o bench.Options) (speed, error) {
			return speedOf(pair.run(ctx, w.Address("kafka"), o))
		}},
		{"RocketMQ, batches of 1,000, sent only", func(ctx context.Context, o bench.Options) (speed, error) {
			return speedOf(rocketMQWork{batch: 1000}.run(ctx, w.Address("rocketmq"), o))
		}},
	}, w.Start()
}

func speedOf(r bench.Result, err error) (speed, error) {
	return speed{cpuMicros: r.BrokerMicros, rate: r.Rate}, err
}

// oneForEach is judged as it is printed, since the scrapes that count allocations make some too.
var oneForEach = target{"at most 1.00", func(weft, _ float64) bool { return weft < 1.005 }}

// allocations counts all that the broker's runtime allocates, its background work included.
func (l *lab) allocations(ctx context.Context) (lines []line, _ error) {
	w, loads, err := l.everyProtocol()
	if err != nil {
		return nil, err
	}
	for _, each := range loads {
		var counts []float64
		var times []time.Time
		o := l.workload
		o.BrokerCPU = func() (time.Duration, error) {
			count, err := readMetrics(w, "go_memstats_mallocs_total")
			if err != nil {
				return 0, err
			}
			counts, times = append(counts, count[0]), append(times, time.Now())
			return w.CPU()
		}
		s, err := each.run(ctx, o)
		if err != nil {
			return lines, fmt.Errorf("%s: %w", each.title, err)
		}
		perMessage := (counts[1] - counts[0]) / (s.rate * times[1].Sub(times[0]).Seconds())
		log.Printf("%s: %.3f allocations for each of %.0f msg/s", each.title, perMessage, s.rate)
		lines = append(lines, line{work: each.title, figure: "allocations per message", weft: perMessage, target: oneForEach})
	}
	return lines, nil
}
