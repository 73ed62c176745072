package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/internal/chans"
)

// jetStreamAckEvery is how many messages one acknowledgement covers, in either direction.
const jetStreamAckEvery = 100

// jetStreamLoad is the durable workload on a stream. The producer sends one
// long fast-ingest batch, in which each message is stored as it comes and the
// server confirms many at once, as an AMQP broker does.
type jetStreamLoad struct {
	options             bench.Options
	stream, inbox       string
	producer            *nats.Conn
	sent                int64
	confirmed, received atomic.Int64
	counted             *atomic.Int64 // One of those: the first if there is no consumer.
	progress            chans.Signal  // Tells the producer that a count has risen.
	fail                func(error)
}

// runJetStream fails if a message is refused, or arrives twice or out of order.
func runJetStream(ctx context.Context, o bench.Options, url, stream string, consumed bool) (bench.Result, error) {
	r := &jetStreamLoad{options: o, stream: stream, inbox: nats.NewInbox(), progress: chans.NewSignal()}
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	if r.counted = &r.confirmed; consumed {
		r.counted = &r.received
	}
	consumer, err := r.subscribe(url, stream+".deliver", r.receive)
	if err != nil {
		return bench.Result{}, err
	}
	defer consumer.Close()
	if r.producer, err = r.subscribe(url, r.inbox+".>", r.confirm); err != nil {
		return bench.Result{}, err
	}
	defer r.producer.Close()
	produced := make(chan struct{})
	go func() {
		defer close(produced)
		r.fail(r.produce(ctx))
	}()
	s, err := meter(ctx, o.BrokerCPU, r.counted, o.Warmup, o.Duration)
	r.fail(nil)
	<-produced
	return s.result(o), err
}

func (r *jetStreamLoad) subscribe(url, subject string, handle func(*nats.Msg) error) (*nats.Conn, error) {
	conn, err := nats.Connect(url, nats.NoReconnect(), nats.Timeout(r.options.Patience),
		nats.ClosedHandler(func(c *nats.Conn) { r.fail(errors.Join(nats.ErrConnectionClosed, c.LastError())) }))
	if err != nil {
		return nil, err
	}
	_, err = conn.Subscribe(subject, func(m *nats.Msg) {
		if err := handle(m); err != nil {
			r.fail(err)
		}
		r.progress.Raise()
	})
	if err = errors.Join(err, conn.FlushTimeout(r.options.Patience)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (r *jetStreamLoad) produce(ctx context.Context) error {
	body := make([]byte, r.options.BodyBytes)
	_, _ = rand.Read(body) // It never fails.
	// The reply subject holds how often to confirm, what to do on a gap, the message's number, and 0 to start or 1 to go on.
	prefix, operation := fmt.Sprintf("%s.%d.fail.", r.inbox, jetStreamAckEvery), ".0.$FI"
	for {
		for limit := min(r.confirmed.Load(), r.counted.Load()) + int64(r.options.InFlight); r.sent < limit; operation = ".1.$FI" {
			r.sent++
			binary.BigEndian.PutUint64(body, uint64(r.sent))
			reply := prefix + strconv.FormatInt(r.sent, 10) + operation
			if err := r.producer.PublishRequest(r.stream, reply, body); err != nil {
				return err
			}
		}
		select {
		case <-r.progress:
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *jetStreamLoad) confirm(m *nats.Msg) error {
	var answer struct {
		Type string
		Seq  int64
	}
	if json.Unmarshal(m.Data, &answer) != nil || answer.Type != "ack" {
		return fmt.Errorf("the server did not confirm: %s%v", m.Data, m.Header)
	}
	r.confirmed.Store(answer.Seq)
	return nil
}

func (r *jetStreamLoad) receive(m *nats.Msg) error {
	n := r.received.Add(1)
	if len(m.Data) != r.options.BodyBytes || binary.BigEndian.Uint64(m.Data) != uint64(n) {
		return fmt.Errorf("delivery %d is not the message with that number", n)
	}
	if n%jetStreamAckEvery != 0 {
		return nil
	}
	return m.Respond(nil)
}
