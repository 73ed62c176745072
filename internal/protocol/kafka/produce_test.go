package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/testbroker"
)

// produceInSequence is an idempotent producer's request, with one record.
func produceInSequence(r *testbroker.Rig, sequence int32) []byte {
	const crcAt, checkedFrom = 17, 21
	var built records.Builder
	built.Add(records.Record{Timestamp: time.Now().UnixMilli(), Value: []byte("v")})
	var batch kmsg.RecordBatch
	r.Must(batch.ReadFrom(built.Finish(records.None)))
	batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = 7, 0, sequence
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[crcAt:], crc32.Checksum(raw[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return framed(&kmsg.ProduceRequest{Version: 3, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: raw}}},
	}})
}

func TestARetriedBatchIsCountedAndTracedOnce(t *testing.T) {
	testbroker.Run(t, func(r *testbroker.Rig) {
		_, listener := serve(r)
		var traced atomic.Int64
		defer r.Client.VHost().Tap(func(s broker.Step) { traced.Add(s.Records.To - s.Records.From) })()
		first, second := produceInSequence(r, 0), produceInSequence(r, 1)
		r.Dial(listener).Send(first, first, second, first)
		stored, counted := r.Client.VHost().Stream("t").Partition(0).Bounds().End, r.Broker.Stats().Published
		if stored != 2 || counted != 2 || traced.Load() != 2 {
			t.Errorf("%d records were stored, %d counted and %d traced; want 2 of each", stored, counted, traced.Load())
		}
	})
}
