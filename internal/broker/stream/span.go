package stream

import "github.com/weftmq/weft/internal/message"

// Span is a partition's offsets from From up to, and without, To.
type Span struct {
	Partition *Partition
	From, To  int64
}

// Len counts the offsets, of which a transaction's marker takes one too.
func (s Span) Len() int64 { return max(0, s.To-s.From) }

// AsPublished returns m without what a stream has added, so that it is alike wherever it is read. It is only for comparing.
func AsPublished(m *message.Message) *message.Message {
	if m.Format != message.Record {
		return m
	}
	c, _ := unwrap(m)
	if native := c.native(); native != nil {
		return native
	}
	c.Delta = 0
	return (&carried{Entry: Entry{Record: c.Record}}).wrap(new(message.Message))
}
