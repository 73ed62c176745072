package amqp10

import (
	"errors"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	handshakeTimeout    = 10 * time.Second
	handshakeFrameBytes = 16 << 10
	// MinIdleMillis is the shortest idle time-out that a client may ask the broker to keep to.
	MinIdleMillis = 100

	saslOK, saslRefused uint8 = 0, 1

	soleConnection wire.Symbol = "sole-connection-for-container"
	sharedSubs     wire.Symbol = "SHARED-SUBS"
)

var (
	capabilities    = wire.Symbols{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", sharedSubs, soleConnection, "LINK_PAIR_V1_0"}
	errLoginRefused = errors.New("login refused")
)

func (c *conn) handshake() error {
	if err := c.StartReading(handshakeTimeout); err != nil {
		return err
	}
	header, err := c.readHeader()
	if err != nil {
		return err
	}
	switch header {
	case wire.SASLHeader:
		err = c.authenticate()
	case wire.ProtocolHeader:
		err = c.login("", "")
	default:
		err = fail(wire.FramingError, "%q is not AMQP 1.0's header", header)
	}
	if err != nil {
		if header != wire.SASLHeader {
			c.Out.Send([]byte(wire.SASLHeader)) // This is how a server says what it wants.
		}
		return err
	}
	c.speaks = true
	c.Out.Send([]byte(wire.ProtocolHeader))
	fields, err := c.expect(wire.CodeOpen)
	if err != nil {
		return err
	}
	return c.open(fields)
}

func (c *conn) expect(want wire.Code) (wire.Value, error) {
	c.Out.Flush()
	for {
		var f wire.Frame
		n, err := f.Parse(c.In.Bytes(), handshakeFrameBytes)
		if err == nil && n == 0 {
			err = c.fill()
		}
		if c.In.Consume(n); err != nil || f.Code == want {
			return f.Fields, err
		} else if f.Code != wire.Unknown {
			return nil, fail(wire.IllegalState, "expected performative %#x, got %#x", want, f.Code)
		}
	}
}

// authenticate runs the SASL layer, and reads the header that follows it.
func (c *conn) authenticate() error {
	c.Out.Send(wire.AppendFrame([]byte(wire.SASLHeader), 0, wire.Compose(wire.CodeMechanisms, wire.Symbols{"PLAIN", "ANONYMOUS"})))
	name, password, err := c.credentials()
	if err == nil {
		err = c.login(name, password)
	}
	if err != nil {
		c.send(0, wire.Compose(wire.CodeOutcome, saslRefused))
		return err
	}
	c.send(0, wire.Compose(wire.CodeOutcome, saslOK))
	header, err := c.readHeader()
	if err == nil && header != wire.ProtocolHeader {
		c.Out.Send([]byte(wire.ProtocolHeader))
		return fail(wire.FramingError, "SASL was not followed by AMQP 1.0's header")
	}
	return err
}

func (c *conn) readHeader() (string, error) {
	c.Out.Flush()
	for len(c.In.Bytes()) < len(wire.ProtocolHeader) {
		if err := c.fill(); err != nil {
			return "", err
		}
	}
	header := string(c.In.Bytes()[:len(wire.ProtocolHeader)])
	c.In.Consume(len(header))
	return header, nil
}

func (c *conn) credentials() (name, password string, err error) {
	fields, err := c.expect(wire.CodeInit)
	if err != nil {
		return "", "", err
	}
	f := fields.Fields()
	mechanism, response := f.Text(), f.Text()
	c.mechanism = mechanism
	switch {
	case f.Err() != nil || mechanism == "ANONYMOUS":
		return "", "", f.Err()
	case mechanism != "PLAIN":
		return "", "", fail(wire.NotImplemented, "the SASL mechanism %.40q was not offered", mechanism)
	case response == "": // The client waits to be asked.
		c.send(0, wire.Compose(wire.CodeChallenge, []byte{}))
		fields, err = c.expect(wire.CodeResponse)
		f = fields.Fields()
		response = f.Text()
	}
	_, name, password, _ = auth.SplitPlain(response)
	return name, password, err
}

func (c *conn) login(name, password string) error {
	if c.server.refusal == nil && c.Login(c.server.opts.Users, name, password) != nil {
		return errLoginRefused
	}
	return nil
}

func (c *conn) open(fields wire.Value) (err error) {
	var open wire.Open
	if err := open.Parse(fields); err != nil {
		return err
	}
	switch {
	case c.server.refusal != nil:
		return c.server.refusal
	case open.MaxFrameBytes < wire.MinFrameBytes:
		return fail(wire.InvalidField, "max-frame-size is %d, and must be at least %d", open.MaxFrameBytes, wire.MinFrameBytes)
	case open.IdleMillis != 0 && open.IdleMillis < MinIdleMillis:
		return fail(wire.InvalidField, "idle-time-out is %d ms, and must be at least %d", open.IdleMillis, MinIdleMillis)
	}
	opts := &c.server.opts
	if c.destinations, err = opts.Destinations.Connect(c.vhostOf(open.Hostname), c.User); err != nil {
		return err
	}
	c.client = c.destinations.Client()
	if err := c.describe(&open); err != nil {
		return err
	}
	if open.Desired.Has(soleConnection) && open.Container != "" {
		if err := c.destinations.SetClientID(open.Container); err != nil {
			return &wire.Error{Condition: wire.InvalidField, Description: err.Error(), Info: wire.Map{
				{Key: wire.Symbol("invalid-field"), Value: wire.Symbol("container-id")},
			}}
		}
	}
	product, _ := open.Properties.Lookup("product")
	c.qpidJMS = string(product.Bytes()) == "QpidJMS"
	c.container, c.origin = open.Container, xxhash.Sum64String(open.Container)
	c.peerFrameBytes = int(min(open.MaxFrameBytes, maxOutgoingFrameBytes))
	c.sessions, c.transactions = map[uint16]*session{}, map[uint64]*transaction{}
	c.WakeOnRoom(c.client)
	c.sendOpen(opts.IdleTimeout)
	transport.SetFarewell(c.Socket, farewell)
	return c.Admit(time.Duration(open.IdleMillis)*time.Millisecond/2, opts.IdleTimeout)
}

func (c *conn) describe(open *wire.Open) error {
	properties, _ := tableValue(open.Properties).(message.Table)
	if properties == nil {
		properties = message.Table{}
	}
	if properties["container_id"] = open.Container; properties["connection_name"] == nil {
		properties["connection_name"] = open.Container
	}
	return c.Describe(c.client, broker.ConnectionInfo{
		Protocol: "AMQP 1.0", Mechanism: c.mechanism, Properties: properties, Heartbeat: c.server.opts.IdleTimeout,
		FrameMax: int(min(open.MaxFrameBytes, maxOutgoingFrameBytes)), ChannelMax: int(min(open.ChannelMax, MaxSessions-1)),
		End: func(reason string) { c.Abort(fail(wire.ConnectionForced, "%s", reason)) },
	})
}

// vhostOf takes RabbitMQ's "vhost:name", or a bare name if there is such a virtual
// host. Most clients give the host that they dialled.
func (c *conn) vhostOf(hostname string) string {
	if name, found := strings.CutPrefix(hostname, "vhost:"); found {
		return name
	} else if c.server.opts.Broker.VHost(hostname) != nil {
		return hostname
	}
	return destination.DefaultVHost
}

func (c *conn) sendOpen(idle time.Duration, more ...wire.Entry) {
	opts := &c.server.opts
	open := wire.Open{
		Container: opts.BrokerName, MaxFrameBytes: MaxFrameBytes, ChannelMax: MaxSessions - 1,
		IdleMillis: uint32(min(idle.Milliseconds(), math.MaxInt32)), Offered: capabilities,
		Properties: wire.Append(nil, append(wire.Map{
			{Key: wire.Symbol("product"), Value: "Weft"}, {Key: wire.Symbol("version"), Value: opts.Version},
			{Key: wire.Symbol("platform"), Value: runtime.Version()},
		}, more...)),
	}
	c.opened = true
	c.send(0, open.Compose())
}
