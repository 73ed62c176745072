package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
)

// What a client may ask for in place of a time.
const (
	latest   = -1
	earliest = -2
)

func (c *conn) listOffsets(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse) {
	committed, seen := request.IsolationLevel == readCommitted, map[*stream.Partition]bool{}
	for _, t := range request.Topics {
		find, answers := c.partitions(t.Topic, c.maySee(t.Topic)), kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			a := kmsg.NewListOffsetsResponseTopicPartition()
			p, err := find(asked.Partition)
			switch {
			case err != nil:
			case seen[p] || asked.Timestamp < earliest:
				err = kerr.InvalidRequest
			case asked.Timestamp == latest:
				a.Offset = p.Bounds().Until(committed)
			case asked.Timestamp == earliest:
				a.Offset = p.Bounds().Start
			default:
				a.Offset, a.Timestamp, err = p.OffsetAt(asked.Timestamp, committed)
			}
			if a.Partition, a.ErrorCode, seen[p] = asked.Partition, code(err), true; a.Offset >= 0 {
				a.LeaderEpoch = leaderEpoch
			}
			answers.Partitions = append(answers.Partitions, a)
		}
		response.Topics = append(response.Topics, answers)
	}
}

// offsetForEpoch tells a client that the log was not cut.
func (c *conn) offsetForEpoch(request *kmsg.OffsetForLeaderEpochRequest, response *kmsg.OffsetForLeaderEpochResponse) {
	for _, t := range request.Topics {
		find, answers := c.partitions(t.Topic, c.maySee(t.Topic)), kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			a := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			p, err := find(asked.Partition)
			if a.Partition, a.ErrorCode = asked.Partition, code(err); err == nil && asked.LeaderEpoch >= 0 {
				a.LeaderEpoch, a.EndOffset = leaderEpoch, p.Bounds().End
			}
			answers.Partitions = append(answers.Partitions, a)
		}
		response.Topics = append(response.Topics, answers)
	}
}

func (c *conn) deleteRecords(request *kmsg.DeleteRecordsRequest, response *kmsg.DeleteRecordsResponse) {
	for _, t := range request.Topics {
		find, answers := c.partitions(t.Topic, c.may(auth.Configure, t.Topic)), kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			a := kmsg.DeleteRecordsResponseTopicPartition{Partition: asked.Partition, LowWatermark: -1}
			p, err := find(asked.Partition)
			switch {
			case err != nil:
			case !p.Stream().Deletes():
				err = kerr.PolicyViolation
			case asked.Offset == latest:
				err = p.DeleteBefore(p.Bounds().End)
			default:
				err = p.DeleteBefore(asked.Offset)
			}
			if a.ErrorCode = code(err); err == nil {
				a.LowWatermark = p.Bounds().Start
			}
			answers.Partitions = append(answers.Partitions, a)
		}
		response.Topics = append(response.Topics, answers)
	}
}
