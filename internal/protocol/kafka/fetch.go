package kafka

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
)

// The limits on a fetch. Its first batch is served whole, whatever its size.
const (
	MaxFetchBytes = 8 << 20
	MaxFetchWait  = 5 * time.Minute

	// While clients have this much yet to take, fetches are cut to crowdedFetchBytes.
	maxUnsentBytes    = 128 << 20
	crowdedFetchBytes = 128 << 10
)

const readCommitted = 1

// fetching is one request, which may be read several times before it is answered.
type fetching struct {
	*conn
	request *kmsg.FetchRequest
	wanted  []wanted
	records *[]byte
	enough  bool // Waiting would bring no more, or there is an error to tell.
}

// wanted is one partition of a fetch.
type wanted struct {
	partition *stream.Partition
	asked     *kmsg.FetchRequestTopicPartition
	answer    *kmsg.FetchResponseTopicPartition

	start, end int   // Of its batches in records.
	next       int64 // The offset after them.
	until      int64 // How far it could be read.
	bytes      int64 // Its size then, if the fetch waits for more than one byte.
}

func (c *conn) fetch(correlation int32, request *kmsg.FetchRequest) error {
	response := request.ResponseKind().(*kmsg.FetchResponse)
	if request.SessionID != 0 { // None was ever given out.
		response.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return c.respond(correlation, response)
	}
	f := fetching{conn: c, request: request}
	f.lay(response)
	defer func() { giveBack(f.records) }()
	if f.read(); !f.satisfied(0) && request.MaxWaitMillis > 0 {
		f.wait(min(time.Duration(request.MaxWaitMillis)*time.Millisecond, MaxFetchWait))
	}
	for _, w := range f.wanted {
		if w.end > w.start {
			w.answer.RecordBatches = (*f.records)[w.start:w.end]
			c.client.Fetched(stream.Span{Partition: w.partition, From: w.asked.FetchOffset, To: w.next})
		}
	}
	c.server.unsent.Add(int64(f.size()))
	defer c.server.unsent.Add(-int64(f.size()))
	return c.respond(correlation, response)
}

func (f *fetching) lay(response *kmsg.FetchResponse) {
	response.Topics = make([]kmsg.FetchResponseTopic, len(f.request.Topics))
	for i, t := range f.request.Topics {
		find := f.partitions(t.Topic, f.may(auth.Read, t.Topic))
		response.Topics[i] = kmsg.FetchResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.FetchResponseTopicPartition, len(t.Partitions))}
		for j := range t.Partitions {
			asked, answer := &t.Partitions[j], &response.Topics[i].Partitions[j]
			answer.Default()
			answer.Partition, answer.HighWatermark, answer.PreferredReadReplica, answer.RecordBatches = asked.Partition, -1, -1, []byte{}
			if p, err := find(asked.Partition); err != nil {
				answer.ErrorCode, f.enough = code(err), true
			} else {
				f.wanted = append(f.wanted, wanted{partition: p, asked: asked, answer: answer})
			}
		}
	}
}

func (f *fetching) size() int {
	if f.records == nil {
		return 0
	}
	return len(*f.records)
}

func (f *fetching) satisfied(moreBytes int64) bool {
	return f.enough || int64(f.size())+moreBytes >= int64(f.request.MinBytes)
}

func (f *fetching) committed() bool { return f.request.IsolationLevel == readCommitted }

func (f *fetching) read() {
	limit := min(int(f.request.MaxBytes), MaxFetchBytes)
	if f.server.unsent.Load() > maxUnsentBytes {
		limit = min(limit, crowdedFetchBytes)
	}
	giveBack(f.records)
	f.records = borrow()
	for i := range f.wanted {
		w, room := &f.wanted[i], limit-f.size()
		if f.request.MinBytes > 1 {
			w.bytes = w.partition.Bytes()
		}
		var found stream.Fetched
		var err error
		w.start = f.size()
		*f.records, found, err = w.partition.Fetch(*f.records, stream.Request{
			Offset: w.asked.FetchOffset, MaxBytes: min(room, int(w.asked.PartitionMaxBytes)), Whole: w.start == 0, Committed: f.committed(),
		})
		w.end, w.next, w.until = f.size(), found.Next, found.Until(f.committed())
		f.enough = f.enough || err != nil || found.Next < w.until && w.end > w.start
		f.answer(w, &found, err)
	}
	if f.size() == 0 { // An idle consumer holds no buffer.
		giveBack(f.records)
		f.records = nil
	}
}

func (f *fetching) answer(w *wanted, found *stream.Fetched, err error) {
	a := w.answer
	a.ErrorCode, a.HighWatermark, a.LastStableOffset, a.LogStartOffset = code(err), found.End, found.Stable, found.Start
	if err != nil && !errors.Is(err, stream.ErrOutOfRange) && !errors.Is(err, stream.ErrGone) {
		f.warn("records cannot be read", "topic", w.partition.Stream().Name(), "partition", a.Partition, "offset", w.asked.FetchOffset, "error", err)
	}
	if f.committed() {
		a.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(found.Aborted))
		for i, t := range found.Aborted {
			a.AbortedTransactions[i].ProducerID, a.AbortedTransactions[i].FirstOffset = t.Producer, t.First
		}
	}
}

// wait reads again only once there may be enough, and at the end.
func (f *fetching) wait(longest time.Duration) {
	timeout := time.NewTimer(longest)
	defer timeout.Stop()
	for _, w := range f.wanted {
		w.partition.Watch(f.wake)
	}
	defer func() {
		for _, w := range f.wanted {
			w.partition.Unwatch(f.wake)
		}
	}()
	for late := false; ; {
		if changed, moreBytes := f.changes(); changed && (late || f.satisfied(moreBytes)) {
			f.read()
		}
		if late || f.satisfied(0) {
			return
		}
		select {
		case <-f.wake:
		case <-timeout.C:
			late = true
		case <-f.Ctx.Done():
			return
		}
	}
}

func (f *fetching) changes() (changed bool, moreBytes int64) {
	for _, w := range f.wanted {
		if w.partition.Stream().Deleted() {
			return true, int64(f.request.MinBytes)
		} else if w.partition.Bounds().Until(f.committed()) == w.until {
			continue
		}
		if changed, moreBytes = true, moreBytes+1; f.request.MinBytes > 1 {
			moreBytes += max(0, w.partition.Bytes()-w.bytes)
		}
	}
	return changed, moreBytes
}
