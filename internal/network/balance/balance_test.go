package balance_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/network/routing"
)

var rules = balance.Rules{
	Rules: []balance.Rule{
		{Addresses: []string{"jms.", "!jms.local"}, Mode: balance.OnDemand, MaxHops: 1},
		{Addresses: []string{"a*", "even"}, Mode: balance.Strict, MaxHops: 2},
	},
	Redistributions: []balance.Redistribution{{"jms.slow.#", time.Minute}, {"*.never", balance.Never}},
	AddressOf:       func(queue string) string { return strings.Split(queue, "::")[0] },
}

func TestAQueueTakesTheFirstRulesThatFitItsAddress(t *testing.T) {
	for queue, want := range map[string]struct {
		mode  balance.Mode
		delay time.Duration
	}{
		"jms.orders": {balance.OnDemand, 0}, "jms.slow::q": {balance.OnDemand, time.Minute}, "jms.never": {balance.OnDemand, balance.Never},
		"evening": {balance.Strict, balance.Never}, "a*b": {balance.Strict, balance.Never},
		"jms.locally": {balance.Off, balance.Never}, "ab": {balance.Off, balance.Never}, "x::jms.q": {balance.Off, balance.Never},
	} {
		if mode, delay := rules.For(queue); mode != want.mode || delay != want.delay {
			t.Errorf("For(%q) = %v, %v; want %v", queue, mode, delay, want)
		}
	}
}

func TestTheHorizonOfAPatternIsThatOfAllOrOfSomeOfItsTopics(t *testing.T) {
	for pattern, want := range map[string][2]int{
		"jms.news": {1, 1}, "jms.news.#": {1, 1}, "jms.*": {0, 1}, "jms.#": {0, 1}, "jms.local.#": {0, 0}, "#": {0, 2}, "other.*": {0, 0},
	} {
		reach := rules.Horizon()
		if got := [2]int{reach(routing.Subject{Kind: routing.Topics, Name: pattern}), reach(routing.Subject{Kind: routing.SomeTopic, Name: pattern})}; got != want {
			t.Errorf("all and some of %q reach %v, want %v", pattern, got, want)
		}
	}
}

func TestRulesThatConfineNothingCostRoutingNothing(t *testing.T) {
	for _, r := range []balance.Rules{{}, {Rules: []balance.Rule{{Mode: balance.OnDemand, MaxHops: balance.Unlimited}}}} {
		if r.Horizon() != nil {
			t.Errorf("%+v has a horizon", r)
		}
	}
}
