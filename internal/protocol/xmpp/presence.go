package xmpp

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

// This file is section 4 of RFC 6121. Below servePresence, all of it runs under the server's lock.

// MaxDirected bounds those to whom one session has sent directed presence.
const MaxDirected = 10_000

// MaxPresenceBytes bounds presence that has no address, which is kept, and copied for each watcher.
const MaxPresenceBytes = 16 << 10

// presence is the text of a stanza that has no address yet. A tree would take many times the memory.
type presence []byte

func (p presence) to(address string) []byte {
	const start = "<presence"
	return slices.Concat(wire.AppendAttr([]byte(start), "to", address), p[len(start):])
}

func (c *conn) servePresence(e *wire.Element, to wire.JID, addressed bool) error {
	s, kind := c.session, e.Get("type")
	switch kind {
	case "subscribe", "subscribed", "unsubscribe", "unsubscribed":
		return c.serveSubscription(e, to.Bare())
	case "", "unavailable", "error", "probe":
	default:
		return refuse(badRequest, "%.40q is not a type of presence", kind)
	}
	if addressed || kind == "error" || kind == "probe" {
		s.server.mu.Lock()
		defer s.server.mu.Unlock()
		return s.direct(e, to)
	}
	var priority int64
	if given := e.Child(wire.ClientSpace, "priority"); given != nil {
		var err error
		if priority, err = strconv.ParseInt(strings.TrimSpace(given.Text()), 10, 8); err != nil {
			return refuse(badRequest, "the priority is %.40q, not a whole number from -128 to 127", given.Text())
		}
	}
	text := presence(e.Bytes())
	if len(text) > MaxPresenceBytes && kind == "" {
		return refuse(policyViolation, "presence of %d bytes is larger than the limit of %d", len(text), MaxPresenceBytes)
	} else if len(text) > MaxPresenceBytes { // It leaves all the same.
		text = s.unavailable()
	}
	if kind != "" || int(priority) != s.priority {
		s.stopReading()
	}
	s.server.mu.Lock()
	if kind == "" {
		s.announce(text, int(priority))
	} else {
		s.withdraw(text)
	}
	s.server.mu.Unlock()
	return s.startReading()
}

func (s *session) unavailable() presence {
	return wire.New(wire.ClientSpace, "presence", "type", "unavailable", "from", s.address).Bytes()
}

// shows reports whether an account's presence goes to a watcher.
func (s *Server) shows(account, watcher wire.JID) bool {
	return account == watcher || s.rosters[account][watcher].from
}

// audience returns a resource, or all the available ones of an account.
func (s *Server) audience(to wire.JID) []*session {
	if one := s.connected(to); one != nil {
		return []*session{one}
	}
	return s.available(to)
}

// present sends presence that its recipient has subscribed to.
func (s *Server) present(p presence, to wire.JID) {
	if targets := s.audience(to); len(targets) > 0 {
		text := p.to(to.String())
		for _, t := range targets {
			t.pushText(text)
		}
	}
}

// volunteer sends presence that nobody asked for. It is only offered, so that a stranger's flood cannot end a slow client's session.
func (s *Server) volunteer(p presence, to wire.JID) error {
	if targets := s.audience(to); len(targets) > 0 {
		return offerAll(targets, sent{text: p.to(to.String())})
	}
	return nil
}

func (s *session) broadcast(e presence) {
	account := s.jid.Bare()
	s.server.present(e, account)
	for watcher, c := range s.server.rosters[account] {
		if c.from && watcher != account {
			s.server.present(e, watcher)
		}
	}
}

func (s *session) announce(e presence, priority int) {
	server, account, initial := s.server, s.jid.Bare(), s.presence == nil
	if s.presence, s.priority = e, priority; initial {
		a := server.online[account]
		a.available = append(a.available, s)
	}
	if s.broadcast(e); !initial {
		return
	}
	s.probe(account)
	for jid, c := range server.rosters[account] {
		if c.to && jid != account {
			s.probe(jid)
		}
		if c.request != nil {
			s.push(c.request)
		}
	}
}

// probe tells the session of an account's other available resources, if it may know.
func (s *session) probe(account wire.JID) {
	if !s.server.shows(account, s.jid.Bare()) {
		return
	}
	for _, other := range s.server.available(account) {
		if other != s {
			s.pushText(other.presence.to(s.address))
		}
	}
}

// withdraw tells all who have seen the session that it is unavailable.
func (s *session) withdraw(e presence) {
	server, wasAvailable := s.server, s.presence != nil
	if wasAvailable {
		s.broadcast(e)
		a := server.online[s.jid.Bare()]
		a.available = slices.DeleteFunc(a.available, func(other *session) bool { return other == s })
	}
	for to := range s.directed {
		if !wasAvailable || !server.shows(s.jid.Bare(), to.Bare()) {
			_ = server.volunteer(e, to)
		}
	}
	s.presence, s.priority, s.directed = nil, 0, nil
}

func (s *session) direct(e *wire.Element, to wire.JID) error {
	server := s.server
	if !server.isUser(to) {
		return nil
	}
	switch e.Get("type") {
	case "probe":
		if s.probe(to.Bare()); len(server.available(to.Bare())) == 0 && server.shows(to.Bare(), s.jid.Bare()) {
			s.push(wire.New(wire.ClientSpace, "presence", "type", "unavailable", "id", e.Get("id"), "from", to.Bare().String(), "to", s.address))
		}
		return nil
	case "unavailable":
		delete(s.directed, to)
	case "":
		if _, known := s.directed[to]; !known && len(s.directed) >= MaxDirected {
			return refuse(resourceConstraint, "a resource may direct presence to at most %d others", MaxDirected)
		} else if s.directed == nil {
			s.directed = map[wire.JID]struct{}{}
		}
		s.directed[to] = struct{}{}
	}
	return server.volunteer(e.With("to", "").Bytes(), to)
}
