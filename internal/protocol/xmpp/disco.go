package xmpp

import (
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

// This file is XEP-0030.

func errNoNode(name string) error { return refuse(itemNotFound, "there is no node %.80q", name) }

func (c *conn) describe(to wire.JID, node string) (*wire.Element, error) {
	s := c.server
	var category, kind, name string
	features := []string{infoSpace, itemsSpace}
	switch {
	case to.Local != "" && !c.maySee(to):
		return nil, errUnserved
	case node != "" && to.Domain == s.pubsubDomain && checkNode(node, true) == nil && c.client.May(auth.Read, topic(node)) == nil:
		// Even of one that nobody has created: some clients ask before they subscribe.
		category, kind, name, features = "pubsub", "leaf", s.copyOf(node).title, append(features, pubsubSpace)
	case node != "":
		return nil, errNoNode(node)
	case to.Local != "":
		category, kind = "account", "registered"
	case to.Domain == s.domain:
		category, kind, name = "server", "im", "Weft"
		features = append(features, pingSpace, versionSpace, rosterSpace, "msgoffline")
	case to.Domain == s.queueDomain:
		category, kind, name = "component", "generic", "Queues"
		features = append(features, pingSpace, versionSpace)
	default:
		category, kind, name = "pubsub", "service", "Topics"
		features = append(features, pingSpace, versionSpace, pubsubSpace)
		for _, feature := range pubsubFeatures {
			features = append(features, pubsubSpace+"#"+feature)
		}
	}
	query := wire.New(infoSpace, "query", "node", node).Add(wire.New(infoSpace, "identity", "category", category, "type", kind, "name", name))
	for _, feature := range features {
		query.Add(wire.New(infoSpace, "feature", "var", feature))
	}
	return query, nil
}

func (c *conn) list(to wire.JID, node string) (*wire.Element, error) {
	s, query := c.server, wire.New(itemsSpace, "query", "node", node)
	add := func(attrs ...string) { query.Add(wire.New(itemsSpace, "item", attrs...)) }
	switch {
	case to.Local != "" && !c.maySee(to): // A stranger must not learn whether the account exists.
	case node != "" && to.Domain == s.pubsubDomain && c.hasNode(node):
		for _, kept := range s.copyOf(node).items {
			add("jid", s.pubsubDomain, "name", kept.id)
		}
	case node != "":
		return nil, errNoNode(node)
	case to.Local != "":
		s.mu.RLock()
		defer s.mu.RUnlock()
		for _, resource := range s.available(to) {
			add("jid", resource.address)
		}
	case to.Domain == s.domain:
		add("jid", s.pubsubDomain, "name", "Topics")
		add("jid", s.queueDomain, "name", "Queues")
	case to.Domain == s.pubsubDomain:
		titles := map[string]string{}
		s.lockNodes()
		for name, n := range s.nodes {
			titles[name] = n.title
		}
		s.changing.Unlock()
		for _, name := range slices.Sorted(maps.Keys(titles)) {
			if c.client.May(auth.Read, topic(name)) == nil {
				add("jid", s.pubsubDomain, "node", name, "name", titles[name])
			}
		}
	}
	return query, nil
}

// maySee reports whether the user has a subscription to an account's presence.
func (c *conn) maySee(account wire.JID) bool {
	c.server.mu.RLock()
	defer c.server.mu.RUnlock()
	return c.server.shows(account, c.account)
}

// hasNode is true of the nodes that were created, and that the user may read.
func (c *conn) hasNode(name string) bool {
	c.server.lockNodes()
	defer c.server.changing.Unlock()
	return c.server.nodes[name] != nil && c.client.May(auth.Read, topic(name)) == nil
}
