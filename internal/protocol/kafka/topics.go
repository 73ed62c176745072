package kafka

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
)

const byDefault = -1

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func checkTopicName(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return refuse(kerr.InvalidTopicException, "%.255q is not a topic's name, which has 1 to 249 letters, digits, dots, underscores and hyphens", name)
	}
	return nil
}

// configOver returns settings laid over those that every new topic gets.
func (c *conn) configOver(own stream.Config) stream.Config {
	config := stream.Config{}
	maps.Copy(config, c.server.opts.Defaults)
	maps.Copy(config, own)
	return config
}

// repeated returns what says whether a request has several items of a name.
func repeated[Item any](items []Item, name func(Item) string) func(string) error {
	counts := map[string]int{}
	for _, item := range items {
		counts[name(item)]++
	}
	return func(name string) error {
		if counts[name] > 1 {
			return refuse(kerr.InvalidRequest, "the request names %.255q more than once", name)
		}
		return nil
	}
}

func (c *conn) createTopics(request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse) {
	all := c.cluster()
	once := repeated(request.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	for _, t := range request.Topics {
		a, config := kmsg.NewCreateTopicsResponseTopic(), c.configOver(nil)
		partitions, err := all.checkLayout(&t, c.server.opts.Partitions)
		for _, setting := range t.Configs {
			err = cmp.Or(err, set(config, setting.Name, setting.Value))
		}
		if err = cmp.Or(c.Ctx.Err(), once(t.Topic), checkTopicName(t.Topic), err); err == nil {
			err = c.client.CreateStream(t.Topic, partitions, config, request.ValidateOnly)
		}
		a.Topic = t.Topic
		if a.ErrorCode, a.ErrorMessage = explain(err); err == nil {
			a.NumPartitions, a.ReplicationFactor = int32(partitions), int16(len(all.replicas))
			for _, d := range describeConfig(config, nil, false) {
				a.Configs = append(a.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: d.Name, Value: d.Value, Source: int8(d.Source)})
			}
			if s := c.client.VHost().Stream(t.Topic); s != nil {
				a.TopicID = topicID(s)
			}
		}
		response.Topics = append(response.Topics, a)
	}
}

// checkLayout returns the number of partitions. Every node holds them all, so any number of replicas up to that is met.
func (all *cluster) checkLayout(t *kmsg.CreateTopicsRequestTopic, usual int) (partitions int, err error) {
	if len(t.ReplicaAssignment) > 0 {
		if t.NumPartitions != byDefault || t.ReplicationFactor != byDefault {
			return 0, refuse(kerr.InvalidRequest, "a replica assignment cannot go with a number of partitions or a replication factor")
		}
		listed := make([]bool, len(t.ReplicaAssignment))
		for _, a := range t.ReplicaAssignment {
			if a.Partition < 0 || int(a.Partition) >= len(listed) || listed[a.Partition] {
				return 0, refuse(kerr.InvalidReplicaAssignment, "the partitions must be numbered from 0, each once")
			}
			listed[a.Partition], err = true, cmp.Or(err, all.checkReplicas(a.Replicas))
		}
		return len(listed), err
	}
	if n := int(t.ReplicationFactor); n != byDefault && (n < 1 || n > len(all.replicas)) {
		return 0, refuse(kerr.InvalidReplicationFactor, "the replication factor is %d, and the number of nodes is %d; only a cell has more than one", n, len(all.replicas))
	} else if t.NumPartitions == byDefault {
		return usual, nil
	}
	return int(t.NumPartitions), nil
}

func (all *cluster) checkReplicas(ids []int32) error {
	if len(ids) == 0 || slices.ContainsFunc(ids, func(id int32) bool { return !slices.Contains(all.replicas, id) }) {
		return refuse(kerr.InvalidReplicaAssignment, "a partition's replicas must be among the nodes %v", all.replicas)
	}
	return nil
}

func (c *conn) createPartitions(request *kmsg.CreatePartitionsRequest, response *kmsg.CreatePartitionsResponse) {
	all := c.cluster()
	once := repeated(request.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	for _, t := range request.Topics {
		s, err := c.topic(t.Topic, cmp.Or(once(t.Topic), c.may(auth.Configure, t.Topic)))
		if err == nil {
			err = c.space.Logs().CheckPartitions(len(s.Partitions()), int(t.Count))
		}
		if err == nil && len(t.Assignment) > 0 && len(t.Assignment) != int(t.Count)-len(s.Partitions()) {
			err = refuse(kerr.InvalidReplicaAssignment, "the assignment must list each new partition")
		}
		for _, a := range t.Assignment {
			err = cmp.Or(err, all.checkReplicas(a.Replicas))
		}
		if err == nil && !request.ValidateOnly {
			err = s.Grow(int(t.Count))
		}
		a := kmsg.CreatePartitionsResponseTopic{Topic: t.Topic}
		a.ErrorCode, a.ErrorMessage = explain(err)
		response.Topics = append(response.Topics, a)
	}
}

func (c *conn) deleteTopics(request *kmsg.DeleteTopicsRequest, response *kmsg.DeleteTopicsResponse) {
	for _, name := range request.TopicNames {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	var names map[[16]byte]string
	for _, t := range request.Topics {
		a := kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		if t.Topic == nil {
			if names == nil {
				names = c.topicsByID()
			}
			a.Topic = orNull(names[t.TopicID])
		}
		s, err := c.topic(textOf(a.Topic), c.may(auth.Configure, textOf(a.Topic)))
		if a.Topic == nil {
			err = refuse(kerr.UnknownTopicID, "no topic has that id")
		} else if err == nil {
			a.TopicID, err = topicID(s), c.client.DeleteStream(s)
		}
		a.ErrorCode, a.ErrorMessage = explain(err)
		response.Topics = append(response.Topics, a)
	}
}
