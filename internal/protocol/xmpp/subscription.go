package xmpp

import "github.com/weftmq/weft/internal/protocol/xmpp/wire"

// This file is section 3 of RFC 6121. Both parties are on this server, so one commit changes both
// rosters. A watcher is the one who wants to see the presence, and an owner the one whose it is.

// maxRequestBytes bounds what is kept of a request for a subscription. A larger one loses its content.
const maxRequestBytes = 4096

func subscriptionStanza(kind string, from, to wire.JID) *wire.Element {
	return wire.New(wire.ClientSpace, "presence", "type", kind, "from", from.String(), "to", to.String())
}

func (c *conn) serveSubscription(e *wire.Element, to wire.JID) error {
	stamped := e.With("from", c.account.String()).Set("to", to.String())
	exists := c.exists(to)
	return c.server.change(func(ch *change) error {
		switch e.Get("type") {
		case "subscribe":
			ch.subscribe(stamped, c.account, to, exists)
		case "subscribed":
			ch.approve(stamped, c.account, to)
		case "unsubscribe":
			ch.unsubscribe(stamped, c.account, to)
		default:
			ch.cancel(stamped, c.account, to)
		}
		return nil
	})
}

func (ch *change) subscribe(e *wire.Element, watcher, owner wire.JID, ownerExists bool) {
	if w := ch.edit(watcher, owner); !w.to && !w.asked {
		w.listed, w.asked = true, true
		ch.push(watcher, owner)
	}
	switch o := ch.edit(owner, watcher); {
	case !ownerExists:
	case o.from:
		ch.grant(subscriptionStanza("subscribed", owner, watcher), owner, watcher)
	case o.approved:
		o.request = e
		ch.approve(subscriptionStanza("subscribed", owner, watcher), owner, watcher)
	case o.request == nil:
		if o.request = e; len(e.Bytes()) > maxRequestBytes {
			o.request = subscriptionStanza("subscribe", watcher, owner)
		}
		ch.then = append(ch.then, func() { _ = ch.server.volunteer(e.With("to", "").Bytes(), owner) }) // It comes again at each login.
	}
}

func (ch *change) approve(e *wire.Element, owner, watcher wire.JID) {
	switch o := ch.edit(owner, watcher); {
	case o.request != nil:
		o.listed, o.from, o.approved, o.request = true, true, false, nil
		ch.push(owner, watcher)
		ch.grant(e, owner, watcher)
	case !o.from && !o.approved:
		o.listed, o.approved = true, true
		ch.push(owner, watcher)
	}
}

// grant tells a watcher that has asked, and shows it the owner's presence.
func (ch *change) grant(e *wire.Element, owner, watcher wire.JID) {
	w := ch.edit(watcher, owner)
	if !w.asked {
		return
	}
	w.to, w.asked = true, false
	ch.notify(e, watcher)
	ch.push(watcher, owner)
	ch.show(owner, watcher, func(s *session) presence { return s.presence })
}

func (ch *change) unsubscribe(e *wire.Element, watcher, owner wire.JID) {
	if w := ch.edit(watcher, owner); w.to || w.asked {
		w.to, w.asked = false, false
		ch.push(watcher, owner)
	}
	o := ch.edit(owner, watcher)
	if o.from || o.request != nil {
		ch.notify(e, owner)
	}
	if o.request = nil; o.from {
		o.from = false
		ch.push(owner, watcher)
		ch.show(owner, watcher, (*session).unavailable)
	}
}

// cancel ends or denies a subscription, or takes back its approval in advance.
func (ch *change) cancel(e *wire.Element, owner, watcher wire.JID) {
	o := ch.edit(owner, watcher)
	if o.from {
		ch.show(owner, watcher, (*session).unavailable)
	}
	if o.request = nil; o.from || o.approved {
		o.from, o.approved = false, false
		ch.push(owner, watcher)
	}
	if w := ch.edit(watcher, owner); w.to || w.asked {
		w.to, w.asked = false, false
		ch.notify(e, watcher)
		ch.push(watcher, owner)
	}
}

func (ch *change) notify(e *wire.Element, account wire.JID) {
	ch.each(account, func(s *session) {
		if s.interested || s.presence != nil {
			s.offer(sent{text: e.Bytes()}) // It may be a stranger's. The roster's push is what counts.
		}
	})
}

// show sends the watcher a stanza for each of the owner's available resources.
func (ch *change) show(owner, watcher wire.JID, stanza func(*session) presence) {
	ch.each(owner, func(s *session) {
		if s.presence != nil && owner != watcher {
			ch.server.present(stanza(s), watcher)
		}
	})
}
