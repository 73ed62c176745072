package bridge

import (
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
)

// All the topic messages for a peer pass through one durable queue, which has a
// binding for each of its subscribers. The network gives a queue one copy of a
// message, and its one active consumer is the bridge that carries them. So
// overlapping subscriptions repeat nothing, and a change of carrier loses nothing.

const (
	singleActiveArgument = "x-single-active-consumer"
	// subscriptionArgument is on a binding that stands for a durable subscription, and so outlasts the bridge.
	subscriptionArgument = "x-bridged-subscription"

	// replayTime is how long the peer has to announce the consumers that it
	// already had, before those that it has not announced are taken to be gone.
	replayTime = 2 * time.Second
)

// topicScope tells apart bridges that do not pass the same topics, and so cannot stand in for each other.
func (s *session) topicScope(op auth.Op) []string {
	scope := s.terms.topicPatterns()
	if s.conn.Client().May(op, message.Address{Kind: message.Topic, Name: ">"}) != nil {
		scope = append(scope, s.userName)
	}
	return scope
}

func topicQueueSpec(name string) broker.QueueSpec {
	return broker.QueueSpec{Name: name, Durable: true, Args: message.Table{singleActiveArgument: true}}
}

// standToSend offers this bridge as the carrier of topics to the peer.
func (s *session) standToSend() error {
	s.topicQueue = sharedQueue(toPeer, s.peerName, s.topicScope(auth.Read))
	s.bridge.tend(s.topicQueue)
	return s.stand(topicQueueSpec(s.topicQueue), s.inbox.elects(&s.inbox.carriesOut))
}

// standToReceive offers this bridge as the carrier of topics from the peer.
func (s *session) standToReceive() error {
	return s.stand(broker.QueueSpec{
		Name: sharedQueue(fromPeer, s.peerName, s.topicScope(auth.Write)), AutoDelete: true, Args: message.Table{singleActiveArgument: true},
	}, s.inbox.elects(&s.inbox.carriesIn))
}

func (s *session) stand(spec broker.QueueSpec, active func(bool)) error {
	if _, err := s.conn.Client().DeclareSubscription(spec, nil); err != nil {
		return err
	}
	_, err := s.broker.Subscribe(broker.Subscription{
		Queue: spec.Name, Tag: spec.Name, Flow: s.broker.NewFlow(window), Trusted: true, Bridged: true, Data: new(route), Active: active,
	})
	return err
}

func (s *session) bindingsOf(c *peerConsumer) (bindings []broker.Binding) {
	var wanted wants
	wanted.add(c.selector)
	for _, a := range c.addresses {
		if a.Kind != message.Topic {
			continue
		}
		b, err := destination.BridgedBinding(a, s.mark.selectorFor(wanted, wants{all: true}))
		if err != nil {
			s.warn("a consumer on the peer gets nothing from this broker", err)
			continue
		}
		if b.Target = (broker.Target{Kind: broker.ToQueue, Name: s.topicQueue}); c.subscription != "" {
			b.Args[subscriptionArgument] = c.subscription
		}
		bindings = append(bindings, b)
	}
	return bindings
}

func bindingKey(b broker.Binding) string {
	return strings.Join([]string{b.Source, b.Key, string(b.Args.AppendTo(nil))}, "\x00")
}

// keepDurable binds a durable subscriber's topic, in the place of any that it had
// before. Every bridge does so, as the subscriber may be gone before one is elected.
func (s *session) keepDurable(c *peerConsumer) error {
	if c.subscription == "" {
		return nil
	}
	bindings := s.bindingsOf(c)
	if _, err := s.conn.Client().DeclareSubscription(topicQueueSpec(s.topicQueue), bindings); err != nil {
		return err
	}
	return s.bridge.unbind(s.topicQueue, func(old broker.Binding) bool {
		return old.Args[subscriptionArgument] == c.subscription &&
			!slices.ContainsFunc(bindings, func(b broker.Binding) bool { return bindingKey(b) == bindingKey(old) })
	})
}

func (s *session) unsubscribe(keys ...string) error {
	for _, c := range s.consumers { // A namesake that is in use stays.
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == c.subscription })
	}
	return s.bridge.unbind(s.topicQueue, func(b broker.Binding) bool {
		key, _ := b.Args[subscriptionArgument].(string)
		return slices.Contains(keys, key)
	})
}

// bindTopics is the carrier's. It makes the bindings that are not durable, on
// whichever broker they are, agree with the peer's subscribers.
func (s *session) bindTopics(now time.Time) error {
	wanted, seen := map[string]broker.Binding{}, map[[2]string]bool{}
	for _, c := range s.consumers {
		if c.subscription != "" || !slices.ContainsFunc(c.addresses, func(a message.Address) bool { return a.Kind == message.Topic }) {
			continue
		}
		if like := [2]string{c.addresses[0].String(), c.selector}; len(c.addresses) > 1 || !seen[like] {
			seen[like] = seen[like] || len(c.addresses) == 1
			for _, b := range s.bindingsOf(c) {
				wanted[bindingKey(b)] = b
			}
		}
	}
	state, _ := s.conn.Client().Lookup(s.topicQueue)
	present := map[string]bool{}
	for _, b := range state.Bindings {
		present[bindingKey(b)] = true
	}
	var missing []broker.Binding
	for key, b := range wanted {
		if !present[key] {
			missing = append(missing, b)
		}
	}
	if len(missing) > 0 {
		if _, err := s.conn.Client().DeclareSubscription(topicQueueSpec(s.topicQueue), missing); err != nil {
			return err
		}
	}
	if s.topicsUnswept = now.Sub(s.began) < replayTime; s.topicsUnswept {
		return nil
	}
	return s.bridge.unbind(s.topicQueue, func(b broker.Binding) bool {
		_, isWanted := wanted[bindingKey(b)]
		return !isWanted && b.Args[subscriptionArgument] == nil
	})
}
