package api

import (
	"math"
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"time"

	"github.com/weftmq/weft/internal/broker"
)

// apiVersion is the RabbitMQ whose API this is. Tools choose their requests by it.
const apiVersion = "4.2.0"

// builtInPlugins are those whose work Weft does, for scripts that ask before they go on.
var builtInPlugins = []string{
	"rabbitmq_federation", "rabbitmq_federation_management", "rabbitmq_management", "rabbitmq_shovel", "rabbitmq_shovel_management",
}

var exchangeTypes = []object{
	exchangeType("direct", "Routes by the whole key"), exchangeType("fanout", "Routes to every binding"),
	exchangeType("headers", "Routes by headers"), exchangeType("topic", "Routes by a pattern of the key"),
	exchangeType("x-federation-upstream", "Routes to a downstream site").with("internal_purpose", "federation"),
}

func exchangeType(name, description string) object {
	return object{{"name", name}, {"description", description}, {"enabled", true}}
}

func (*API) version(r *request) error { return r.reply(apiVersion) }

// listExtensions has none to give: they are scripts of the web UI.
func (*API) listExtensions(r *request) error { return r.reply([]object{}) }

func (*API) loginSettings(r *request) error { return r.reply(object{{"oauth_enabled", false}}) }

// rebalance has nothing to move: no queue has a leader of its own.
func (*API) rebalance(r *request) error { return r.done(nil) }

func (a *API) overview(r *request) error {
	row := object{
		{"product_name", "Weft"}, {"product_version", a.Version}, {"rabbitmq_version", apiVersion}, {"management_version", apiVersion},
		{"cluster_name", a.Catalog.ClusterName()}, {"node", a.node}, {"cluster_tags", a.clusterTags()}, {"node_tags", object{}},
		{"erlang_version", ""}, {"erlang_full_version", ""}, // Clients in typed languages need these to be there.
		{"statistics_db_event_queue", 0}, // Figures are read in place, so none waits.
		{"rates_mode", "basic"}, {"exchange_types", exchangeTypes}, {"default_queue_type", a.defaultQueueType()},
		{"disable_stats", !r.wantsStats()}, {"enable_queue_totals", r.flag("enable_queue_totals")}, {"is_op_policy_updating_enabled", true},
	}
	totals, t := a.totals(r)
	if row = row.with("object_totals", totals); r.wantsStats() {
		row = row.with("queue_totals", lengths.show(nil, r, &t)).with("message_stats", vhostTraffic.show(nil, r, &t))
		t = a.meter.trend(a.Broker, churnReading(a.Broker.Churn()))
		row = row.with("churn_rates", churn.show(nil, r, &t))
	}
	if r.isMonitor() {
		row = row.with("listeners", mapped(a.Node.Listeners(), a.listenerRow)).with("contexts", a.contexts())
	}
	return r.reply(row)
}

func (a *API) clusterTags() object {
	p, _ := a.Catalog.GlobalParameter(noClusterTags.Name)
	tags, _ := generic(p.Value).(object)
	return tags
}

// totals sums up what the user may know of.
func (a *API) totals(r *request) (object, trend) {
	var queues, exchanges, consumers int
	t := a.meter.trend(nil, reading{})
	for _, v := range filtered(a.Broker.VHosts(), func(v *broker.VHost) bool { return r.sees(v.Name()) }) {
		report := v.Report()
		queues, exchanges, consumers = queues+report.Queues, exchanges+report.Exchanges, consumers+report.Consumers
		t.add(a.meter.trend(v, vhostReading(report)))
	}
	connections := a.connections(r)
	return object{
		{"queues", queues}, {"exchanges", exchanges}, {"consumers", consumers},
		{"connections", len(connections)}, {"channels", len(channelsOf(connections...))},
	}, t
}

func (a *API) listenerRow(l Listener) object {
	return object{{"node", a.node}, {"protocol", l.Protocol}, {"ip_address", l.Host}, {"port", l.Port}, {"tls", l.TLS}}
}

func (a *API) contexts() []object {
	web := filtered(a.Node.Listeners(), func(l Listener) bool { return l.Protocol == "http" || l.Protocol == "https" })
	return mapped(web, func(l Listener) object {
		return object{{"node", a.node}, {"description", "Weft's HTTP API"}, {"path", "/"}, {"port", strconv.Itoa(l.Port)}, {"ssl", l.TLS}}
	})
}

func (a *API) nodeRow() object {
	stats := a.Broker.Stats()
	return append(object{
		{"name", a.node}, {"type", "disc"}, {"running", true}, {"being_drained", false}, {"partitions", []string{}},
		{"os_pid", strconv.Itoa(os.Getpid())}, {"uptime", time.Since(a.started).Milliseconds()}, {"processors", runtime.GOMAXPROCS(0)},
		{"mem_messages", stats.MemoryBytes}, {"mem_alarm", stats.MemoryAlarm}, {"disk_free_alarm", stats.DiskAlarm},
		{"proc_used", runtime.NumGoroutine()}, {"proc_total", math.MaxInt32}, {"run_queue", runnableGoroutines()}, // Goroutines have no limit.
		{"enabled_plugins", builtInPlugins}, {"rates_mode", "basic"}, {"exchange_types", exchangeTypes}, {"contexts", a.contexts()},
		{"rabbitmq_version", apiVersion}, {"product_name", "Weft"}, {"product_version", a.Version},
	}, objectOf(a.Node.Resources())...)
}

func runnableGoroutines() int64 {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	return int64(runnable[0].Value.Uint64())
}
