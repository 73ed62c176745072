package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file is Kafka clients that cost little, so that two cores can hold thousands.
// Producers share the bytes of their records, and number and checksum each batch.

const (
	leanVersion     = 7 // Of Produce and Fetch.
	batchHeadBytes  = 61
	batchChecksumAt = 17
	batchSequenceAt = 53
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	answers    = sync.Pool{New: func() any { return new([]byte) }}
)

type leanConn struct{ net.Conn }

func dialLean(ctx context.Context, address string) (leanConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return leanConn{conn}, err
}

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)
}

// read calls use while the response is valid.
func (c leanConn) read(response kmsg.Response, use func() error) error {
	var head [8]byte
	if _, err := io.ReadFull(c, head[:]); err != nil {
		return err
	}
	buf, size := answers.Get().(*[]byte), int(binary.BigEndian.Uint32(head[:]))-4
	defer answers.Put(buf)
	*buf = slices.Grow((*buf)[:0], size)[:size]
	if _, err := io.ReadFull(c, *buf); err != nil {
		return err
	} else if err := response.ReadFrom(*buf); err != nil {
		return err
	}
	return use()
}

func (k *kafkaLoad) leanProducer() func(context.Context, int32) error {
	var records []byte
	for i := range int32(k.batchRecords) {
		r := kmsg.Record{OffsetDelta: i, Value: k.body}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		records = r.AppendTo(records)
	}
	return func(ctx context.Context, partition int32) error {
		c, err := dialLean(ctx, k.address)
		if err != nil {
			return err
		}
		var id kmsg.InitProducerIDResponse
		if _, err := c.Write(frameOf(new(kmsg.InitProducerIDRequest))); err != nil {
			return err
		} else if err := c.read(&id, func() error { return kerr.ErrorForCode(id.ErrorCode) }); err != nil {
			return err
		}
		return k.produceLean(c, k.produceHead(partition, id.ProducerID, len(records)), records)
	}
}

// produceHead returns a request up to its records.
func (k *kafkaLoad) produceHead(partition int32, producer int64, recordsBytes int) []byte {
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		Length: int32(batchHeadBytes - 12 + recordsBytes), Magic: 2, LastOffsetDelta: int32(k.batchRecords - 1), NumRecords: int32(k.batchRecords),
		FirstTimestamp: now, MaxTimestamp: now, ProducerID: producer,
	}
	head := frameOf(&kmsg.ProduceRequest{Version: leanVersion, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: k.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch.AppendTo(nil)}}},
	}})
	binary.BigEndian.PutUint32(head, uint32(len(head)-4+recordsBytes))
	binary.BigEndian.PutUint32(head[len(head)-batchHeadBytes-4:], uint32(batchHeadBytes+recordsBytes))
	return head
}

func (k *kafkaLoad) produceLean(c leanConn, head, records []byte) error {
	batch, response := head[len(head)-batchHeadBytes:], kmsg.ProduceResponse{Version: leanVersion}
	for sent := 0; ; sent++ {
		if sent >= k.inFlight {
			if err := c.read(&response, func() error { return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode) }); err != nil {
				return err
			}
			k.acknowledged.Add(int64(k.batchRecords))
		}
		binary.BigEndian.PutUint32(batch[batchSequenceAt:], uint32(sent*k.batchRecords))
		binary.BigEndian.PutUint32(batch[batchChecksumAt:], crc32.Update(crc32.Checksum(batch[batchChecksumAt+4:], castagnoli), castagnoli, records))
		if _, err := (&net.Buffers{head, records}).WriteTo(c.Conn); err != nil {
			return err
		}
	}
}

func (k *kafkaLoad) consumeLean(ctx context.Context, partition int32) error {
	c, err := dialLean(ctx, k.address)
	asked := []kmsg.FetchRequestTopicPartition{{Partition: partition, PartitionMaxBytes: 1 << 20}}
	request := &kmsg.FetchRequest{
		Version: leanVersion, ReplicaID: -1, MaxWaitMillis: 500, MinBytes: 1, MaxBytes: 50 << 20, SessionEpoch: -1,
		Topics: []kmsg.FetchRequestTopic{{Topic: k.topic, Partitions: asked}},
	}
	response := kmsg.FetchResponse{Version: leanVersion}
	for err == nil {
		if _, err = c.Write(frameOf(request)); err == nil {
			err = c.read(&response, func() error { return k.take(&response.Topics[0].Partitions[0], &asked[0].FetchOffset) })
		}
	}
	return err
}

func (k *kafkaLoad) take(p *kmsg.FetchResponseTopicPartition, next *int64) error {
	for data := p.RecordBatches; len(data) > 0; {
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(data); err != nil {
			return err
		}
		size := 12 + int(batch.Length)
		if batch.FirstOffset != *next || uint32(batch.CRC) != crc32.Checksum(data[batchChecksumAt+4:size], castagnoli) {
			return fmt.Errorf("the batch at %d is damaged, or came in place of %d", batch.FirstOffset, *next)
		}
		data, *next = data[size:], *next+int64(batch.NumRecords)
		k.received.Add(int64(batch.NumRecords))
	}
	return kerr.ErrorForCode(p.ErrorCode)
}
