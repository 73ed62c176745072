package federation

import (
	"cmp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

type metric struct {
	name, help string
	kind       prometheus.ValueType
	value      func(t *Traffic, up bool) float64
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

var metrics = []metric{
	{"up", "1 while it is connected.", prometheus.GaugeValue, func(_ *Traffic, up bool) float64 { return oneIf(up) }},
	{"waiting", "1 while it is connected but can move nothing.", prometheus.GaugeValue, func(t *Traffic, _ bool) float64 { return oneIf(t.Waiting != "") }},
	{"backlog_messages", "Messages at its source and on their way.", prometheus.GaugeValue, func(t *Traffic, _ bool) float64 { return float64(t.Backlog) }},
	{"forwarded_total", "Messages that it has moved.", prometheus.CounterValue, func(t *Traffic, _ bool) float64 { return float64(t.Forwarded) }},
	{"repeats_dropped_total", "Messages that came again and were dropped.", prometheus.CounterValue, func(t *Traffic, _ bool) float64 { return float64(t.Repeats) }},
	{"failures_total", "Connections that failed or were lost.", prometheus.CounterValue, func(t *Traffic, _ bool) float64 { return float64(t.Failures) }},
}

func describe(prefix string, labels ...string) (descriptions []*prometheus.Desc) {
	for _, m := range metrics {
		descriptions = append(descriptions, prometheus.NewDesc(prefix+m.name, m.help, labels, nil))
	}
	return descriptions
}

// Collector returns the metrics of each link and shovel.
func (f *Federation) Collector() prometheus.Collector {
	return &collector{
		f:       f,
		links:   describe("weft_federation_link_", "vhost", "type", "name", "upstream", "id"),
		shovels: describe("weft_shovel_", "vhost", "name"),
	}
}

type collector struct {
	f              *Federation
	links, shovels []*prometheus.Desc
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for i := range metrics {
		out <- c.links[i]
		out <- c.shovels[i]
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	emit := func(descriptions []*prometheus.Desc, t *Traffic, up bool, labels ...string) {
		for i := range labels {
			labels[i] = strings.ToValidUTF8(labels[i], "\uFFFD") // A client may name a queue with any bytes.
		}
		for i, m := range metrics {
			out <- prometheus.MustNewConstMetric(descriptions[i], m.kind, m.value(t, up), labels...)
		}
	}
	for _, l := range c.f.Links() {
		emit(c.links, &l.Traffic, l.Status == Running, l.VHost, l.Type, cmp.Or(l.Exchange, l.Queue), l.Upstream, l.ID)
	}
	for _, s := range c.f.Shovels() {
		emit(c.shovels, &s.Traffic, s.State == Running || s.State == Blocked, s.VHost, s.Name)
	}
}
