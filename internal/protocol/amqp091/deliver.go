package amqp091

import (
	"slices"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
	"github.com/weftmq/weft/internal/transport"
)

// methodBytes is room for a method frame around its strings, and for the frames around its content.
const methodBytes = 96

// handler is a channel as its session sees it. Any goroutine may call it.
type handler channel

func (h *handler) Full() bool { return h.conn.Out.FullOrFailed() }

func (h *handler) Flush() { h.conn.Out.Flush() }

func (h *handler) Deliver(c *broker.Consumer, d broker.Delivery) {
	m, out := native(d.Message), h.conn.Out
	properties := outgoingProperties(m, d.Count)
	if teller, wanted := c.Data.(*placeTeller); wanted {
		properties = teller.tell(properties, c.Distinct(d.Place))
	}
	buf := out.Begin(len(c.Tag) + copiedBytes(m, properties))
	buf = wire.AppendDeliver(buf, h.id, c.Tag, d.Tag, d.Redelivered, m.Exchange, m.Key)
	out.End((*channel)(h).appendContent(buf, properties, m.Body()))
}

func (h *handler) Confirm(number uint64, several, accepted bool) {
	out := h.conn.Out
	if accepted {
		out.End(wire.AppendAck(out.Begin(methodBytes), h.id, number, several))
	} else {
		out.End(wire.AppendNack(out.Begin(methodBytes), h.id, number, several, false))
	}
	h.conn.owe(methodBytes)
}

func (h *handler) Return(m *message.Message) {
	returned := &wire.BasicReturn{ReplyCode: wire.NoRoute, ReplyText: wire.NoRoute.String(), Exchange: m.Exchange, RoutingKey: m.Key}
	(*channel)(h).sendContent(returned, broker.Delivery{Message: m})
}

func (h *handler) Cancelled(c *broker.Consumer) {
	if h.conn.hearsCancel {
		h.conn.send(h.id, &wire.BasicCancel{ConsumerTag: c.Tag, NoWait: true})
	}
}

// sendContent sends a reply that carries a message.
func (ch *channel) sendContent(method wire.Method, d broker.Delivery) {
	m, out := native(d.Message), ch.conn.Out
	properties := outgoingProperties(m, d.Count)
	buf := wire.AppendMethod(out.Begin(copiedBytes(m, properties)), ch.id, method)
	out.End(ch.appendContent(buf, properties, m.Body()))
	ch.conn.owe(m.Size())
}

func copiedBytes(m *message.Message, properties []byte) int {
	n := methodBytes + len(m.Exchange) + len(m.Key) + len(properties)
	if m.BodySize() < transport.ShareBytes {
		n += m.BodySize()
	}
	return n
}

// appendContent writes a large body from where it lies, as messages never change.
func (ch *channel) appendContent(buf, properties, body []byte) []byte {
	c := ch.conn
	if len(body) < transport.ShareBytes {
		return wire.AppendContent(buf, ch.id, properties, body, c.frameMax)
	}
	buf = wire.AppendContentHeader(buf, ch.id, uint64(len(body)), properties)
	for piece := range slices.Chunk(body, c.frameMax-wire.FrameOverheadBytes) {
		buf = append(c.Out.Share(wire.AppendFramePrefix(buf, wire.FrameBody, ch.id, len(piece)), piece), wire.FrameEnd)
	}
	return buf
}
