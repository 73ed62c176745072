package config

import (
	"fmt"
	"slices"
	"strings"
)

// Every broker hears of every link, so these stay within what the network accepts.
const (
	// MaxHops is the highest hop limit of a link.
	MaxHops      = 4096
	maxLinks     = 512
	maxPatterns  = 1024 // In one list.
	maxLinkBytes = 128 << 10
)

// readLinks returns one Link for each address of a [[link]] table.
func readLinks(t *table) []Link {
	link := Link{
		Standby: t.texts("standby", CheckPeerAddress),
		Include: readPatterns(t, "include"),
		Exclude: readPatterns(t, "exclude"),
		OneWay:  t.choice("direction", "both", "out") == "out",
		MaxHops: t.count("max_hops"),
	}
	if link.MaxHops > MaxHops {
		t.problem("max_hops", "must be at most %d", MaxHops)
	}
	if link.Cluster = t.flag("cluster", false); link.Cluster {
		t.exclusive("cluster", "user")
	} else if t.flag("anonymous", false) {
		t.exclusive("anonymous", "user")
	} else {
		t.require("user")
		link.Password = t.password()
	}
	link.User = t.text("user", CheckName)
	t.refuseEmpty("to")
	t.refuseEmpty("include")
	t.table("tls", func(t *table) { link.TLS = new(readLinkTLS(t)) })
	addresses := t.texts("to", CheckPeerAddress)
	if len(link.Standby) > 0 && len(addresses) != 1 {
		t.problem("standby", "needs exactly one address in to, which it stands in for")
	}
	if readDiscover(t, &link); t.has("discover") {
		t.exclusive("discover", "to")
		return []Link{link}
	}
	t.require("to")
	links := make([]Link, len(addresses))
	for i, address := range addresses {
		links[i] = link
		links[i].Address = address
	}
	return links
}

func readPatterns(t *table, key string) []string {
	patterns := t.texts(key, CheckLinkPattern)
	if len(patterns) > maxPatterns {
		t.problem(key, "has %d patterns, and the limit is %d", len(patterns), maxPatterns)
		return nil
	}
	return patterns
}

// CheckLinkTotals reports whether links are more than a network accepts from one broker.
func CheckLinkTotals(links []Link) error {
	addresses, bytes := 0, 0
	for _, link := range links {
		addresses += 1 + len(link.Standby)
		bytes += len(link.Address) + len(strings.Join(slices.Concat(link.Include, link.Exclude), " "))
		if patterns := max(len(link.Include), len(link.Exclude)); patterns > maxPatterns {
			return fmt.Errorf("a list has %d patterns, and the limit is %d", patterns, maxPatterns)
		}
	}
	if addresses > maxLinks {
		return fmt.Errorf("there are %d addresses to dial, and the limit is %d", addresses, maxLinks)
	}
	if bytes > maxLinkBytes {
		return fmt.Errorf("the addresses, each with its patterns, take %d bytes, and the limit is %d", bytes, maxLinkBytes)
	}
	return nil
}

// CheckLinkPattern refuses what looks like a wildcard and would match only itself.
func CheckLinkPattern(pattern string) error {
	levels, isQueue := strings.CutPrefix(pattern, "queue:")
	if !isQueue {
		levels = strings.TrimPrefix(pattern, "topic:")
	}
	if levels == "" {
		return fmt.Errorf(`%q lacks a pattern; "%s#" matches all`, pattern, pattern)
	}
	for level := range strings.SplitSeq(levels, ".") {
		if level == ">" || (len(level) > 1 && strings.ContainsAny(level, "*#")) {
			return fmt.Errorf(`in %q a wildcard must be a whole level, * for one or # for any number, like "orders.#"`, pattern)
		}
	}
	return CheckName(pattern)
}
