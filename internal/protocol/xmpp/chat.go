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
	lasts := !onlyTellsOfTyping(e) && !shunsStorage(e)
	if !lasts {
		c.awaitPosts()
	} else if err := c.awaitRoom(m); err != nil {
		return err
	}
	waiting, done, err := c.handOver(e, m, to, lasts)
	if done {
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

// handOver gives chat straight to its sessions, or returns how many wait in the inbox. It first
// lets the account's sessions that are ending give back older chat.
func (c *conn) handOver(e *wire.Element, m *message.Message, to wire.JID, lasts bool) (waiting int, done bool, err error) {
	s := c.server
	_, posted := c.batch.posted[to.Bare()]
	for {
		if q := c.client.VHost().Queue(m.Key); q != nil {
			waiting = q.Ready()
		}
		s.mu.RLock()
		ending := s.ending[to.Bare()]
		if len(ending) == 0 || !lasts {
			break
		}
		released := ending[0].released
		s.mu.RUnlock()
		<-released
	}
	defer s.mu.RUnlock()
	done, err = c.offerChat(e, m, to, lasts, posted || waiting > 0)
	return waiting, done, err
}

// offerChat runs under the server's lock. It is not done if the message is for the inbox: because nobody
// is there, or to stay behind what is queued, or because its reader is slow, or is alone and acknowledges.
func (c *conn) offerChat(e *wire.Element, m *message.Message, to wire.JID, lasts, queued bool) (done bool, err error) {
	s := c.server
	available := s.available(to.Bare())
	readsAlone := func(one *session) bool {
		return !slices.ContainsFunc(available, func(t *session) bool { return t != one && t.priority >= 0 })
	}
	targets, reachedByInbox := foremost(available), true
	if one := s.connected(to); one != nil {
		targets, reachedByInbox = []*session{one}, slices.Contains(targets, one) && readsAlone(one)
	} else if to.Resource != "" && e.Get("type") != "chat" {
		return true, refuse(serviceUnavailable, "%s is not connected", to)
	}
	takesItNow := func(t *session) bool { return !t.isSlow() && (!t.prefersInbox() || !readsAlone(t)) }
	if len(targets) == 0 || lasts && reachedByInbox && (queued || !slices.ContainsFunc(targets, takesItNow)) {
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

// trimmings are what clients add to any message, by namespace and name. An empty name stands for all.
var trimmings = map[[2]string]bool{
	{hintsSpace}: true, {"urn:xmpp:sid:0"}: true, {wire.ClientSpace, "thread"}: true, {delaySpace, "delay"}: true,
	{"urn:xmpp:receipts", "request"}: true, {"urn:xmpp:chat-markers:0", "markable"}: true,
	{"urn:xmpp:carbons:2", "private"}: true, {"http://jabber.org/protocol/nick", "nick"}: true,
}

// onlyTellsOfTyping is true of what XEP-0160 says not to keep.
func onlyTellsOfTyping(e *wire.Element) (typing bool) {
	for _, child := range e.Children {
		if child.Space == "http://jabber.org/protocol/chatstates" {
			typing = true
		} else if child.Name != "" && !trimmings[[2]string{child.Space}] && !trimmings[[2]string{child.Space, child.Name}] {
			return false
		}
	}
	return typing
}
