package bridge

import (
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/store"
)

const (
	// durablesTable lists the durable subscriptions that each peer keeps for this
	// broker, so that one is ended even if its demand goes while the bridge is down.
	durablesTable store.Table = 96
	// durableClientID is the client id of every durable subscriber that is advertised.
	durableClientID = "weft"
	// backlogTime is how long a durable subscription stays after it last brought an old message.
	backlogTime = 2 * time.Second
)

// advertiser tells the peer of the Weft network's demand, as one consumer on each
// destination. It sends no selectors, which ActiveMQ drops by default.
type advertiser struct {
	listener     *wire.ConsumerInfo // The peer's consumer of advisories, once it has come.
	topics       []message.Address  // The advisories that it wants.
	adverts      map[message.Address]advert
	replyQueues  set // Exclusive queues, which the feed leaves out, that requests have named.
	serial       int64
	backlogUntil time.Time
}

type advert struct {
	id      wire.ConsumerID
	durable bool
}

func (s *session) durableKey(topic string) []byte { return []byte(string(s.mark) + topic) }

// onAdvisoryConsumer starts the advertising.
func (s *session) onAdvisoryConsumer(info *wire.ConsumerInfo) (err error) {
	if !s.receives || s.listener != nil || !strings.HasPrefix(info.Destination.Name, advisoryPrefix) {
		return nil
	}
	for name := range strings.SplitSeq(info.Destination.Name, ",") {
		s.topics = append(s.topics, message.Address{Kind: message.Topic, Name: strings.TrimPrefix(strings.TrimSpace(name), "topic://")})
	}
	s.listener, s.backlogUntil = info, time.Now().Add(backlogTime)
	s.readvertise()
	if err := s.standToReceive(); err != nil {
		return err
	}
	var kept []message.Address
	err = s.bridge.store.Scan(durablesTable, s.durableKey(""), func(key, _ []byte) error {
		kept = append(kept, message.Address{Kind: message.Topic, Name: string(key[len(s.mark):])})
		return nil
	})
	for _, a := range kept {
		if s.mayAdvertise(a) {
			s.announce(a, true)
			s.staleAdverts.add(a)
		}
	}
	return err
}

func consumerTopic(a message.Address) string {
	if a.Kind == message.Queue || a.Kind == message.TempQueue {
		return consumerAdvisory + "Queue." + a.Name
	}
	return consumerAdvisory + "Topic." + a.Name
}

func temporaryTopic(a message.Address) string {
	if a.Kind == message.TempQueue {
		return tempQueueAdvisory
	}
	return tempTopicAdvisory
}

func (s *session) mayAdvertise(a message.Address) bool {
	topic := message.Address{Kind: message.Topic, Name: consumerTopic(a)}
	if isTemporary(a) {
		topic.Name = temporaryTopic(a)
	}
	heard := slices.ContainsFunc(s.topics, func(t message.Address) bool { return destination.Matches(t, topic) || destination.Matches(topic, t) })
	// Each message under a wildcard is checked as it comes.
	return heard && nameable(a) && s.terms.permits(a) && (destination.IsWildcard(a) || s.conn.Client().May(auth.Write, a) == nil)
}

// demandFor says whether the peer should send this bridge a's messages, and keep them while it is down.
func (s *session) demandFor(a message.Address) (wanted, durable bool) {
	p := s.weft[a]
	switch {
	case a.Kind == message.Queue:
		return s.replyQueues.has(a) || !s.mark.others(p.Demand).none(), false
	case !s.carryingIn:
		return false, false
	case isTemporary(a):
		owner, exists := s.mirrorOf(a) // Not the feed's word, by which a mirror that has just gone would pass for Weft's own.
		return exists && owner != s.mark && s.mirrors[a] == nil, false
	case p.Consumers > p.Bridged:
		return true, p.Durable > p.Bridged
	}
	// To ActiveMQ the Weft network is one broker, so a topic passes through it only if two hops are allowed.
	return s.terms.messageTTL != 1 && !s.mark.others(p.Demand).none(), false
}

