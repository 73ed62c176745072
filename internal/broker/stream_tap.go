package broker

import (
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/broker/stream"
)

// Some adapters pass whole batches to and from a log, and make no messages of them.
// They say so here, for the counters and the taps, which read the records for themselves.

// spanned is what a step says of such records.
type spanned struct {
	stream.Span
	by    *Client
	group stream.GroupID
}

// Appends says that w adds the client's records to a stream. Call it before w's Commit.
func (c *Client) Appends(w *stream.Write, records stream.Span) {
	v := c.vhost
	v.broker.traffic.add(uint64(records.Len()), 0)
	v.published.Add(uint64(records.Len()))
	if v.broker.Tapped() {
		w.Then(func() { v.tellSpan(queue.StageAccepted, spanned{Span: records, by: c}) })
	}
}

// Fetched says that the client is being sent a stream's records.
func (c *Client) Fetched(records stream.Span) {
	c.vhost.broker.env.Delivered.Add(uint64(records.Len()))
	records.Partition.Stream().Served.Add(uint64(records.Len()))
	c.vhost.tellSpan(queue.StageDelivered, spanned{Span: records, by: c})
}

func (v *VHost) groupAdvanced(group stream.GroupID, records stream.Span) {
	if group.Protocol != RelayProtocol {
		v.tellSpan(queue.StageAcknowledged, spanned{Span: records, group: group})
	}
}

func (v *VHost) tellSpan(stage Stage, s spanned) {
	if v.broker.Tapped() && s.Len() > 0 {
		v.broker.env.Tell(queue.Step{Stage: stage, Owner: v, With: s})
	}
}
