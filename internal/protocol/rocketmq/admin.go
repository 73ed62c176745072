package rocketmq

import (
	"cmp"
	"errors"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// This file holds the requests of admin clients.

func (s *session) updateTopic(r *wire.Command) error {
	const open = wire.Readable | wire.Writable
	name, queues, permission := r.Text("topic"), max(r.Int("readQueueNums"), r.Int("writeQueueNums")), r.IntOr("perm", open)
	if err := cmp.Or(r.Err(), s.may(auth.Configure, name)); err != nil {
		return err
	} else if permission&open != open {
		return refuse(wire.Failed, "a topic is always readable and writable (perm 6); limit its users' permissions instead")
	} else if queues < 1 || queues > stream.MaxPartitions {
		return refuse(wire.Failed, "a topic has 1 to %d queues, not %d", stream.MaxPartitions, queues)
	}
	topic, err := s.topic(name, nil)
	if err != nil {
		if topic, err = s.server.create(s.client, name, int(queues)); err != nil {
			return err
		}
	}
	if has := len(topic.Partitions()); int(queues) < has {
		return refuse(wire.Failed, "topic %s has %d queues, and cannot have fewer", name, has)
	} else if int(queues) > has {
		if err := topic.Grow(int(queues)); err != nil {
			return err
		}
	}
	return s.succeed(r, nil)
}

// deleteTopic succeeds for one that has gone, since clients ask the broker and then each name server.
func (s *session) deleteTopic(r *wire.Command) error {
	name := r.Text("topic")
	if err := cmp.Or(r.Err(), s.may(auth.Configure, name)); err != nil {
		return err
	}
	if topic := s.client.VHost().Stream(name); topic != nil {
		if err := s.client.DeleteStream(topic); err != nil && !errors.Is(err, stream.ErrGone) {
			return err
		}
	}
	return s.succeed(r, nil)
}

func (s *session) listTopics(r *wire.Command) error {
	names := []string{}
	for _, topic := range s.client.VHost().Streams() {
		if name := topic.Name(); len(name) <= wire.MaxTopicBytes && s.maySee(name) == nil {
			names = append(names, name)
		}
	}
	return s.succeed(r, map[string]any{"topicList": names})
}

func (s *session) topicStats(r *wire.Command) error {
	name := r.Text("topic")
	topic, err := s.topic(name, cmp.Or(r.Err(), s.maySee(name)))
	if err != nil {
		return err
	}
	var rows []wire.Row
	for _, p := range topic.Partitions() {
		b := p.Bounds()
		rows = append(rows, s.row(p, map[string]int64{"minOffset": b.Start, "maxOffset": b.Stable, "lastUpdateTimestamp": timeAt(p, b.Stable-1)}))
	}
	s.respond(r.Header, wire.Success, "", wire.OffsetTable(rows), nil)
	return nil
}

func (s *session) consumeStats(r *wire.Command) error {
	name, only := r.Text("consumerGroup"), r.TextOr("topic", "")
	if err := cmp.Or(r.Err(), s.mayUseGroup(name)); err != nil {
		return err
	}
	s.drain()
	group, _ := s.space().Group(groupID(name))
	var rows []wire.Row
	for _, at := range group.Positions {
		if p, offset := at.Partition, at.Offset.Offset; only == "" || only == p.Stream().Name() {
			rows = append(rows, s.row(p, map[string]int64{"brokerOffset": p.Bounds().Stable, "consumerOffset": offset, "lastTimestamp": timeAt(p, offset-1)}))
		}
	}
	s.respond(r.Header, wire.Success, "", wire.OffsetTable(rows), nil)
	return nil
}

func (s *session) row(p *stream.Partition, values map[string]int64) wire.Row {
	return wire.Row{Queue: wire.Queue{Topic: p.Stream().Name(), Broker: s.server.opts.BrokerName, ID: int64(p.Index())}, Values: values}
}

// listGroups gives each the settings that all have.
func (s *session) listGroups(r *wire.Command) error {
	groups := map[string]any{}
	for _, id := range s.space().GroupIDs() {
		if id == groupID(id.Name) && s.mayUseGroup(id.Name) == nil {
			groups[id.Name] = map[string]any{
				"groupName": id.Name, "consumeEnable": true, "consumeFromMinEnable": true, "consumeBroadcastEnable": true,
				"notifyConsumerIdsChangedEnable": true, "retryQueueNums": 1, "retryMaxTimes": defaultMaxRetries,
			}
		}
	}
	return s.succeed(r, map[string]any{"subscriptionGroupTable": groups})
}

// deleteGroup has nothing to delete but offsets, and those only if it is asked to.
func (s *session) deleteGroup(r *wire.Command) error {
	name := r.Text("groupName")
	if err := cmp.Or(r.Err(), s.mayUseGroup(name)); err != nil {
		return err
	}
	if s.drain(); r.TextOr("removeOffset", "") == "true" {
		if err := s.space().Delete(groupID(name)); err != nil && !errors.Is(err, stream.ErrNoGroup) {
			return err
		}
	}
	return s.succeed(r, nil)
}
