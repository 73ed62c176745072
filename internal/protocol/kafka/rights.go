package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
)

// rights remembers what the user may do, since a permission is a pattern to match.
type rights struct {
	generation uint64
	known      map[right]error
}

type right struct {
	op    auth.Op
	topic string
}

// may asks for the right over the queue of a topic's name.
func (c *conn) may(op auth.Op, topic string) error {
	const maxRemembered, maxNameBytes = 4096, 255
	r := &c.rights
	if generation := c.client.RightsGeneration(); r.known == nil || generation != r.generation || len(r.known) >= maxRemembered {
		r.generation, r.known = generation, map[right]error{}
	}
	err, known := r.known[right{op, topic}]
	if !known {
		if err = c.client.MayUseStream(op, topic); len(topic) <= maxNameBytes {
			r.known[right{op, topic}] = err
		}
	}
	return err
}

// maySee asks for any right.
func (c *conn) maySee(topic string) error {
	if c.may(auth.Write, topic) == nil || c.may(auth.Configure, topic) == nil {
		return nil
	}
	return c.may(auth.Read, topic)
}

// topic returns a stream, if allowed is nil, so that a refusal does not tell whether it exists.
func (c *conn) topic(name string, allowed error) (*stream.Stream, error) {
	if allowed != nil {
		return nil, allowed
	} else if s := c.client.VHost().Stream(name); s != nil {
		return s, nil
	}
	return nil, refuse(kerr.UnknownTopicOrPartition, "there is no topic %.255q", name)
}

// partitions returns what finds the partitions of a topic, which is looked up once.
func (c *conn) partitions(name string, allowed error) func(int32) (*stream.Partition, error) {
	s, err := c.topic(name, allowed)
	return func(index int32) (*stream.Partition, error) {
		if err != nil {
			return nil, err
		} else if p := s.Partition(index); p != nil {
			return p, nil
		}
		return nil, kerr.UnknownTopicOrPartition
	}
}

// mayUseGroup asks for the right to read some topic in which the group has offsets, since a group has no rights of its own.
// To ask for all would lock an application out for a topic that it has given up.
func (c *conn) mayUseGroup(name string) error {
	if len(name) > stream.MaxNameBytes {
		return kerr.InvalidGroupID
	}
	if topics := c.space.StreamsOf(groupID(name)); len(topics) > 0 && !slices.ContainsFunc(topics, c.reads) {
		return kerr.GroupAuthorizationFailed
	}
	return nil
}

func (c *conn) mayDeleteGroup(name string) error {
	if slices.ContainsFunc(c.space.StreamsOf(groupID(name)), func(topic string) bool { return !c.reads(topic) }) {
		return kerr.GroupAuthorizationFailed
	}
	return nil
}

func (c *conn) reads(topic string) bool { return c.may(auth.Read, topic) == nil }

func operations(ops ...kmsg.ACLOperation) (bits int32) {
	for _, op := range ops {
		bits |= 1 << op
	}
	return bits
}

var (
	clusterOperations = operations(kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationIdempotentWrite)
	groupOperations   = operations(kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationDelete)
	topicOperations   = map[auth.Op]int32{
		auth.Read: operations(kmsg.ACLOperationRead), auth.Write: operations(kmsg.ACLOperationWrite),
		auth.Configure: operations(kmsg.ACLOperationCreate, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs),
	}
)

// operationsOn gives the user's rights over a topic that it may see, in the terms of Kafka's access lists.
func (c *conn) operationsOn(topic string) int32 {
	bits := operations(kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs)
	for op, granted := range topicOperations {
		if c.may(op, topic) == nil {
			bits |= granted
		}
	}
	return bits
}
