// Kafka-move copies topics from a Kafka cluster to Weft, with their consumer
// groups' positions. It changes nothing at the source, whose clients must have stopped.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	patience      = time.Minute
	maxBatchBytes = 1_000_012 // franz-go's default. Raise it for larger records.
)

// settings are those that decide which records a topic takes and keeps.
var settings = []string{
	"cleanup.policy", "retention.ms", "retention.bytes", "delete.retention.ms",
	"min.compaction.lag.ms", "max.message.bytes", "message.timestamp.type",
}

func main() {
	from := flag.String("from", "", "the `HOST:PORT` of one of Kafka's brokers")
	to := flag.String("to", "127.0.0.1:9092", "Weft's Kafka port")
	if flag.Parse(); *from == "" || flag.NArg() == 0 {
		log.Fatal("usage: kafka-move -from HOST:PORT [-to HOST:PORT] TOPIC...")
	}
	// For TLS or a login, add kgo.DialTLSConfig or kgo.SASL to either list.
	if err := run(context.Background(), []kgo.Opt{kgo.SeedBrokers(*from)}, []kgo.Opt{kgo.SeedBrokers(*to)}, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

type mover struct {
	from           []kgo.Opt
	producer       *kgo.Client
	source, target *kadm.Client
	groups         kadm.FetchOffsetsResponses // At the source.
}

func run(ctx context.Context, from, to []kgo.Opt, topics []string) error {
	source, err := kadm.NewOptClient(from...)
	if err != nil {
		return err
	}
	defer source.Close()
	producer, err := kgo.NewClient(append(to, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(maxBatchBytes))...)
	if err != nil {
		return err
	}
	defer producer.Close()

	names, err := source.ListGroups(ctx)
	if err != nil {
		return fmt.Errorf("listing groups: %w", err)
	}
	m := mover{from, producer, source, kadm.NewClient(producer), source.FetchManyOffsets(ctx, names.Groups()...)}
	if err := m.groups.Error(); err != nil {
		return fmt.Errorf("reading the groups' offsets: %w", err)
	}
	for _, topic := range topics {
		if err := m.moveTopic(ctx, topic); err != nil {
			return fmt.Errorf("%s: %w", topic, err)
		}
	}
	return nil
}

func (m mover) moveTopic(ctx context.Context, topic string) error {
	starts, startErr := m.source.ListStartOffsets(ctx, topic)
	ends, endErr := m.source.ListEndOffsets(ctx, topic)
	if err := cmp.Or(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return err
	}
	if err := m.create(ctx, topic, len(ends[topic])); err != nil {
		return err
	}
	for p := range int32(len(ends[topic])) {
		if err := m.movePartition(ctx, topic, p, starts[topic][p].Offset, ends[topic][p].Offset); err != nil {
			return fmt.Errorf("partition %d: %w", p, err)
		}
	}
	now, err := m.source.ListEndOffsets(ctx, topic)
	if err == nil && !maps.EqualFunc(now[topic], ends[topic], func(a, b kadm.ListedOffset) bool { return a.Offset == b.Offset }) {
		return errors.New("it grew meanwhile; stop its producers, delete the copy, and try again")
	}
	return err
}

// create fails if the topic exists, so that nothing is copied twice.
func (m mover) create(ctx context.Context, topic string, partitions int) error {
	all, err := m.source.DescribeTopicConfigs(ctx, topic)
	described, missing := all.On(topic, nil)
	if err := cmp.Or(err, missing, described.Err); err != nil {
		return err
	}
	configs := map[string]*string{}
	for _, c := range described.Configs {
		if slices.Contains(settings, c.Key) {
			configs[c.Key] = c.Value
		}
	}
	_, err = m.target.CreateTopic(ctx, int32(partitions), -1, configs, topic)
	return err
}

// movePartition gives records new offsets, since a log has gaps where records were
// deleted, compacted or aborted. A group's new position follows the last that it had read.
func (m mover) movePartition(ctx context.Context, topic string, partition int32, start, end int64) error {
	consumer, err := kgo.NewClient(append(slices.Clip(m.from),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(start)}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // A transaction's marker may be the last offset.
	)...)
	if err != nil {
		return err
	}
	defer consumer.Close()

	before, after := map[string]int64{}, map[string]int64{}
	for group, offsets := range m.groups {
		if o, ok := offsets.Fetched.Lookup(topic, partition); ok && o.At >= 0 {
			before[group], after[group] = o.At, 0
		}
	}
	copied := 0
	for next := start; next < end; {
		waiting, cancel := context.WithTimeout(ctx, patience)
		fetches := consumer.PollFetches(waiting)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading offset %d of %d: %w", next, end, err)
		}
		var originals, copies []*kgo.Record
		for r := range fetches.RecordsAll() {
			if next = r.Offset + 1; !r.Attrs.IsControl() {
				originals = append(originals, r)
				copies = append(copies, &kgo.Record{Topic: topic, Partition: partition, Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp})
			}
		}
		if err := m.producer.ProduceSync(ctx, copies...).FirstErr(); err != nil {
			return err
		}
		for group, position := range before {
			if read, _ := slices.BinarySearchFunc(originals, position, func(r *kgo.Record, at int64) int { return cmp.Compare(r.Offset, at) }); read > 0 {
				after[group] = copies[read-1].Offset + 1
			}
		}
		copied += len(copies)
	}
	for group, position := range after {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, partition, position, -1)
		if err := m.target.CommitAllOffsets(ctx, group, offsets); err != nil {
			return fmt.Errorf("group %s: %w", group, err)
		}
	}
	fmt.Printf("%s/%d: records: %d, groups: %d\n", topic, partition, copied, len(after))
	return nil
}
