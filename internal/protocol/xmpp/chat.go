package xmpp

import (
	"slices"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

// This file routes messages by section 8.5 of RFC 6121.

const hintsSpace = "urn:xmpp:hints"

var errFarBehind = refuse(resourceConstraint, "the recipient is too far behind")

func (c *conn) serveMessage(e *wire.Element, to wire.JID) error {
	s, kind := c.server, e.Get("type")
	switch {
	case s.isUser(to) && (kind == "error" || kind == "groupchat" || kind == "headline"):
		return c.passOn(e, to)
	case s.isUser(to):
		return c.chat(e, to)
	case kind == "error":
		return nil
	case to.Domain == s.domain:
		return refuse(serviceUnavailable, "the server itself takes no messages")
	}
	return c.send(e, to)
}

func noSuchUser(to wire.JID) error {
	return refuse(serviceUnavailable, "there is no user %s", to.Bare())
}

// passOn serves the types of message that are never kept.
func (c *conn) passOn(e *wire.Element, to wire.JID) error {
	c.awaitPosts()
	s, kind := c.server, e.Get("type")
	var targets []*session
	s.mu.RLock()
	if one := s.connected(to); one != nil {
		targets = append(targets, one)
	} else if kind == "headline" && to.Resource == "" {
		targets = slices.DeleteFunc(slices.Clone(s.available(to)), func(t *session) bool { return t.priority < 0 })
	}
	s.mu.RUnlock()
	switch {
	case len(targets) > 0:
		return offerAll(targets, sent{text: e.Bytes()})
	case kind == "groupchat":
		return refuse(serviceUnavailable, "%s is not connected, or is not a room", to)
	case !c.exists(to.Bare()):
		return noSuchUser(to)
	}
	return nil
}

func offerAll(targets []*session, x sent) error {
	var taken bool
	for _, t := range targets {
		taken = t.offer(x) || taken
	}
	if !taken {
		return errFarBehind
	}
	return nil
}

// chat serves a message of the type chat or normal.
func (c *conn) chat(e *wire.Element, to wire.JID) error {
	account := to.Bare()
	m, err := c.newMessage(e)
	if err != nil {
		return err
	}
	m.Key = inboxOf(account)
	lasts, waiting := !onlyTellsOfTyping(e) && !shunsStorage(e), 0
	if lasts {
		if err := c.awaitRoom(m); err != nil {
			return err
		}
	}
	if q := c.client.VHost().Queue(m.Key); q != nil {
		waiting = q.Ready()
	}
	_, posted := c.batch.posted[account]
	if done, err := c.handOver(e, m, to, lasts, posted || waiting > 0); done {
		return err
	}
	switch {
	case waiting == 0 && !c.exists(account):
		return noSuchUser(to)
	case onlyTellsOfTyping(e):
		return nil
	case !lasts:
		return refuse(serviceUnavailable, "%s is away, and the message asks not to be stored", account)
	case waiting >= MaxInboxMessages:
		return refuse(serviceUnavailable, "%s has the limit of %d messages waiting", account, MaxInboxMessages)
	}
	if err := c.session.client.EnsureQueue(m.Key); err != nil {
		return refusalOf(err)
	}
	c.publisher.PublishTogether([]*message.Message{m})
	if c.expect(e, answer{}); c.batch.posted == nil {
		c.batch.posted = map[wire.JID]struct{}{}
	}
	c.batch.posted[account] = struct{}{}
	return nil
}

// handOver gives chat straight to its sessions. It is not done if the message is for the inbox:
// because nobody is there, or to stay behind what is queued, or because its reader is slow.
func (c *conn) handOver(e *wire.Element, m *message.Message, to wire.JID, lasts, queued bool) (done bool, err error) {
	s := c.server
	s.mu.RLock()
	defer s.mu.RUnlock()
	available := s.available(to.Bare())
	targets, reachedByInbox := foremost(available), true
	if one := s.connected(to); one != nil {
		other := func(t *session) bool { return t != one && t.priority >= 0 }
		targets, reachedByInbox = []*session{one}, slices.Contains(targets, one) && !slices.ContainsFunc(available, other)
	} else if to.Resource != "" && e.Get("type") != "chat" {
		return true, refuse(serviceUnavailable, "%s is not connected", to)
	}
	keepsUp := func(t *session) bool { return !t.isSlow() }
	if len(targets) == 0 || lasts && reachedByInbox && (queued || !slices.ContainsFunc(targets, keepsUp)) {
		return false, nil
	}
	x := sent{text: m.Body()}
	if lasts {
		x.letter = &letter{message: m}
	}
	if err = offerAll(targets, x); err == nil && lasts {
		c.batch.letters = append(c.batch.letters, x.letter)
	}
	if err == nil && s.opts.Broker.Tapped() {
		c.tellTaps(m, targets)
	}
	return true, err
}

func (c *conn) tellTaps(m *message.Message, targets []*session) {
	to := make([]*broker.Session, len(targets))
	for i, t := range targets {
		to[i] = t.consumer
	}
	c.client.TellDirect(m, to)
}

// shunsStorage is true of a message with XEP-0334's hint.
func shunsStorage(e *wire.Element) bool { return e.Child(hintsSpace, "no-store") != nil }

// onlyTellsOfTyping is true of what XEP-0160 says not to keep.
func onlyTellsOfTyping(e *wire.Element) (typing bool) {
	for _, child := range e.Children {
		if child.Space == "http://jabber.org/protocol/chatstates" {
			typing = true
		} else if child.Name != "" && child.Space != hintsSpace && !child.Is(wire.ClientSpace, "thread") {
			return false
		}
	}
	return typing
}
