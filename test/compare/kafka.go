package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

const (
	recordBytes    = 1 << 10
	widePartitions = 1000
	wideClients    = 2000
)

// kafkaWork is idempotent producers that wait for acks=all, and consumers that follow them.
// With consumers, the rate is that of records received.
type kafkaWork struct {
	partitions, producers, consumers int // Clients take the partitions in turn.
	batchRecords, inFlight           int // For each producer.
	stock                            bool
}

var oneProducer = kafkaWork{partitions: 1, producers: 1, batchRecords: 1000, inFlight: 5}

func (l *lab) startKafka(alsoListen ...string) (*harness.Weft, error) {
	w, err := harness.NewWeft(l.binary, l.brokerDir("weft"), harness.Options{Listen: append(alsoListen, "kafka")})
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, w.Kill)
	return w, w.Start()
}

func (l *lab) recordWorkload() bench.Options {
	o := l.workload
	o.BodyBytes, o.InFlight = recordBytes, oneProducer.batchRecords*oneProducer.inFlight
	return o
}

// kafka sets one producer beside the bare disk, and beside JetStream.
func (l *lab) kafka(ctx context.Context) ([]line, error) {
	w, err := l.startKafka()
	if err != nil {
		return nil, err
	}
	var syncBytes int64
	weft, disk, err := l.alternate(ctx, l.recordWorkload(), contender{name: "Weft", cpu: w.CPU, run: func(ctx context.Context, o bench.Options) (r bench.Result, err error) {
		syncBytes, err = bytesPerSync(w, func() (err error) {
			r, err = oneProducer.run(ctx, w.Address("kafka"), o)
			return err
		})
		return r, err
	}}, contender{name: "fio", run: func(ctx context.Context, o bench.Options) (bench.Result, error) {
		log.Printf("fio writes and syncs %d KiB at a time, as Weft just did", syncBytes>>10)
		bytesPerSecond, err := fio(ctx, l.brokerDir("fio"), syncBytes, o)
		return speed{rate: bytesPerSecond / recordBytes}.result(o), err
	}})
	if err != nil {
		return nil, err
	}
	const work, perMiB = "Kafka, batches of 1,000 records of 1 KiB", 1 << 20 / recordBytes
	lines := []line{{work: work, figure: "bandwidth", unit: "MiB/s", weft: weft.rate / perMiB, other: disk.rate / perMiB, peer: "fio", target: ratioAtLeast(3, 5)}}
	for _, against := range []struct {
		name, syncInterval string
		rate               target
	}{{"JetStream, synced", "always", ratioAtLeast(5, 1)}, {"JetStream, not synced", "2m", target{}}} {
		jetStream, err := l.singleJetStream(against.syncInterval)
		if err != nil {
			return lines, err
		}
		weft, peer, err := l.alternate(ctx, l.recordWorkload(), oneProducer.contender("Weft", w), jetStream)
		more, err := speedLines(work, weft, peer, target{}, against.rate, err)
		if err != nil {
			return lines, err
		}
		lines = append(lines, beside(against.name, more)...)
	}
	return lines, nil
}

func (l *lab) kafkaStock(ctx context.Context) ([]line, error) {
	lean, stock := oneProducer, oneProducer
	lean.consumers, stock.consumers, stock.stock = 1, 1, true
	return l.besideItself(ctx, "Kafka, franz-go producing and consuming", stock, "the lean client", lean, target{})
}

func (l *lab) kafkaWide(ctx context.Context) ([]line, error) {
	wide := kafkaWork{partitions: widePartitions, producers: wideClients, batchRecords: 100, inFlight: 1}
	lines, err := l.besideItself(ctx, "Kafka, 1,000 partitions, 2,000 producers, batches of 100", wide, "one producer", oneProducer, ratioAtLeast(1, 2))
	if err != nil {
		return nil, err
	}
	pair := oneProducer
	pair.consumers, wide.producers, wide.consumers = 1, wideClients/2, wideClients/2
	more, err := l.besideItself(ctx, "The same with 1,000 producers and 1,000 consumers", wide, "one of each", pair, ratioAtLeast(1, 2))
	return append(lines, more...), err
}

func (l *lab) besideItself(ctx context.Context, title string, work kafkaWork, otherIs string, other kafkaWork, rate target) ([]line, error) {
	w, err := l.startKafka()
	if err != nil {
		return nil, err
	}
	first, second, err := l.alternate(ctx, l.recordWorkload(), work.contender("Weft", w), other.contender(otherIs, w))
	lines, err := speedLines(title, first, second, target{}, rate, errors.Join(err, l.clear()))
	for i := range lines {
		lines[i].peer, lines[i].otherIs = "Weft", otherIs
	}
	return lines, err
}

func (k kafkaWork) contender(name string, w *harness.Weft) contender {
	return contender{name: name, cpu: w.CPU, run: func(ctx context.Context, o bench.Options) (bench.Result, error) {
		return k.run(ctx, w.Address("kafka"), o)
	}}
}

// run is one round, on a topic of its own. It fails if a record is refused, or arrives twice or out of order.
func (k kafkaWork) run(ctx context.Context, address string, o bench.Options) (result bench.Result, err error) {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(address))
	if err != nil {
		return result, err
	}
	defer admin.Close()
	load := kafkaLoad{kafkaWork: k, address: address, topic: "compare-" + rand.Text(), body: make([]byte, o.BodyBytes)}
	_, _ = rand.Read(load.body) // It never fails.
	if _, err := admin.CreateTopic(ctx, int32(k.partitions), -1, nil, load.topic); err != nil {
		return result, err
	}
	defer func() {
		_, deleted := admin.DeleteTopic(context.WithoutCancel(ctx), load.topic)
		err = errors.Join(err, deleted, awaitReclaimed(ctx, o))
	}()
	running, stop := context.WithCancelCause(ctx)
	var clients sync.WaitGroup
	produce, consume, counted := load.leanProducer(), load.consumeLean, &load.acknowledged
	if k.stock {
		produce, consume = load.produceStock, load.consumeStock
	}
	for i := range k.producers {
		clients.Go(func() { stop(fmt.Errorf("a producer: %w", produce(running, int32(i%k.partitions)))) })
	}
	for i := range k.consumers {
		counted = &load.received
		clients.Go(func() { stop(fmt.Errorf("a consumer: %w", consume(running, int32(i%k.partitions)))) })
	}
	s, err := meter(running, o.BrokerCPU, counted, o.Warmup, o.Duration)
	stop(nil)
	clients.Wait()
	return s.result(o), err
}

func (s speed) result(o bench.Options) bench.Result {
	return bench.Result{Messages: int64(s.rate * o.Duration.Seconds()), Rate: s.rate, BrokerMicros: s.cpuMicros}
}

type kafkaLoad struct {
	kafkaWork
	address, topic         string
	body                   []byte
	acknowledged, received atomic.Int64
}

// produceStock keeps franz-go's defaults but for compression, which would make nothing of repeated bodies.
func (k *kafkaLoad) produceStock(ctx context.Context, _ int32) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.DefaultProduceTopic(k.topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	done := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	for ctx.Err() == nil {
		client.Produce(ctx, kgo.SliceRecord(k.body), done)
	}
	return context.Cause(ctx)
}

func (k *kafkaLoad) consumeStock(ctx context.Context, _ int32) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics(k.topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for next := int64(0); ; k.received.Store(next) {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if next++; r.Offset != next-1 || len(r.Value) != len(k.body) {
				return fmt.Errorf("record %d came in place of %d", r.Offset, next-1)
			}
		}
	}
}
