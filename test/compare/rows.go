package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// row is one workload, which yields one or more lines of a table.
type row struct {
	name    string
	measure func(*lab, context.Context) ([]line, error)
}

// section is the rows that share a place on the page.
type section struct {
	name string
	rows []row
}

var sections = []section{
	{"rabbitmq", []row{
		{"transient", (*lab).transient},
		{"transient-stock", (*lab).transientStock},
		{"durable", (*lab).durable},
		{"durable-stock", (*lab).durableStock},
		{"federation", (*lab).federation},
		{"latency", (*lab).latency},
		{"listing", (*lab).listing},
		{"idle", (*lab).idle},
	}},
	{"amqp10", []row{
		{"amqp10-transient", amqp10Work{title: "AMQP 1.0, transient", cpu: ratioAtMost(1, 5)}.measurement()},
		{"amqp10-transient-stock", amqp10Work{title: "AMQP 1.0, transient, go-amqp", stock: true, cpu: ratioAtMost(1, 5)}.measurement()},
		{"amqp10-durable", amqp10Work{title: "AMQP 1.0, durable", durable: true, cpu: ratioAtMost(1, 5)}.measurement()},
		{"amqp10-durable-stock", amqp10Work{title: "AMQP 1.0, durable, go-amqp", durable: true, stock: true, cpu: ratioAtMost(1, 5)}.measurement()},
	}},
	{"nats", []row{{"nats-core", (*lab).natsCore}}},
	{"activemq", []row{
		{"jms-transient", jmsWork{title: "JMS, transient", producers: 1, cpu: ratioAtMost(1, 5)}.measurement()},
		{"jms-transient-stock", jmsWork{title: "JMS, transient, defaults", producers: 1, stock: true}.measurement()},
		{"jms-persistent", jmsWork{title: "JMS, persistent", producers: 1, persistent: true, cpu: ratioAtMost(1, 5)}.measurement()},
		{"jms-persistent-stock", jmsWork{title: "JMS, persistent, defaults", producers: 1, persistent: true, stock: true}.measurement()},
		{"jms-producers", jmsWork{
			title: "JMS, persistent, defaults, 32 producers", producers: manyProducers, persistent: true, stock: true, rate: ratioAtLeast(2, 1),
		}.measurement()},
		{"jms-network", jmsWork{
			title: "JMS, persistent, defaults, 32 producers, five brokers", producers: manyProducers, persistent: true, stock: true,
			network: true, rate: ratioAtLeast(3, 1),
		}.measurement()},
		{"jms-network-transient", jmsWork{title: "JMS, transient, 2 producers, five brokers", producers: 2, network: true}.measurement()},
	}},
	{"mqtt", mqttRows},
	{"cell", []row{
		{"cell-leader", (*lab).cellLeader},
		{"cell-follower", (*lab).cellFollower},
		{"cell-jetstream", (*lab).cellJetStream},
		{"cell-failover", (*lab).cellFailover},
		{"cell-catch-up", (*lab).cellCatchUp},
	}},
	{"streams", []row{
		{"kafka", (*lab).kafka},
		{"kafka-stock", (*lab).kafkaStock},
		{"kafka-wide", (*lab).kafkaWide},
		{"kafka-log", (*lab).kafkaLog},
	}},
	{"rocketmq", []row{{"rocketmq", (*lab).rocketMQ}}},
	{"network", []row{{"network", (*lab).network}}},
	{"backlogs", []row{
		{"backlog", func(l *lab, ctx context.Context) ([]line, error) { return l.backlog(ctx, l.backlogMessages, l.alone) }},
		{"backlog-10x", func(l *lab, ctx context.Context) ([]line, error) { return l.backlog(ctx, 10*l.backlogMessages, true) }},
	}},
	{"scale", scaleRows},
	{"allocations", []row{{"allocations", (*lab).allocations}}},
	{"watching", []row{{"console", (*lab).console}}},
}

// choose returns the named sections and rows, in the page's order. No names stand for all.
func choose(names []string) (chosen []section, _ error) {
	known := map[string]bool{}
	for _, s := range sections {
		known[s.name] = true
		some := section{name: s.name}
		for _, r := range s.rows {
			if known[r.name] = true; len(names) == 0 || slices.Contains(names, s.name) || slices.Contains(names, r.name) {
				some.rows = append(some.rows, r)
			}
		}
		if len(some.rows) > 0 {
			chosen = append(chosen, some)
		}
	}
	for _, name := range names {
		if !known[name] {
			return nil, fmt.Errorf("no section or row is called %q; they are:\n%s", name, listSections())
		}
	}
	return chosen, nil
}

// whole reports whether none of the section's rows was left out.
func (s section) whole() bool {
	return slices.ContainsFunc(sections, func(all section) bool { return all.name == s.name && len(all.rows) == len(s.rows) })
}

func listSections() string {
	var b strings.Builder
	for _, s := range sections {
		fmt.Fprintf(&b, "  %s:", s.name)
		for _, r := range s.rows {
			b.WriteString(" " + r.name)
		}
		b.WriteString("\n")
	}
	return b.String()
}
