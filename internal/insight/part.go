package insight

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/selector"
)

// This file is what one broker says of its own share of a queue.

const (
	maxConsumers = 50
	maxTextChars = 255
	// stallTime is how long a consumer has had no room before that counts as a cause.
	stallTime = time.Second
	// sampleSize is how many messages at the head are tried against how many selectors.
	sampleSize, maxSelectors = 1000, 1000
)

// Counts is how many messages are in each state.
type Counts struct {
	Ready          int `json:"ready"`
	Unacknowledged int `json:"unacknowledged"`
	Delayed        int `json:"delayed"`
	Outboxed       int `json:"outboxed"`   // For a part on another broker.
	InTransit      int `json:"in_transit"` // Handed over, and not yet acknowledged by the other broker.
	InDoubt        int `json:"in_doubt"`   // Those in transit to a broker that has fallen silent.
}

func (c *Counts) add(d Counts) {
	*c = Counts{c.Ready + d.Ready, c.Unacknowledged + d.Unacknowledged, c.Delayed + d.Delayed, c.Outboxed + d.Outboxed, c.InTransit + d.InTransit, c.InDoubt + d.InDoubt}
}

// waiting counts the messages that are due, and that no consumer has.
func (c Counts) waiting() int { return c.Ready + c.Outboxed + c.InTransit }

// Part is one broker's share of a queue.
type Part struct {
	Broker   string `json:"broker"`
	Declared bool   `json:"declared"` // Otherwise the broker has only an outbox.
	Counts
	Bytes   int64     `json:"bytes"`
	Oldest  time.Time `json:"oldest,omitzero"`
	NextDue time.Time `json:"next_due,omitzero"`
	// PublishRate counts what is published on this broker, and not what others hand over.
	PublishRate   float64    `json:"publish_rate"`
	DeliverRate   float64    `json:"deliver_rate"`
	AckRate       float64    `json:"ack_rate"`
	ConsumerCount int        `json:"consumer_count"`
	Consumers     []Consumer `json:"consumers"` // The first few, stalled ones before others.
	Stream        *Stream    `json:"stream,omitempty"`
}

// Consumer is a client's subscription to a part.
type Consumer struct {
	Tag            string    `json:"tag"`
	Connection     string    `json:"connection,omitempty"`
	Client         string    `json:"client,omitempty"`
	User           string    `json:"user,omitempty"`
	Protocol       string    `json:"protocol,omitempty"`
	Selector       string    `json:"selector,omitempty"`
	Prefetch       int       `json:"prefetch"`
	Unacknowledged int       `json:"unacknowledged"`
	Active         bool      `json:"active"`
	Stall          string    `json:"stall,omitempty"` // The cause that it is.
	StalledSince   time.Time `json:"stalled_since,omitzero"`
}

// partReport answers a question about a queue. A broker that has nothing of it still tells of its alarms and links.
type partReport struct {
	Part    *Part               `json:",omitempty"`
	Working int                 `json:",omitempty"` // Consumers that are active and not stalled.
	Stalled int                 `json:",omitempty"`
	Full    bool                `json:",omitempty"`
	Reach   network.Reach       `json:",omitzero"`
	Sample  sample              `json:",omitzero"`
	Alarms  []string            `json:",omitempty"`
	Lost    []network.Neighbour `json:",omitempty"`
}

// sample says what the selectors of all consumers make of the first ready messages.
type sample struct {
	Size       int
	Unselected int      // No consumer anywhere takes these.
	Barred     int      // Only consumers that they cannot get to take these.
	Selectors  []string // The first few.
}

func (s *Service) describePart(ctx context.Context, v *broker.VHost, q *question) (r partReport) {
	if q.Explain {
		r.Alarms, r.Lost = s.alarms(), lost(s.Network.Neighbourhood())
	}
	if v == nil {
		return r
	}
	name := string(q.Name)
	local := v.Queue(name)
	sources := slices.DeleteFunc(v.Outboxes(), func(outbox *broker.Queue) bool { return queueOf(outbox) != name })
	if local != nil {
		sources = append(sources, local)
	}
	if len(sources) == 0 {
		return r
	}
	p := &Part{Declared: local != nil, Consumers: []Consumer{}}
	before, now, span := measure(ctx, &s.meter, [3]string{askPart, v.Name(), name}, func() queue.Throughput { return throughputOf(sources) })
	p.PublishRate, p.DeliverRate = span.rate(before.Originated, now.Originated), span.rate(before.Delivered, now.Delivered)
	p.AckRate = span.rate(before.Acknowledged, now.Acknowledged)
	r.Part, r.Reach = p, s.Network.Reach(v.Name(), name, sources)
	for _, l := range r.Reach.Lanes {
		p.InTransit, p.InDoubt = p.InTransit+l.Carrying, p.InDoubt+l.InDoubt
	}
	for _, source := range sources {
		r.count(source.Condition(), source == local)
	}
	if local != nil && local.Stream() != nil {
		p.describeStream(v, local)
	} else if local != nil {
		consumers := local.ConsumerConditions()
		if r.listConsumers(consumers); q.Explain && p.Ready > 0 {
			r.Sample = takeSample(local, consumers, r.Reach.Holders)
		}
	}
	if !q.Explain && !q.Paths || p.waiting() == 0 && p.PublishRate == 0 { // Or the answers would grow with the square of the brokers.
		r.Reach = network.Reach{}
	}
	return r
}

