package kafka

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/kafka/group"
)

// transactionCode tells a fenced producer so in the words that its request's version has for that.
func transactionCode(err error, knowsFenced bool) int16 {
	if knowsFenced && errors.Is(err, stream.ErrFenced) {
		return kerr.ProducerFenced.Code
	}
	return coordinatorCode(err)
}

func (c *conn) initProducer(request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse) {
	if request.TransactionalID == nil {
		response.ProducerID = c.space.Logs().NewProducer()
		return
	}
	holder, timeout := stream.Holder{Name: *request.TransactionalID, ID: request.ProducerID, Epoch: request.ProducerEpoch}, int64(request.TransactionTimeoutMillis)
	var err error
	switch {
	case holder.Name == "":
		err = kerr.InvalidRequest
	case timeout <= 0 || timeout > stream.MaxTransactionTimeout.Milliseconds():
		err = kerr.InvalidTransactionTimeout
	default:
		err = c.transact(holder, func(w *stream.Write) (err error) {
			holder, err = w.InitProducer(c.space, holder, timeout)
			return err
		})
	}
	if response.ErrorCode, response.ProducerEpoch = transactionCode(err, request.Version >= 4), -1; err == nil {
		response.ProducerID, response.ProducerEpoch = holder.ID, holder.Epoch
	}
}

// mayHold keeps a user from a transactional id whose topic it may not write to. Any reader can learn a producer's id and epoch.
func (c *conn) mayHold(w *stream.Write, h stream.Holder) error {
	topic, err := w.LastStream(c.space, h.Name)
	if topic != "" && c.may(auth.Write, topic) != nil {
		return kerr.TransactionalIDAuthorizationFailed
	}
	return err
}

func (c *conn) transact(h stream.Holder, f func(*stream.Write) error) error {
	return c.space.Logs().Do(func(w *stream.Write) error {
		if err := c.mayHold(w, h); err != nil {
			return err
		}
		return f(w)
	})
}

// addPartitions adds all or none.
func (c *conn) addPartitions(request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse) {
	var partitions []*stream.Partition
	var failure error
	for _, t := range request.Topics {
		find, answers := c.partitions(t.Topic, c.may(auth.Write, t.Topic)), kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			p, err := find(index)
			if partitions = append(partitions, p); err != nil {
				failure = kerr.OperationNotAttempted
			}
			answers.Partitions = append(answers.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: code(err)})
		}
		response.Topics = append(response.Topics, answers)
	}
	if failure == nil {
		holder := stream.Holder{Name: request.TransactionalID, ID: request.ProducerID, Epoch: request.ProducerEpoch}
		failure = c.transact(holder, func(w *stream.Write) error { return w.AddPartitions(c.space, holder, partitions) })
	}
	for _, t := range response.Topics {
		for i := range t.Partitions {
			t.Partitions[i].ErrorCode = cmp.Or(t.Partitions[i].ErrorCode, transactionCode(failure, request.Version >= 2))
		}
	}
}

func (c *conn) addGroup(request *kmsg.AddOffsetsToTxnRequest, response *kmsg.AddOffsetsToTxnResponse) {
	holder, err := stream.Holder{Name: request.TransactionalID, ID: request.ProducerID, Epoch: request.ProducerEpoch}, c.mayUseGroup(request.Group)
	if err == nil {
		err = c.transact(holder, func(w *stream.Write) error { return w.AddGroup(c.space, holder, groupID(request.Group)) })
	}
	response.ErrorCode = transactionCode(err, request.Version >= 2)
}

func (c *conn) addOffsets(request *kmsg.TxnOffsetCommitRequest, response *kmsg.TxnOffsetCommitResponse) {
	var all changes
	for _, t := range request.Topics {
		add, answers := all.in(c, t.Topic), make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, sent := range t.Partitions {
			answers[i].Partition = sent.Partition
			add(sent.Partition, stream.Offset{Offset: sent.Offset, Epoch: sent.LeaderEpoch, Note: textOf(sent.Metadata)}, &answers[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, Partitions: answers})
	}
	holder := stream.Holder{Name: request.TransactionalID, ID: request.ProducerID, Epoch: request.ProducerEpoch}
	who := group.Who{ID: request.MemberID, InstanceID: textOf(request.InstanceID), Generation: request.Generation}
	_ = c.changeOffsets(request.Group, all, func(g *group.Group, now time.Time) error { return g.MayCommit(now, who, true) },
		func(w *stream.Write, one change) error {
			if err := c.mayHold(w, holder); err != nil {
				return err
			}
			return w.AddOffset(holder, groupID(request.Group), one.Partition, one.Offset)
		}) // Each partition has been told.
}

func (c *conn) endTransaction(request *kmsg.EndTxnRequest, response *kmsg.EndTxnResponse) {
	holder := stream.Holder{Name: request.TransactionalID, ID: request.ProducerID, Epoch: request.ProducerEpoch}
	err := c.transact(holder, func(w *stream.Write) error { return w.End(c.space, holder, request.Commit) })
	response.ErrorCode = transactionCode(err, request.Version >= 2)
}
