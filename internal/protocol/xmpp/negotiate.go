package xmpp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	tlsSpace     = "urn:ietf:params:xml:ns:xmpp-tls"
	bindSpace    = "urn:ietf:params:xml:ns:xmpp-bind"
	sessionSpace = "urn:ietf:params:xml:ns:xmpp-session"

	maxLanguageBytes = 64
)

var errReplaced = wire.Errorf("conflict", "another connection has bound this resource")

// answer writes our header, unless the stream has one.
func (c *conn) answer(to string) {
	if !c.answered {
		c.answered = true
		c.Out.Send(wire.AppendHeader(nil, c.server.domain, to, rand.Text()))
	}
}

// open serves a stream's header.
func (c *conn) open(header *wire.Element) error {
	s := c.server
	from, _ := wire.ParseJID(header.Get("from"))
	to, _ := wire.ParseJID(cmp.Or(header.Get("to"), s.domain))
	digits, _, _ := strings.Cut(header.Get("version"), ".")
	major, _ := strconv.ParseUint(digits, 10, 64)
	c.answer(from.Bare().String())
	switch content := c.decoder.DefaultSpace(); {
	case header.Space != wire.StreamSpace:
		return wire.Errorf("invalid-namespace", "a stream's namespace is %s", wire.StreamSpace)
	case header.Name != "stream":
		return wire.Errorf(wire.BadFormat, "expected <stream>, got <%.40s>", header.Name)
	case content != wire.ClientSpace && content != wire.StreamSpace && content != "":
		return wire.Errorf("invalid-namespace", "only clients (%s) are served, and no servers or components", wire.ClientSpace)
	case to != wire.JID{Domain: s.domain}:
		return wire.Errorf("host-unknown", "this broker's domain is %s", s.domain)
	case major == 0:
		return wire.Errorf("unsupported-version", "a stream must have version 1.0")
	case s.refusal != "":
		return wire.Errorf(errShutdown.Condition, "%s", s.refusal)
	case c.User != nil && header.Get("from") != "" && from.Bare() != c.account:
		return wire.Errorf("invalid-from", "this connection has logged in as %s", c.account)
	}
	if language, _ := header.Lookup(wire.XMLSpace, "lang"); len(language) <= maxLanguageBytes {
		c.language = language
	}
	c.Out.Send(wire.AppendFeatures(nil, c.features()...))
	return nil
}

func (c *conn) features() (features []*wire.Element) {
	const limitsSpace = "urn:xmpp:stream-limits:0"
	opts := &c.server.opts
	if c.User != nil {
		return []*wire.Element{
			wire.New(bindSpace, "bind"),
			wire.New(sessionSpace, "session").Add(wire.New(sessionSpace, "optional")),
			wire.New(managementSpace, "sm"),
			wire.New("urn:xmpp:features:pre-approval", "sub"),
			wire.New(limitsSpace, "limits").Add(wire.New(limitsSpace, "max-bytes").AddText(strconv.Itoa(opts.StanzaBytes))),
		}
	}
	if !c.secure() && !opts.OptionalTLS {
		return []*wire.Element{wire.New(tlsSpace, "starttls").Add(wire.New(tlsSpace, "required"))}
	} else if !c.secure() {
		features = append(features, wire.New(tlsSpace, "starttls"))
	}
	mechanisms := wire.New(saslSpace, "mechanisms")
	for _, name := range opts.Mechanisms {
		mechanisms.Add(wire.New(saslSpace, "mechanism").AddText(name))
	}
	return append(features, mechanisms)
}

func (c *conn) secure() bool { return transport.TLSState(c.Socket).HandshakeComplete }

func (c *conn) startTLS() error {
	settings := cmp.Or(c.server.opts.TLS(), c.server.fallback)
	if c.secure() || c.User != nil || settings == nil {
		c.say(wire.New(tlsSpace, "failure"))
		return errClosed
	}
	c.say(wire.New(tlsSpace, "proceed"))
	if err := c.Out.Wait(); err != nil {
		return err
	}
	upgraded := transport.StartTLS(c.Socket, settings, c.settle)
	c.Switch(upgraded) // What came before the handshake must not pass for what came through it.
	c.restart(strangerBytes)
	c.login = login{failures: c.login.failures}
	err := upgraded.HandshakeContext(c.Ctx)
	if err != nil {
		c.Warn("TLS failed", "reason", err)
	}
	return err
}

// serveUnbound serves a stanza between the login and the binding.
func (c *conn) serveUnbound(e *wire.Element) error {
	to, _ := wire.ParseJID(cmp.Or(e.Get("to"), c.server.domain))
	if to != c.account && to != (wire.JID{Domain: c.server.domain}) {
		return wire.Errorf("not-authorized", "bind a resource before sending stanzas")
	}
	err := error(refuse(notAuthorized, "bind a resource first"))
	if request := e.Child(bindSpace, "bind"); e.Name == "iq" && e.Get("type") == "set" && request != nil {
		err = c.bind(e, request.Child(bindSpace, "resource").Text())
	}
	if refusal, ok := errors.AsType[*stanzaError](err); ok {
		if expectsErrors(e) {
			c.say(refusal.answer(e.Set("from", "")))
		}
		return nil
	}
	return err
}

func (c *conn) bind(iq *wire.Element, resource string) error {
	if err := c.checkRights(); err != nil {
		return err
	}
	jid, err := wire.ParseJID(c.account.String() + "/" + cmp.Or(resource, rand.Text()))
	if err != nil {
		return refuse(badRequest, "the resource is not valid: %v", err)
	}
	s, err := c.server.newSession(jid, c.takeHold())
	if err != nil {
		return wire.Errorf("internal-server-error", "%v", err)
	}
	answer := result(iq.Set("from", ""), wire.New(bindSpace, "bind").Add(wire.New(bindSpace, "jid").AddText(s.address)))
	c.server.displace(jid) // Before the user's connections are counted.
	if err := c.adopt(s); err != nil {
		return err
	}
	if !s.register(c.Out, answer) {
		return wire.Errorf("resource-constraint", "a user may have at most %d resources", MaxResources)
	}
	return nil
}

// adopt makes a session that c.hold holds the connection's own, even if it fails.
func (c *conn) adopt(s *session) error {
	c.session = s
	c.WakeOnRoom(s.client)
	s.consumer.Serve(c.client)
	err := c.Describe(c.client, broker.ConnectionInfo{
		Protocol: "XMPP", Mechanism: c.login.mechanism, Properties: message.Table{"connection_name": s.address},
		End: func(reason string) { c.Abort(wire.Errorf(wire.PolicyViolation, "%s", reason)) },
	})
	if err != nil {
		return wire.Errorf("resource-constraint", "%v", err)
	}
	farewell := func(reason string) []byte { return wire.Errorf(errShutdown.Condition, "%s", reason).Append(nil) }
	if upgraded, ok := c.Socket.(*transport.Upgraded); ok {
		upgraded.SetFarewell(farewell)
	} else {
		transport.SetFarewell(c.Socket, farewell)
	}
	return c.Admit(keepAlive, 0)
}

func (c *conn) takeHold() *hold {
	c.hold = newHold(c.Abort)
	return c.hold
}
