package kafka

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weftmq/weft/test/harness"
)

func TestRecordsComeBackAsTheyWent(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]kgo.Opt{
		"defaults":   nil,
		"none":       {kgo.ProducerBatchCompression(kgo.NoCompression())},
		"gzip":       {kgo.ProducerBatchCompression(kgo.GzipCompression())},
		"lz4":        {kgo.ProducerBatchCompression(kgo.Lz4Compression())},
		"zstd":       {kgo.ProducerBatchCompression(kgo.ZstdCompression())},
		"acks=0":     {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
		"acks=1":     {kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()},
		"Kafka 0.11": {kgo.MaxVersions(kversion.V0_11_0())},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			topic, when := s.topic(unique("log"), 1), time.Now().Add(-time.Hour).Truncate(time.Millisecond)
			sent := []*kgo.Record{
				{Key: []byte("k"), Value: []byte(strings.Repeat("v", 5000)), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{0, 255}}, {Key: "h"}}},
				{Value: []byte{}},
				{Key: []byte{}},
			}
			for i, r := range sent {
				r.Topic, r.Timestamp = topic, when.Add(time.Duration(i)*time.Second)
			}
			s.must(s.client(opts...).ProduceSync(s.ctx, sent...).FirstErr())
			describe := func(r *kgo.Record) string {
				return fmt.Sprintf("%#v %#v %#v %v", r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli())
			}
			for i, r := range s.take(s.client(append(opts, kgo.ConsumeTopics(topic), kgo.ConsumerGroup(unique("group")))...), len(sent)) {
				if len(r.Headers) == 0 {
					r.Headers = nil
				}
				s.want(fmt.Sprint(r.Offset, describe(r)), fmt.Sprint(i, describe(sent[i])))
			}
			later := s.client(kgo.ConsumeTopics(topic), kgo.ConsumeStartOffset(kgo.NewOffset().AfterMilli(when.UnixMilli()+1)))
			s.want(s.take(later, 1)[0].Offset, "1")
		})
	}
}

func TestALongPollEndsWhenARecordComes(t *testing.T) {
	s := shared(t)
	topic, producer := s.topic(unique("log"), 1), s.client()
	consumer := s.client(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(time.Hour))
	for _, value := range numbers(20) {
		s.must(s.produce(producer, topic, value))
		s.want(values(s.take(consumer, 1)), "["+value+"]")
	}
}

func TestTopicsAreMadeOnDemandAsConfigured(t *testing.T) {
	s := own(t, "[kafka]\npartitions = 3\ntopics.max.message.bytes = 1000")
	c := s.client(kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	s.must(s.produce(c, "new", "small"))
	s.refused(s.produce(c, "new", strings.Repeat("v", 1000)), kerr.MessageTooLarge)
	s.refused(s.produce(c, "a/b", "v"), kerr.InvalidTopicException)
	topics, err := s.admin().ListTopics(s.ctx)
	s.must(err)
	s.want(fmt.Sprint(topics.Names(), len(topics["new"].Partitions)), "[new] 3")

	s.must(s.Configure(options("[kafka]\nauto_create = false")))
	s.crash()
	s.refused(s.produce(s.client(append(hurried, kgo.AllowAutoTopicCreation())...), "other", "v"), kerr.UnknownTopicOrPartition)
}

func TestAdministrationOutlastsACrash(t *testing.T) {
	s := own(t, "")
	admin := s.admin(hurried...)
	s.topic("log", 1, "retention.ms", "86400000")
	s.topic("gone", 1)
	s.must(s.produce(s.client(), "log", numbers(10)...))
	create := func(partitions int32, replicas int16, config map[string]*string, name string) error {
		_, err := admin.CreateTopic(s.ctx, partitions, replicas, config, name)
		return err
	}
	s.refused(create(1, 1, nil, "log"), kerr.TopicAlreadyExists)
	s.refused(create(1, 3, nil, "new"), kerr.InvalidReplicationFactor)
	s.refused(create(10_001, 1, nil, "new"), kerr.InvalidPartitions)
	s.refused(create(1, 1, map[string]*string{"remote.storage.enable": new("true")}, "new"), kerr.InvalidConfig)
	s.refused(create(1, 1, map[string]*string{"min.insync.replicas": new("2")}, "new"), kerr.InvalidConfig)

	grown, err := admin.UpdatePartitions(s.ctx, 4, "log")
	s.must(err)
	s.must(grown.Error())
	_, err = admin.AlterTopicConfigs(s.ctx, []kadm.AlterConfig{{Op: kadm.AppendConfig, Name: "cleanup.policy", Value: new("compact")}}, "log")
	s.must(err)
	var before kadm.Offsets
	before.AddOffset("log", 0, 7, -1)
	_, err = admin.DeleteRecords(s.ctx, before)
	s.must(err)
	_, err = admin.DeleteTopic(s.ctx, "gone")
	s.must(err)

	s.crash()
	topics, err := s.admin().ListTopics(s.ctx)
	s.must(err)
	s.want(fmt.Sprint(topics.Names(), len(topics["log"].Partitions)), "[log] 4")
	described, err := admin.DescribeTopicConfigs(s.ctx, "log")
	s.must(err)
	settings := map[string]string{}
	for _, c := range described[0].Configs {
		settings[c.Key] = c.MaybeValue()
	}
	s.want(settings["cleanup.policy"]+" "+settings["retention.ms"], "delete,compact 86400000")
	s.want(values(s.read("log", 3)), "[7 8 9]")
}

func TestACompactedTopicIsReadOverItsGaps(t *testing.T) {
	s := shared(t)
	topic, c := s.topic(unique("table"), 1, "cleanup.policy", "compact", "segment.ms", "1", "min.cleanable.dirty.ratio", "0"), s.client()
	s.refused(s.produce(s.client(), topic, "keyless"), kerr.InvalidRecord)
	for _, batch := range [][]string{{"a1", "b1", "c1"}, {"a2"}, {"b2", "a3"}} {
		var all []*kgo.Record
		for _, value := range batch {
			all = append(all, &kgo.Record{Topic: topic, Key: []byte(value[:1]), Value: []byte(value + strings.Repeat(" ", 200))})
		}
		s.must(c.ProduceSync(s.ctx, all...).FirstErr())
	}
	harness.Eventually(t, "compaction", func() bool {
		reader := s.client(kgo.ConsumeTopics(topic))
		defer reader.Close()
		var got []string
		for _, r := range s.take(reader, 3) {
			got = append(got, fmt.Sprintf("%d:%s", r.Offset, r.Value[:2]))
		}
		return fmt.Sprint(got) == "[2:c1 4:b2 5:a3]"
	})
}
