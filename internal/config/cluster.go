package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxClusterRules bounds the balances, the prefixes of each, and the redistributions.
const MaxClusterRules = 1024

// Balancing is how a queue's messages are shared among brokers.
type Balancing uint8

// The modes. All but the first are Artemis's.
const (
	BalancePull                  Balancing = iota // To whichever consumer has room, at any time.
	BalanceOnDemand                               // On arrival, among the brokers with a matching consumer.
	BalanceStrict                                 // On arrival, among all the brokers with the queue.
	BalanceOff                                    // Never.
	BalanceOffWithRedistribution                  // Only by a Redistribution.
)

var balancings = []string{"pull", "on_demand", "strict", "off", "off_with_redistribution"}

// Balance is one of Artemis's cluster connections, without its peers. An address
// takes the first that covers it. If there are some and none does, its messages
// stay on this broker.
type Balance struct {
	// Addresses holds prefixes, and after "!" prefixes to leave out. With none of
	// the first kind, every address that is not left out is covered.
	Addresses []string
	Mode      Balancing
	// MaxHops is how many links away a message may be sent. Nil is no limit.
	MaxHops *int
}

// Redistribution says when the messages that no local consumer wants may move on,
// under BalanceOnDemand and BalanceOffWithRedistribution. An address takes the
// first that matches it, and with none they move at once.
type Redistribution struct {
	Match string        // Words between dots; * is one word, and # any number.
	Delay time.Duration // Zero is at once. It may be Never.
}

// CheckAddressPrefix reports why prefix cannot be in Balance.Addresses.
func CheckAddressPrefix(prefix string) error {
	switch {
	case strings.TrimPrefix(prefix, "!") == "":
		return errors.New(`a prefix must not be empty; write one like "orders" or "!orders.local"`)
	case strings.Contains(prefix, ","):
		return fmt.Errorf("%q must be one prefix, without commas", prefix)
	}
	return CheckName(prefix)
}

// CheckAddressPattern reports why pattern cannot be a Redistribution's Match.
func CheckAddressPattern(pattern string) error {
	if strings.HasPrefix(pattern, "queue:") || strings.HasPrefix(pattern, "topic:") {
		return fmt.Errorf(`%q must be a pattern for addresses, with no "queue:" or "topic:" before it`, pattern)
	}
	return CheckLinkPattern(pattern)
}

// readCluster reads [[balance]] and [[redistribution]].
func readCluster(t *table, c *Config) {
	t.tables("balance", func(t *table) { c.Balances = append(c.Balances, readBalance(t)) })
	redistributes := slices.ContainsFunc(c.Balances, func(b Balance) bool {
		return b.Mode == BalanceOnDemand || b.Mode == BalanceOffWithRedistribution
	})
	t.tables("redistribution", func(t *table) {
		t.require("match", "delay")
		c.Redistributions = append(c.Redistributions, Redistribution{t.text("match", CheckAddressPattern), t.timeout("delay", 0, MostDuration)})
		if !redistributes {
			t.note("delay", Meaningless, `it needs a [[balance]] whose mode is "on_demand" or "off_with_redistribution"`)
		}
	})
	for key, count := range map[string]int{"balance": len(c.Balances), "redistribution": len(c.Redistributions)} {
		if count > MaxClusterRules {
			t.problem(key, "is written %d times, and the limit is %d", count, MaxClusterRules)
		}
	}
}

func readBalance(t *table) Balance {
	b := Balance{
		Addresses: t.texts("addresses", CheckAddressPrefix),
		Mode:      Balancing(max(0, slices.Index(balancings, t.choice("mode", balancings...)))),
	}
	t.refuseEmpty("addresses")
	if len(b.Addresses) > MaxClusterRules {
		t.problem("addresses", "has %d prefixes, and the limit is %d", len(b.Addresses), MaxClusterRules)
	}
	if slices.ContainsFunc(b.Addresses, func(prefix string) bool { return strings.ContainsAny(prefix, "*#") }) {
		t.note("addresses", Inactive, "these are prefixes, in which * and # match only themselves")
	}
	if value, written := t.get("max_hops"); written {
		hops, ok := value.(int64)
		if b.MaxHops = new(int(hops)); !ok || hops < 0 || hops > MaxHops {
			t.problem("max_hops", "must be a whole number from 0 to %d, without quotes", MaxHops)
		}
	}
	return b
}

func (w *writer) cluster(c Config) {
	for _, b := range c.Balances {
		w.table("[[balance]]")
		w.list("addresses", b.Addresses)
		w.text("mode", balancings[b.Mode])
		if b.MaxHops != nil {
			w.value("max_hops", *b.MaxHops)
		}
	}
	for _, r := range c.Redistributions {
		w.table("[[redistribution]]")
		w.text("match", r.Match)
		if w.duration("delay", r.Delay); r.Delay == 0 {
			w.text("delay", "0s")
		}
	}
}
