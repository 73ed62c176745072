package xmpp

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

// This file is section 2 of RFC 6121.

const rosterSpace = "jabber:iq:roster"

// The limits on a roster.
const (
	MaxContacts   = 10_000 // With those who have only asked for a subscription.
	MaxGroups     = 64     // Of one contact.
	MaxLabelBytes = 1023   // Of a contact's name or a group's.

	maxGroupsBytes = 4096 // Of one contact's together.
)

// roster is what an account knows of others.
type roster map[wire.JID]contact

type contact struct {
	listed   bool // It is an item of the roster, and not only a request.
	to, from bool // The subscriptions.
	asked    bool // The account's request awaits an answer.
	approved bool // The contact's request will be granted.
	name     string
	groups   []string
	request  *wire.Element // The contact's own, while it awaits an answer.
}

func (c *contact) subscription() string {
	switch {
	case !c.listed:
		return "remove"
	case c.to && c.from:
		return "both"
	case c.to:
		return "to"
	case c.from:
		return "from"
	}
	return "none"
}

func (c *contact) item(jid wire.JID) *wire.Element {
	item := wire.New(rosterSpace, "item", "jid", jid.String(), "name", c.name, "subscription", c.subscription())
	if c.asked {
		item.Set("ask", "subscribe")
	}
	if c.approved {
		item.Set("approved", "true")
	}
	for _, group := range c.groups {
		item.Add(wire.New(rosterSpace, "group").AddText(group))
	}
	return item
}

func (c *conn) serveRoster(iq, query *wire.Element, to wire.JID) error {
	if to.Local != "" && to != c.account && !c.exists(to) {
		return noSuchUser(to)
	} else if to.Local != "" && to != c.account {
		return refuse(forbidden, "a roster is its user's own")
	}
	s, items := c.server, query.All(rosterSpace, "item")
	if iq.Get("type") == "set" {
		err := c.setContact(items)
		if err == nil {
			c.respond(result(iq, nil))
		}
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.session.interested = true
	own, answer := s.rosters[c.account], wire.New(rosterSpace, "query")
	byText := func(a, b wire.JID) int { return cmp.Or(cmp.Compare(a.Local, b.Local), cmp.Compare(a.Domain, b.Domain)) }
	for _, jid := range slices.SortedFunc(maps.Keys(own), byText) {
		if known := own[jid]; known.listed {
			answer.Add(known.item(jid))
		}
	}
	c.write(result(iq, answer)) // Under the lock, so that no push is overtaken.
	return nil
}

func (c *conn) setContact(items []*wire.Element) error {
	if len(items) != 1 {
		return refuse(badRequest, "a roster set holds exactly one item")
	}
	item := items[0]
	jid, err := wire.ParseJID(item.Get("jid"))
	if item.Get("jid") == "" {
		return refuse(badRequest, "the item has no jid")
	} else if err != nil {
		return refuse(jidMalformed, "%.80q is not an address: %v", item.Get("jid"), err)
	}
	if item.Get("subscription") == "remove" {
		return c.server.change(func(ch *change) error { return ch.remove(c.account, jid) })
	}
	var groups []string
	for _, group := range item.All(rosterSpace, "group") {
		switch name := group.Text(); {
		case slices.Contains(groups, name):
			return refuse(badRequest, "the group %.80q is given twice", name)
		case name == "" || len(name) > MaxLabelBytes || len(groups) == MaxGroups:
			return refuse(notAcceptable, "a contact may have %d groups, with names of 1 to %d bytes", MaxGroups, MaxLabelBytes)
		default:
			groups = append(groups, name)
		}
	}
	if len(strings.Join(groups, "")) > maxGroupsBytes {
		return refuse(notAcceptable, "the groups' names are together longer than the limit of %d bytes", maxGroupsBytes)
	} else if len(item.Get("name")) > MaxLabelBytes {
		return refuse(notAcceptable, "the name is longer than the limit of %d bytes", MaxLabelBytes)
	}
	return c.server.change(func(ch *change) error {
		known := ch.edit(c.account, jid)
		known.listed, known.name, known.groups = true, item.Get("name"), groups
		ch.push(c.account, jid)
		return nil
	})
}

func (ch *change) remove(account, jid wire.JID) error {
	known := ch.edit(account, jid)
	if !known.listed {
		return refuse(itemNotFound, "%s is not in the roster", jid)
	}
	*known = contact{to: known.to, from: known.from, asked: known.asked, request: known.request}
	ch.unsubscribe(subscriptionStanza("unsubscribe", account, jid), account, jid)
	ch.cancel(subscriptionStanza("unsubscribed", account, jid), account, jid)
	ch.announce(account, known.item(jid))
	return nil
}
