package rocketmq

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// The limits on what one client registers.
const (
	MaxGroups        = 10_000 // Of consumers, and as many of producers.
	MaxClientIDBytes = 1024
)

func checkClientID(id string) error {
	if id == "" || len(id) > MaxClientIDBytes {
		return refuse(wire.Failed, "a client's id has 1 to %d bytes", MaxClientIDBytes)
	}
	return nil
}

// heartbeat replaces all that the client has registered, since Go's never says that it has left a group.
// One group that is refused does not keep it out of the others.
func (s *session) heartbeat(r *wire.Command) error {
	var client wire.Client
	if err := r.Decode(&client); err != nil {
		return err
	} else if err := checkClientID(client.ID); err != nil {
		return err
	} else if max(len(client.Consumers), len(client.Producers)) > MaxGroups {
		return refuse(wire.Failed, "a client may be in %d groups", MaxGroups)
	}
	s.pulls.age(s.server)
	var refused error
	memberships := map[string]*member{}
	for _, c := range client.Consumers {
		if m, err := s.admit(client.ID, c); err != nil {
			refused = cmp.Or(refused, err)
		} else {
			memberships[c.Group] = m
		}
	}
	var producing []string
	for _, p := range client.Producers {
		producing = append(producing, p.Group)
	}
	s.server.clients.name(s, client.ID)
	s.server.clients.register(s, memberships, producing)
	for _, c := range client.Consumers {
		if memberships[c.Group] != nil && c.Type == wire.Pushed && c.Model != wire.Broadcasting && c.From == wire.FromLast {
			for _, subscription := range c.Subscriptions {
				if !isRetryTopicOf(c.Group, subscription.Topic) {
					refused = cmp.Or(refused, s.begin(c.Group, subscription.Topic))
				}
			}
		}
	}
	if refused != nil {
		s.warn("RocketMQ consumer refused", "client_id", client.ID, "reason", refused)
		return refused
	} else if s.gathered == nil {
		return s.succeed(r, nil)
	}
	s.finishLater(r)
	return nil
}

func (s *session) admit(clientID string, c wire.Consumer) (*member, error) {
	m := &member{clientID: clientID, filters: map[string]*filter{}}
	for _, subscription := range c.Subscriptions {
		m.filters[subscription.Topic] = newFilter(subscription)
	}
	if err := cmp.Or(s.mayJoin(c.Group, slices.Collect(maps.Keys(m.filters))), s.space().RoomForGroup(groupID(c.Group))); err != nil {
		return nil, err
	}
	if retries := retryPrefix + c.Group; m.filters[retries] != nil && len(m.filters) > 1 { // Only for a user who may read something.
		if _, err := s.server.ownQueue(retries); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (s *session) unregister(r *wire.Command) error {
	s.drain() // Those who take over its queues must find its last offsets.
	s.server.clients.unregister(s, r.TextOr("consumerGroup", ""), r.TextOr("producerGroup", ""))
	return s.succeed(r, nil)
}

func (s *session) listConsumers(r *wire.Command) error {
	group := r.Text("consumerGroup")
	if err := cmp.Or(r.Err(), s.mayUseGroup(group)); err != nil {
		return err
	}
	ids := s.server.clients.consumerIDs(s, group)
	if len(ids) == 0 {
		return refuse(wire.Failed, "group %s has no consumer", group)
	}
	return s.succeed(r, map[string]any{"consumerIdList": ids})
}