// queueOf returns the name of a part, or of the queue that an outbox is for.
func queueOf(q *broker.Queue) string {
	if key, outbox := q.Outbox(); outbox {
		return key.Queue
	} else if log := q.Stream(); log != nil { // It may be here under its alias.
		return log.Name()
	}
	return q.Spec().Name
}

func throughputOf(queues []*broker.Queue) (sum queue.Throughput) {
	for _, q := range queues {
		_, t := flowOf(q)
		sum.Originated, sum.Delivered, sum.Acknowledged = sum.Originated+t.Originated, sum.Delivered+t.Delivered, sum.Acknowledged+t.Acknowledged
	}
	return sum
}

func (r *partReport) count(c queue.Condition, isPart bool) {
	p := r.Part
	if oldest := timeOf(c.Oldest); !oldest.IsZero() && (p.Oldest.IsZero() || oldest.Before(p.Oldest)) {
		p.Oldest = oldest
	}
	if p.Bytes += c.Bytes; !isPart {
		p.Outboxed += c.Ready + c.Unsettled
		return
	}
	p.Ready, p.Unacknowledged, p.Delayed, p.NextDue, r.Full = c.Ready, c.Unsettled, c.Delayed, timeOf(c.NextDue), c.Full
}

var stalls = [...]string{broker.WindowFull: PrefetchFull, broker.NoCredit: NoCredit, broker.NotReading: NotReading}

func (r *partReport) listConsumers(all []broker.ConsumerCondition) {
	p := r.Part
	var others []Consumer
	for i := range all {
		c := &all[i]
		passing := time.Since(timeOf(c.StalledAt)) < stallTime || c.Stall == broker.NotReading && p.DeliverRate > 0
		list := &others
		if !c.Active || passing {
			c.Stall = broker.NotStalled
		}
		if c.Stall != broker.NotStalled {
			r.Stalled, list = r.Stalled+1, &p.Consumers
		} else if c.Active {
			r.Working++
		}
		if len(*list) < maxConsumers {
			*list = append(*list, consumerOf(c))
		}
	}
	p.ConsumerCount, p.Consumers = len(all), append(p.Consumers, others...)
	p.Consumers = p.Consumers[:min(len(p.Consumers), maxConsumers)]
}

func consumerOf(c *broker.ConsumerCondition) Consumer {
	listed := Consumer{
		Tag: clip(c.Tag, maxTextChars), Selector: clip(c.Selector, maxTextChars),
		Prefetch: c.Prefetch, Unacknowledged: c.Unacknowledged, Active: c.Active, Stall: stalls[c.Stall],
	}
	if c.Stall != broker.NotStalled {
		listed.StalledSince = timeOf(c.StalledAt)
	}
	if conn := c.Connection; conn != nil {
		listed.Connection, listed.Client, listed.User, listed.Protocol = conn.Name, clientOf(conn), conn.User, conn.Protocol
	}
	return listed
}

// clientOf returns the name that a client has given itself, if any.
func clientOf(c *broker.Connection) string {
	name, _ := c.Properties["connection_name"].(string)
	id, _ := c.Properties["client_id"].(string)
	return clip(cmp.Or(c.ClientID, name, id), maxTextChars)
}

// takeSample is empty if a consumer within reach takes everything.
func takeSample(q *broker.Queue, consumers []broker.ConsumerCondition, holders []network.Holder) (s sample) {
	var near, barred []string
	for _, c := range consumers {
		near = append(near, c.Selector)
	}
	for _, h := range holders {
		texts := h.Selectors
		if h.Consumers > 0 && texts == nil {
			texts = []string{""}
		}
		if h.Open {
			near = append(near, texts...)
		} else {
			barred = append(barred, texts...)
		}
	}
	texts := slices.Compact(slices.Sorted(slices.Values(slices.Concat(near, barred))))
	if len(texts) == 0 || len(texts) > maxSelectors || slices.Contains(near, "") {
		return s
	}
	const shown = 6
	for _, text := range texts[:min(len(texts), shown)] {
		s.Selectors = append(s.Selectors, clip(text, maxTextChars))
	}
	takenNear, takenBarred := anyOf(near), anyOf(barred)
	for page, bookmark := q.Page(nil, nil); ; page, bookmark = q.Page(nil, bookmark) {
		for _, d := range page[:min(len(page), sampleSize-s.Size)] {
			switch s.Size++; {
			case takenNear(d.Message):
			case takenBarred(d.Message):
				s.Barred++
			default:
				s.Unselected++
			}
		}
		if s.Size == sampleSize || len(bookmark) == 0 || len(page) < 2 { // The last stops at large bodies.
			return s
		}
	}
}

func anyOf(texts []string) func(*message.Message) bool {
	var parsed []*selector.Selector
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		if sel, err := selector.Parse(text); err == nil {
			parsed = append(parsed, sel)
		}
	}
	return func(m *message.Message) bool {
		return slices.ContainsFunc(parsed, func(sel *selector.Selector) bool { return sel == nil || sel.Matches(m) })
	}
}
