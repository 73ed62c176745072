package activemq

import (
	"cmp"
	"slices"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
)

// defaultInactiveMillis is ActiveMQ's inactiveTimeoutBeforeGC.
const defaultInactiveMillis = 60_000

func (t *translator) readDestinations(broker *element) {
	rules := &t.Config.Destinations
	interceptors := broker.all("destinationInterceptors")
	*rules = destination.Rules{
		NoScheduler:           !broker.attribute("schedulerSupport").flag(false),
		NoAdvisories:          !broker.attribute("advisorySupport").flag(true),
		NoDefaultVirtualTopic: !broker.attribute("useVirtualTopics").flag(true) || len(interceptors) > 0,
	}
	for _, list := range broker.all("destinations") {
		for _, e := range list.all("queue", "topic") {
			declared := e.destinations()
			e.check(destination.Rules{Declared: declared})
			rules.Declared = append(rules.Declared, declared...)
		}
	}
	slices.SortFunc(rules.Declared, func(a, b message.Address) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	rules.Declared = slices.Compact(rules.Declared)

	collects := broker.attribute("schedulePeriodForDestinationPurge").number(0) > 0
	for _, policyMap := range broker.path("destinationPolicy", "policyMap") {
		for _, entry := range policyMap.path("policyEntries", "policyEntry") {
			rules.Policies = append(rules.Policies, readPolicies(entry, entry.patterns(), collects)...)
		}
		for _, entry := range policyMap.path("defaultEntry", "policyEntry") {
			rules.Policies = append(rules.Policies, readPolicies(entry, []message.Address{{}}, collects)...)
		}
	}

	for _, list := range broker.path("destinationInterceptors", "virtualDestinationInterceptor", "virtualDestinations") {
		for _, e := range list.all("virtualTopic") {
			rules.VirtualTopics = append(rules.VirtualTopics, readVirtualTopic(e))
		}
		for _, e := range list.all("compositeQueue", "compositeTopic") {
			rules.Composites = append(rules.Composites, readComposites(e)...)
		}
	}
	for _, plugins := range broker.all("plugins") {
		if len(plugins.all("virtualSelectorCacheBrokerPlugin")) > 0 {
			for i := range rules.VirtualTopics {
				rules.VirtualTopics[i].RemembersSelectors = rules.VirtualTopics[i].SelectorAware
			}
		}
	}
}

// check refuses the element if the rules that it yields are wrong.
func (e *element) check(rules destination.Rules) {
	if err := rules.Check(); err != nil {
		e.report(config.Refused, "%v", err)
	}
}

// readPolicies returns an entry's policy for each of the patterns. Collects
// tells whether the broker looks for inactive destinations at all.
func readPolicies(entry *element, patterns []message.Address, collects bool) []destination.Policy {
	memory := entry.attribute("memoryLimit")
	policy := destination.Policy{
		Prioritized:   entry.attribute("prioritizedMessages").flag(false),
		Exclusive:     entry.attribute("allConsumersExclusiveByDefault").flag(false),
		NoFlowControl: !entry.attribute("producerFlowControl").flag(true),
		MemoryBytes:   memory.size(),
		InMemory:      len(entry.path("pendingQueuePolicy", "vmQueueCursor"))+len(entry.path("pendingSubscriberPolicy", "vmCursor"))+len(entry.path("pendingDurableSubscriberPolicy", "vmDurableCursor")) > 0,
	}
	if policy.MemoryBytes > 0 && !policy.InMemory {
		memory.report(config.Meaningless, "a backlog goes to disk; producers wait at this size only with a vmQueueCursor")
	}
	for _, strategy := range entry.path("pendingMessageLimitStrategy", "constantPendingMessageLimitStrategy") {
		if limit := strategy.attribute("limit").number(0); limit >= 0 {
			policy.PendingLimit = &limit
		}
	}
	// ActiveMQ accepts its own old misspelling.
	millis := entry.attribute("inactiveTimeoutBeforeGC").number(entry.attribute("inactiveTimoutBeforeGC").number(defaultInactiveMillis))
	if a := entry.attribute("gcInactiveDestinations"); a.flag(false) {
		if collects {
			policy.InactiveMillis = min(max(millis, config.LeastDuration.Milliseconds()), config.MostDuration.Milliseconds())
		} else {
			a.report(config.Meaningless, "as in ActiveMQ, it needs schedulePeriodForDestinationPurge on the broker")
		}
	}
	for _, strategies := range entry.all("deadLetterStrategy") {
		for _, strategy := range strategies.all("sharedDeadLetterStrategy", "individualDeadLetterStrategy", "discarding", "discardingDeadLetterStrategy") {
			policy.DeadLetters = readDeadLetters(strategy)
		}
	}
	policies := make([]destination.Policy, len(patterns))
	for i, pattern := range patterns {
		policies[i] = policy
		policies[i].Address = pattern
	}
	entry.check(destination.Rules{Policies: policies})
	return policies
}

func readDeadLetters(e *element) destination.DeadLetters {
	letters := destination.DeadLetters{
		DropExpired:   !e.attribute("processExpired").flag(true),
		KeepTransient: e.attribute("processNonPersistent").flag(false),
	}
	switch e.name {
	case "sharedDeadLetterStrategy":
		for _, queue := range e.path("deadLetterQueue", "queue") {
			if named := queue.destinations(); len(named) == 1 && named[0].Kind == message.Queue {
				letters.Queue = named[0].Name
			} else if len(named) > 0 {
				queue.refuse("dead letters go to one queue")
			}
		}
	case "individualDeadLetterStrategy":
		letters.Strategy = destination.IndividualDeadLetters
		letters.QueuePrefix, letters.TopicPrefix = e.attribute("queuePrefix").optional(), e.attribute("topicPrefix").optional()
		letters.QueueSuffix, letters.TopicSuffix = e.attribute("queueSuffix").text(), e.attribute("topicSuffix").text()
		letters.PerDurableSubscriber = e.attribute("destinationPerDurableSubscriber").flag(false)
		for _, name := range []string{"useQueueForQueueMessages", "useQueueForTopicMessages"} {
			if a := e.attribute(name); !a.flag(true) {
				a.report(config.Unsupported, "dead letters go to a queue of that name, never to a topic")
			}
		}
	default:
		letters.Strategy = destination.DiscardDeadLetters
	}
	return letters
}

// optional tells an empty text from none.
func (a *attribute) optional() *string {
	if text, ok := a.value(false); ok {
		return &text
	}
	return nil
}

func readVirtualTopic(e *element) destination.VirtualTopic {
	topic := destination.VirtualTopic{
		Name:          cmp.Or(e.attribute("name").checked(config.CheckDestinationPattern), ">"),
		Prefix:        *cmp.Or(e.attribute("prefix").optional(), new(destination.DefaultVirtualPrefix)),
		Postfix:       e.attribute("postfix").text(),
		SelectorAware: e.attribute("selectorAware").flag(false),
	}
	e.check(destination.Rules{VirtualTopics: []destination.VirtualTopic{topic}})
	return topic
}

func readComposites(e *element) []destination.Composite {
	composite := destination.Composite{
		Keep:          !e.attribute("forwardOnly").flag(true),
		KeepUnmatched: e.attribute("sendWhenNotMatched").flag(false),
	}
	for _, targets := range e.all("forwardTo") {
		for _, target := range targets.all("queue", "topic", "filteredDestination") {
			read, selector := target.destinations, ""
			if target.name == "filteredDestination" {
				read, selector = target.patterns, target.require("selector").text()
			}
			for _, address := range read() {
				composite.ForwardTo = append(composite.ForwardTo, destination.Forward{Address: address, Selector: selector})
			}
		}
	}
	kind := message.Queue
	if e.name == "compositeTopic" {
		kind = message.Topic
	}
	var composites []destination.Composite
	for _, composite.Address = range e.require("name").addresses(kind) {
		composites = append(composites, composite)
	}
	e.check(destination.Rules{Composites: composites})
	return composites
}