// advertise brings what the peer has heard about a up to date. A durable advert
// stays so while there is any demand, since a change would lose messages.
func (s *session) advertise(a message.Address, now time.Time) {
	wanted, durable := s.demandFor(a)
	old, advertised := s.adverts[a]
	switch {
	case wanted && !advertised && s.mayAdvertise(a):
		s.announce(a, durable)
	case wanted && advertised && durable && !old.durable:
		s.withdraw(a) // Or the peer would merge the durable subscriber into the other.
		s.announce(a, true)
	case wanted || !advertised:
	case old.durable && now.Before(s.backlogUntil):
		s.later.add(a)
	default:
		s.withdraw(a)
	}
}

func (s *session) announce(a message.Address, durable bool) {
	s.serial++
	ad := advert{wire.ConsumerID{ConnectionID: s.connectionID, SessionID: 2, Value: s.serial}, durable}
	s.adverts[a] = ad
	info := &wire.ConsumerInfo{ConsumerID: ad.id, Destination: openwire.DestinationOf(a), PrefetchSize: window, DispatchAsync: true}
	if isTemporary(a) {
		s.adviseTemporary(a, wire.AddDestination)
	}
	if durable {
		info.ClientID, info.SubscriptionName = durableClientID, a.Name
		var b store.Batch
		b.Put(durablesTable, s.durableKey(a.Name), []byte{1})
		s.bridge.store.CommitLazy(&b)
	}
	s.advise(consumerTopic(a), info)
}

func (s *session) withdraw(a message.Address) {
	s.retract(a)
	if a.Kind != message.Topic || !s.terms.conduit || !destination.IsWildcard(a) {
		return
	}
	// The peer has merged narrower consumers into the wildcard's, and may have dropped them with it.
	var covered []message.Address
	for other := range s.adverts {
		if destination.Matches(a, other) {
			covered = append(covered, other)
		}
	}
	for _, other := range covered {
		durable := s.adverts[other].durable
		if !durable {
			s.retract(other)
		}
		s.announce(other, durable)
	}
}

func (s *session) retract(a message.Address) {
	ad := s.adverts[a]
	delete(s.adverts, a)
	s.advise(consumerTopic(a), &wire.RemoveInfo{ObjectID: ad.id})
	if isTemporary(a) {
		s.adviseTemporary(a, wire.RemoveDestination)
	}
	if ad.durable {
		s.advise(consumerTopic(a), &wire.RemoveSubscriptionInfo{
			ConnectionID: wire.ConnectionID{Value: s.connectionID}, ClientID: durableClientID, SubscriptionName: a.Name,
		})
		var b store.Batch
		b.Delete(durablesTable, s.durableKey(a.Name))
		s.bridge.store.CommitLazy(&b)
	}
}

func (s *session) adviseTemporary(a message.Address, operation byte) {
	s.advise(temporaryTopic(a), &wire.DestinationInfo{
		ConnectionID: wire.ConnectionID{Value: s.connectionID}, Destination: openwire.DestinationOf(a), Operation: operation,
	})
}

func (s *session) advise(topic string, data wire.Object) {
	s.serial++
	producer := wire.ProducerID{ConnectionID: s.connectionID, SessionID: 2, Value: 1}
	m := &wire.Message{
		Kind: wire.PlainMessage, ProducerID: producer, MessageID: wire.MessageID{ProducerID: producer, ProducerSequenceID: s.serial},
		Destination: wire.Destination{Kind: wire.Topic, Name: topic}, JMSType: "Advisory", DataStructure: data,
	}
	if s.terms.duplex {
		s.send(m)
	} else {
		s.send(&wire.MessageDispatch{ConsumerID: s.listener.ConsumerID, Destination: m.Destination, Message: m})
	}
}

// offerReplyQueue advertises the exclusive queue on which an AMQP client awaits replies.
func (s *session) offerReplyQueue(a message.Address, now time.Time) {
	if s.listener == nil || s.replyQueues.has(a) {
		return
	}
	if state, _ := s.conn.Client().Lookup(a.Name); state.Spec.Exclusive {
		s.replyQueues.add(a)
		s.advertise(a, now)
	}
}

func (s *session) expireReplyQueues() {
	for a := range s.replyQueues {
		if !s.conn.Exists(a) {
			delete(s.replyQueues, a)
			s.staleAdverts.add(a)
		}
	}
}
