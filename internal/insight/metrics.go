package insight

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
)

// The most values that a label has at one scrape.
const (
	maxListedQueues = 200
	maxListedVHosts = 100
	// maxSwaps bounds the queues that one scrape replaces, and so the new series that it makes.
	maxSwaps = 5
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("weft_"+name, help, labels, nil)
}

// figure is a gauge of a queue, and summed up of a virtual host.
type figure struct {
	name, help string
	value      func(queue.Counts) int
}

var figures = []figure{
	{"messages_ready", "Messages waiting", func(c queue.Counts) int { return c.Ready }},
	{"messages_unacknowledged", "Messages delivered and not yet acknowledged", func(c queue.Counts) int { return c.Unsettled }},
	{"messages_delayed", "Messages that are not yet due", func(c queue.Counts) int { return c.Delayed }},
	{"consumers", "Consumers", func(c queue.Counts) int { return c.Consumers }},
}

var (
	queueFigures, vhostFigures = describeFigures("queue_", " in a queue's part on this broker.", "vhost", "queue"), describeFigures("vhost_", " in a virtual host.", "vhost")

	queueArrived      = describe("queue_messages_arrived_total", "Messages that a queue's part has taken, from clients and from other brokers.", "vhost", "queue")
	queueDelivered    = describe("queue_messages_delivered_total", "Deliveries from a queue's part to clients.", "vhost", "queue")
	queueAcknowledged = describe("queue_messages_acknowledged_total", "Deliveries from a queue's part that were acknowledged.", "vhost", "queue")
	queueRedelivered  = describe("queue_messages_redelivered_total", "Deliveries from a queue's part that were flagged as redelivered.", "vhost", "queue")
	queueBytes        = describe("queue_bytes", "Bytes of the bodies in a queue's part.", "vhost", "queue")
	queueAge          = describe("queue_oldest_message_age_seconds", "How long ago the message at the head of a queue's part was published, or 0.", "vhost", "queue")
	queueConsumers    = describe("queue_network_consumers", "A queue's consumers on all brokers that can be reached.", "vhost", "queue")
	queuesUnlisted    = describe("queues_unlisted", "Queues that have no metrics of their own: exclusive ones, and those past the limit.")
	vhostQueues       = describe("vhost_queues", "Queues in a virtual host.", "vhost")
	protocolClients   = describe("protocol_connections", "Clients that have logged in, by protocol.", "protocol")
	brokersKnown      = describe("network_brokers", "Brokers that this one knows of, itself included.")
	brokersAbsent     = describe("network_brokers_unreachable", "Known brokers that no links lead to.")
	linkUp            = describe("link_up", "1 while a link that this broker dials is up.", "address")
	linkReceived      = describe("link_received_messages_total", "Messages that came over the links to a neighbour, relayed ones too.", "peer")
	bridgeSent        = describe("bridge_sent_messages_total", "Messages sent over the bridges to an ActiveMQ broker.", "peer")
	bridgeReceived    = describe("bridge_received_messages_total", "Messages received over the bridges from an ActiveMQ broker.", "peer")
	tapsOpen          = describe("taps", "Traces, and topics shown on a map, for which this broker watches its messages.")
)

func describeFigures(prefix, where string, labels ...string) (all []*prometheus.Desc) {
	for _, f := range figures {
		all = append(all, describe(prefix+f.name, f.help+where, labels...))
	}
	return all
}

type sink chan<- prometheus.Metric

func (out sink) gauge(d *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
}

func (out sink) counter(d *prometheus.Desc, value uint64, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(value), labels...)
}

// CollectDetails reports the metrics that name things: this broker's links, its virtual
// hosts, and the queues and streams in those that the user enters. It asks no other broker.
func (s *Service) CollectDetails(metrics chan<- prometheus.Metric, enters func(vhost string) bool) {
	out := sink(metrics)
	vhosts := slices.SortedFunc(slices.Values(s.Broker.VHosts()), func(a, b *broker.VHost) int { return strings.Compare(a.Name(), b.Name()) })
	s.collectQueues(out, vhosts, enters)
	collectStreams(out, slices.DeleteFunc(vhosts, func(v *broker.VHost) bool { return !enters(v.Name()) }))
	s.collectLinks(out)
}

// Collect reports the metrics that anyone may read.
func (s *Service) Collect(metrics chan<- prometheus.Metric) {
	out, streams, brokers, absent := sink(metrics), 0, s.Network.Graph().Brokers, 0
	for _, v := range s.Broker.VHosts() {
		streams += len(v.Streams())
	}
	for _, b := range brokers {
		if !b.Reachable {
			absent++
		}
	}
	out.gauge(streamCount, float64(streams))
	out.gauge(brokersKnown, float64(len(brokers)))
	out.gauge(brokersAbsent, float64(absent))
	byProtocol := map[string]int{}
	for _, c := range s.Broker.Connections() {
		byProtocol[c.Protocol]++
	}
	for protocol, n := range byProtocol {
		out.gauge(protocolClients, float64(n), protocol)
	}
	out.gauge(tapsOpen, float64(s.leases.count()))
}

// Describe says nothing, as the metrics come and go.
func (*Service) Describe(chan<- *prometheus.Desc) {}

func (s *Service) collectLinks(out sink) {
	g, around := s.Network.Graph(), s.Network.Neighbourhood()
	self := newAtlas(g).name(g.Self)
	up := map[string]float64{}
	for i := range g.Links {
		if l := &g.Links[i]; l.From == g.Self && (l.Up || l.StandsForBridge()) {
			up[label(l.Address)] = 1
		} else if l.From == g.Self {
			up[label(l.Address)] += 0
		}
	}
	for address, value := range up {
		out.gauge(linkUp, value, address)
	}
	totals := map[*prometheus.Desc]map[string]uint64{linkReceived: {}, bridgeSent: {}, bridgeReceived: {}}
	for _, n := range around.Neighbours {
		totals[linkReceived][label(n.Name)] += n.Received
	}
	for _, b := range around.Bridges {
		peer := b.From
		if peer == self {
			peer = b.To
		}
		if b.Up {
			totals[bridgeSent][label(peer)] += b.Sent
			totals[bridgeReceived][label(peer)] += b.Received
		}
	}
	for description, byPeer := range totals {
		for peer, n := range byPeer {
			out.counter(description, n, peer)
		}
	}
}

func label(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
