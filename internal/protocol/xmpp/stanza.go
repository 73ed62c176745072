package xmpp

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

const stanzaErrorSpace = "urn:ietf:params:xml:ns:xmpp-stanzas"

// condition is a stanza error's, with the type that tells the sender what to do about it.
type condition struct{ name, kind string }

var (
	badRequest         = condition{"bad-request", "modify"}
	conflict           = condition{"conflict", "cancel"}
	forbidden          = condition{"forbidden", "auth"}
	itemNotFound       = condition{"item-not-found", "cancel"}
	jidMalformed       = condition{"jid-malformed", "modify"}
	notAcceptable      = condition{"not-acceptable", "modify"}
	notAllowed         = condition{"not-allowed", "cancel"}
	notAuthorized      = condition{"not-authorized", "auth"}
	notImplemented     = condition{"feature-not-implemented", "cancel"}
	policyViolation    = condition{"policy-violation", "modify"}
	remoteNotFound     = condition{"remote-server-not-found", "cancel"}
	resourceConstraint = condition{"resource-constraint", "wait"}
	serviceUnavailable = condition{"service-unavailable", "cancel"}
	unexpectedRequest  = condition{"unexpected-request", "cancel"}
)

// stanzaError refuses one stanza. The stream goes on.
type stanzaError struct {
	condition
	text   string
	detail *wire.Element // An extension's own condition, or nil.
}

func refuse(c condition, format string, args ...any) *stanzaError {
	return &stanzaError{condition: c, text: fmt.Sprintf(format, args...)}
}

func (e *stanzaError) Error() string { return e.name + ": " + e.text }

// answer returns the error stanza for one that has been stamped.
func (e *stanzaError) answer(to *wire.Element) *wire.Element {
	return reply(to, "error").Add(wire.New(wire.ClientSpace, "error", "type", e.kind).Add(
		wire.New(stanzaErrorSpace, e.name), wire.New(stanzaErrorSpace, "text").AddText(e.text), e.detail))
}

// refusalOf puts the broker's errors into XMPP's terms.
func refusalOf(err error) error {
	if err == nil {
		return nil
	}
	c := resourceConstraint
	if refusal, ok := errors.AsType[*broker.Error](err); ok && refusal.Fault == broker.AccessRefused {
		c = forbidden
	} else if ok && refusal.Fault == broker.NotFound || errors.Is(err, destination.ErrGone) || errors.Is(err, destination.ErrUnknown) {
		c = itemNotFound
	} else if errors.Is(err, destination.ErrInvalid) || errors.Is(err, destination.ErrUnsupported) {
		c = notAcceptable
	}
	return refuse(c, "%v", err)
}

func reply(to *wire.Element, kind string) *wire.Element {
	return wire.New(wire.ClientSpace, to.Name, "type", kind, "id", to.Get("id"), "from", to.Get("to"), "to", to.Get("from"))
}

func result(iq, payload *wire.Element) *wire.Element { return reply(iq, "result").Add(payload) }

// head returns as much of a stanza as an answer needs.
func head(e *wire.Element) *wire.Element {
	return &wire.Element{Space: e.Space, Name: e.Name, Attrs: e.Attrs}
}

func isStanza(e *wire.Element) bool {
	return e.Space == wire.ClientSpace && (e.Name == "message" || e.Name == "presence" || e.Name == "iq")
}

// expectsErrors is false of answers, lest two parties answer each other for ever.
func expectsErrors(e *wire.Element) bool {
	kind := e.Get("type")
	return kind != "error" && (e.Name != "iq" || kind != "result")
}

func (c *conn) serveStanza(e *wire.Element) error {
	if err := c.checkRights(); err != nil {
		return err
	}
	e.Set("from", c.session.address)
	e.Children = slices.DeleteFunc(e.Children, c.server.isOwnDelay)
	if _, given := e.Lookup(wire.XMLSpace, "lang"); !given && c.language != "" {
		e.Attrs = append(e.Attrs, wire.Attr{Space: wire.XMLSpace, Name: "lang", Value: c.language})
	}
	err := c.route(e)
	if refusal, ok := errors.AsType[*stanzaError](err); ok {
		if err = nil; expectsErrors(e) {
			c.respond(refusal.answer(e))
		}
	}
	if err == nil {
		c.session.handled++
	}
	return err
}

// isOwnDelay is true of a time that only the server may state, by XEP-0203.
func (s *Server) isOwnDelay(e *wire.Element) bool {
	if !e.Is(delaySpace, "delay") {
		return false
	}
	from, _ := wire.ParseJID(e.Get("from"))
	return from == wire.JID{Domain: s.domain}
}

func (c *conn) route(e *wire.Element) error {
	s, to := c.server, c.account
	text, addressed := e.Lookup("", "to")
	if addressed {
		if text != c.lastTo.text || text == "" {
			jid, err := wire.ParseJID(text)
			if err != nil {
				e.Set("to", s.domain) // The error must come from an address that the client can read.
				return refuse(jidMalformed, "%.80q is not an address: %v", text, err)
			}
			c.lastTo.text, c.lastTo.jid = text, jid
		}
		to = c.lastTo.jid
	}
	switch {
	case to.Domain != s.domain && to.Domain != s.queueDomain && to.Domain != s.pubsubDomain:
		return refuse(remoteNotFound, "this broker serves %s, and speaks to no other server", s.domain)
	case e.Name == "message":
		return c.serveMessage(e, to)
	case e.Name == "iq":
		return c.serveIQ(e, to)
	}
	c.awaitPosts()
	return c.servePresence(e, to, addressed)
}

// isUser reports whether j is the address of an account or a resource, which need not exist.
func (s *Server) isUser(j wire.JID) bool { return j.Domain == s.domain && j.Local != "" }

// exists is also true of an account that only another broker knows, once it has an inbox.
func (c *conn) exists(account wire.JID) bool {
	_, known := c.server.opts.Users.Lookup(account.Local)
	return c.server.isUser(account) && (known || c.client.QueueExists(inboxOf(account)))
}
