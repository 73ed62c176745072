package broker

import "github.com/weftmq/weft/internal/message"

// TopicClass is the topics that take the same paths through the network.
type TopicClass struct {
	// Leader names the class in an OutboxKey.
	Leader string
	// Hides reports whether link filters keep these topics from a Home.
	Hides func(home string) bool
}

// SetTopicClasses says how link filters divide the topics; nil means not at all.
// classOf runs under the broker's locks, on any goroutine.
func (v *VHost) SetTopicClasses(classOf func(topic string) TopicClass) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.classOf = classOf
	v.generation.Add(1)
}

// IsForTemporary reports whether a message can reach only a temporary queue or
// the subscribers of a temporary topic.
func IsForTemporary(m *message.Message) bool {
	a, ok := m.Address()
	return ok && (a.Kind == message.TempQueue || a.Kind == message.TempTopic) && !hasMoreKeys(m)
}

// outboxToHome returns where a message waits for another broker's exclusive
// queues, and whether it may go there at all.
func (v *VHost) outboxToHome(home string, m *message.Message) (OutboxKey, bool) {
	return v.byTopic(OutboxKey{Home: home, Exchange: m.Exchange, Temporary: IsForTemporary(m)}, home, m)
}

// outboxToQueue is outboxToHome for a queue that has no part here.
func (v *VHost) outboxToQueue(name string, r *RemoteQueue, m *message.Message) (OutboxKey, bool) {
	switch {
	case r.Spec.Exclusive:
		return v.outboxToHome(r.Home, m)
	case r.Subscriber != "":
		return v.byTopic(OutboxKey{Queue: name}, r.Subscriber, m)
	}
	return OutboxKey{Queue: name}, true
}

func (v *VHost) byTopic(key OutboxKey, home string, m *message.Message) (OutboxKey, bool) {
	if v.classOf == nil || m.Exchange != message.TopicExchange {
		return key, true
	}
	class := v.classOf(m.Key)
	key.Topic = class.Leader
	return key, !class.Hides(home)
}
