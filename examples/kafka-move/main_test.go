package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weftmq/weft/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// A second Weft stands in for Kafka. Its log starts late, and has an aborted record and transactions' markers.
func TestGroupsGoOnWhereTheyStoppedThoughOffsetsChange(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	start := func() kgo.Opt {
		return kgo.SeedBrokers(harness.Serve(t, harness.Options{Listen: []string{"kafka"}}).Address("kafka"))
	}
	dial := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(options...)
		must(err)
		t.Cleanup(client.Close)
		return client
	}
	at := func(offset int64) (offsets kadm.Offsets) {
		offsets.AddOffset("t", 1, offset, -1)
		return offsets
	}
	from, to := start(), start()

	old, born := kadm.NewClient(dial(from)), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	_, err := old.CreateTopic(ctx, 2, 1, map[string]*string{"retention.ms": new("-1")}, "t")
	must(err)
	producer := dial(from, kgo.TransactionalID("p"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, key := range []string{"deleted", "a", "aborted", "b"} { // At the offsets 0, 2, 4 and 6.
		must(producer.BeginTransaction())
		record := &kgo.Record{Topic: "t", Partition: 1, Key: []byte(key), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{0}}}, Timestamp: born}
		must(producer.ProduceSync(ctx, record).FirstErr())
		must(producer.EndTransaction(ctx, key != "aborted"))
	}
	_, err = old.DeleteRecords(ctx, at(2))
	must(err)
	positions := map[string]struct{ before, after int64 }{"behind": {0, 0}, "amid": {4, 1}, "at b": {6, 1}, "done": {8, 2}}
	for group, position := range positions {
		must(old.CommitAllOffsets(ctx, group, at(position.before)))
	}

	must(run(ctx, []kgo.Opt{from}, []kgo.Opt{to}, []string{"t"}))
	if err := run(ctx, []kgo.Opt{from}, []kgo.Opt{to}, []string{"t"}); !errors.Is(err, kerr.TopicAlreadyExists) {
		t.Errorf("a second run gave %v", err)
	}

	consumer := dial(to, kgo.ConsumeTopics("t"))
	var got []string
	for len(got) < 2 {
		fetches := consumer.PollFetches(ctx)
		must(fetches.Err())
		for r := range fetches.RecordsAll() {
			got = append(got, fmt.Sprintf("%d/%d %s %t %v %t", r.Partition, r.Offset, r.Key, r.Value == nil, r.Headers, r.Timestamp.Equal(born)))
		}
	}
	if want := []string{"1/0 a true [{h [0]}] true", "1/1 b true [{h [0]}] true"}; !slices.Equal(got, want) {
		t.Errorf("the copy holds %q, want %q", got, want)
	}
	moved := kadm.NewClient(consumer)
	for group, position := range positions {
		offsets, err := moved.FetchOffsets(ctx, group)
		if o, ok := offsets.Lookup("t", 1); err != nil || !ok || o.At != position.after {
			t.Errorf("group %q is at %v, %v; want %d", group, offsets, err, position.after)
		}
	}
	configs, err := moved.DescribeTopicConfigs(ctx, "t")
	must(err)
	if !slices.ContainsFunc(configs[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" && c.MaybeValue() == "-1" }) {
		t.Errorf("the copy has lost its retention: %v", configs)
	}
}
