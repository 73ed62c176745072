package amqp091

import (
	"strings"
	"time"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// assemblyMessages bounds a connection's unfinished messages, over all its
// channels, at this many of the largest size (and at no less than the default's).
const assemblyMessages = 4

// incoming is the publish that a channel is in the middle of.
type incoming struct {
	expects   wire.FrameType // Zero between publishes.
	mandatory bool
	message   *message.Message
	missing   int // Bytes of the body.
	counted   int // In the connection's assemblingBytes.

	// Kept from one publish to the next, as they seldom change.
	exchange, key string
}

func (ch *channel) publish(payload []byte) error {
	p, err := wire.ParsePublish(payload)
	if err != nil {
		return err
	}
	if p.Immediate {
		return fail(wire.NotImplemented, "immediate=true")
	}
	in := &ch.incoming
	if in.exchange != string(p.Exchange) {
		in.exchange = string(p.Exchange)
	}
	if in.key != string(p.RoutingKey) {
		in.key = string(p.RoutingKey)
	}
	in.expects, in.mandatory = wire.FrameHeader, p.Mandatory
	if block := ch.conn.client.Blocked(); block != nil {
		return ch.conn.awaitUnblocked(block)
	}
	return nil
}

func (ch *channel) contentHeader(payload []byte) error {
	c, in := ch.conn, &ch.incoming
	header, err := wire.ParseContentHeader(payload)
	if err != nil {
		return err
	}
	if limit := c.server.opts.MaxMessageBytes; header.BodyBytes > uint64(limit) {
		return fail(wire.PreconditionFailed, "message size %d is larger than configured max size %d", header.BodyBytes, limit)
	}
	if c.now == 0 {
		c.now = time.Now().UnixMilli()
	}
	envelope := message.Message{Exchange: in.exchange, Key: in.key, Time: c.now, Format: message.AMQP091}
	if in.exchange == "" && strings.Contains(in.key, "://") { // An answer to a reply address that is a topic.
		envelope.Exchange, envelope.Key = message.ParseAddress(in.key).Route()
	}
	properties, err := ch.readProperties(&envelope, header.Properties)
	if err != nil {
		return err
	}
	// A header's word is not enough to allocate on: a large body grows as it arrives.
	in.missing = int(header.BodyBytes)
	m := envelope.WithRoom(len(properties) + min(in.missing, frameMaxBytes))
	m.Raw, m.BodyAt = append(m.Raw, properties...), uint32(len(properties))
	in.message, in.expects = m, wire.FrameBody
	return ch.contentBody(nil)
}

func (ch *channel) contentBody(payload []byte) error {
	c, in := ch.conn, &ch.incoming
	m := in.message
	if len(payload) > in.missing {
		return fail(wire.FrameError, "content body is longer than its header says")
	}
	if len(payload) > cap(m.Raw)-len(m.Raw) {
		grown := min(len(m.Raw)+in.missing, 4*(len(m.Raw)+len(payload)))
		m.Raw = append(make([]byte, 0, grown), m.Raw...)
	}
	m.Raw = append(m.Raw, payload...)
	if in.missing -= len(payload); in.missing == 0 {
		ch.dropIncoming()
		return ch.session.Publish(m, in.mandatory)
	}
	c.assemblingBytes += cap(m.Raw) - in.counted
	in.counted = cap(m.Raw)
	if limit := assemblyMessages * max(c.server.opts.MaxMessageBytes, DefaultMaxMessageBytes); c.assemblingBytes > limit {
		return fail(wire.ResourceError, "unfinished messages hold more than the limit of %d bytes", limit)
	}
	return nil
}

func (ch *channel) dropIncoming() {
	in := &ch.incoming
	ch.conn.assemblingBytes -= in.counted
	in.expects, in.message, in.counted = 0, nil, 0
}
