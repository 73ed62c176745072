package amqp091

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	handshakeTimeout    = 10 * time.Second
	handshakeFrameBytes = 16 << 10
)

var errLoginRefused = errors.New("login refused")

// greeting is the connection.start frame, the same for everyone while the cluster keeps its name.
type greeting struct {
	clusterName string
	frame       []byte
}

func (s *Server) greet() []byte {
	g, name := s.greeting.Load(), s.opts.ClusterName()
	if g == nil || g.clusterName != name {
		g = &greeting{name, startFrame(name, s.opts.Version)}
		s.greeting.Store(g)
	}
	return g.frame
}

func startFrame(clusterName, version string) []byte {
	capabilities := message.Table{}
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to", PlacesCapability,
	} {
		capabilities[name] = true
	}
	return wire.AppendMethod(nil, 0, &wire.ConnectionStart{
		VersionMajor: 0, VersionMinor: 9, Mechanisms: "PLAIN AMQPLAIN", Locales: "en_US",
		ServerProperties: message.Table{
			"capabilities": capabilities, "cluster_name": clusterName,
			"product": "Weft", "version": version, "platform": runtime.Version(),
		},
	})
}

func (c *conn) handshake() error {
	if err := c.StartReading(handshakeTimeout); err != nil {
		return err
	}
	c.Out.Send(c.server.greet())
	startOk, err := expect[*wire.ConnectionStartOk](c, wire.IDConnectionStartOk)
	if err != nil {
		return err
	}
	if err := c.login(startOk); err != nil {
		return err
	}
	offer := c.server.offer()
	c.send(0, offer)
	tuneOk, err := expect[*wire.ConnectionTuneOk](c, wire.IDConnectionTuneOk)
	if err != nil {
		return err
	}
	if err := c.tune(offer, tuneOk); err != nil {
		return err
	}
	open, err := expect[*wire.ConnectionOpen](c, wire.IDConnectionOpen)
	if err != nil {
		return err
	}
	if reason := c.server.refusal; reason != nil {
		return &fault{code: wire.ConnectionForced, text: reason.Error(), cause: wire.IDConnectionOpen}
	}
	agreed := time.Duration(tuneOk.Heartbeat) * time.Second
	if c.client, err = c.server.opts.Broker.Connect(open.VirtualHost, c.User); err == nil {
		err = c.describe(startOk, agreed)
	}
	if err != nil {
		refusal := asFault(err)
		refusal.cause = wire.IDConnectionOpen
		return refusal
	}
	c.WakeOnRoom(c.client)
	c.channels = map[uint16]*channel{}
	c.send(0, &wire.ConnectionOpenOk{})
	transport.SetFarewell(c.Socket, farewell)
	return c.Admit(agreed, agreed)
}

func expect[M wire.Method](c *conn, want wire.MethodID) (none M, err error) {
	c.Out.Flush()
	for {
		f, n, err := wire.NextFrame(c.In.Bytes(), c.frameMax)
		if err == nil && n == 0 {
			err = c.fill()
		}
		if err != nil {
			return none, err
		}
		if c.In.Consume(n); n == 0 || f.Type == wire.FrameHeartbeat {
			continue
		}
		if f.Type != wire.FrameMethod || f.Channel != 0 {
			return none, fail(wire.UnexpectedFrame, "expected '%s'", want)
		}
		method, err := wire.DecodeMethod(f.Payload)
		if err != nil {
			return none, err
		}
		if method.ID() == wire.IDConnectionClose {
			return none, errClosedByClient
		}
		if wanted, ok := method.(M); ok {
			return wanted, nil
		}
		return none, fail(wire.CommandInvalid, "expected '%s', got '%s'", want, method.ID())
	}
}

func (c *conn) login(m *wire.ConnectionStartOk) error {
	if c.server.refusal != nil {
		return nil
	}
	capabilities, _ := m.ClientProperties["capabilities"].(message.Table)
	c.hearsBlocked, c.hearsCancel = capabilities["connection.blocked"] == true, capabilities["consumer_cancel_notify"] == true

	var name, password string
	switch m.Mechanism {
	case "PLAIN":
		_, name, password, _ = auth.SplitPlain(m.Response)
	case "AMQPLAIN":
		fields, _ := wire.DecodeEntries([]byte(m.Response))
		name, _ = fields["LOGIN"].(string)
		password, _ = fields["PASSWORD"].(string)
	default:
		return fail(wire.CommandInvalid, "unknown authentication mechanism '%s'", m.Mechanism)
	}
	if c.Login(c.server.opts.Users, name, password) == nil {
		return nil
	}
	if capabilities["authentication_failure_close"] != true {
		return errLoginRefused
	}
	return fail(wire.AccessRefused, "Login was refused using authentication mechanism %s. For details see the broker logfile.", m.Mechanism)
}

func (s *Server) offer() *wire.ConnectionTune {
	heartbeat := uint16(min(s.opts.Heartbeat/time.Second, math.MaxUint16))
	return &wire.ConnectionTune{ChannelMax: s.opts.Channels, FrameMax: uint32(s.opts.FrameBytes), Heartbeat: heartbeat}
}

// tune takes a limit of zero, which asks for none, as the server's own.
func (c *conn) tune(offer *wire.ConnectionTune, m *wire.ConnectionTuneOk) error {
	switch {
	case m.FrameMax > offer.FrameMax:
		return fail(wire.NotAllowed, "negotiated frame_max = %d is higher than the maximum allowed value (%d)", m.FrameMax, offer.FrameMax)
	case m.FrameMax != 0 && m.FrameMax < wire.MinFrameMaxBytes:
		return fail(wire.NotAllowed, "negotiated frame_max = %d is lower than the minimum allowed value (%d)", m.FrameMax, wire.MinFrameMaxBytes)
	case m.ChannelMax > offer.ChannelMax:
		return fail(wire.NotAllowed, "negotiated channel_max = %d is higher than the maximum allowed value (%d)", m.ChannelMax, offer.ChannelMax)
	}
	c.frameMax, c.channelMax = int(cmp.Or(m.FrameMax, offer.FrameMax)), cmp.Or(m.ChannelMax, offer.ChannelMax)
	return nil
}
