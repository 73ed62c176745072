package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/internal/chans"
)

// natsCore sets a queue beside a subject, which keeps nothing for a subscriber that is away.
func (l *lab) natsCore(ctx context.Context) ([]line, error) {
	weft, err := l.weft()
	if err != nil {
		return nil, err
	}
	s, err := l.startNATS("always")
	if err != nil {
		return nil, err
	}
	ours, theirs, err := l.alternate(ctx, l.workload, weft.contender(), contender{name: "NATS", url: s.URL(), cpu: s.CPU, run: l.runNATSCore})
	lines, err := speedLines("AMQP 0-9-1, transient", ours, theirs, ratioAtMost(3, 2), target{}, err)
	return beside("NATS core", lines), err
}

// runNATSCore is the transient workload through nats.go, which joins its writes.
// It fails if a message is lost, repeated or out of order.
func (l *lab) runNATSCore(ctx context.Context, o bench.Options) (bench.Result, error) {
	const subject = "compare"
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var conns [2]*nats.Conn
	for i := range conns {
		conn, err := nats.Connect(o.URL, nats.NoReconnect(), nats.Timeout(o.Patience))
		if err != nil {
			return bench.Result{}, err
		}
		defer conn.Close()
		conns[i] = conn
	}
	consumer, producer := conns[0], conns[1]
	l.notePeer("NATS", producer.ConnectedServerVersion())

	var received atomic.Int64
	progress := chans.NewSignal()
	_, err := consumer.Subscribe(subject, func(m *nats.Msg) {
		n := received.Add(1)
		if len(m.Data) != o.BodyBytes || binary.BigEndian.Uint64(m.Data) != uint64(n) {
			fail(fmt.Errorf("delivery %d is not the message with that number", n))
		}
		if n%natsWakeEvery == 0 {
			progress.Raise()
		}
	})
	if err = errors.Join(err, consumer.FlushTimeout(o.Patience)); err != nil {
		return bench.Result{}, err
	}
	produced := make(chan error, 1)
	go func() {
		body := make([]byte, o.BodyBytes)
		_, _ = rand.Read(body) // It never fails.
		for sent := int64(0); ctx.Err() == nil; {
			for limit := received.Load() + int64(o.InFlight); sent < limit; {
				sent++
				binary.BigEndian.PutUint64(body, uint64(sent))
				if err := producer.Publish(subject, body); err != nil {
					fail(err)
				}
			}
			select {
			case <-progress:
			case <-ctx.Done():
			}
		}
		produced <- producer.FlushTimeout(o.Patience) // The next round's subscriber must get none of these.
	}()
	s, err := meter(ctx, o.BrokerCPU, &received, o.Warmup, o.Duration)
	fail(nil)
	return s.result(o), errors.Join(err, <-produced)
}

// natsWakeEvery has the producer refill in runs, so that NATS too gets large writes.
const natsWakeEvery = 250
