package destination

import (
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// Rules is what an operator has said about destinations. It holds in every
// virtual host. The zero value is ActiveMQ's defaults, with the scheduler on.
type Rules struct {
	Policies      []Policy
	VirtualTopics []VirtualTopic
	Composites    []Composite
	Declared      []message.Address // Created in DefaultVHost at start.
	// Addressing, if set, decides in place of Policies, VirtualTopics and Composites.
	Addressing *Addressing

	// NoDefaultVirtualTopic takes away VirtualTopic.>, as ActiveMQ does when a
	// file lists its own interceptors or turns useVirtualTopics off.
	NoDefaultVirtualTopic bool
	NoScheduler           bool // AMQ_SCHEDULED_* properties mean nothing.
	NoAdvisories          bool
}

// Policy is one policyEntry. A destination obeys the one entry that fits it best,
// and takes nothing from the others.
type Policy struct {
	// Address may have wildcards and commas. With no name, this is the entry for
	// destinations of every kind that no other entry fits.
	Address message.Address

	Prioritized bool // prioritizedMessages
	Exclusive   bool // allConsumersExclusiveByDefault

	// Producers wait at MemoryBytes if InMemory is set and NoFlowControl is not.
	// Otherwise a backlog goes to disk.
	MemoryBytes   int64 // memoryLimit
	InMemory      bool  // vmQueueCursor, vmCursor or vmDurableCursor
	NoFlowControl bool  // producerFlowControl="false"

	// PendingLimit is how many messages wait for a topic's slow subscriber, beyond
	// its prefetch, before the oldest are dropped. It is nil for no limit, and does
	// not apply to durable subscribers.
	PendingLimit *int64
	// InactiveMillis, if not zero, is how long a queue may be empty and unused
	// before it is deleted: gcInactiveDestinations with inactiveTimeoutBeforeGC.
	InactiveMillis int64
	DeadLetters    DeadLetters
}

// DeadLetterStrategy says how a dead-letter queue is chosen.
type DeadLetterStrategy uint8

// The strategies.
const (
	SharedDeadLetters     DeadLetterStrategy = iota // One queue for all.
	IndividualDeadLetters                           // One for each destination.
	DiscardDeadLetters
)

// ActiveMQ's names for dead-letter queues.
const (
	DefaultDeadLetterQueue       = "ActiveMQ.DLQ"
	DefaultDeadLetterQueuePrefix = "ActiveMQ.DLQ.Queue."
	DefaultDeadLetterTopicPrefix = "ActiveMQ.DLQ.Topic."
)

// DeadLetters is a deadLetterStrategy. The zero value is ActiveMQ's default.
type DeadLetters struct {
	Strategy DeadLetterStrategy
	Queue    string // The shared queue; empty for the default.

	// What an individual queue's name has around the destination's. A nil prefix
	// is the default one.
	QueuePrefix, TopicPrefix *string
	QueueSuffix, TopicSuffix string
	PerDurableSubscriber     bool // destinationPerDurableSubscriber

	DropExpired   bool // processExpired="false"
	KeepTransient bool // processNonPersistent="true"
}

// DefaultVirtualPrefix is the prefix of a virtual topic's queues unless it has its own.
const DefaultVirtualPrefix = "Consumer.*."

// VirtualTopic copies each message of the topics that match Name into the queues
// named Prefix, that topic, and Postfix. Each field is taken as it is written.
type VirtualTopic struct {
	Name            string // ActiveMQ's default is ">".
	Prefix, Postfix string // A level of * stands for any one.
	// SelectorAware copies only what a consumer of the queue now selects.
	SelectorAware bool
	// RemembersSelectors keeps a selector in force after its consumer has gone, as
	// virtualSelectorCacheBrokerPlugin does.
	RemembersSelectors bool
}

// Composite is a compositeQueue or a compositeTopic.
type Composite struct {
	Address   message.Address // May have wildcards.
	ForwardTo []Forward
	// Keep is forwardOnly="false": the destination gets each message itself too.
	Keep bool
	// KeepUnmatched is sendWhenNotMatched: it gets just those that go nowhere else,
	// whatever Keep says.
	KeepUnmatched bool
}

// Forward is one target of a Composite.
type Forward struct {
	Address  message.Address
	Selector string // Set for a filteredDestination.
}

// Check returns what is wrong with the rules. Open refuses the same.
func (r Rules) Check() error {
	var problems []error
	note := func(what string, a message.Address, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s %q: %w", what, a, err))
		}
	}
	for _, p := range r.Policies {
		if p.Address.Name != "" {
			_, err := Split(p.Address)
			note("policy for", p.Address, err)
		}
		if p.DeadLetters.Queue != "" {
			note("policy for", p.Address, checkTarget(message.Address{Name: p.DeadLetters.Queue}))
		}
	}
	for _, v := range r.VirtualTopics {
		topic := message.Address{Kind: message.Topic, Name: v.Name}
		note("virtual topic", topic, checkPattern(topic))
	}
	for _, c := range r.Composites {
		note("composite destination", c.Address, checkName(c.Address))
		for _, f := range c.ForwardTo {
			_, err := selector.Parse(f.Selector)
			note("composite destination", c.Address, errors.Join(err, checkTargets(f.Address)))
		}
	}
	for _, a := range r.Declared {
		_, err := Split(a)
		note("destination", a, err)
	}
	if r.Addressing != nil {
		problems = append(problems, r.Addressing.Check())
	}
	return errors.Join(problems...)
}
