package insight

import (
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/broker/stream"
)

// Kafka's clients write and read whole batches, which may be compressed. So a tap
// notes only their offsets, and the next poll reads the records from the log.

// The limits between two polls.
const (
	maxSpans        = 4096
	maxRecordsBytes = 4 << 20
	recordBytes     = 256 // Stands for the rest of the work that one is.
)

// spanStep is a step of all the records in a span.
type spanStep struct {
	stream.Span
	stage broker.Stage
	at    time.Time
	who   string
}

// steps counts the events that the span would make if all its records were chosen.
func (s *spanStep) steps() int {
	if s.stage == queue.StageAccepted {
		return 2 * int(s.Len())
	}
	return int(s.Len())
}

// hearSpan passes over the streams that a trace of one destination has not led to.
func (t *tracer) hearSpan(s *broker.Step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	step, log := spanStep{Span: s.Records, stage: s.Stage, at: time.Now().UTC()}, s.Records.Partition.Stream()
	if t.Destination != "" && t.Destination != log.Name() && !t.reached[log] {
		return
	}
	first, fetched := t.firstFetched[step.Partition]
	switch {
	case s.Stage == queue.StageAcknowledged && !fetched:
		return
	case s.Stage == queue.StageAcknowledged: // A group's first commit would otherwise cover all of the past.
		step.From = max(step.From, first)
	case s.Stage == queue.StageDelivered && (!fetched || step.From < first):
		t.firstFetched[step.Partition] = step.From
	}
	if len(t.spans) >= maxSpans {
		t.Made += step.steps()
		return
	}
	if step.who = describeClient(s.Connection); s.Stage == queue.StageAcknowledged {
		step.who = fmt.Sprintf("the %s group %q", s.Group.Protocol, clip(s.Group.Name, maxTextChars))
	}
	t.spans = append(t.spans, step)
}

// readSpans makes events of the spans. Those in an open transaction wait for its end, and those that there is no time for count as lost.
func (t *tracer) readSpans(v *broker.VHost) {
	t.mu.Lock()
	spans := t.spans
	t.spans = nil
	t.mu.Unlock()
	var open []spanStep
	budget, lost := maxRecordsBytes, 0
	for _, s := range spans {
		q, stable := v.Queue(s.Partition.Stream().Name()), s.Partition.Bounds().Stable
		for s.From < min(s.To, stable) && budget > 0 && !t.full.Load() {
			entries, next, err := s.Partition.Entries(s.From, 1)
			if err != nil || next <= s.From {
				break
			}
			for i := range entries {
				e := &entries[i]
				if budget -= recordBytes + len(e.Key) + len(e.Value); e.Offset < s.To {
					t.hearRecord(q, &s, e)
				}
			}
			s.From, budget = next, budget-recordBytes
		}
		if s.Len() > 0 && s.From >= stable && !s.Partition.Stream().Deleted() {
			open = append(open, s)
		} else {
			lost += s.steps()
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spans, t.Made = append(open, t.spans...), t.Made+lost
}

func (t *tracer) hearRecord(q *broker.Queue, s *spanStep, record *stream.Entry) {
	log := s.Partition.Stream()
	m := log.Delivery(record)
	if !t.chooses(&broker.Step{Message: m, Queue: q}) {
		return
	}
	e := Event{Event: eventNames[s.stage], Time: s.at, Message: nameOf(m), Queue: public(log.Name())}
	place := fmt.Sprintf("offset %d of partition %d", record.Offset, record.Partition)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch s.stage {
	case queue.StageAccepted:
		e.Detail = "from " + s.who
		t.keep(e)
		e.Event, e.Detail = eventNames[queue.StageRouted], "at "+place
	case queue.StageDelivered:
		e.Detail = "to " + s.who + ", from " + place
	default:
		e.Detail = "by " + s.who + ", which has committed past " + place
	}
	t.keep(e)
}
