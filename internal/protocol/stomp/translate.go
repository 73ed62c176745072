package stomp

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
)

// maxJMSIDBytes bounds another protocol's id that serves as a message-id.
const maxJMSIDBytes = 256

// native returns m as a STOMP publisher would have sent it.
func native(m *message.Message) (s stored, body []byte) {
	if m.Format == message.STOMP {
		return storedOf(m), m.Body()
	}
	return translate(m)
}

func translate(m *message.Message) (s stored, body []byte) {
	n, _ := m.Neutral() // What could be read is better than a stuck queue.
	s = stored{kind: n.Kind, replyTo: []byte(n.ReplyTo), timestamp: n.Timestamp}
	var written []string
	add := func(name, value string) {
		if value != "" {
			s.pairs, written = binenc.AppendString(binenc.AppendString(s.pairs, name), value), append(written, name)
		}
	}
	// Only a JMS client's id is sure to be unique, and so can name a delivery.
	if m.Format == message.OpenWire && len(n.ID) <= maxJMSIDBytes && !strings.ContainsAny(n.ID, "\x00\r\n") {
		s.id = []byte(n.ID)
	} else {
		add(amqpMessageIDHeader, n.ID)
	}
	add(correlationIDHeader, n.CorrelationID)
	add(typeHeader, n.Type)
	if n.Kind != message.TextBody { // Text is told by its lack of a length.
		n.ContentType = n.StatedType()
	}
	add(contentTypeHeader, n.ContentType)
	add(contentEncodingHeader, n.ContentEncoding)
	add(appIDHeader, n.AppID)
	add(groupHeader, m.Group())
	if n.HasPriority {
		add(priorityHeader, strconv.Itoa(int(m.Priority)))
	}
	if m.Format != message.AMQP091 {
		add(jmsUserHeader, n.UserID)
	} else { // As RabbitMQ writes them.
		add(userIDHeader, n.UserID)
		if n.Timestamp != 0 {
			add(timestampHeader, strconv.FormatInt(n.Timestamp/1000, 10))
		}
		if m.Expires {
			add(expirationHeader, strconv.FormatInt(m.TTL, 10))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.Headers)) {
		// Consumers trust user-id, which was checked where it is a property and not where it is a header.
		if value := n.Headers[name]; value != nil && !slices.Contains(written, name) && strings.TrimSpace(name) != userIDHeader {
			s.pairs = binenc.AppendString(binenc.AppendString(s.pairs, name), message.HeaderText(value))
		}
	}
	return s, n.Body
}
