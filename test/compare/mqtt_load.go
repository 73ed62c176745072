package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/test/mqtt/raw"
)

const mqttBufferBytes = 64 << 10

// mqttLoad is one publisher and its subscribers, in MQTT 3.1.1. Each message starts
// with its number. The load fails if one comes twice or out of order, and stalls if any are lost.
type mqttLoad struct {
	mqttWork
	options bench.Options
	address string
	topics  []string // Published to in turn.

	sent                   int64
	acknowledged, received atomic.Int64
	progress               chans.Signal // Tells the publisher that a count has risen.
	failed                 context.Context
	fail                   func(error)
	send                   func(messages int64) error
	closers                []func()
	running                sync.WaitGroup
}

func newMQTTLoad(ctx context.Context, w mqttWork, o bench.Options, address string, topics ...string) *mqttLoad {
	r := &mqttLoad{mqttWork: w, options: o, address: address, topics: topics, progress: chans.NewSignal()}
	r.failed, r.fail = context.WithCancelCause(ctx)
	return r
}

func (r *mqttLoad) close() {
	r.fail(nil)
	for _, closeClient := range r.closers {
		closeClient()
	}
	r.running.Wait()
}

func connectMQTT(address string, bufferBytes int, lasting bool) (*raw.Conn, error) {
	c, err := raw.Dial(address, bufferBytes)
	if err != nil {
		return nil, err
	}
	if answer, err := c.Ask(raw.Hello{ID: rand.Text()[:20], Resume: lasting, KeepAlive: 600}.Packet(), raw.ConnAck); err != nil || answer[1] != 0 {
		return nil, errors.Join(fmt.Errorf("CONNACK %v", answer), err, c.Close())
	}
	return c, nil
}

func subscribeMQTT(c *raw.Conn, qos byte, filters ...string) error {
	const filtersAtOnce = 1000
	for some := range slices.Chunk(filters, filtersAtOnce) {
		parts := []string{raw.Number(1)}
		for _, filter := range some {
			parts = append(parts, raw.Text(filter), string([]byte{qos}))
		}
		answer, err := c.Ask(raw.Packet(raw.Subscribe, parts...), raw.SubAck)
		if err != nil {
			return err
		} else if slices.ContainsFunc(answer[2:], func(granted byte) bool { return granted != qos }) {
			return errors.New("a subscription was refused")
		}
	}
	return nil
}

func (r *mqttLoad) count(counter *atomic.Int64, n int64) {
	counter.Add(n)
	r.progress.Raise()
}

// follow checks a payload's number against the last.
func (r *mqttLoad) follow(last *uint64, payload []byte) {
	number := binary.BigEndian.Uint64(payload)
	if number <= *last || len(r.topics) == 1 && number != *last+1 {
		r.fail(fmt.Errorf("message %d came after %d", number, *last))
	}
	*last = number
}

// read calls take for each packet, and counts them whenever it has to wait. What take appends is sent then.
func (r *mqttLoad) read(c *raw.Conn, counter *atomic.Int64, take func(answers, body []byte) []byte) {
	r.closers = append(r.closers, func() { _ = c.Close() })
	r.running.Go(func() {
		var answers []byte
		for n := int64(1); ; n++ {
			_, body, err := c.Next()
			if err == nil {
				if answers = take(answers, body); c.In.Buffered() >= len(body) && n < 256 {
					continue
				} else if len(answers) > 0 {
					_, err = c.Write(answers)
				}
			}
			if err != nil {
				r.fail(err)
				return
			}
			r.count(counter, n)
			n, answers = 0, answers[:0]
		}
	})
}

