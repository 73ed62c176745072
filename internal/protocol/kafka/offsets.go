package kafka

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/kafka/group"
	"github.com/weftmq/weft/internal/store"
)

// change is one partition of a request about a group's offsets, and where its outcome goes.
type change struct {
	stream.Position
	outcome *int16
}

// changes gathers those that pass the first checks, and answers the rest.
type changes []change

// in returns what adds a change in one of a topic's partitions.
func (all *changes) in(c *conn, topic string) func(partition int32, o stream.Offset, outcome *int16) {
	find := c.partitions(topic, c.may(auth.Read, topic))
	return func(partition int32, o stream.Offset, outcome *int16) {
		p, err := find(partition)
		if err == nil && len(o.Note) > stream.MaxNoteBytes {
			err = kerr.OffsetMetadataTooLarge
		}
		if *outcome = coordinatorCode(err); err == nil {
			*all = append(*all, change{stream.Position{Partition: p, Offset: o}, outcome})
		}
	}
}

// changeOffsets stages changes under the group's lock, so that no rebalance comes between the check and the write.
func (c *conn) changeOffsets(name string, all changes, check func(*group.Group, time.Time) error, apply func(*stream.Write, change) error) error {
	done, err := make(chan error, 1), c.mayUseGroup(name)
	if err == nil {
		c.inGroup(name, func(g *group.Group, now time.Time) {
			if err := check(g, now); err != nil {
				done <- err
				return
			}
			w := c.space.Logs().Begin(new(store.Batch))
			for _, one := range all {
				*one.outcome = coordinatorCode(apply(w, one))
			}
			w.Commit(func(err error) { done <- err })
		})
		err = <-done
	}
	for _, one := range all {
		*one.outcome = cmp.Or(coordinatorCode(err), *one.outcome)
	}
	return err
}

func (c *conn) commitOffsets(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse) {
	var all changes
	for _, t := range request.Topics {
		add, answers := all.in(c, t.Topic), make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, sent := range t.Partitions {
			answers[i].Partition = sent.Partition
			add(sent.Partition, stream.Offset{Offset: sent.Offset, Epoch: sent.LeaderEpoch, Note: textOf(sent.Metadata)}, &answers[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.Topic, Partitions: answers})
	}
	who := group.Who{ID: request.MemberID, InstanceID: textOf(request.InstanceID), Generation: request.Generation}
	_ = c.changeOffsets(request.Group, all, func(g *group.Group, now time.Time) error { return g.MayCommit(now, who, false) },
		func(w *stream.Write, one change) error {
			return w.CommitOffset(groupID(request.Group), one.Partition, one.Offset)
		}) // Each partition has been told.
}

func (c *conn) deleteOffsets(request *kmsg.OffsetDeleteRequest, response *kmsg.OffsetDeleteResponse) {
	var all changes
	for _, t := range request.Topics {
		add, answers := all.in(c, t.Topic), make([]kmsg.OffsetDeleteResponseTopicPartition, len(t.Partitions))
		for i, sent := range t.Partitions {
			answers[i].Partition = sent.Partition
			add(sent.Partition, stream.Offset{}, &answers[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.OffsetDeleteResponseTopic{Topic: t.Topic, Partitions: answers})
	}
	id, subscribed := groupID(request.Group), map[string]bool{}
	response.ErrorCode = coordinatorCode(c.changeOffsets(request.Group, all, func(g *group.Group, _ time.Time) error {
		if _, exists := c.space.State(id); !exists {
			return stream.ErrNoGroup
		} else if g.State != group.Empty && g.ProtocolType != "consumer" {
			return stream.ErrGroupInUse
		}
		for _, m := range g.Members() {
			for _, topic := range m.Topics {
				subscribed[topic] = true
			}
		}
		return nil
	}, func(w *stream.Write, one change) error {
		if subscribed[one.Partition.Stream().Name()] {
			return kerr.GroupSubscribedToTopic
		}
		w.DeleteOffset(id, one.Partition)
		return nil
	}))
}

func (c *conn) fetchOffsets(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse) {
	id := groupID(request.Group)
	var unsettled map[*stream.Partition]bool
	var failure error
	if request.RequireStable {
		failure = c.space.Logs().Do(func(w *stream.Write) (err error) {
			unsettled, err = w.Unsettled(c.space, id)
			return err
		})
	}
	if response.ErrorCode = coordinatorCode(failure); request.Topics == nil {
		request.Topics = c.committedTopics(id)
	}
	seen := map[*stream.Partition]bool{}
	for _, t := range request.Topics {
		allowed := c.maySee(t.Topic)
		find, answers := c.partitions(t.Topic, allowed), kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			a := kmsg.OffsetFetchResponseTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: coordinatorCode(cmp.Or(failure, allowed))}
			switch p, _ := find(index); { // One that does not exist has no offset, and that is no error.
			case p == nil || failure != nil:
			case seen[p]:
				continue
			case unsettled[p]:
				a.ErrorCode = kerr.UnstableOffsetCommit.Code
			default:
				if o, found := p.Committed(id); found {
					a.Offset, a.LeaderEpoch, a.Metadata, seen[p] = o.Offset, o.Epoch, &o.Note, true
				}
			}
			answers.Partitions = append(answers.Partitions, a)
		}
		response.Topics = append(response.Topics, answers)
	}
}

// committedTopics returns the partitions in which a group has offsets, as far as the user may see them.
func (c *conn) committedTopics(id stream.GroupID) (topics []kmsg.OffsetFetchRequestTopic) {
	g, _ := c.space.Group(id)
	for _, at := range g.Positions {
		if name := at.Partition.Stream().Name(); len(topics) == 0 || topics[len(topics)-1].Topic != name {
			topics = append(topics, kmsg.OffsetFetchRequestTopic{Topic: name})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, at.Partition.Index())
	}
	return slices.DeleteFunc(topics, func(t kmsg.OffsetFetchRequestTopic) bool { return c.maySee(t.Topic) != nil })
}
