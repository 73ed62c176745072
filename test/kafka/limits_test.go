package kafka

import (
	"encoding/binary"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/broker/stream"
	server "github.com/weftmq/weft/internal/protocol/kafka"
	"github.com/weftmq/weft/test/harness"
)

func TestAFetchIsCutShortAtItsLimit(t *testing.T) {
	s := shared(t)
	const recordBytes = 900_000
	c, topic := s.client(kgo.ProducerBatchCompression(kgo.NoCompression())), s.topic(unique("large"), 1)
	s.must(s.produce(c, topic, slices.Repeat([]string{strings.Repeat("x", recordBytes)}, 11)...))
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	request.MaxBytes, partition.PartitionMaxBytes = math.MaxInt32, math.MaxInt32
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(s.ctx, c.SeedBrokers()[0])
	s.must(err)
	if got := len(response.Topics[0].Partitions[0].RecordBatches); got > server.MaxFetchBytes || got < server.MaxFetchBytes-2*recordBytes {
		t.Errorf("the fetch brought %d bytes, want nearly %d", got, server.MaxFetchBytes)
	}
}

func TestATransactionCannotAskForMoreThanTheLongestTime(t *testing.T) {
	s := shared(t)
	c := s.client()
	for over, want := range []error{nil, kerr.InvalidTransactionTimeout} {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = new(unique("slow")), int32(stream.MaxTransactionTimeout.Milliseconds())+int32(over)
		response, err := request.RequestWith(s.ctx, c.SeedBrokers()[0])
		s.must(err)
		s.refused(kerr.ErrorForCode(response.ErrorCode), want)
	}
}

func TestALargeProduceIsRefusedOnItsSize(t *testing.T) {
	s := shared(t)
	conn, err := net.Dial("tcp", s.Address("kafka"))
	s.must(err)
	defer func() { _ = conn.Close() }()
	s.must(conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = conn.Write(append(binary.BigEndian.AppendUint32(nil, server.MaxProduceBytes+1), 0, 0, 0, 3))
	s.must(err)
	_, err = io.ReadAll(conn)
	s.must(err)
	harness.Eventually(t, "the log to name the limit", func() bool { return strings.Contains(s.Log(), "the limit for its kind is 104857600") })
}
