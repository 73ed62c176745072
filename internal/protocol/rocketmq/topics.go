package rocketmq

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

const (
	retryPrefix = "%RETRY%"
	deadPrefix  = "%DLQ%"
	replySuffix = "_REPLY_TOPIC"
	// templateTopic has the route that a producer takes for a topic that does not exist yet.
	templateTopic  = "TBW102"
	templateQueues = 8

	// MaxGroupBytes leaves room for the name of the group's retry topic.
	MaxGroupBytes = wire.MaxTopicBytes - len(retryPrefix)
)

var legalName = regexp.MustCompile(`^[%|a-zA-Z0-9_-]+$`)

func checkName(kind, name string, maxBytes int) error {
	if len(name) > maxBytes || !legalName.MatchString(name) {
		return refuse(wire.Failed, "%.255q cannot name a %s, which takes 1 to %d letters, digits and characters of %%|_-", name, kind, maxBytes)
	}
	return nil
}

func checkGroupName(name string) error { return checkName("group", name, MaxGroupBytes) }

func groupID(name string) stream.GroupID { return stream.GroupID{Protocol: "rocketmq", Name: name} }

func isRetryTopicOf(group, topic string) bool {
	name, isRetry := strings.CutPrefix(topic, retryPrefix)
	return isRetry && name == group
}

func noTopic(name string) error { return refuse(wire.NoTopic, "there is no topic %.255q", name) }

// topic returns a stream, if allowed is nil.
func (s *session) topic(name string, allowed error) (*stream.Stream, error) {
	if allowed != nil {
		return nil, allowed
	} else if found := s.client.VHost().Stream(name); found != nil && len(name) <= wire.MaxTopicBytes {
		return found, nil
	}
	return nil, noTopic(name)
}

// queue returns a partition, if allowed is nil.
func (s *session) queue(topic string, id int64, allowed error) (*stream.Partition, error) {
	found, err := s.topic(topic, allowed)
	if err != nil {
		return nil, err
	}
	return queueOf(found, id)
}

func queueOf(topic *stream.Stream, id int64) (*stream.Partition, error) {
	all := topic.Partitions()
	if id < 0 || id >= int64(len(all)) {
		return nil, refuse(wire.Failed, "topic %s has no queue %d, as it has %d", topic.Name(), id, len(all))
	}
	return all[id], nil
}

// create makes a topic unless it exists, and returns it.
func (s *Server) create(by *broker.Client, name string, queues int) (*stream.Stream, error) {
	if name == templateTopic {
		return nil, refuse(wire.Failed, "the name %s is the broker's own", name)
	} else if err := checkName("topic", name, wire.MaxTopicBytes); err != nil {
		return nil, err
	} else if err := by.CreateStream(name, queues, s.opts.Defaults, false); err != nil && !errors.Is(err, broker.ErrExists) {
		return nil, err
	} else if made := by.VHost().Stream(name); made != nil {
		return made, nil
	}
	return nil, refuse(wire.Failed, "%s is the name of a queue, and a topic must be a stream", name)
}

func (c *conn) route(r *wire.Command) error {
	o, topic := &c.server.opts, r.Text("topic")
	queues, permission := 1, wire.Readable|wire.Writable
	switch found := c.server.stream(topic); {
	case r.Err() != nil:
		return r.Err()
	case len(topic) > wire.MaxTopicBytes:
		return noTopic(topic)
	case topic == templateTopic && !o.NoAutoCreate:
		queues, permission = cmp.Or(o.Queues, templateQueues), permission|wire.Inherits
	case found != nil:
		queues = len(found.Partitions())
	case strings.HasPrefix(topic, retryPrefix): // The heartbeat that follows makes it, and the client would not ask again for 30 s.
	case topic != o.ClusterName && topic != o.ClusterName+replySuffix: // Tools find a broker by the first, and replies by the second.
		return noTopic(topic)
	}
	return c.succeed(r, map[string]any{
		"brokerDatas":       []wire.Broker{c.broker()},
		"queueDatas":        []wire.Queues{{Broker: o.BrokerName, Read: queues, Write: queues, Permission: permission}},
		"filterServerTable": struct{}{},
	})
}

func (c *conn) clusterInfo(r *wire.Command) error {
	b := c.broker()
	return c.succeed(r, map[string]any{
		"brokerAddrTable": map[string]wire.Broker{b.Name: b}, "clusterAddrTable": map[string][]string{b.Cluster: {b.Name}},
	})
}

func (c *conn) broker() wire.Broker {
	o := &c.server.opts
	return wire.Broker{Cluster: o.ClusterName, Name: o.BrokerName, Addresses: map[int]string{0: c.master(c.Socket.LocalAddr())}}
}
