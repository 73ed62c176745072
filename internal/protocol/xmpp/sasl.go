package xmpp

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

const (
	saslSpace = "urn:ietf:params:xml:ns:xmpp-sasl"
	plain     = "PLAIN"
	// maxFailures lets a client try each mechanism, and then once more.
	maxFailures = 5
)

// login is the state of SASL.
type login struct {
	mechanism string // Empty between attempts.
	scram     *auth.Scram
	failures  int
}

func (c *conn) authenticate(e *wire.Element) error {
	l := &c.login
	text := strings.TrimSpace(e.Text())
	switch {
	case e.Name == "abort":
		return c.fail("aborted", "")
	case e.Name == "auth" && !c.secure() && !c.server.opts.OptionalTLS:
		return c.fail("encryption-required", "use STARTTLS first")
	case e.Name == "auth" && !slices.Contains(c.server.opts.Mechanisms, e.Get("mechanism")):
		return c.fail("invalid-mechanism", "the mechanisms are "+strings.Join(c.server.opts.Mechanisms, ", "))
	case e.Name == "auth":
		if l.mechanism, l.scram = e.Get("mechanism"), nil; text == "" { // It has no initial response.
			c.say(wire.New(saslSpace, "challenge"))
			return nil
		}
	case e.Name != "response" || l.mechanism == "":
		return c.fail("malformed-request", "expected <auth>")
	}
	data, err := base64.StdEncoding.DecodeString(text)
	switch {
	case err != nil && text != "=":
		return c.fail("incorrect-encoding", "the data is not Base64")
	case l.mechanism == plain:
		return c.checkPlain(string(data))
	case l.scram != nil:
		user, proof, err := l.scram.Verify(data, c.Socket.RemoteAddr())
		if errors.Is(err, auth.ErrScramSyntax) {
			return c.fail("malformed-request", err.Error())
		} else if err != nil {
			return c.refuseLogin(l.scram.Name, err)
		}
		return c.admit(user, l.scram.AuthzID, proof)
	}
	l.scram = c.server.opts.Users.Scram(l.mechanism)
	l.scram.Rename = c.server.userNamed
	if data, err = l.scram.Challenge(data); err != nil {
		return c.fail("malformed-request", err.Error())
	}
	c.say(wire.New(saslSpace, "challenge").AddText(base64.StdEncoding.EncodeToString(data)))
	return nil
}

func (c *conn) checkPlain(data string) error {
	actsAs, name, password, ok := auth.SplitPlain(data)
	if !ok || name == "" {
		return c.fail("malformed-request", "PLAIN takes an identity, a name and a password")
	}
	name = c.server.userNamed(name)
	user, err := c.server.opts.Users.Login(name, password, c.Socket.RemoteAddr())
	if err != nil {
		return c.refuseLogin(name, err)
	}
	return c.admit(user, actsAs, nil)
}

// userNamed allows for clients that send the name as it was typed, or the whole address.
func (s *Server) userNamed(given string) string {
	name := strings.TrimSuffix(given, "@"+s.domain)
	if _, exists := s.opts.Users.Lookup(name); exists {
		return name
	}
	return strings.TrimSuffix(strings.ToLower(given), "@"+s.domain)
}

func (c *conn) refuseLogin(name string, err error) error {
	c.Warn("login refused", "user", adapter.Shortened(name), "reason", err)
	return c.fail("not-authorized", "login refused; for details see the broker's log")
}

func (c *conn) fail(condition, text string) error {
	failure := wire.New(saslSpace, "failure").Add(wire.New(saslSpace, condition))
	if text != "" {
		failure.Add(wire.New(saslSpace, "text").AddText(text))
	}
	c.say(failure)
	if c.login = (login{failures: c.login.failures + 1}); c.login.failures >= maxFailures {
		return wire.Errorf(wire.PolicyViolation, "%d logins have failed", maxFailures)
	}
	return nil
}

// admit ends a login whose password was right.
func (c *conn) admit(user *auth.User, actsAs string, proof []byte) error {
	s := c.server
	account := wire.JID{Local: user.Name(), Domain: s.domain}
	if !account.Canonical() { // Or the users Bob and bob would share an inbox.
		return c.fail("not-authorized", "this user's name cannot be part of an address: it must be in lower case, without spaces or any of \"&'/:<>@")
	}
	if other, _ := wire.ParseJID(actsAs); actsAs != "" && actsAs != user.Name() && other != account {
		return c.fail("invalid-authzid", "a user cannot act as another")
	}
	c.rights = user.Generation()
	c.loggedIn = c.rights
	destinations, err := s.opts.Destinations.Connect(s.opts.VHost, user)
	if err != nil {
		return c.refuseLogin(user.Name(), err)
	}
	c.User, c.account, c.destinations, c.client = user, account, destinations, destinations.Client()
	c.publisher, c.login.scram = c.client.OpenSession(&c.batch.confirms), nil
	c.say(wire.New(saslSpace, "success").AddText(base64.StdEncoding.EncodeToString(proof)))
	c.restart(s.opts.StanzaBytes)
	return c.publisher.SelectConfirms()
}

// checkRights ends the stream of a user who is no longer admitted. Chat asks for no other right.
func (c *conn) checkRights() error {
	generation := c.User.Generation()
	if generation == c.rights {
		return nil
	}
	c.rights = generation
	if user, exists := c.User.Current(); exists && !c.server.deletedSince(c.account, c.loggedIn) {
		if _, admitted := user.Access(c.server.opts.VHost); admitted {
			return nil
		}
	}
	return wire.Errorf("not-authorized", "user %q may no longer use vhost %q", c.User.Name(), c.server.opts.VHost)
}
