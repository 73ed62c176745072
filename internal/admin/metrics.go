package admin

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weftmq/weft/internal/admin/gate"
	"github.com/weftmq/weft/internal/auth"
)

// RelayedFramesMetric names the counter that shows whether a broker carries others' traffic.
const RelayedFramesMetric = "weft_network_relayed_frames_total"

const maxConcurrentScrapes = 8

// sample is one metric's value at one scrape.
type sample struct {
	name, help string
	kind       prometheus.ValueType
	value      float64
}

func counter[N int64 | uint64](name, help string, value N) sample {
	return sample{name, help, prometheus.CounterValue, float64(value)}
}

func gauge[N int | int64](name, help string, value N) sample {
	return sample{name, help, prometheus.GaugeValue, float64(value)}
}

func flag(name, help string, set bool) sample {
	if set {
		return gauge(name, help, 1)
	}
	return gauge(name, help, 0)
}

func samples(s Stats) []sample {
	return []sample{
		counter("weft_messages_published_total", "Messages that clients published, and records that they produced.", s.Broker.Published),
		counter("weft_messages_confirmed_total", "Messages confirmed to their publishers.", s.Broker.Confirmed),
		counter("weft_messages_delivered_total", "Deliveries to consumers, and offsets that they fetched from streams.", s.Broker.Delivered),
		counter("weft_messages_acknowledged_total", "Deliveries that consumers acknowledged.", s.Broker.Acknowledged),
		counter("weft_messages_redelivered_total", "Deliveries flagged as redelivered.", s.Broker.Redelivered),
		counter("weft_messages_dead_lettered_total", "Messages sent to a dead-letter exchange.", s.Broker.DeadLettered),
		counter("weft_messages_dropped_total", "Messages that expired, overflowed or were rejected, with no dead-letter exchange.", s.Broker.Dropped),
		counter("weft_messages_duplicate_total", "Messages dropped for a duplicate key.", s.Broker.Duplicates),
		counter("weft_messages_unroutable_total", "Messages that matched no queue.", s.Broker.Unroutable),
		gauge("weft_messages_ready", "Messages waiting in queues.", s.Broker.Ready),
		gauge("weft_messages_unacknowledged", "Messages delivered and not yet acknowledged.", s.Broker.Unacknowledged),
		gauge("weft_messages_outboxed", "Messages waiting here for a queue on another broker.", s.Broker.Outboxed),
		gauge("weft_connections", "Open client connections, of every protocol.", s.Connections),
		gauge("weft_queues", "Queues on this broker.", s.Broker.Queues),
		gauge("weft_consumers", "Consumers on this broker.", s.Broker.Consumers),
		gauge("weft_memory_bytes", "Bytes of messages in memory, as counted against the memory limit.", s.Broker.MemoryBytes),
		flag("weft_memory_alarm", "1 while producers wait for memory.", s.Broker.MemoryAlarm),
		flag("weft_disk_alarm", "1 while producers wait for disk space.", s.Broker.DiskAlarm),
		counter("weft_store_commits_total", "Commits to the store.", s.Store.Commits),
		counter("weft_store_syncs_total", "Syncs of the journal.", s.Store.Syncs),
		counter("weft_store_written_bytes_total", "Bytes written to the journal.", s.Store.WrittenBytes),
		gauge("weft_store_disk_bytes", "Bytes that the store takes on disk.", s.Store.DiskBytes),
		counter("weft_network_sent_messages_total", "Messages that other brokers have acknowledged.", s.Network.Sent),
		counter("weft_network_received_messages_total", "Messages received from other brokers.", s.Network.Received),
		counter(RelayedFramesMetric, "Frames passed on between two other brokers.", s.Network.RelayedFrames),
		gauge("weft_network_in_doubt_messages", "Messages sent to a broker that vanished before it acknowledged them.", s.Network.InDoubt),
		gauge("weft_network_links_up", "This broker's links that are up.", s.Network.LinksUp),
		gauge("weft_network_links_down", "This broker's configured links that are down.", s.Network.LinksDown),
	}
}

// ResourceCollector reports the limits that raise alarms, from figures by RabbitMQ's names.
func ResourceCollector(resources func() map[string]int64) Collector {
	return func(out chan<- prometheus.Metric) {
		now := resources()
		for _, r := range [...]struct{ key, name, help string }{
			{"mem_limit", "weft_memory_limit_bytes", "The bytes of messages in memory at which producers wait."},
			{"disk_free", "weft_disk_free_bytes", "Free space on the data directory's disk."},
			{"disk_free_limit", "weft_disk_free_limit_bytes", "The free space at which producers wait."},
		} {
			if value, known := now[r.key]; known {
				out <- prometheus.MustNewConstMetric(prometheus.NewDesc(r.name, r.help, nil, nil), prometheus.GaugeValue, float64(value))
			}
		}
	}
}

// Collector returns all the metrics of the broker.
func (o Options) Collector() Collector {
	return func(out chan<- prometheus.Metric) {
		for _, s := range samples(o.Source.Stats()) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(s.name, s.help, nil, nil), s.kind, s.value)
		}
		for _, more := range o.Collectors {
			more.Collect(out)
		}
	}
}

// Collector is a prometheus.Collector whose metrics may come and go.
type Collector func(chan<- prometheus.Metric)

// Collect calls c.
func (c Collector) Collect(out chan<- prometheus.Metric) { c(out) }

// Describe says nothing, so that a registry accepts whatever comes.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Metrics serves the process's own metrics and those of more.
func Metrics(version string, more ...prometheus.Collector) http.Handler {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "weft_build_info", Help: "Always 1, labelled with Weft's version.",
		ConstLabels: prometheus.Labels{"version": version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(more...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxConcurrentScrapes})
}

// DetailsPath has the metrics that name virtual hosts, queues, streams and links, and so need a login.
const DetailsPath = "/metrics/detailed"

// Details collects them for a user, who enters some virtual hosts.
type Details func(out chan<- prometheus.Metric, enters func(vhost string) bool)

// NoDetails answers a scrape of DetailsPath with no series, and so asks for no login.
func NoDetails(w http.ResponseWriter, r *http.Request) {
	promhttp.HandlerFor(prometheus.NewRegistry(), promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func detailedMetrics(g *gate.Gate, details Details) http.HandlerFunc {
	scrapes := make(chan struct{}, maxConcurrentScrapes)
	return func(w http.ResponseWriter, r *http.Request) {
		user, ok := g.Admit(w, r)
		if !ok {
			return
		}
		all := user.HasTag(auth.TagAdministrator)
		if !all && !user.HasTag(auth.TagMonitoring) {
			gate.Refuse(w, http.StatusUnauthorized, "not_authorised", "Not monitor user")
			return
		}
		select {
		case scrapes <- struct{}{}:
			defer func() { <-scrapes }()
		case <-r.Context().Done():
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(Collector(func(out chan<- prometheus.Metric) {
			details(out, func(vhost string) bool {
				_, permitted := user.Access(vhost)
				return all || permitted
			})
		}))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}
}