func (r *mqttLoad) subscribe(filters ...string) error {
	var last uint64
	if r.stock {
		c, err := r.connectStock()
		if err != nil {
			return err
		}
		return await(c.Subscribe(filters[0], r.qos, func(_ paho.Client, m paho.Message) {
			r.follow(&last, m.Payload())
			r.count(&r.received, 1)
		}))
	}
	c, err := connectMQTT(r.address, mqttBufferBytes, r.lasting)
	if err != nil {
		return err
	}
	if err := subscribeMQTT(c, r.qos, filters...); err != nil {
		return errors.Join(err, c.Close())
	}
	r.read(c, &r.received, func(answers, body []byte) []byte {
		payloadAt := len(body) - r.options.BodyBytes
		if r.follow(&last, body[payloadAt:]); r.qos == 0 {
			return answers
		}
		return append(answers, raw.PubAck, 2, body[payloadAt-2], body[payloadAt-1])
	})
	return nil
}

func await(t paho.Token) error {
	t.Wait()
	return t.Error()
}

func (r *mqttLoad) connectStock() (paho.Client, error) {
	o := paho.NewClientOptions().AddBroker("tcp://" + r.address).SetClientID(rand.Text()[:20]).SetAutoReconnect(false)
	c := paho.NewClient(o.SetConnectionLostHandler(func(_ paho.Client, err error) { r.fail(err) }))
	r.closers = append(r.closers, func() { c.Disconnect(0) })
	return c, await(c.Connect())
}

func (r *mqttLoad) connectPublisher() error {
	if r.stock {
		c, err := r.connectStock()
		r.send = func(messages int64) error {
			var last paho.Token
			for range messages {
				r.sent++
				payload := binary.BigEndian.AppendUint64(make([]byte, 0, r.options.BodyBytes), uint64(r.sent))
				last = c.Publish(r.topics[0], r.qos, false, payload[:r.options.BodyBytes])
			}
			r.running.Go(func() { r.awaitStock(last, messages) })
			return nil
		}
		return err
	}
	c, err := connectMQTT(r.address, mqttBufferBytes, false)
	if err != nil {
		return err
	}
	r.read(c, &r.acknowledged, func(answers, _ []byte) []byte { return answers })
	var packets []string
	for _, topic := range r.topics {
		packets = append(packets, raw.Packet(raw.Publish|r.qos<<1, raw.Text(topic), string(make([]byte, 2*int(r.qos)+r.options.BodyBytes))))
	}
	var batch []byte
	r.send = func(messages int64) error {
		for batch = batch[:0]; messages > 0; messages-- {
			r.sent++
			batch = append(batch, packets[r.sent%int64(len(packets))]...)
			payloadAt := len(batch) - r.options.BodyBytes
			if binary.BigEndian.PutUint64(batch[payloadAt:], uint64(r.sent)); r.qos > 0 {
				binary.BigEndian.PutUint16(batch[payloadAt-2:], uint16(r.sent%65535+1))
			}
		}
		_, err := c.Write(batch)
		return err
	}
	return nil
}

func (r *mqttLoad) awaitStock(last paho.Token, messages int64) {
	select {
	case <-last.Done():
		r.count(&r.acknowledged, messages)
	case <-r.failed.Done():
	}
}

// measure keeps the publisher's window full for one round. The rate is that of deliveries.
func (r *mqttLoad) measure(cpu func() (time.Duration, error)) (speed, error) {
	if r.send == nil {
		if err := r.connectPublisher(); err != nil {
			return speed{}, err
		}
	}
	ctx, stop := context.WithCancel(r.failed)
	published := make(chan struct{})
	go func() {
		defer close(published)
		r.publish(ctx)
	}()
	s, err := meter(ctx, cpu, &r.received, r.options.Warmup, r.options.Duration)
	stop()
	<-published
	return s, errors.Join(err, context.Cause(r.failed))
}

func (r *mqttLoad) publish(ctx context.Context) {
	window := int64(r.options.InFlight)
	for ctx.Err() == nil {
		done := r.received.Load() / int64(max(r.copies, 1))
		if r.qos > 0 {
			done = min(done, r.acknowledged.Load())
		}
		if room := window - (r.sent - done); room < window/4 {
			select {
			case <-r.progress:
			case <-ctx.Done():
			}
		} else if err := r.send(window / 4); err != nil {
			r.fail(err)
		}
	}
}
