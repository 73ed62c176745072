package node

import (
	"cmp"
	"net"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/protocol/rocketmq"
	"github.com/weftmq/weft/internal/transport"
)

// The keys of [listen] that stand for RocketMQ's two ports. Either serves every request.
const (
	rocketMQBroker = "rocketmq"
	rocketMQNames  = "rocketmq_names"
)

func rocketMQWiring() wiring {
	return wiring{open: (*parts).openRocketMQ, refusing: func(_ *Node, reason string) server { return rocketMQRefusal(reason) }}
}

type rocketMQServer struct {
	*rocketmq.Server
	parts *parts
}

func (p *parts) openRocketMQ(cfg config.Config) (server, error) {
	o := cfg.RocketMQ
	s, err := rocketmq.NewServer(rocketmq.Options{
		Broker: p.broker, Users: p.users, Logger: p.logger, VHost: o.VHost, MaxMessageBytes: cfg.Limits.MessageBytes,
		ClusterName: o.ClusterName, BrokerName: o.BrokerName, NoAutoCreate: o.NoAutoCreate, Queues: o.Queues, Defaults: o.Topics,
		DelayLevels: o.DelayLevels, TransactionTimeout: o.TransactionTimeout, CheckInterval: o.CheckInterval, Checks: o.Checks,
	})
	if err != nil {
		return nil, err
	}
	p.onStop(quietly(s.Close))
	return rocketMQServer{s, p}, nil
}

func (s rocketMQServer) on(l config.Listener) []transport.Protocol {
	return []transport.Protocol{s.Protocol(func(dialled net.Addr) string { return s.parts.node.rocketMQMaster(l.Name, dialled) })}
}

// rocketMQMaster returns where this node, which in a cell is the leader, is reached by a listener's clients.
// Those of the name server's port are sent to the broker's, and all others stay with theirs.
func (n *Node) rocketMQMaster(listener string, dialled net.Addr) string {
	if !n.ready.Load() {
		return dialled.String()
	}
	host, port, _ := net.SplitHostPort(dialled.String())
	for _, l := range n.bound {
		if listener == rocketMQNames && l.Name == rocketMQBroker {
			var bound string
			if bound, port, _ = net.SplitHostPort(l.Address); !net.ParseIP(bound).IsUnspecified() {
				host = bound
			}
			listener = l.Name
		}
	}
	return cmp.Or(n.addresses()[listener], net.JoinHostPort(host, port))
}

type rocketMQRefusal string

func (reason rocketMQRefusal) on(config.Listener) []transport.Protocol {
	return []transport.Protocol{rocketmq.Refusing(string(reason))}
}

func (rocketMQRefusal) Connections() int { return 0 }
