package kafka

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
)

// leaderEpoch never changes, because no client ever sees a record that a new leader could lack.
const leaderEpoch = 0

// cluster is the nodes, each of which holds every partition.
type cluster struct {
	leader                    Node
	brokers                   []kmsg.MetadataResponseBroker
	replicas, inSync, offline []int32
}

func (c *conn) cluster() (all cluster) {
	for _, n := range c.nodes() {
		if all.replicas = append(all.replicas, n.ID); !n.Reachable {
			all.offline = append(all.offline, n.ID)
			continue
		}
		host, port := c.at(n)
		all.brokers, all.inSync = append(all.brokers, kmsg.MetadataResponseBroker{NodeID: n.ID, Host: host, Port: port}), append(all.inSync, n.ID)
		if n.Leads {
			all.leader = n
		}
	}
	return all
}

// topicID has its second half set, as the ids near zero are reserved.
func topicID(s *stream.Stream) (id [16]byte) {
	binary.BigEndian.PutUint64(id[:], s.ID())
	binary.BigEndian.PutUint64(id[8:], ^s.ID())
	return id
}

// topicsByID returns the names of those that the user may see.
func (c *conn) topicsByID() map[[16]byte]string {
	names := map[[16]byte]string{}
	for _, s := range c.client.VHost().Streams() {
		if c.maySee(s.Name()) == nil {
			names[topicID(s)] = s.Name()
		}
	}
	return names
}

func (c *conn) metadata(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) {
	all := c.cluster()
	response.Brokers, response.ClusterID, response.ControllerID = all.brokers, &c.server.clusterID, all.leader.ID
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = clusterOperations
	}
	add := func(name string, s *stream.Stream, err error) {
		t := kmsg.NewMetadataResponseTopic()
		if t.Topic, t.ErrorCode = &name, code(err); err == nil {
			t.TopicID, t.Partitions = topicID(s), all.partitionsOf(s)
			if request.IncludeTopicAuthorizedOperations {
				t.AuthorizedOperations = c.operationsOn(name)
			}
		}
		response.Topics = append(response.Topics, t)
	}
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for _, s := range c.client.VHost().Streams() {
			if c.maySee(s.Name()) == nil {
				add(s.Name(), s, nil)
			}
		}
	}
	creates := !c.server.opts.NoAutoCreate && (request.AllowAutoTopicCreation || request.Version < 4)
	seen := map[string]bool{}
	for _, t := range request.Topics {
		if name := textOf(t.Topic); !seen[name] && c.Ctx.Err() == nil {
			seen[name] = true
			s, err := c.topicOnDemand(name, creates)
			add(name, s, err)
		}
	}
}

func (all *cluster) partitionsOf(s *stream.Stream) []kmsg.MetadataResponseTopicPartition {
	described := make([]kmsg.MetadataResponseTopicPartition, len(s.Partitions()))
	for i := range described {
		described[i] = kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: all.leader.ID, LeaderEpoch: leaderEpoch, Replicas: all.replicas, ISR: all.inSync, OfflineReplicas: all.offline,
		}
	}
	return described
}

func (c *conn) topicOnDemand(name string, creates bool) (*stream.Stream, error) {
	s, err := c.topic(name, c.maySee(name))
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return s, err
	} else if invalid := checkTopicName(name); invalid != nil {
		return nil, invalid
	} else if !creates {
		return nil, err
	}
	refused := c.client.CreateStream(name, c.server.opts.Partitions, c.configOver(nil), false)
	switch s, err = c.topic(name, nil); {
	case err == nil || refused == nil:
		return s, err
	case errors.Is(refused, broker.ErrExists):
		refused = refuse(kerr.InvalidTopicException, "%q is the name of a queue", name)
	case code(refused) == kerr.KafkaStorageError.Code:
		return nil, kerr.LeaderNotAvailable
	}
	c.warn("a topic is not created", "topic", name, "reason", refused) // The response has no room for a reason.
	return nil, refused
}

func (c *conn) describeCluster(request *kmsg.DescribeClusterRequest, response *kmsg.DescribeClusterResponse) {
	all := c.cluster()
	response.ClusterID, response.ControllerID = c.server.clusterID, all.leader.ID
	for _, b := range all.brokers {
		response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port})
	}
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = clusterOperations
	}
}

func (c *conn) findCoordinator(request *kmsg.FindCoordinatorRequest, response *kmsg.FindCoordinatorResponse) {
	const ofTransactions = 1
	if request.CoordinatorType < 0 || request.CoordinatorType > ofTransactions {
		response.NodeID, response.Port = -1, -1
		response.ErrorCode, response.ErrorMessage = explain(refuse(kerr.InvalidRequest, "only groups and transactions have a coordinator"))
		return
	}
	leader := c.cluster().leader
	response.NodeID = leader.ID
	response.Host, response.Port = c.at(leader)
}
