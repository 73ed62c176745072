package config

import (
	"time"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
)

func (w *writer) destinations(rules destination.Rules) {
	w.section("[destinations]")
	w.flag("scheduler", !rules.NoScheduler, true)
	w.flag("advisories", !rules.NoAdvisories, true)
	w.flag("default_virtual_topic", !rules.NoDefaultVirtualTopic, true)
	declared := map[message.AddressKind][]string{}
	for _, a := range rules.Declared {
		declared[a.Kind] = append(declared[a.Kind], a.Name)
	}
	w.list("queues", declared[message.Queue])
	w.list("topics", declared[message.Topic])
	w.addressing(rules.Addressing)
	for _, policy := range rules.Policies {
		w.policy(policy)
	}
	for _, topic := range rules.VirtualTopics {
		w.table("[[virtual_topic]]")
		w.text("topic", topic.Name)
		w.value("prefix", topic.Prefix)
		w.text("postfix", topic.Postfix)
		w.flag("selector_aware", topic.SelectorAware, false)
		w.flag("remember_selectors", topic.RemembersSelectors, false)
	}
	for _, composite := range rules.Composites {
		w.table("[[composite]]")
		w.destination(composite.Address)
		w.flag("keep", composite.Keep, false)
		w.flag("keep_unmatched", composite.KeepUnmatched, false)
		for _, forward := range composite.ForwardTo {
			w.table("[[composite.forward]]")
			w.destination(forward.Address)
			w.text("selector", forward.Selector)
		}
	}
}

func (w *writer) policy(p destination.Policy) {
	w.table("[[policy]]")
	if p.Address.Name == "" {
		w.value("default", true)
	} else {
		w.destination(p.Address)
	}
	w.flag("prioritized", p.Prioritized, false)
	w.flag("exclusive", p.Exclusive, false)
	w.size("memory", p.MemoryBytes)
	w.flag("in_memory", p.InMemory, false)
	w.flag("flow_control", !p.NoFlowControl, true)
	if p.PendingLimit != nil {
		w.value("pending_limit", *p.PendingLimit)
	}
	w.duration("delete_after", time.Duration(p.InactiveMillis)*time.Millisecond)

	letters := p.DeadLetters
	w.section("[policy.dead_letters]")
	if letters.Strategy != destination.SharedDeadLetters {
		w.text("strategy", strategies[letters.Strategy])
	}
	w.text("queue", letters.Queue)
	if letters.QueuePrefix != nil {
		w.value("queue_prefix", *letters.QueuePrefix)
	}
	if letters.TopicPrefix != nil {
		w.value("topic_prefix", *letters.TopicPrefix)
	}
	w.text("queue_suffix", letters.QueueSuffix)
	w.text("topic_suffix", letters.TopicSuffix)
	w.flag("per_subscriber", letters.PerDurableSubscriber, false)
	w.flag("expired", !letters.DropExpired, true)
	w.flag("transient", letters.KeepTransient, false)
}
