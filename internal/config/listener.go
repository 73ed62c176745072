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
	WebSocket Protocol = "websocket" // STOMP or AMQP 1.0 inside WebSocket.
	Auto      Protocol = "auto"      // AMQP, OpenWire or STOMP, told by a connection's first bytes.
	AMQP10    Protocol = "amqp10"    // The same as AMQP, for a listener that was meant for 1.0.
	HTTP      Protocol = "http"      // The management API, beside or in place of Listen.HTTP.
	MQTT      Protocol = "mqtt"
)

// Served reports whether Weft speaks the protocol. A listener for any other is not opened.
func (p Protocol) Served() bool { return p != MQTT }

// SpeaksOpenWire reports whether a listener for the protocol serves OpenWire clients.
func (p Protocol) SpeaksOpenWire() bool { return p == OpenWire || p == Auto }

// Listen holds the address of the usual listeners. An empty one does not listen.
type Listen struct {
	AMQP, AMQPS, OpenWire, STOMP, WebSocket, HTTP string
	// A port that nobody asked for may be taken, and the broker starts without it.
	OptionalOpenWire, OptionalSTOMP, OptionalHTTP bool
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
	all := []Listener{
		{Name: "amqp", Protocol: AMQP, Address: c.Listen.AMQP},
		{Name: "amqps", Protocol: AMQP, Address: c.Listen.AMQPS, TLS: &c.TLS},
		{Name: "openwire", Protocol: OpenWire, Address: c.Listen.OpenWire, Optional: c.Listen.OptionalOpenWire},
		{Name: "stomp", Protocol: STOMP, Address: c.Listen.STOMP, Optional: c.Listen.OptionalSTOMP},
		{Name: "websocket", Protocol: WebSocket, Address: c.Listen.WebSocket},
	}
	return append(slices.DeleteFunc(all, func(l Listener) bool { return l.Address == "" }), c.Listeners...)
}

// Offset returns the listeners with n added to each port. Port 0, which asks
// for any free port, stays. An optional OpenWire or STOMP listener is dropped
// if its port would be out of range.
func (l Listen) Offset(n int) (Listen, error) {
	for _, address := range []*string{&l.AMQP, &l.AMQPS, &l.OpenWire, &l.STOMP, &l.WebSocket, &l.HTTP} {
		moved, err := offsetPort(*address, n)
		optional := address == &l.OpenWire && l.OptionalOpenWire || address == &l.STOMP && l.OptionalSTOMP
		if err != nil && !optional {
			return Listen{}, err
		}
		*address = moved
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
