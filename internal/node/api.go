package node

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"math"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/procfs"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/admin/api"
	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/protocol/amqp091"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs"
)

// adminOptions returns what all HTTP listeners share. The first call starts the
// API, so a broker with no such listener takes no samples.
func (p *parts) adminOptions() admin.Options {
	var cell admin.Cell
	if m := p.node.member; m != nil {
		cell = m.cell
	}
	if started := p.node.started; p.api == nil {
		p.api = api.New(api.Options{
			Gate: gate.New(p.users, p.logger), Broker: p.broker, Catalog: p.catalog, Federation: p.federation, Node: p, Cell: cell, Logger: p.logger,
			Insight: p.insight, Name: p.name, Version: Version(), DefaultQueueType: started.Catalog.DefaultQueueType,
			MaxMessageBytes: cmp.Or(started.Limits.MessageBytes, amqp091.DefaultMaxMessageBytes),
			Compose:         amqp091.Compose, Decompose: amqp091.Decompose,
		})
		p.onStop(quietly(p.api.Close))
	}
	return admin.Options{
		Source: p, Leaver: p, Cell: cell, Backup: p.store.TakeCopy, Gate: p.api.Gate, API: p.api, Version: Version(), Logger: p.logger,
		Details:    p.insight.CollectDetails,
		Collectors: []prometheus.Collector{p.federation.Collector(), p.insight, admin.ResourceCollector(func() map[string]int64 { return p.Resources() })},
	}
}

// routes are the same on all HTTP listeners, which share what they know of failed logins.
func (p *parts) routes(string) http.Handler { return admin.Routes(p.adminOptions()) }

// Listeners returns each protocol on each port, once all are bound.
func (p *parts) Listeners() (all []api.Listener) {
	if !p.Ready() {
		return nil
	}
	if host, port, err := config.SplitAddress(p.node.http); err == nil {
		all = append(all, api.Listener{Protocol: "http", Host: host, Port: port})
	}
	for _, l := range p.node.bound {
		all = append(all, p.node.listed(l)...)
	}
	return all
}

// listed returns a bound listener once for each protocol that it is known by.
func (n *Node) listed(l config.Listener) (all []api.Listener) {
	listed := api.Listener{TLS: l.TLS != nil, Full: n.full(l.Name)}
	listed.Host, listed.Port, _ = config.SplitAddress(l.Address) // It is bound.
	protocols := []config.Protocol{l.Protocol}
	if l.Protocol == config.Auto {
		protocols = []config.Protocol{config.AMQP, config.OpenWire, config.STOMP}
	}
	for _, protocol := range protocols {
		listed.Protocol = rabbitMQName(protocol, listed.TLS)
		all = append(all, listed)
	}
	return all
}

// Certificates returns those that the operator has given this node's ports, as of the last reload.
func (p *parts) Certificates() (all []api.Certificate) {
	if !p.Ready() {
		return nil
	}
	add := func(shown []tls.Certificate, on ...api.Listener) {
		for _, certificate := range shown {
			if leaf, err := x509.ParseCertificate(certificate.Certificate[0]); err == nil {
				for _, l := range on {
					all = append(all, api.Certificate{Listener: l, NotAfter: leaf.NotAfter})
				}
			}
		}
	}
	n := p.node
	for _, l := range n.bound {
		if l.TLS != nil {
			add((*n.serverTLS.Load())[l.Name].Certificates, n.listed(l)...)
		} else if startTLS := n.startTLS.Load(); l.Protocol == config.XMPP && startTLS != nil {
			add(startTLS.Certificates, n.listed(l)...)
		}
	}
	if n.member != nil {
		peers := api.Listener{Protocol: "clustering", TLS: true} // RabbitMQ's name for the port of other nodes.
		peers.Host, peers.Port, _ = config.SplitAddress(n.started.Cell.BindAddress())
		add(n.member.endpoint.Certificates(), peers)
	}
	return all
}

func rabbitMQName(protocol config.Protocol, secure bool) string {
	name := string(protocol)
	if protocol == config.WebSocket {
		name = "http/web-stomp"
	}
	if rest, web := strings.CutPrefix(name, "http"); web && secure {
		return "https" + rest
	} else if secure {
		return name + "/ssl"
	}
	return name
}

// Resources returns the limits of memory and disk, and what the system says is used.
func (p *parts) Resources() api.Resources {
	limits := p.node.started.Limits
	resources := api.Resources{
		"mem_limit":       cmp.Or(memoryLimit(limits.MemoryBytes), broker.DefaultMemoryBytes),
		"disk_free_limit": cmp.Or(limits.FreeDiskBytes, store.DefaultMinFreeBytes),
	}
	if free, err := (vfs.OS{}).FreeBytes(p.node.started.DataDir); err == nil {
		resources["disk_free"] = free
	}
	if self, err := procfs.Self(); err == nil {
		if open, err := self.FileDescriptorsLen(); err == nil {
			resources["fd_used"] = int64(open)
		}
		if allowed, err := self.Limits(); err == nil {
			resources["fd_total"] = int64(min(allowed.OpenFiles, math.MaxInt64))
		}
		if stat, err := self.Stat(); err == nil {
			resources["mem_used"] = int64(stat.ResidentMemory())
		}
	}
	return resources
}
