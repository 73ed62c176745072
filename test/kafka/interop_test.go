//go:build interop

package kafka

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/IBM/sarama"
)

func TestInteropKcat(t *testing.T) {
	s := shared(t)
	topic := unique("log")
	kcat := func(input string, args ...string) string {
		cmd := exec.CommandContext(s.ctx, "kcat", append([]string{"-b", s.Address("kafka")}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("kcat %v: %v", args, err)
		}
		return string(out)
	}
	kcat("one\ntwo\n", "-P", "-t", topic)
	kcat("k:three\n", "-P", "-t", topic, "-K", ":", "-z", "zstd", "-X", "security.protocol=sasl_plaintext", "-X", "sasl.mechanism=SCRAM-SHA-512", "-X", "sasl.username=guest", "-X", "sasl.password=guest")
	s.want(kcat("", "-C", "-t", topic, "-e"), "one\ntwo\nthree\n")
	s.want(kcat("", "-o", "beginning", "-c", "3", "-f", "%o%k ", "-G", unique("group"), topic), "0 1 2k ")
	if listed := kcat("", "-L"); !strings.Contains(listed, fmt.Sprintf("topic %q with 1 partitions", topic)) {
		t.Errorf("the listing is %s", listed)
	}
}

// collector is a handler of sarama's groups, which marks what it passes on.
type collector struct {
	started chan struct{}
	values  chan string
}

func (collector) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (collector) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (c collector) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	close(c.started)
	for m := range claim.Messages() {
		session.MarkMessage(m, "")
		c.values <- string(m.Value)
	}
	return nil
}

func TestInteropSarama(t *testing.T) {
	s := shared(t)
	brokers, topic, name := []string{s.Address("kafka")}, unique("log"), unique("group")
	producer, err := sarama.NewSyncProducer(brokers, nil)
	s.must(err)
	defer func() { s.must(producer.Close()) }()
	send := func(value string) int64 {
		_, offset, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(value)})
		s.must(err)
		return offset
	}
	s.want(send("before"), "0")

	group, err := sarama.NewConsumerGroup(brokers, name, nil)
	s.must(err)
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	c, ended := collector{make(chan struct{}), make(chan string, 2)}, make(chan error, 1)
	go func() { ended <- group.Consume(ctx, []string{topic}, c) }()
	for started := c.started; ctx.Err() == nil; {
		select {
		case <-started:
			started = nil
			s.want(send("after"), "1")
		case value := <-c.values:
			s.want(value, "after") // A new group starts at the end.
			stop()
		case err := <-ended:
			t.Fatalf("the group ended early: %v", err)
		}
	}
	s.must(<-ended)
	s.must(group.Close())

	admin, err := sarama.NewClusterAdmin(brokers, nil)
	s.must(err)
	defer func() { s.must(admin.Close()) }()
	offsets, err := admin.ListConsumerGroupOffsets(name, nil)
	s.must(err)
	s.want(offsets.GetBlock(topic, 0).Offset, "2")
	s.must(admin.CreatePartitions(topic, 2, nil, false))
	topics, err := admin.ListTopics()
	s.want(fmt.Sprint(topics[topic].NumPartitions, err), "2 <nil>")
	s.must(admin.DeleteTopic(topic))
}
