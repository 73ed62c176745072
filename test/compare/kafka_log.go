package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaLog grows one log to the backlog's size and then to ten times that, and kills the broker at each.
// Its batches are small, since it is those that a partition indexes.
func (l *lab) kafkaLog(ctx context.Context) (lines []line, err error) {
	w, err := l.startKafka()
	if err != nil {
		return nil, err
	}
	load := kafkaLoad{kafkaWork: kafkaWork{batchRecords: 10, inFlight: 500}, address: w.Address("kafka"), topic: "log", body: make([]byte, recordBytes)}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(load.address))
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	if _, err := admin.CreateTopic(ctx, 1, -1, nil, load.topic); err != nil {
		return nil, err
	}
	for _, records := range []int64{l.backlogMessages, 10 * l.backlogMessages} {
		if err := load.fill(ctx, records); err != nil {
			return lines, err
		}
		peak, err := w.PeakResidentBytes()
		w.Kill()
		began := time.Now()
		if err := errors.Join(err, w.Start(), load.readOne(ctx, records/2)); err != nil {
			return lines, err
		}
		work := fmt.Sprintf("A log of %s × 1 KiB, in batches of 10", humanize.Comma(records))
		lines = append(lines,
			line{work: work, figure: "peak resident", unit: "MiB", weft: float64(peak) / mebibyte, target: under(150, "MiB")},
			line{work: work, figure: "a record from its middle after kill -9", unit: "s", weft: time.Since(began).Seconds(), target: under(1, "s")})
	}
	return lines, nil
}

// fill produces until so many records have been acknowledged in all.
func (k *kafkaLoad) fill(ctx context.Context, records int64) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- k.leanProducer()(ctx, 0) }()
	for k.acknowledged.Load() < records {
		select {
		case err := <-failed:
			return err
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (k *kafkaLoad) readOne(ctx context.Context, offset int64) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics(k.topic), kgo.ConsumeStartOffset(kgo.NewOffset().At(offset)))
	if err != nil {
		return err
	}
	defer client.Close()
	fetched := client.PollRecords(ctx, 1)
	if err = fetched.Err(); err == nil && fetched.Records()[0].Offset != offset {
		err = fmt.Errorf("record %d came in place of %d", fetched.Records()[0].Offset, offset)
	}
	return err
}
