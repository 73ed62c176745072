package node

import (
	"fmt"

	"github.com/weftmq/weft/internal/bridge"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/protocol/amqp091"
	"github.com/weftmq/weft/internal/protocol/amqp10"
	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/stomp"
	"github.com/weftmq/weft/internal/transport"
)

// openProtocols starts what lies between the listeners and the broker.
func (n *Node) openProtocols(cfg config.Config) error {
	destinations, err := destination.Open(n.broker, cfg.Destinations, n.logger)
	if err != nil {
		return fmt.Errorf("setting up the destinations: %w", err)
	}
	n.destinations = destinations
	n.addFeeder(destinations.Close)

	n.amqp = amqp091.NewServer(amqp091.Options{
		Broker: n.broker, Users: n.users, Logger: n.logger, ClusterName: n.catalog.ClusterName, Version: Version(),
		MaxMessageBytes: cfg.Limits.MessageBytes, Heartbeat: cfg.Limits.Heartbeat, FrameBytes: cfg.Limits.FrameBytes, Channels: cfg.Limits.Channels,
	})
	n.amqp10 = amqp10.NewServer(amqp10.Options{
		Broker: n.broker, Destinations: destinations, Users: n.users, Logger: n.logger, BrokerName: n.name, Version: Version(),
		MaxMessageBytes: cfg.Limits.MessageBytes, IdleTimeout: max(cfg.Limits.Heartbeat, 0),
	})
	n.openWire = openwire.NewServer(openwire.Options{
		Broker: n.broker, Destinations: destinations, Users: n.users, Logger: n.logger, BrokerName: n.name, Version: Version(),
		MaxMessageBytes: cfg.Limits.MessageBytes,
	})
	n.bridge = bridge.Start(bridge.Options{
		Broker: n.broker, Destinations: destinations, OpenWire: n.openWire, Network: n.network, Users: n.users, Logger: n.logger, BrokerName: n.name,
	})
	n.addFeeder(n.bridge.Close)
	n.stomp = stomp.NewServer(stomp.Options{
		Broker: n.broker, Destinations: destinations, Users: n.users, Logger: n.logger, BrokerName: n.name, Version: Version(),
		MaxMessageBytes: cfg.Limits.MessageBytes,
	})
	return nil
}

// protocols returns what a listener serves. Each also accepts links.
func (n *Node) protocols(l config.Listener) []transport.Protocol {
	protocols := []transport.Protocol{n.network.Protocol(), n.refuseCore()}
	if l.Protocol.SpeaksOpenWire() && l.Allows("openwire") {
		o := l.OpenWire
		protocols = append(protocols, n.openWire.Protocol(openwire.ListenerOptions{
			MaxFrameBytes: o.MaxFrameBytes, MaxInactivity: o.MaxInactivity, InitialDelay: o.InitialDelay, Loose: o.Loose, NoCache: o.NoCache,
			Prefixes: l.Prefixes,
		}))
	}
	switch stomp := n.stomp.WithPrefixes(l.Prefixes); l.Protocol {
	case config.AMQP, config.AMQP10:
		protocols = append(append(protocols, n.amqp.Protocol()), n.amqp10.Protocols(l.Prefixes)...)
	case config.STOMP:
		protocols = append(protocols, stomp.Protocol())
	case config.WebSocket:
		protocols = append(protocols, transport.WebSocket(stomp.WebSocket(), n.amqp10.WebSocket(l.Prefixes)))
	case config.Auto:
		var web []transport.WebSocketOptions
		if l.Allows("stomp") {
			protocols, web = append(protocols, stomp.Detected()...), append(web, stomp.WebSocket())
		}
		if l.Allows("amqp") {
			protocols = append(append(protocols, n.amqp.Protocol()), n.amqp10.Protocols(l.Prefixes)...)
			web = append(web, n.amqp10.WebSocket(l.Prefixes))
		}
		if web != nil && n.started.Destinations.Addressing != nil { // As on Artemis's acceptors.
			protocols = append(protocols, transport.WebSocket(web...))
		}
	}
	n.drain.clients.guard(protocols[1:]) // All but the links.
	return protocols
}

func (n *Node) connections() int {
	return n.amqp.Connections() + n.amqp10.Connections() + n.openWire.Connections() + n.stomp.Connections()
}
