package federation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// maxListed bounds the links that have metrics, and the shovels, since a policy may federate any number of queues.
const maxListed = 1000

var unlisted = prometheus.NewDesc("weft_federation_unlisted", "Federation links and shovels that have no metrics, as they are past the limit.", nil, nil)

// listed keeps those that are down before those that are up.
func listed[T any](all []T, up func(T) bool) []T {
	if len(all) > maxListed {
		slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(oneIf(up(a)), oneIf(up(b))) })
	}
	return all[:min(len(all), maxListed)]
}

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
	out <- unlisted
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
	links, linkUp := c.f.Links(), func(l LinkStatus) bool { return l.Status == Running }
	for _, l := range listed(links, linkUp) {
		emit(c.links, &l.Traffic, linkUp(l), l.VHost, l.Type, cmp.Or(l.Exchange, l.Queue), l.Upstream, l.ID)
	}
	shovels, shovelUp := c.f.Shovels(), func(s ShovelStatus) bool { return s.State == Running || s.State == Blocked }
	for _, s := range listed(shovels, shovelUp) {
		emit(c.shovels, &s.Traffic, shovelUp(s), s.VHost, s.Name)
	}
	out <- prometheus.MustNewConstMetric(unlisted, prometheus.GaugeValue, float64(max(0, len(links)-maxListed)+max(0, len(shovels)-maxListed)))
}
