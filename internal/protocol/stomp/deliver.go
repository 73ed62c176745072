package stomp

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
	"github.com/weftmq/weft/internal/transport"
)

// frameBytes is room for the headers that the broker adds to a message.
const frameBytes = 384

// handler is a connection as its session sees it. Any goroutine may call it.
type handler conn

func (h *handler) Full() bool { return h.Out.FullOrFailed() }

func (h *handler) Flush() { h.Out.Flush() }

// Return is never called: STOMP has no mandatory messages.
func (h *handler) Return(*message.Message) {}

func (h *handler) Cancelled(consumer *broker.Consumer) {
	if sub := consumer.Data.(*subscription); !sub.follows {
		h.Abort(&refusal{error: fmt.Errorf("subscription %q was cancelled: queue %q has been deleted", sub.id, consumer.QueueName())})
	}
}

func (h *handler) Deliver(consumer *broker.Consumer, d broker.Delivery) {
	sub, queue := consumer.Data.(*subscription), ""
	if sub.ofQueues {
		queue = consumer.QueueName()
	}
	(*conn)(h).deliver(sub, queue, &d)
}

// deliver writes a MESSAGE. Its destination is queue, or if that is empty, where it was published.
func (c *conn) deliver(sub *subscription, queue string, d *broker.Delivery) {
	m, v := d.Message, c.version
	s, body := native(m)
	var room [96]byte
	id := c.appendMessageID(room[:0], s.id, d)
	shares := len(body) >= transport.ShareBytes && !c.wholeFrames
	size := frameBytes + len(sub.id) + len(queue) + len(m.Key) + len(s.replyTo) + len(s.pairs)
	if !shares {
		size += len(body)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	buf := wire.AppendCommand(c.Out.Begin(size), wire.Message)
	if sub.hasID {
		buf = wire.AppendHeader(buf, v, subscriptionHeader, sub.id)
	}
	buf = wire.AppendHeader(buf, v, messageIDHeader, id)
	if sub.mode != ackAuto {
		buf = c.awaitAck(buf, sub, d.Tag, id)
	}
	buf = c.appendOrigin(buf, sub, queue, m)
	// ActiveMQ's clients tell text from bytes by the lack of a length.
	if s.kind != message.TextBody || m.Format == message.AMQP091 || bytes.IndexByte(body, 0) >= 0 {
		buf = wire.AppendNumber(buf, wire.ContentLength, int64(len(body)))
	}
	buf = appendFlag(buf, redeliveredHeader, d.Redelivered)
	buf = appendFlag(buf, persistentHeader, m.Durable)
	buf = appendFlag(buf, groupFirstHeader, d.FirstOfGroup)
	buf = c.appendReplyTo(buf, string(s.replyTo), m.Format)
	buf = appendStored(buf, v, &s, m)
	if shares {
		c.Out.End(append(c.Out.Share(append(buf, '\n'), body), 0))
	} else {
		c.Out.End(wire.AppendBody(buf, body))
	}
}

// appendMessageID gives a message with no JMS id one for this delivery, as ACK needs one.
func (c *conn) appendMessageID(dst, id []byte, d *broker.Delivery) []byte {
	if len(id) == 0 {
		return strconv.AppendUint(append(append(dst, c.id...), ":-1:2:"...), d.Tag, 10)
	}
	if dst = append(dst, id...); d.Message.Extra != nil && d.Message.Extra.Schedule.Occurrence > 0 {
		dst = strconv.AppendInt(append(dst, ':'), d.Message.Extra.Schedule.Occurrence, 10)
	}
	return dst
}

// awaitAck runs under the connection's lock.
func (c *conn) awaitAck(buf []byte, sub *subscription, tag uint64, id []byte) []byte {
	d := delivered{tag: tag, id: hashID(id)}
	if c.version == wire.V12 {
		buf = strconv.AppendUint(append(buf, ackHeader+":"...), sub.serial, 10)
		buf = append(strconv.AppendUint(append(buf, '-'), tag, 10), '\n')
	}
	if sub.browser == nil {
		sub.unsettled = append(sub.unsettled, d)
	}
	return buf
}

func (c *conn) appendOrigin(buf []byte, sub *subscription, queue string, m *message.Message) []byte {
	switch {
	case sub.prefix != nil:
		buf = c.appendAsWritten(buf, sub, queue, m)
	case queue == "":
		buf = c.appendRoute(buf, destinationHeader, m.Exchange, m.Key)
	default:
		buf = c.appendAddress(buf, destinationHeader, message.ParseAddress(queue))
	}
	if deaths := m.Deaths(); len(deaths) > 0 && len(deaths[0].Keys) > 0 {
		if deaths[0].Cause != "" {
			buf = wire.AppendHeader(buf, c.version, failureCauseHeader, deaths[0].Cause)
		}
		return c.appendRoute(buf, originalHeader, deaths[0].Exchange, deaths[0].Keys[0])
	}
	if queue != "" && (m.Exchange != "" || m.Key != queue) {
		return c.appendRoute(buf, originalHeader, m.Exchange, m.Key)
	}
	return buf
}

func appendFlag(buf []byte, name string, set bool) []byte {
	if set {
		return append(append(buf, name...), ":true\n"...)
	}
	return buf
}

// appendStored appends the publisher's headers, and those that ActiveMQ always gives.
func appendStored(buf []byte, v wire.Version, s *stored, m *message.Message) []byte {
	var expires int64
	if m.Expires {
		expires = m.Start() + m.TTL
	}
	buf = wire.AppendNumber(buf, expiresHeader, expires)
	var hasPriority, hasTimestamp bool
	for name, value := range s.headers() {
		hasPriority, hasTimestamp = hasPriority || string(name) == priorityHeader, hasTimestamp || string(name) == timestampHeader
		if !isReserved(name) && (m.Expires || string(name) != expirationHeader) {
			buf = wire.AppendHeader(buf, v, name, value)
		}
	}
	if !hasPriority {
		buf = wire.AppendNumber(buf, priorityHeader, defaultPriority)
	}
	if !hasTimestamp && s.timestamp != 0 {
		buf = wire.AppendNumber(buf, timestampHeader, s.timestamp)
	}
	return buf
}

// isReserved is true of the headers that only the broker may put in a MESSAGE, in
// any spelling that a lax client could take for them.
func isReserved(name []byte) bool {
	name = bytes.TrimSpace(name)
	switch string(name) {
	case "", subscriptionHeader, messageIDHeader, ackHeader, destinationHeader, redeliveredHeader, persistentHeader,
		expiresHeader, replyToHeader, browserHeader, groupFirstHeader, receiptHeader, receiptIDHeader:
		return true
	}
	return len(name) == len(wire.ContentLength) && bytes.EqualFold(name, []byte(wire.ContentLength))
}
