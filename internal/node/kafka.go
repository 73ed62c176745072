package node

import (
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/protocol/kafka"
	"github.com/weftmq/weft/internal/transport"
)

func kafkaWiring() wiring {
	return wiring{open: (*parts).openKafka, refusing: func(*Node, string) server { return kafkaServer{} }}
}

// kafkaServer without a Server closes each connection, which is how Kafka's clients are told to try another node.
type kafkaServer struct {
	*kafka.Server
	parts *parts
}

func (p *parts) openKafka(cfg config.Config) (server, error) {
	o := cfg.Kafka
	s := kafka.NewServer(kafka.Options{
		Broker: p.broker, Users: p.users, Logger: p.logger, VHost: o.VHost, MaxMessageBytes: cfg.Limits.MessageBytes,
		NoAutoCreate: o.NoAutoCreate, Partitions: o.Partitions, Defaults: o.Topics, OffsetRetention: o.OffsetRetention,
	})
	p.onStop(quietly(s.Close))
	return kafkaServer{s, p}, nil
}

func (s kafkaServer) on(l config.Listener) []transport.Protocol {
	if s.Server == nil {
		return nil
	}
	return []transport.Protocol{s.Protocol(func() (nodes []kafka.Node) {
		for _, seat := range s.parts.seats(l.Name) {
			nodes = append(nodes, kafka.Node{ID: seat.number, Address: seat.address, Leads: seat.leads, Reachable: seat.reachable})
		}
		return nodes
	})}
}
