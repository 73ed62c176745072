package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/store"
)

// MaxExpandedBytes bounds what the compressed batches of one request expand to together.
const MaxExpandedBytes = 4 * records.MaxExpandedBytes

// requestBytes is about what a request costs while it waits, apart from its records.
const requestBytes = 1 << 10

var (
	commits = sync.Pool{New: func() any { return new(store.Batch) }}

	errEnding = errors.New("the connection is ending, and nothing more from it is stored")
)

// arrival is a checked batch, and its place in the response.
type arrival struct {
	partition *stream.Partition
	batch     records.Batch
	answer    *kmsg.ProduceResponseTopicPartition
}

func fail(answer *kmsg.ProduceResponseTopicPartition, err error) {
	answer.ErrorCode, answer.ErrorMessage = explain(err)
	answer.BaseOffset, answer.LogAppendTime = -1, -1
	if some, ok := errors.AsType[*records.FaultsError](err); ok {
		for _, index := range some.Indexes {
			answer.ErrorRecords = append(answer.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: index})
		}
	}
}

// produce does not wait for the disk. Every request goes through the store, even
// one with nothing to write, and so the responses keep their order.
func (c *conn) produce(correlation int32, request *kmsg.ProduceRequest) error {
	if c.Out.Full() {
		if err := c.Out.Wait(); err != nil {
			return err
		}
	}
	response := request.ResponseKind().(*kmsg.ProduceResponse)
	refused := c.admitProduce(request)
	arrivals, bytes := c.checkBatches(request, response, refused)
	weight := min(int64(bytes+requestBytes*(1+len(arrivals))), maxUnsavedBytes)
	if err := c.server.unsaved.Acquire(c.Ctx, weight); err != nil {
		return err
	}
	ops, silent := commits.Get().(*store.Batch), request.Acks == 0
	c.producing.Add(1)
	w := c.space.Logs().Begin(ops)
	// What follows a failed request must not overtake it. Its failure ends the connection before it stops counting.
	if behind := c.unsaved.Add(1) > 1 && w.Era() != c.era; behind || c.Ctx.Err() != nil {
		for _, a := range arrivals {
			fail(a.answer, errEnding)
		}
		arrivals = nil
		c.Abort(errEnding)
	}
	c.era = w.Era()
	for i := range arrivals {
		a := &arrivals[i]
		offset, err := w.Append(a.partition, a.batch)
		if a.answer.BaseOffset = offset; err != nil {
			fail(a.answer, err)
		} else if !w.Repeated() {
			c.client.Appends(w, stream.Span{Partition: a.partition, From: offset, To: offset + a.batch.Span()})
		}
		a.batch = nil
	}
	w.Commit(func(err error) {
		ops.Reset()
		commits.Put(ops)
		c.server.unsaved.Release(weight)
		c.produced(correlation, response, arrivals, silent, err)
		c.unsaved.Add(-1)
		c.producing.Done()
	})
	if errors.Is(refused, kerr.RequestTimedOut) { // The client will send it again, and what it has sent since must not come first.
		c.producing.Wait()
		return refused
	}
	return nil
}

// produced runs on the store's goroutine.
func (c *conn) produced(correlation int32, response *kmsg.ProduceResponse, arrivals []arrival, silent bool, failure error) {
	if failure != nil {
		c.Abort(fmt.Errorf("records could not be stored: %w", failure))
	}
	if errors.Is(failure, store.ErrClosed) { // Nobody knows whether they were.
		return
	}
	for _, a := range arrivals {
		if a.answer.LogStartOffset = a.partition.Bounds().Start; failure != nil {
			fail(a.answer, failure)
		} else if a.partition.Stream().Deleted() {
			fail(a.answer, stream.ErrGone)
		}
	}
	if !silent {
		c.Out.End(appendResponse(c.Out.Begin(requestBytes), correlation, response))
		c.Out.Flush()
		return
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 { // Closing is the only way to tell such a client.
				c.Abort(fmt.Errorf("records for topic %.255q, sent with acks=0, are refused: %s", t.Topic, *p.ErrorMessage))
			}
		}
	}
}

// checkBatches lays out the response, and answers what cannot be stored.
func (c *conn) checkBatches(request *kmsg.ProduceRequest, response *kmsg.ProduceResponse, refused error) (arrivals []arrival, bytes int) {
	budget := MaxExpandedBytes
	response.Topics = make([]kmsg.ProduceResponseTopic, len(request.Topics))
	for i, t := range request.Topics {
		find := c.partitions(t.Topic, cmp.Or(refused, c.may(auth.Write, t.Topic)))
		response.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))}
		var rules *records.Rules
		for j, sent := range t.Partitions {
			answer := &response.Topics[i].Partitions[j]
			answer.Default()
			answer.Partition = sent.Partition
			p, err := find(sent.Partition)
			if err != nil {
				fail(answer, err)
				continue
			}
			if rules == nil {
				rules = new(p.Stream().Rules())
				rules.MaxBytes, rules.MaxRecordBytes = min(rules.MaxBytes, c.server.opts.MaxMessageBytes), c.server.opts.MaxMessageBytes
			}
			batch, err := records.Check(sent.Records, *rules, &budget)
			if err != nil {
				fail(answer, err)
				continue
			}
			answer.LogAppendTime = cmp.Or(rules.Stamp, -1)
			arrivals, bytes = append(arrivals, arrival{p, batch, answer}), bytes+len(batch)
		}
	}
	return arrivals, bytes
}

// admitProduce returns why all of a request is refused. It waits out an alarm for as long as the request allows.
func (c *conn) admitProduce(request *kmsg.ProduceRequest) error {
	if request.Version < 3 {
		return refuse(kerr.UnsupportedVersion, "Produce is served from version 3, of Kafka 0.11")
	} else if request.Acks < -1 || request.Acks > 1 {
		return refuse(kerr.InvalidRequiredAcks, "acks is %d, not 0, 1 or -1", request.Acks)
	}
	var timeout <-chan time.Time
	for block := c.client.Blocked(); block != nil; block = c.client.Blocked() {
		if timeout == nil && request.Acks != 0 {
			timeout = time.After(time.Duration(request.TimeoutMillis) * time.Millisecond)
		}
		select {
		case <-block.Lifted:
		case <-timeout:
			return refuse(kerr.RequestTimedOut, "nothing was stored, as the broker is %s", block.Reason)
		case <-c.Ctx.Done():
			return c.Ctx.Err()
		}
	}
	return nil
}
