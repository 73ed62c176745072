package message

import "strings"

// The exchanges that carry topics.
const (
	TopicExchange     = "amq.topic"
	TempTopicExchange = "amq.direct" // Where no wildcard reaches them.
)

// AddressKind is the kind of destination that an Address names.
type AddressKind uint8

// The kinds of destination.
const (
	Queue AddressKind = iota
	Topic
	TempQueue
	TempTopic
)

var addressPrefixes = [...]string{Queue: "", Topic: "topic://", TempQueue: "temp-queue://", TempTopic: "temp-topic://"}

// Address is a destination as JMS and STOMP clients name it.
type Address struct {
	Kind AddressKind
	Name string
}

// ParseAddress reads what Address.String wrote. Any other text names a queue.
func ParseAddress(s string) Address {
	for kind := Topic; kind <= TempTopic; kind++ {
		if name, found := strings.CutPrefix(s, addressPrefixes[kind]); found {
			return Address{kind, name}
		}
	}
	return Address{Queue, s}
}

// String returns a queue's name, and any other name after its kind. A temporary
// destination is an exclusive queue of this name; a temporary topic's stays empty.
func (a Address) String() string { return addressPrefixes[a.Kind] + a.Name }

// Route returns where to publish a message for this address.
func (a Address) Route() (exchange, key string) {
	switch a.Kind {
	case Topic:
		return TopicExchange, a.Name
	case TempTopic:
		return TempTopicExchange, a.String()
	}
	return "", a.String()
}

// Address returns the destination that m was published to. It is false if that
// was an exchange which stands for none.
func (m *Message) Address() (Address, bool) {
	if m.Exchange == TopicExchange {
		return Address{Topic, m.Key}, true
	}
	a := ParseAddress(m.Key)
	return a, m.Exchange == "" || m.Exchange == TempTopicExchange && a.Kind == TempTopic
}
