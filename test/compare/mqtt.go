package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weftmq/weft/test/harness"
	"github.com/weftmq/weft/test/mqtt/raw"
)

const (
	idleMQTTClients = 15_000

	fewSubscriptions, manySubscriptions = 1000, 1_000_000
	routingClients                      = 100
	// routingRound is about one cycle of the larger heap's garbage collection, which a
	// short round would either miss or fall into.
	routingRound = 35 * time.Second
)

var mqttRows = []row{
	{"mqtt-qos0", mqttWork{title: "MQTT, QoS 0", aims: true}.measurement()},
	{"mqtt-qos1", mqttWork{title: "MQTT, QoS 1", qos: 1, aims: true}.measurement()},
	{"mqtt-fan-out", mqttWork{title: "MQTT, QoS 0 from 1 to 100", copies: 100, aims: true}.measurement()},
	{"mqtt-qos0-stock", mqttWork{title: "MQTT, QoS 0, Paho", stock: true}.measurement()},
	{"mqtt-qos1-stock", mqttWork{title: "MQTT, QoS 1, Paho", qos: 1, stock: true}.measurement()},
	{"mqtt-durable", mqttWork{title: "MQTT, QoS 1 to a session that lasts; only Weft syncs", qos: 1, lasting: true}.measurement()},
	{"mqtt-idle", (*lab).mqttIdle},
	{"mqtt-routing", (*lab).mqttRouting},
}

// mqttWork is one publisher's messages to one topic.
type mqttWork struct {
	title   string
	qos     byte
	copies  int  // The subscribers, if they are several.
	lasting bool // Their sessions outlast their connections.
	stock   bool // The clients are paho.mqtt.golang's, which make system calls for each message.
	aims    bool // It has targets.
}

// mqttBroker is a running Weft or Mosquitto.
type mqttBroker struct {
	*harness.Process
	name, address string
}

func (l *lab) mqttWeft(name string) (mqttBroker, error) {
	w, err := harness.NewWeft(l.binary, l.brokerDir(name), harness.Options{Listen: []string{"mqtt"}})
	if err != nil {
		return mqttBroker{}, err
	}
	l.closers = append(l.closers, w.Kill)
	return mqttBroker{&w.Process, name, w.Address("mqtt")}, w.Start()
}

func (l *lab) mqttPair() (pair [2]mqttBroker, err error) {
	if pair[0], err = l.mqttWeft("Weft"); err != nil {
		return pair, err
	}
	m, err := harness.NewMosquitto(l.brokerDir("mosquitto"))
	if err != nil {
		return pair, err
	}
	l.closers, pair[1] = append(l.closers, m.Kill), mqttBroker{&m.Process, "Mosquitto " + m.Version, m.Address}
	return pair, m.Start()
}

// alternateMQTT loads two brokers in turn, each with the clients that prepare gives it.
func (l *lab) alternateMQTT(pair [2]mqttBroker, prepare func(i int) (*mqttLoad, error)) (first, second speed, err error) {
	var loads [2]*mqttLoad
	var results [2][]speed
	for i := range loads {
		loads[i], err = prepare(i)
		defer loads[i].close()
		if err != nil {
			return first, second, fmt.Errorf("%s: %w", pair[i].name, err)
		}
	}
	for range l.rounds {
		for i, b := range pair {
			s, err := loads[i].measure(b.CPU)
			if err != nil {
				return first, second, fmt.Errorf("%s: %w", b.name, err)
			}
			log.Printf("%s: %.0f msg/s, %.2f µs of CPU for each", b.name, s.rate, s.cpuMicros)
			results[i] = append(results[i], s)
		}
	}
	return medians(results[0]), medians(results[1]), nil
}

func (w mqttWork) measurement() func(*lab, context.Context) ([]line, error) {
	return func(l *lab, ctx context.Context) ([]line, error) { return w.measure(ctx, l) }
}

