package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/adapter"
)

const plain = "PLAIN"

var mechanisms = []string{plain, "SCRAM-SHA-256", "SCRAM-SHA-512"}

var errActsAsAnother = errors.New("the authorization id is not the user's name")

// login is the state of a connection's SASL exchange.
type login struct {
	mechanism string
	scram     *auth.Scram // Once it has been challenged.
	rawTokens bool        // After version 0 of the handshake, tokens come in bare frames.
	refused   error       // The connection ends once the client has been told.
	welcome   bool        // It has asked for the versions, and would be let in with no login.
	described bool
}

func (c *conn) handshake(request *kmsg.SASLHandshakeRequest, response *kmsg.SASLHandshakeResponse) {
	switch response.SupportedMechanisms = mechanisms; {
	case c.client != nil || c.mechanism != "":
		c.refused = refuse(kerr.IllegalSaslState, "a SASL handshake after the login has begun")
	case !slices.Contains(mechanisms, request.Mechanism):
		c.refused = refuse(kerr.UnsupportedSaslMechanism, "the SASL mechanism %.40q is not among %v", request.Mechanism, mechanisms)
	default:
		c.mechanism, c.rawTokens = request.Mechanism, request.Version == 0
	}
	response.ErrorCode = code(c.refused)
}

func (c *conn) authenticate(request *kmsg.SASLAuthenticateRequest, response *kmsg.SASLAuthenticateResponse) {
	if c.client != nil || c.mechanism == "" {
		c.refused = refuse(kerr.IllegalSaslState, "a SASL token outside a login")
	} else {
		response.SASLAuthBytes, c.refused = c.step(request.SASLAuthBytes)
	}
	response.ErrorCode, response.ErrorMessage = explain(c.refused)
}

func (c *conn) serveToken() error {
	token, err := c.readFrame(MaxLoginBytes)
	if err == nil {
		token, err = c.step(token)
	}
	if err == nil {
		c.rawTokens = c.client == nil
		c.Out.Send(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
	}
	return err
}

// step answers one token. Its error is fit for the client.
func (c *conn) step(token []byte) (answer []byte, err error) {
	var user *auth.User
	var name, actsAs string
	users, remote := c.server.opts.Users, c.Socket.RemoteAddr()
	switch {
	case c.mechanism == plain:
		var password string
		var ok bool
		if actsAs, name, password, ok = auth.SplitPlain(string(token)); ok {
			user, err = users.Login(name, password, remote)
		} else {
			name, err = "", errors.New("malformed PLAIN token") // What stands there may be a password.
		}
	case c.scram == nil:
		c.scram = users.Scram(c.mechanism)
		if answer, err = c.scram.Challenge(token); err == nil {
			return answer, nil
		}
	default:
		actsAs, name = c.scram.AuthzID, c.scram.Name
		user, answer, err = c.scram.Verify(token, remote)
	}
	if err == nil && actsAs != "" && actsAs != name {
		err = errActsAsAnother
	}
	if err != nil {
		c.warn("login refused", "user", adapter.Shortened(name), "mechanism", c.mechanism, "reason", err)
		return nil, refuse(kerr.SaslAuthenticationFailed, "Authentication failed: invalid credentials; for details see the broker's log")
	}
	if err = c.enter(user); err == nil {
		err = c.describe()
	}
	if err != nil {
		return nil, refuse(kerr.SaslAuthenticationFailed, "%v", err)
	}
	return answer, nil
}

func (c *conn) loginAnonymously() error {
	if c.mechanism != "" {
		return errors.New("a request before the end of the SASL login")
	}
	user, err := c.server.opts.Users.Login("", "", c.Socket.RemoteAddr())
	if err != nil {
		return fmt.Errorf("the client must log in with SASL, as it may not be anonymous: %w", err)
	}
	return c.enter(user)
}

func (c *conn) enter(user *auth.User) (err error) {
	if c.client, err = c.server.opts.Broker.Connect(c.server.opts.VHost, user); err == nil {
		c.space = c.client.VHost().Space()
		c.allowTime()
	}
	return err
}

// describe lists the connection, once its client's id is known.
func (c *conn) describe() error {
	c.described = true
	properties := message.Table{"connection_name": c.clientID}
	if c.software != "" {
		properties["product"], properties["version"] = c.software, c.softwareVersion
	}
	return c.Describe(c.client, broker.ConnectionInfo{
		Protocol: "Kafka", Mechanism: c.mechanism, Properties: properties,
		End: func(reason string) { c.Abort(errors.New(reason)) },
	})
}
