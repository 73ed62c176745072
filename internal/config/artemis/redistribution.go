package artemis

import (
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/config"
)

const stranding = "messages can strand: they stay on a broker whose consumers have left, while those of other brokers wait"

// readRedistribution takes the address settings with the most specific first.
func (c *cluster) readRedistribution(connections []*node, settings []matched) {
	redistributes := slices.ContainsFunc(c.Config.Balances, func(b config.Balance) bool {
		return b.Mode == config.BalanceOnDemand || b.Mode == config.BalanceOffWithRedistribution
	})
	var all []config.Redistribution
	for _, s := range settings {
		n := s.one("redistribution-delay")
		if n == nil {
			continue
		}
		r := config.Redistribution{Match: c.dotted(s.match), Delay: config.Never}
		if millis := n.between(-1, config.MostDuration.Milliseconds(), -1); millis >= 0 {
			r.Delay = time.Duration(millis) * time.Millisecond
		}
		switch {
		case !redistributes:
			n.report(config.Meaningless, "only a cluster-connection that is ON_DEMAND or OFF_WITH_REDISTRIBUTION redistributes")
		case r.Match == "":
			n.report(config.Unsupported, "for redistribution a wildcard must be a whole word, between dots; the match %q has no effect on it", s.match)
		case r.Delay == config.Never:
			n.report(config.Risky, "-1 is never, so %s; set it to 0, or to a number of milliseconds", stranding)
			fallthrough
		default:
			all = append(all, r)
		}
	}
	switch {
	case len(connections) == 0:
	case !redistributes:
		connections[0].report(config.Risky, "%s never redistributes, so %s; to move them, use ON_DEMAND with a redistribution-delay", c.Artemis.LoadBalancing, stranding)
	case !slices.ContainsFunc(all, func(r config.Redistribution) bool { return r.Match == "#" }):
		all = append(all, config.Redistribution{Match: "#", Delay: config.Never})
		c.add(connections[0].file, connections[0].line, "redistribution-delay", config.Risky, "its default, -1, is never, so "+stranding+
			`; add <redistribution-delay>0</redistribution-delay> to the <address-setting match="`+c.model.Wildcards.Filled().AnyWords+`">`)
	}
	c.Config.Redistributions = all
}

// dotted returns a match as the network writes patterns, or "" if it cannot.
func (c *cluster) dotted(match string) string {
	syntax := c.model.Wildcards.Filled()
	words := syntax.Words(match)
	if syntax.Delimiter != "." && match != syntax.AnyWords {
		if words = []string{match}; strings.ContainsAny(match, syntax.SingleWord+syntax.AnyWords) {
			return ""
		}
	}
	for i, word := range words {
		if wild, found := map[string]string{syntax.SingleWord: "*", syntax.AnyWords: "#"}[word]; found {
			words[i] = wild
		}
	}
	if pattern := strings.Join(words, "."); config.CheckAddressPattern(pattern) == nil {
		return pattern
	}
	return ""
}
