// Package balance says, for each address, how far a broker may send its messages
// and how it shares them out. The meanings are those of Artemis's cluster connections.
//
// Rules are one broker's own, and concern only what leaves it. They never change
// once in use, so any goroutine may ask them.
package balance

import (
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/network/routing"
)

// Mode is how a queue's messages are shared among its parts.
type Mode uint8

// The modes. All but Pull decide when a message arrives.
const (
	Pull                  Mode = iota // To whichever consumer has room, at any time.
	OnDemand                          // In turn to the brokers with a matching consumer.
	Strict                            // In turn to all brokers with a part.
	Off                               // They stay.
	OffWithRedistribution             // They stay, unless they are redistributed.
)

const (
	// Unlimited is a hop limit that no path reaches.
	Unlimited = routing.MaxBrokers
	// Never is a delay that does not run out.
	Never time.Duration = -1
)

// Rule covers the addresses that start with one of its prefixes, or all if it has
// none, except those that start with one that follows a "!".
type Rule struct {
	Addresses []string
	Mode      Mode
	MaxHops   int
}

// Redistribution is how long after their last consumer has left the messages of
// the addresses that Match move on.
type Redistribution struct {
	Match string
	Delay time.Duration
}

// Rules gives each address the first Rule and the first Redistribution that fit
// it. The zero value pulls everything over any distance. Otherwise an address
// with no Rule stays on the broker.
type Rules struct {
	Rules           []Rule
	Redistributions []Redistribution
	// AddressOf gives a queue's address. If nil, that is its name.
	AddressOf func(queue string) string
}

// For returns a queue's mode and its redistribution delay.
func (r Rules) For(queue string) (Mode, time.Duration) {
	if len(r.Rules) == 0 {
		return Pull, 0
	}
	address := r.addressOf(queue)
	i := slices.IndexFunc(r.Rules, func(rule Rule) bool { return rule.covers(names{address, true}) })
	if i < 0 {
		return Off, Never
	}
	mode := r.Rules[i].Mode
	if mode == Strict || mode == Off {
		return mode, Never
	}
	for _, d := range r.Redistributions {
		if routing.Matches(d.Match, address) {
			return mode, d.Delay
		}
	}
	return mode, 0
}

// Horizon returns the rules as routing asks them, or nil if they confine nothing.
func (r Rules) Horizon() routing.Horizon {
	if len(r.Rules) == 0 || len(r.Rules[0].Addresses) == 0 && r.Rules[0].MaxHops == Unlimited {
		return nil
	}
	return r.reach
}

func (r Rules) reach(s routing.Subject) (hops int) {
	all := names{s.Name, true}
	switch s.Kind {
	case routing.Queue:
		all.start = r.addressOf(s.Name)
	case routing.Topics, routing.SomeTopic:
		all = namesMatching(s.Name)
	}
	for _, rule := range r.Rules {
		switch {
		case rule.covers(all):
			return max(hops, rule.MaxHops)
		case s.Kind == routing.SomeTopic && rule.touches(all):
			hops = max(hops, rule.MaxHops)
		}
	}
	return hops
}

func (r Rules) addressOf(queue string) string {
	if r.AddressOf == nil {
		return queue
	}
	return r.AddressOf(queue)
}

// names is one name if it is whole, and otherwise every name that starts so.
type names struct {
	start string
	whole bool
}

func namesMatching(pattern string) names {
	words := strings.Split(pattern, ".")
	switch i := slices.IndexFunc(words, func(word string) bool { return word == "*" || word == "#" }); {
	case i < 0:
		return names{pattern, true}
	case words[i] == "*":
		return names{strings.Join(append(words[:i], ""), "."), false}
	default: // It may stand for no word, and then for no dot.
		return names{strings.Join(words[:i], "."), false}
	}
}

func (n names) allHave(prefix string) bool { return strings.HasPrefix(n.start, prefix) }

func (n names) someHave(prefix string) bool {
	return n.allHave(prefix) || !n.whole && strings.HasPrefix(prefix, n.start)
}

func (r Rule) covers(n names) bool  { return r.passes(n.allHave, n.someHave) }
func (r Rule) touches(n names) bool { return r.passes(n.someHave, n.allHave) }

func (r Rule) passes(included, excluded func(prefix string) bool) bool {
	listed, found := false, false
	for _, prefix := range r.Addresses {
		if left, out := strings.CutPrefix(prefix, "!"); !out {
			listed, found = true, found || included(prefix)
		} else if excluded(left) {
			return false
		}
	}
	return found || !listed
}
