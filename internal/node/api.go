package node

import (
	"cmp"
	"crypto/x509"
	"math"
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
func (n *Node) adminOptions() admin.Options {
	if n.api == nil {
		n.api = api.New(api.Options{
			Gate: gate.New(n.users, n.logger), Broker: n.broker, Catalog: n.catalog, Federation: n.federation, Node: n, Logger: n.logger,
			Name: n.name, Version: Version(), DefaultQueueType: n.started.Catalog.DefaultQueueType,
			MaxMessageBytes: cmp.Or(n.started.Limits.MessageBytes, amqp091.DefaultMaxMessageBytes),
			Compose:         amqp091.Compose, Decompose: amqp091.Decompose,
		})
		n.stops = append(n.stops, func() error { n.api.Close(); return nil })
	}
	return admin.Options{
		Source: n, Leaver: n, Gate: n.api.Gate, API: n.api, Version: Version(), Logger: n.logger,
		Collectors: []prometheus.Collector{n.federation.Collector()},
	}
}

// Listeners returns each protocol on each port, once all are bound.
func (n *Node) Listeners() (all []api.Listener) {
	if !n.Ready() {
		return nil
	}
	if host, port, err := config.SplitAddress(n.http); err == nil {
		all = append(all, api.Listener{Protocol: "http", Host: host, Port: port})
	}
	for _, l := range n.bound {
		listed := api.Listener{TLS: l.TLS != nil, Full: n.accepting[l.Name] != nil && n.accepting[l.Name].Full()}
		listed.Host, listed.Port, _ = config.SplitAddress(l.Address) // It is bound.
		if listed.TLS {
			for _, certificate := range (*n.serverTLS.Load())[l.Name].Certificates {
				if leaf, err := x509.ParseCertificate(certificate.Certificate[0]); err == nil {
					listed.Certificates = append(listed.Certificates, leaf)
				}
			}
		}
		protocols := []config.Protocol{l.Protocol}
		if l.Protocol == config.Auto {
			protocols = []config.Protocol{config.AMQP, config.OpenWire, config.STOMP}
		}
		for _, protocol := range protocols {
			listed.Protocol = rabbitMQName(protocol, listed.TLS)
			all = append(all, listed)
		}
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
func (n *Node) Resources() api.Resources {
	limits := n.started.Limits
	resources := api.Resources{
		"mem_limit":       cmp.Or(memoryLimit(limits.MemoryBytes), broker.DefaultMemoryBytes),
		"disk_free_limit": cmp.Or(limits.FreeDiskBytes, store.DefaultMinFreeBytes),
	}
	if free, err := (vfs.OS{}).FreeBytes(n.started.DataDir); err == nil {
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
