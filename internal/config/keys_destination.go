package config

import (
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
)

// strategies maps the values of a policy's dead_letters.strategy.
var strategies = [...]string{
	destination.SharedDeadLetters: "shared", destination.IndividualDeadLetters: "individual", destination.DiscardDeadLetters: "discard",
}

// readDestinations reads [destinations], [[policy]], [[virtual_topic]] and [[composite]].
func readDestinations(t *table, rules *destination.Rules) {
	t.table("destinations", func(t *table) {
		rules.NoScheduler = !t.flag("scheduler", true)
		rules.NoAdvisories = !t.flag("advisories", true)
		rules.NoDefaultVirtualTopic = !t.flag("default_virtual_topic", true)
		for kind, key := range [...]string{message.Queue: "queues", message.Topic: "topics"} {
			for _, name := range t.texts(key, CheckDestinationPattern) {
				rules.Declared = append(rules.Declared, message.Address{Kind: message.AddressKind(kind), Name: name})
			}
		}
		t.check(destination.Rules{Declared: rules.Declared})
	})
	readAddressing(t, rules)
	t.tables("policy", func(t *table) { rules.Policies = append(rules.Policies, readPolicy(t)) })
	t.tables("virtual_topic", func(t *table) { rules.VirtualTopics = append(rules.VirtualTopics, readVirtualTopic(t)) })
	t.tables("composite", func(t *table) { rules.Composites = append(rules.Composites, readComposite(t)) })
}

// check notes what is wrong with the rules that the table yields, unless that may follow from another problem.
func (t *table) check(rules destination.Rules) {
	if err := rules.Check(); err != nil && t.doc.Err() == nil {
		t.problem("", "%v", err)
	}
}

// affix returns a part of a name, which may be empty, or nil if it is not written.
func (t *table) affix(key string) *string {
	if text, ok := t.verbatim(key); ok {
		return new(strings.TrimSpace(text))
	}
	return nil
}

func (t *table) affixOr(key, fallback string) string {
	if text := t.affix(key); text != nil {
		return *text
	}
	return fallback
}

func readPolicy(t *table) destination.Policy {
	policy := destination.Policy{
		Prioritized:    t.flag("prioritized", false),
		Exclusive:      t.flag("exclusive", false),
		MemoryBytes:    t.size("memory", 1, mostBytes),
		InMemory:       t.flag("in_memory", false),
		NoFlowControl:  !t.flag("flow_control", true),
		InactiveMillis: t.duration("delete_after", LeastDuration, MostDuration).Milliseconds(),
	}
	if !t.flag("default", false) {
		policy.Address = t.destination(CheckDestinationPattern)
	}
	if value, written := t.get("pending_limit"); written {
		limit, ok := value.(int64)
		if policy.PendingLimit = &limit; !ok || limit < 0 {
			t.problem("pending_limit", "must be a whole number from 0 up, without quotes")
		}
	}
	if policy.MemoryBytes > 0 && !policy.InMemory {
		t.note("memory", Meaningless, "a backlog goes to disk; producers wait at this size only with in_memory = true")
	}
	t.table("dead_letters", func(t *table) { policy.DeadLetters = readDeadLetters(t) })
	t.check(destination.Rules{Policies: []destination.Policy{policy}})
	return policy
}

func readDeadLetters(t *table) destination.DeadLetters {
	letters := destination.DeadLetters{
		Strategy:      destination.DeadLetterStrategy(max(0, slices.Index(strategies[:], t.choice("strategy", strategies[:]...)))),
		DropExpired:   !t.flag("expired", true),
		KeepTransient: t.flag("transient", false),
	}
	switch letters.Strategy {
	case destination.SharedDeadLetters:
		letters.Queue = t.text("queue", CheckDestinationPattern)
	case destination.IndividualDeadLetters:
		letters.QueuePrefix, letters.TopicPrefix = t.affix("queue_prefix"), t.affix("topic_prefix")
		letters.QueueSuffix, letters.TopicSuffix = t.affixOr("queue_suffix", ""), t.affixOr("topic_suffix", "")
		letters.PerDurableSubscriber = t.flag("per_subscriber", false)
	}
	return letters
}

func readVirtualTopic(t *table) destination.VirtualTopic {
	t.require("topic")
	topic := destination.VirtualTopic{
		Name:               t.text("topic", CheckDestinationPattern),
		Prefix:             t.affixOr("prefix", destination.DefaultVirtualPrefix),
		Postfix:            t.affixOr("postfix", ""),
		SelectorAware:      t.flag("selector_aware", false),
		RemembersSelectors: t.flag("remember_selectors", false),
	}
	if topic.RemembersSelectors && !topic.SelectorAware {
		t.problem("remember_selectors", "has no effect without selector_aware = true")
	}
	t.check(destination.Rules{VirtualTopics: []destination.VirtualTopic{topic}})
	return topic
}

func readComposite(t *table) destination.Composite {
	composite := destination.Composite{
		Address:       t.destination(CheckDestinationPattern),
		Keep:          t.flag("keep", false),
		KeepUnmatched: t.flag("keep_unmatched", false),
	}
	t.tables("forward", func(t *table) {
		composite.ForwardTo = append(composite.ForwardTo, destination.Forward{Address: t.destination(CheckDestinationPattern), Selector: t.text("selector", nil)})
	})
	t.check(destination.Rules{Composites: []destination.Composite{composite}})
	return composite
}
