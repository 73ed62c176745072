package stream

import (
	"math"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/message"
)

// view reads records for the rest of the broker.
type view struct{}

type property struct {
	header string
	text   *string
}

// properties names the headers that stand for standard properties. A user id is not
// among them, since consumers trust that, and nobody checks a record's headers.
func properties(s *message.Standard) [7]property {
	return [...]property{
		{"message-id", &s.ID}, {"correlation-id", &s.CorrelationID}, {replyToHeader, &s.ReplyTo}, {"type", &s.Type},
		{"content-type", &s.ContentType}, {"content-encoding", &s.ContentEncoding}, {"app-id", &s.AppID},
	}
}

func (view) Standard(m *message.Message) message.Standard {
	c, _ := unwrap(m)
	if native := c.native(); native != nil {
		return native.Standard()
	}
	return c.standard()
}

func (c *carried) standard() (s message.Standard) {
	for _, p := range properties(&s) {
		if value, _ := c.Headers.Last(p.header); utf8.Valid(value) {
			*p.text = string(value)
		}
	}
	_, s.HasPriority = numberIn(c.Headers, priorityHeader, math.MaxUint8)
	s.Timestamp = max(c.Timestamp, 0)
	return s
}

func (view) Header(m *message.Message, name string) (any, bool) {
	c, _ := unwrap(m)
	if value, found := c.place()[name]; found {
		return value, true
	} else if native := c.native(); native != nil {
		return native.Header(name)
	}
	value, found := c.Headers.Last(name)
	return headerValue(value), found
}

func (c *carried) place() message.Table {
	headers := message.Table{OffsetHeader: c.Offset}
	if c.shared {
		headers[PartitionHeader] = int64(c.Partition)
	}
	if original, _ := c.original(); c.Key != nil && original == nil {
		headers[KeyHeader] = headerValue(c.Key)
	}
	return headers
}

func (view) Read(m *message.Message) (n message.Neutral, err error) {
	c, err := unwrap(m)
	if native := c.native(); native != nil {
		n, err = native.Neutral()
	} else {
		n = c.neutral()
	}
	headers := c.place()
	for name, value := range n.Headers {
		if _, taken := headers[name]; !taken {
			headers[name] = value
		}
	}
	n.Headers = headers
	return n, err
}

func (c *carried) neutral() message.Neutral {
	n := message.Neutral{Standard: c.standard(), Headers: message.Table{}, Body: c.Value}
	for name, value := range c.Headers.All() {
		n.Headers[string(name)] = headerValue(value)
	}
	for _, p := range properties(&n.Standard) {
		if *p.text != "" {
			delete(n.Headers, p.header)
		}
	}
	if n.HasPriority {
		delete(n.Headers, priorityHeader)
	}
	if _, expires := numberIn(c.Headers, expiresHeader, maxExpiry); expires {
		delete(n.Headers, expiresHeader)
	}
	if n.Kind = n.KindByType(); c.Value == nil {
		n.Kind = message.NoBody
	}
	return n
}

func headerValue(value []byte) any {
	switch {
	case value == nil:
		return nil
	case utf8.Valid(value):
		return string(value)
	}
	return value
}
