package mqtt

import (
	"crypto/rand"
	"math"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
	"github.com/weftmq/weft/internal/transport"
)

// forever is the expiry of a session that has none.
const forever = math.MaxUint32

// request is what a CONNECT asks of its session.
type request struct {
	name     name
	clean    bool
	assigned bool // The server chose the identifier, so no other connection can have it yet.
	expiry   uint32
	will     *will
	owner    string // Of the session that it resumes.
}

func (c *conn) connect(p wire.Packet) error {
	if p.Type() != wire.Connect {
		return wire.Fail(wire.ProtocolError, "expected CONNECT, got %s", p.Type())
	}
	hello, err := wire.ParseConnect(p)
	if c.version, c.bridge = hello.Version, hello.Bridge; err != nil {
		return err
	}
	ps := hello.Properties
	c.maxPacketBytes = int(min(ps.Number(wire.MaximumPacketSize, wire.MaxPacketBytes), wire.MaxPacketBytes))
	c.window = min(int(ps.Number(wire.ReceiveMaximum, math.MaxUint16)), c.server.opts.InFlight)
	c.maxAliases = min(int(ps.Number(wire.TopicAliasMaximum, 0)), MaxAliases)
	r, answer, err := c.negotiate(&hello)
	if err != nil {
		return err
	}
	if err := c.login(&hello); err != nil {
		return err
	}
	if !strings.ContainsAny(r.name.id, "+#/") { // Or it could stand for other clients' topics.
		c.client.Identify(c.server.paths.Topic(r.name.id))
	}
	if r.name.vhost = c.client.VHost().Name(); hello.HasWill {
		if r.will, err = c.readWill(&hello.Will, r.name.id); err != nil {
			return refusalOf(err)
		}
	}
	if err := c.describe(r.name.id); err != nil {
		return wire.Fail(wire.QuotaExceeded, "%v", err)
	}
	c.consuming = c.client.OpenSession((*handler)(c))
	c.flow = c.consuming.NewFlow(0)
	present, err := c.server.attach(c, &r)
	if err != nil {
		return refusalOf(err)
	}
	c.write(wire.AppendConnAck(nil, c.version, present, wire.Success, answer))
	c.accepted = true
	if c.version == wire.V5 {
		transport.SetFarewell(c.socket, c.farewell)
	}
	c.resumeFlights()
	c.flow.SetWindow(c.window)
	return c.readBy(time.Time{})
}

// negotiate settles all that needs no login, and returns the properties of the CONNACK.
func (c *conn) negotiate(hello *wire.Hello) (r request, answer wire.Properties, err error) {
	opts := &c.server.opts
	r = request{name: name{id: string(hello.ClientID)}, clean: hello.CleanStart, assigned: len(hello.ClientID) == 0}
	method, authenticates := hello.Properties.Get(wire.AuthenticationName)
	switch {
	case c.server.refusal != nil:
		return r, nil, c.server.refusal
	case authenticates:
		return r, nil, wire.Fail(wire.BadAuthentication, "the authentication method %.40q is not offered; give a user name and a password", method.Value)
	case len(r.name.id) > MaxClientIDBytes:
		return r, nil, wire.Fail(wire.InvalidClientID, "the client identifier has %d bytes, and the limit is %d", len(r.name.id), MaxClientIDBytes)
	case r.assigned && (c.version == wire.V31 || c.version == wire.V311 && !r.clean):
		return r, nil, wire.Fail(wire.InvalidClientID, "the client identifier is empty")
	case r.assigned:
		r.name.id = "weft" + rand.Text()[:19]
		answer = withText(answer, wire.AssignedClientID, []byte(r.name.id))
	}
	asked := hello.Properties.Number(wire.SessionExpiry, 0)
	if c.version != wire.V5 && !r.clean {
		asked = forever
	}
	if r.expiry = c.server.limitExpiry(asked); r.expiry != asked {
		answer = answer.WithNumber(wire.SessionExpiry, r.expiry)
	}
	keepAlive := time.Duration(hello.KeepAlive) * time.Second
	if most := opts.MaxKeepAlive.Truncate(time.Second); most > 0 && c.version == wire.V5 && (keepAlive == 0 || keepAlive > most) {
		keepAlive, answer = most, answer.WithNumber(wire.ServerKeepAlive, uint32(most/time.Second))
	}
	c.silence = keepAlive * 3 / 2
	answer = answer.WithNumber(wire.ReceiveMaximum, ReceiveMaximum).WithNumber(wire.TopicAliasMaximum, MaxAliases).
		WithNumber(wire.MaximumPacketSize, uint32(opts.MaxPacketBytes))
	if size := len(wire.AppendConnAck(nil, c.version, false, wire.Success, answer)); size > c.maxPacketBytes {
		return r, nil, wire.Fail(wire.PacketTooLarge, "the client takes packets of %d bytes, and its CONNACK has %d", c.maxPacketBytes, size)
	}
	return r, answer, nil
}

func (s *Server) limitExpiry(seconds uint32) uint32 {
	if most := s.opts.MaxSessionExpiry; most > 0 {
		return uint32(min(int64(seconds), int64(max(most/time.Second, 1))))
	}
	return seconds
}

func (c *conn) describe(clientID string) error {
	protocol := "MQTT "
	if c.web {
		protocol = "Web MQTT "
	}
	return c.client.Describe(broker.ConnectionInfo{
		Protocol: protocol + c.version.String(), Socket: c.socket, Heartbeat: c.silence * 2 / 3,
		ClientID: clientID,
		Traffic:  func() (uint64, uint64) { return c.in.Received(), c.out.Written() },
		End:      func(reason string) { c.abort(wire.Fail(wire.AdministrativeAction, "%s", reason)) },
	})
}