func (w mqttWork) measure(ctx context.Context, l *lab) ([]line, error) {
	const topic = "site/7/sensor/temperature"
	pair, err := l.mqttPair()
	if err != nil {
		return nil, err
	}
	weft, peer, err := l.alternateMQTT(pair, func(i int) (r *mqttLoad, err error) {
		r = newMQTTLoad(ctx, w, l.workload, pair[i].address, topic)
		for n := 0; n < max(w.copies, 1) && err == nil; n++ {
			err = r.subscribe(topic)
		}
		return r, err
	})
	var cpu, rate target
	if w.aims {
		cpu, rate = ratioAtMost(1, 1), ratioAtLeast(1, 1)
	}
	lines, err := speedLines(w.title, weft, peer, cpu, rate, err)
	return beside(pair[1].name, lines), err
}

// mqttRouting sends the same traffic, to 1,000 topics in turn, among few subscriptions and among many.
func (l *lab) mqttRouting(ctx context.Context) (_ []line, err error) {
	var pair [2]mqttBroker
	sizes := [2]int{manySubscriptions, fewSubscriptions}
	for i, size := range sizes {
		if pair[i], err = l.mqttWeft(humanize.Comma(int64(size))); err != nil {
			return nil, err
		}
	}
	workload := l.workload
	workload.Duration = max(workload.Duration, routingRound)
	many, few, err := l.alternateMQTT(pair, func(i int) (r *mqttLoad, err error) {
		r = newMQTTLoad(ctx, mqttWork{}, workload, pair[i].address)
		var filters [routingClients][]string
		for n := range sizes[i] {
			device, client := fmt.Sprintf("site/%d/device/%d/", n%1000, n), n*routingClients/sizes[i]
			filters[client] = append(filters[client], device+[]string{"state", "+", "#"}[n%3])
			if step := sizes[i] / fewSubscriptions; n%step == n/step%step {
				r.topics = append(r.topics, device+"state")
			}
		}
		for n := 0; n < routingClients && err == nil; n++ {
			err = r.subscribe(filters[n]...)
		}
		time.Sleep(settleTime)
		return r, err
	})
	if err != nil {
		return nil, err
	}
	resident, err := pair[0].ResidentBytes()
	work := fmt.Sprintf("MQTT among 1,000,000 subscriptions, in rounds of %v", workload.Duration)
	return []line{
		{work: work, figure: "broker CPU per message", unit: "µs", weft: many.cpuMicros, other: few.cpuMicros, peer: "Among 1,000", target: ratioAtMost(2, 1)},
		{work: work, figure: "resident for each", unit: "KiB", weft: float64(resident) / kibibyte / manySubscriptions, peer: "Among 1,000"},
	}, err
}

func (l *lab) mqttIdle(ctx context.Context) ([]line, error) {
	pair, err := l.mqttPair()
	if err != nil {
		return nil, err
	}
	weft, err := kibibytesPerSubscriber(ctx, pair[0])
	if err != nil {
		return nil, err
	}
	peer, err := kibibytesPerSubscriber(ctx, pair[1])
	return []line{{
		work:   humanize.Comma(idleMQTTClients) + " idle MQTT connections with a subscription",
		figure: "resident for each", unit: "KiB", weft: weft, other: peer, peer: pair[1].name, target: under(16, "KiB"),
	}}, err
}

func kibibytesPerSubscriber(ctx context.Context, b mqttBroker) (float64, error) {
	time.Sleep(settleTime)
	before, err := b.ResidentBytes()
	var clients []*raw.Conn
	defer func() {
		for _, c := range clients {
			_ = c.Close()
		}
	}()
	for len(clients) < idleMQTTClients && err == nil && ctx.Err() == nil {
		var c *raw.Conn
		if c, err = connectMQTT(b.address, 16, false); err == nil {
			clients = append(clients, c)
			err = subscribeMQTT(c, 1, fmt.Sprintf("device/%d/command", len(clients)))
		}
	}
	if err != nil {
		return 0, fmt.Errorf("%s, after %d connections: %w", b.name, len(clients), err)
	}
	time.Sleep(settleTime)
	after, err := b.ResidentBytes()
	for i := 0; i < len(clients) && err == nil; i++ { // Each must still be there.
		_, err = clients[i].Ask(raw.Packet(raw.PingReq), raw.PingResp)
	}
	log.Printf("%s: %d MiB before, %d MiB with %d connections", b.name, before/mebibyte, after/mebibyte, len(clients))
	return float64(after-before) / kibibyte / idleMQTTClients, errors.Join(err, ctx.Err())
}
