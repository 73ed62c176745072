package node

import (
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/network/balance"
)

func rulesOf(cfg config.Config) balance.Rules {
	modes := [...]balance.Mode{
		config.BalancePull: balance.Pull, config.BalanceOnDemand: balance.OnDemand, config.BalanceStrict: balance.Strict,
		config.BalanceOff: balance.Off, config.BalanceOffWithRedistribution: balance.OffWithRedistribution,
	}
	rules := balance.Rules{AddressOf: cfg.Destinations.AddressOfQueue}
	for _, b := range cfg.Balances {
		rule := balance.Rule{Addresses: b.Addresses, Mode: modes[b.Mode], MaxHops: balance.Unlimited}
		if b.MaxHops != nil {
			rule.MaxHops = min(*b.MaxHops, balance.Unlimited)
		}
		rules.Rules = append(rules.Rules, rule)
	}
	for _, r := range cfg.Redistributions {
		rules.Redistributions = append(rules.Redistributions, balance.Redistribution(r))
	}
	return rules
}
