package stomp

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	handshakeTimeout = 10 * time.Second
	// MinHeartbeatMillis is the shortest interval that the server agrees to.
	MinHeartbeatMillis = 100

	versions = "1.0,1.1,1.2"
)

var errVersion = errors.New("supported protocol versions are " + versions)

func (c *conn) connect(f *wire.Frame) error {
	if f.Command != wire.Connect && f.Command != wire.Stomp {
		return fmt.Errorf("expected CONNECT, got %s", f.Command)
	}
	if c.server.refusal != nil {
		return c.server.refusal
	}
	version := wire.V10
	if accepted, given := f.Lookup("accept-version"); given {
		var ok bool
		if version, ok = wire.Negotiate(string(accepted)); !ok {
			return errVersion
		}
	}
	header := f.Text
	if version == wire.V10 { // Its specification's own examples have a space after the colon.
		header = func(name string) string { return strings.Trim(f.Text(name), " ") }
	}
	canSend, wants, err := parseHeartbeat(header("heart-beat"))
	if err != nil {
		return err
	}
	if err := c.login(header("login"), header("passcode"), header("host")); err != nil {
		return err
	}
	if err := c.describe(version, header("client-id"), time.Duration(canSend)*time.Millisecond); err != nil {
		return err
	}
	if id := header("client-id"); id != "" {
		if err := c.destinations.SetClientID(id); err != nil {
			return err
		}
		c.speaksActiveMQ = true
	}
	c.version, c.decoder.Version, c.decoder.MaxBodyBytes = version, version, c.server.opts.MaxMessageBytes

	buf := wire.AppendCommand(nil, wire.Connected)
	buf = wire.AppendHeader(buf, wire.V10, "version", version.String())
	buf = wire.AppendHeader(buf, wire.V10, "session", c.id)
	buf = wire.AppendHeader(buf, wire.V10, "server", "Weft/"+c.server.opts.Version)
	buf = wire.AppendHeader(buf, wire.V10, "broker-name", c.server.opts.BrokerName)
	buf = wire.AppendHeader(buf, wire.V10, "heart-beat", fmt.Sprintf("%d,%d", wants, canSend))
	if id, given := f.Lookup(receiptHeader); given {
		buf = wire.AppendHeader(buf, wire.V10, receiptIDHeader, id)
	}
	c.Out.Send(wire.AppendBody(buf, ""))
	transport.SetFarewell(c.Socket, c.farewell)
	return c.Admit(time.Duration(wants)*time.Millisecond, time.Duration(canSend)*time.Millisecond)
}

func (c *conn) describe(version wire.Version, clientID string, heartbeat time.Duration) error {
	properties := message.Table{"session": c.id}
	if clientID != "" {
		properties["connection_name"] = strings.Clone(clientID[:min(len(clientID), MaxIDBytes)])
	}
	protocol := "STOMP "
	if c.wholeFrames {
		protocol = "Web STOMP "
	}
	return c.Describe(c.client, broker.ConnectionInfo{
		Protocol: protocol + version.String(), Properties: properties, Heartbeat: heartbeat,
		End: func(reason string) { c.Abort(&refusal{error: errors.New(reason)}) },
	})
}

// parseHeartbeat returns the client's two intervals, as the server takes them.
func parseHeartbeat(text string) (canSend, wants uint64, err error) {
	if text == "" {
		return 0, 0, nil
	}
	first, second, _ := strings.Cut(text, ",")
	var millis [2]uint64
	for i, part := range [...]string{first, second} {
		if millis[i], err = strconv.ParseUint(strings.TrimSpace(part), 10, 64); err != nil {
			return 0, 0, fmt.Errorf("heart-beat %.40q is not two numbers of milliseconds", text)
		}
		if millis[i] > 0 {
			millis[i] = min(max(millis[i], MinHeartbeatMillis), math.MaxInt32)
		}
	}
	return millis[0], millis[1], nil
}

func (c *conn) login(name, password, host string) (err error) {
	opts := &c.server.opts
	if c.Login(opts.Users, name, password) != nil {
		return errors.New("login refused; for details see the broker's log")
	}
	// ActiveMQ's clients give a host name here, and RabbitMQ's a virtual host.
	if host = host[:min(len(host), MaxIDBytes)]; opts.Broker.VHost(host) == nil && !strings.HasPrefix(host, "/") {
		host = destination.DefaultVHost
	}
	if c.destinations, err = opts.Destinations.Connect(host, c.User); err != nil {
		return err
	}
	// Ids have the shape of ActiveMQ's, which its Java client takes apart.
	c.id = "ID:stomp-" + rand.Text()[:20] + ":1"
	c.client = c.destinations.Client()
	c.session = c.client.OpenSession((*handler)(c))
	c.subscriptions, c.bySerial = map[string]*subscription{}, map[uint64]*subscription{}
	c.WakeOnRoom(c.client)
	return c.session.SelectConfirms()
}
