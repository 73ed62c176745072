package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// rocketMQWork is one producer that sends batches to one queue, each answered once it is synced.
type rocketMQWork struct {
	title string
	batch int
	stock bool
}

// rocketMQ sets each work beside Kafka's lean producer, with the same batches on the same broker.
func (l *lab) rocketMQ(ctx context.Context) (lines []line, _ error) {
	rlog.SetLogLevel("error")
	w, err := l.startKafka("rocketmq")
	if err != nil {
		return nil, err
	}
	for _, work := range []rocketMQWork{
		{"RocketMQ, batches of 1,000 messages of 1 KiB", 1000, false},
		{"The same in batches of 32", 32, false},
		{"Batches of 1,000 from rocketmq-client-go", 1000, true},
	} {
		kafka := oneProducer
		kafka.batchRecords = work.batch
		own, other, err := l.alternate(ctx, l.recordWorkload(), contender{name: "RocketMQ", cpu: w.CPU, run: func(ctx context.Context, o bench.Options) (bench.Result, error) {
			return work.run(ctx, w.Address("rocketmq"), o)
		}}, kafka.contender("Kafka", w))
		more, err := speedLines(work.title, own, other, ratioAtMost(3, 2), target{}, err)
		if err != nil {
			return lines, err
		}
		lines = append(lines, beside("Weft over Kafka", more)...)
	}
	return lines, nil
}

// run is one round, on a topic of its own. It fails if a batch is refused.
func (r rocketMQWork) run(ctx context.Context, address string, o bench.Options) (result bench.Result, err error) {
	load := rocketMQLoad{address: address, topic: "compare-" + rand.Text()}
	body := make([]byte, o.BodyBytes)
	_, _ = rand.Read(body) // It never fails.
	for range r.batch {
		m := primitive.NewMessage(load.topic, body)
		m.WithProperty("UNIQ_KEY", primitive.CreateUniqID()) // Java's client adds these two to each.
		m.WithProperty("WAIT", "true")
		load.batch = append(load.batch, m)
	}
	defer func() { err = errors.Join(err, load.deleteTopic(context.WithoutCancel(ctx)), awaitReclaimed(ctx, o)) }()
	produce := load.produceLean
	if r.stock {
		produce = load.produceStock
	}
	running, stop := context.WithCancelCause(ctx)
	var client sync.WaitGroup
	client.Go(func() { stop(fmt.Errorf("the producer: %w", produce(running))) })
	s, err := meter(running, o.BrokerCPU, &load.acknowledged, o.Warmup, o.Duration)
	stop(nil)
	client.Wait()
	return s.result(o), err
}

type rocketMQLoad struct {
	address, topic string
	batch          []*primitive.Message
	acknowledged   atomic.Int64
}

func (r *rocketMQLoad) produceLean(ctx context.Context) error {
	c, err := dialLean(ctx, r.address)
	if err != nil {
		return err
	}
	w := wire.Begin(nil, wire.Header{Code: wire.SendBatch}, "")
	for field := range slices.Chunk([]string{
		"a", "compare", "b", r.topic, "c", "TBW102", "d", "1", "e", "0", "f", "0", "g", "1700000000000", "h", "0", "i", "WAIT\x01true", "j", "0", "k", "false", "m", "true",
	}, 2) {
		w.Text(field[0], field[1])
	}
	request, answers := w.End(producer.MarshalMessageBatch(r.batch...)), rocketMQAnswers{from: bufio.NewReader(c)}
	for sent := 0; ; sent++ {
		if sent >= oneProducer.inFlight {
			if err := answers.next(); err != nil {
				return err
			} else if offset := answers.Int("queueOffset"); offset != r.acknowledged.Load() {
				return fmt.Errorf("a batch got the offset %d in place of %d", offset, r.acknowledged.Load())
			}
			r.acknowledged.Add(int64(len(r.batch)))
		}
		if _, err := c.Write(request); err != nil {
			return err
		}
	}
}

func (r *rocketMQLoad) produceStock(ctx context.Context) error {
	p, err := producer.NewDefaultProducer(producer.WithNameServer([]string{r.address}), producer.WithInstanceName(r.topic), producer.WithDefaultTopicQueueNums(1), producer.WithRetry(0))
	if err != nil {
		return err
	} else if err := p.Start(); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	send := func() {
		if _, err := p.SendSync(ctx, r.batch...); err != nil {
			fail(err)
		} else {
			r.acknowledged.Add(int64(len(r.batch)))
		}
	}
	send() // The first finds the route.
	var senders sync.WaitGroup
	for range oneProducer.inFlight {
		senders.Go(func() {
			for ctx.Err() == nil {
				send()
			}
		})
	}
	senders.Wait()
	return errors.Join(context.Cause(ctx), p.Shutdown())
}

func (r *rocketMQLoad) deleteTopic(ctx context.Context) error {
	c, err := new(net.Dialer).DialContext(ctx, "tcp", r.address)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	w := wire.Begin(nil, wire.Header{Code: wire.DeleteTopic}, "")
	w.Text("topic", r.topic)
	if _, err := c.Write(w.End(nil)); err != nil {
		return err
	}
	return (&rocketMQAnswers{from: bufio.NewReader(c)}).next()
}

type rocketMQAnswers struct {
	wire.Command
	from  *bufio.Reader
	frame []byte
}

// next fails unless the response is a success.
func (a *rocketMQAnswers) next() error {
	head, err := a.from.Peek(4)
	if err != nil {
		return err
	}
	size := 4 + int(binary.BigEndian.Uint32(head))
	a.frame = slices.Grow(a.frame[:0], size)[:size]
	if _, err := io.ReadFull(a.from, a.frame); err != nil {
		return err
	} else if err := a.Parse(a.frame); err != nil || a.Code == wire.Success {
		return err
	}
	return fmt.Errorf("refused with code %d: %s", a.Code, a.Remark)
}
