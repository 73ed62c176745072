package config

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/weftmq/weft/internal/destination"
)

// Protocol is what a listener serves to clients. All but HTTP also accept links.
type Protocol string

// The protocols, as weft.toml names them.
const (
	AMQP      Protocol = "amqp" // 0-9-1 and 1.0.
	OpenWire  Protocol = "openwire"
	STOMP     Protocol = "stomp"
	WebSocket Protocol = "websocket" // STOMP, AMQP 1.0 or MQTT inside WebSocket.
	Auto      Protocol = "auto"      // AMQP, OpenWire, STOMP or MQTT, told by a connection's first bytes.
	AMQP10    Protocol = "amqp10"    // The same as AMQP, for a listener that was meant for 1.0.
	HTTP      Protocol = "http"      // The management API, beside or in place of Listen.HTTP.
	MQTT      Protocol = "mqtt"
	XMPP      Protocol = "xmpp"
	Kafka     Protocol = "kafka"
	RocketMQ  Protocol = "rocketmq" // Its name server and its broker.
)

var protocolNames = []string{
	string(AMQP), string(OpenWire), string(STOMP), string(WebSocket), string(Auto), string(AMQP10),
	string(MQTT), string(XMPP), string(Kafka), string(RocketMQ), string(HTTP),
}

// SpeaksOpenWire reports whether a listener for the protocol serves OpenWire clients.
func (p Protocol) SpeaksOpenWire() bool { return p == OpenWire || p == Auto }

// Listen holds the address of the usual listeners. An empty one does not listen.
type Listen struct {
	AMQP, AMQPS, OpenWire, STOMP, WebSocket, HTTP string
	MQTT, XMPP, Kafka, RocketMQ, RocketMQNames    string
	// A port that nobody asked for may be taken, and the broker starts without it.
	// OptionalOthers stands for all but AMQP and HTTP.
	OptionalOthers, OptionalHTTP bool
}

// Port is one key of [listen].
type Port struct {
	Key      string
	Protocol Protocol
	Address  *string
	Optional bool
}

// Ports returns each key, whether or not it has an address. HTTP is the last.
func (l *Listen) Ports() []Port {
	return []Port{
		{"amqp", AMQP, &l.AMQP, false},
		{"amqps", AMQP, &l.AMQPS, false},
		{"openwire", OpenWire, &l.OpenWire, l.OptionalOthers},
		{"stomp", STOMP, &l.STOMP, l.OptionalOthers},
		{"websocket", WebSocket, &l.WebSocket, l.OptionalOthers},
		{"mqtt", MQTT, &l.MQTT, l.OptionalOthers},
		{"xmpp", XMPP, &l.XMPP, l.OptionalOthers},
		{"kafka", Kafka, &l.Kafka, l.OptionalOthers},
		{"rocketmq", RocketMQ, &l.RocketMQ, l.OptionalOthers},
		{"rocketmq_names", RocketMQ, &l.RocketMQNames, l.OptionalOthers},
		{"http", HTTP, &l.HTTP, l.OptionalHTTP},
	}
}

// Listener is one port for messaging clients.
type Listener struct {
	Name           string // Unique in a Config.
	Protocol       Protocol
	Address        string
	TLS            *TLS   // Nil for plain TCP.
	MaxConnections int    // Zero: Limits.Connections.
	Announce       string // The multicast:// URI on which to announce the listener, as ActiveMQ does.
	Optional       bool   // If the port is taken, the broker starts without it.
	OpenWire       OpenWireOptions
	// Only, if set, holds those of Detectable that an Auto listener allows, with commas between.
	Only     string
	Prefixes destination.Prefixes
}

// OpenWireOptions is what a listener offers to OpenWire clients. The zero value is ActiveMQ's defaults.
type OpenWireOptions struct {
	MaxFrameBytes int64 // Zero: a little more than Limits.MessageBytes.
	// MaxInactivity is how long either side may be silent once InitialDelay has
	// passed. Never means for ever, or no delay.
	MaxInactivity, InitialDelay time.Duration
	Loose, NoCache              bool
}

// AllListeners returns the messaging listeners of Listen, followed by Listeners.
func (c Config) AllListeners() []Listener {
	var all []Listener
	for _, p := range c.Listen.Ports() {
		if *p.Address == "" || p.Protocol == HTTP {
			continue
		}
		l := Listener{Name: p.Key, Protocol: p.Protocol, Address: *p.Address, Optional: p.Optional}
		if p.Address == &c.Listen.AMQPS {
			l.TLS = &c.TLS
		}
		all = append(all, l)
	}
	return append(all, c.Listeners...)
}

// Offset returns the listeners with n added to each port. Port 0, which asks
// for any free port, stays. An optional messaging listener is dropped if its
// port would be out of range.
func (l Listen) Offset(n int) (Listen, error) {
	for _, p := range l.Ports() {
		moved, err := offsetPort(*p.Address, n)
		if err != nil && (!p.Optional || p.Protocol == HTTP) {
			return Listen{}, err
		}
		*p.Address = moved
	}
	return l, nil
}

// Offset returns c with n added to the port of every listener.
func (c Config) Offset(n int) (_ Config, err error) {
	c.Broadcasts = c.offsetBroadcasts(n)
	if c.Listen, err = c.Listen.Offset(n); err != nil {
		return Config{}, err
	}
	c.Listeners = slices.Clone(c.Listeners)
	for i, l := range c.Listeners {
		if c.Listeners[i].Address, err = offsetPort(l.Address, n); err != nil {
			return Config{}, err
		}
	}
	return c, nil
}

func offsetPort(address string, n int) (string, error) {
	host, port, _ := SplitAddress(address)
	if port == 0 {
		return address, nil
	}
	if n < 1-port || n > math.MaxUint16-port {
		return "", fmt.Errorf("an offset of %d takes port %d outside 1 to %d", n, port, math.MaxUint16)
	}
	return net.JoinHostPort(host, strconv.Itoa(port+n)), nil
}

// Clash reports why l cannot run beside the earlier listeners.
func (l Listener) Clash(earlier []Listener) error {
	host, port, _ := SplitAddress(l.Address)
	for _, other := range earlier {
		otherHost, otherPort, _ := SplitAddress(other.Address)
		switch {
		case other.Name == l.Name:
			return fmt.Errorf("another listener is named %q too", l.Name)
		case port != 0 && port == otherPort && (host == otherHost || everyInterface(host) || everyInterface(otherHost)):
			return fmt.Errorf("port %d is already that of the listener %q", port, other.Name)
		}
	}
	return nil
}

func everyInterface(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// Exposed reports whether other machines may be able to reach address.
func Exposed(address string) bool {
	host, _, _ := SplitAddress(address)
	return host != "localhost" && !net.ParseIP(host).IsLoopback()
}
