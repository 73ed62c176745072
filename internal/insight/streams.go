package insight

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/broker/stream"
)

// This file holds what differs for a stream: reading takes nothing out of it, so it is groups that are behind.

// streamAlias starts the name under which other brokers know a stream.
const streamAlias = "stream://"

// Stream is a Part that is a log.
type Stream struct {
	Records int64 `json:"records"`
	Groups  []Lag `json:"groups"` // The first few, those furthest behind first.
}

// Lag is how far a group of readers is behind in a stream.
type Lag struct {
	Protocol string `json:"protocol"`
	Group    string `json:"group"`
	Records  int64  `json:"records"`
	Members  int    `json:"members"`

	vhost, stream string
}

func furthestFirst(a, b Lag) int {
	return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Group, b.Group), cmp.Compare(a.stream, b.stream))
}

// lagsIn returns one for each group and each stream in which it has committed an offset.
func lagsIn(v *broker.VHost) (all []Lag) {
	for _, id := range v.Space().GroupIDs() {
		group, _ := v.Space().Group(id)
		first := len(all)
		for _, p := range group.Positions {
			if name := p.Partition.Stream().Name(); len(all) == first || all[len(all)-1].stream != name {
				all = append(all, Lag{Protocol: id.Protocol, Group: id.Name, Members: len(group.Members), vhost: v.Name(), stream: name})
			}
			all[len(all)-1].Records += p.Lag()
		}
	}
	return all
}

func (p *Part) describeStream(v *broker.VHost, q *broker.Queue) {
	lags := slices.DeleteFunc(lagsIn(v), func(l Lag) bool { return l.stream != q.Spec().Name })
	slices.SortFunc(lags, furthestFirst)
	report := q.Report()
	p.Stream = &Stream{int64(report.Ready), append([]Lag{}, lags[:min(len(lags), maxConsumers)]...)}
	p.Bytes, p.Unacknowledged, p.ConsumerCount = report.ReadyBytes, report.Unsettled, report.Consumers
}

// flowOf is Queue.Throughput for a stream too, whose records need not pass through its queue.
func flowOf(q *broker.Queue) (queue.Counts, queue.Throughput) {
	counts, t := q.Throughput()
	if log := q.Stream(); log != nil {
		report := q.Report()
		counts.Consumers, t = report.Consumers, queue.Throughput{Originated: appended(log), Delivered: report.Delivered + log.Served.Load(), Acknowledged: report.Acknowledged}
	}
	return counts, t
}

func appended(s *stream.Stream) (offsets uint64) {
	for _, p := range s.Partitions() {
		offsets += uint64(p.Bounds().End)
	}
	return offsets
}

func (in *inquest) lags(broker string, r *partReport) {
	for _, l := range cmp.Or(r.Part.Stream, new(Stream)).Groups {
		c := Cause{Cause: GroupLag, Broker: broker}
		switch behind := fmt.Sprintf("The %s group %q is %s behind on %s", l.Protocol, l.Group, plural(int(l.Records), "record"), broker); {
		case l.Records == 0:
			continue
		case l.Members == 0:
			c.Text, c.Advice = behind+", and has no members.", "Start one of its consumers, or delete the group."
		default:
			c.Text = fmt.Sprintf("%s, and has %s.", behind, plural(l.Members, "member"))
		}
		in.add(c)
	}
}

var (
	streamRecords  = describe("stream_records", "Records that a stream keeps.", "vhost", "stream")
	streamBytes    = describe("stream_bytes", "Bytes that a stream keeps.", "vhost", "stream")
	streamAppended = describe("stream_appended_total", "Offsets that a stream's partitions have given out, ever.", "vhost", "stream")
	groupLag       = describe("stream_group_lag", "Offsets of a stream that a group has yet to commit.", "vhost", "stream", "protocol", "group")
	streamCount    = describe("streams", "Streams on this broker.")
)

// collectStreams lists the first streams by name, and the groups that are furthest behind.
func collectStreams(out sink, vhosts []*broker.VHost) {
	var lags []Lag
	count := 0
	for _, v := range vhosts {
		for _, s := range v.Streams() {
			if count++; count <= maxListedQueues && areLabels(v.Name(), s.Name()) {
				records, bytes := s.Totals()
				out.gauge(streamRecords, float64(records), v.Name(), s.Name())
				out.gauge(streamBytes, float64(bytes), v.Name(), s.Name())
				out.counter(streamAppended, appended(s), v.Name(), s.Name())
			}
		}
		lags = append(lags, lagsIn(v)...)
	}
	slices.SortFunc(lags, furthestFirst)
	for _, l := range lags[:min(len(lags), maxListedQueues)] {
		if areLabels(l.vhost, l.stream, l.Group) {
			out.gauge(groupLag, float64(l.Records), l.vhost, l.stream, l.Protocol, l.Group)
		}
	}
}
