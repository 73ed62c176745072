package bridge

import (
	"fmt"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// MaxPeerConsumers bounds the consumers, and the temporary destinations, that one peer may announce.
const MaxPeerConsumers = 100_000

// peerConsumer is one of the peer's consumers.
type peerConsumer struct {
	addresses    []message.Address
	selector     string
	subscription string // Set if it is durable.
}

// demand is the peer's consumers.
type demand struct {
	consumers     map[wire.ConsumerID]*peerConsumer
	byQueue       map[message.Address]map[*peerConsumer]struct{} // Wildcards too.
	queuePatterns []message.Address
	unacked       int32 // Advisories.
}

// subscriptionKey identifies a durable subscription. ActiveMQ announces those of
// STOMP clients with no client id, and then the advisory's topic has to serve.
func subscriptionKey(clientID, name, advisory string) string {
	if clientID == "" {
		return digest("", name, advisory)
	}
	return digest(clientID, name)
}

func (s *session) advisoryConsumer() wire.ConsumerID {
	return wire.ConsumerID{ConnectionID: s.connectionID, SessionID: 1, Value: 1}
}

// onAdvisory acts on one advisory, and acknowledges them in time for more to come.
func (s *session) onAdvisory(m *wire.Message) (err error) {
	if !s.sends || m == nil {
		return nil
	}
	switch data := m.DataStructure.(type) {
	case *wire.ConsumerInfo:
		err = s.onPeerConsumer(data, m.Destination.Name)
	case *wire.RemoveInfo:
		if id, ok := data.ObjectID.(wire.ConsumerID); ok {
			s.removePeerConsumer(id)
		}
	case *wire.RemoveSubscriptionInfo:
		err = s.unsubscribe(subscriptionKey(data.ClientID, data.SubscriptionName, m.Destination.Name), subscriptionKey("", data.SubscriptionName, m.Destination.Name))
	case *wire.DestinationInfo:
		err = s.onPeerTemporary(data)
	}
	if s.unacked++; s.unacked >= window/2 {
		s.send(&wire.MessageAck{
			Destination: m.Destination, ConsumerID: s.advisoryConsumer(), AckType: wire.AckStandard, LastMessageID: m.MessageID, MessageCount: s.unacked,
		})
		s.unacked = 0
	}
	return err
}

// heeds reports whether an advisory with this path is near enough, and is not
// the Weft network's own demand coming back.
func (s *session) heeds(path []wire.BrokerID) bool {
	return within(s.terms.consumerTTL, path) && !slices.ContainsFunc(path, s.bridge.inNetwork)
}

func (s *session) onPeerConsumer(info *wire.ConsumerInfo, advisory string) error {
	s.removePeerConsumer(info.ConsumerID)
	delete(s.unheard, openwire.AddressOf(info.Destination)) // Also if it is the Weft network's own demand coming back.
	if info.Browser || !s.heeds(info.BrokerPath) {
		return nil
	}
	addresses, err := destination.Split(openwire.AddressOf(info.Destination))
	if err != nil {
		s.warn("a consumer on the peer gets nothing from this broker", err)
		return nil
	}
	c := &peerConsumer{addresses: addresses, selector: info.Selector}
	if info.SubscriptionName != "" {
		c.subscription = subscriptionKey(info.ClientID, info.SubscriptionName, advisory)
	}
	return s.addPeerConsumer(info.ConsumerID, c)
}

func (s *session) addPeerConsumer(id wire.ConsumerID, c *peerConsumer) error {
	c.addresses = slices.DeleteFunc(c.addresses, func(a message.Address) bool {
		if isTemporary(a) || !s.terms.permits(a) { // A temporary destination is served for as long as it exists.
			return true
		}
		err := s.conn.Client().May(auth.Read, a)
		if err != nil {
			s.warn("a consumer on the peer gets nothing from this broker", err)
		}
		return err != nil
	})
	if len(c.addresses) == 0 {
		return nil
	}
	if len(s.consumers) >= MaxPeerConsumers {
		return fmt.Errorf("the peer has more than the limit of %d consumers", MaxPeerConsumers)
	}
	s.consumers[id] = c
	for _, a := range c.addresses {
		if a.Kind == message.Queue && s.byQueue[a] == nil {
			if s.byQueue[a] = map[*peerConsumer]struct{}{}; destination.IsWildcard(a) {
				s.queuePatterns = append(s.queuePatterns, a)
			}
		}
		if a.Kind == message.Queue {
			s.byQueue[a][c] = struct{}{}
		}
		s.peerDemandChanged(a)
	}
	return s.keepDurable(c)
}

func (s *session) removePeerConsumer(id wire.ConsumerID) {
	c := s.consumers[id]
	if c == nil {
		return
	}
	delete(s.consumers, id)
	for _, a := range c.addresses {
		if delete(s.byQueue[a], c); len(s.byQueue[a]) == 0 {
			delete(s.byQueue, a)
			s.queuePatterns = slices.DeleteFunc(s.queuePatterns, func(p message.Address) bool { return p == a })
		}
		s.peerDemandChanged(a)
	}
}

func (s *session) peerDemandChanged(a message.Address) {
	switch {
	case a.Kind == message.Topic:
		s.topicsStale = true
	case !destination.IsWildcard(a):
		s.staleRoutes.add(a)
	default:
		for queue := range s.weft {
			if destination.Matches(a, queue) {
				s.staleRoutes.add(queue)
			}
		}
	}
}

// peerWants returns what the peer's consumers select from one queue.
func (d *demand) peerWants(queue message.Address) (w wants) {
	collect := func(a message.Address) {
		for c := range d.byQueue[a] {
			w.add(c.selector)
		}
	}
	collect(queue)
	for _, pattern := range d.queuePatterns {
		if destination.Matches(pattern, queue) {
			collect(pattern)
		}
	}
	return w
}
