package mqtt

import (
	"errors"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/retained"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

// sending is what is kept from one PUBLISH to the next.
type sending struct {
	last    target // Its topic seldom changes.
	rights  uint64 // The generation by which last was allowed.
	aliases map[uint16]string
	sent    uint64 // The publishes and checkpoints of the confirming session.
}

// target is where a topic's messages go.
type target struct {
	topic   string
	address message.Address
	ruled   bool // It takes a destination.Producer.
}

func checkLimits(what string, reason wire.Reason, topic string) error {
	if len(topic) > MaxTopicBytes || len(topic) > MaxTopicSlashes && strings.Count(topic, "/") > MaxTopicSlashes {
		return wire.Fail(reason, "the %s %.40q is past the limit of %d bytes or %d slashes", what, topic, MaxTopicBytes, MaxTopicSlashes)
	}
	return nil
}

var errReserved = wire.Fail(wire.NotAuthorized, "topics under $SYS and $share are not for publishing")

// reserved is true of the topics that subscribers would take for the broker's own. A
// Mosquitto bridge tells of its state in one, and could not connect without its will there.
func reserved(topic string) bool {
	if !strings.HasPrefix(topic, "$") {
		return false
	}
	first, _, _ := strings.Cut(topic, "/")
	return first == "$share" || first == "$SYS" && !matches("$SYS/broker/connection/+/state", []byte(topic))
}

func (s *Server) targetOf(topic string) (target, error) {
	a := addressOf(s.paths, topic)
	if reserved(topic) || strings.HasPrefix(topic, queuePrefix) && a.Kind == message.Topic && reserved(string(s.paths.AppendPath(nil, a.Name))) {
		return target{}, errReserved
	}
	return target{topic, a, a.Kind != message.Topic || s.opts.Destinations.Ruled(a.Name)}, checkLimits("topic", wire.InvalidTopic, topic)
}

// aim finds and checks a topic's target.
func (c *conn) aim(topic []byte) (*target, error) {
	s := &c.sending
	if rights := c.client.RightsGeneration(); s.last.topic != string(topic) || s.rights != rights {
		to, err := c.server.targetOf(string(topic))
		if err == nil {
			err = c.client.May(auth.Write, to.address)
		}
		if err != nil {
			return nil, err
		}
		s.last, s.rights = to, rights
	}
	return &s.last, nil
}

func (c *conn) resolveAlias(in *wire.Message) error {
	s, alias := &c.sending, uint16(in.Properties.Number(wire.TopicAlias, 0))
	switch {
	case alias == 0:
	case alias > MaxAliases:
		return wire.Fail(wire.InvalidAlias, "the topic alias %d is above the maximum of %d", alias, MaxAliases)
	case len(in.Topic) > 0 && s.aliases[alias] != string(in.Topic):
		if s.aliases == nil {
			s.aliases = map[uint16]string{}
		}
		s.aliases[alias] = string(in.Topic[:min(len(in.Topic), MaxTopicBytes+1)]) // Enough to be refused.
	case s.aliases[alias] == "":
		return wire.Fail(wire.ProtocolError, "the topic alias %d has no topic", alias)
	case len(in.Topic) == 0:
		in.Topic = []byte(s.aliases[alias])
	}
	return nil
}

func (c *conn) publish(p wire.Packet) error {
	var in wire.Message
	if err := wire.ParsePublish(p, c.version, &in); err != nil {
		return err
	}
	if len(in.Properties) > 0 {
		if err := c.resolveAlias(&in); err != nil {
			return err
		}
	}
	if err := c.awaitRoom(); err != nil {
		return err
	}
	if in.QoS == 2 {
		if repeated, err := c.repeats(in.ID); repeated || err != nil {
			return err
		}
	}
	to, err := c.aim(in.Topic)
	if err != nil {
		return c.decline(&in, err)
	}
	m := c.server.newMessage(&in, to, c.session.origin, c.now)
	producer, err := c.server.prepare(c.destinations, to, m, nil)
	if errors.Is(err, retained.ErrFull) && in.QoS == 0 { // Then the specification lets a server not retain it.
		c.server.warn("a message is delivered and not retained", "topic", to.topic, "reason", err)
	} else if err != nil {
		return c.decline(&in, err)
	}
	if in.QoS == 0 {
		return send(c.consuming, producer, m)
	}
	if err := send(c.promise(in.QoS, in.ID), producer, m); err != nil {
		if in.QoS == 2 {
			c.retract(in.ID)
		}
		return err
	}
	if c.version == wire.V5 && in.QoS == 1 && producer == nil && !c.client.Routed() {
		c.amendPromise(wire.NoSubscribers)
	}
	return nil
}

// decline refuses one message if the client can be told so, and otherwise its connection.
func (c *conn) decline(in *wire.Message, err error) error {
	refusal := refusalOf(err)
	if fault, ok := errors.AsType[*broker.Error](err); errors.Is(err, destination.ErrGone) || ok && fault.Fault == broker.NotFound {
		refusal.Reason = wire.NoSubscribers // A requester that has left is no reason to lose the responder.
	} else if errors.Is(err, retained.ErrFull) {
		refusal.Reason = wire.QuotaExceeded
	}
	reason := refusal.Reason
	if reason.Failed() {
		if untold := c.version != wire.V5 || in.QoS == 0; untold && errors.Is(err, errReserved) {
			reason = wire.Success // As with Mosquitto, whose clients expect to stay connected.
		} else if untold {
			return refusal
		}
		c.server.warn("message refused", "reason", err, "user", c.user.Name(), "client_id", c.session.name.id)
	}
	if in.QoS == 2 && !reason.Failed() { // Its PUBREL will come.
		s := c.promise(in.QoS, in.ID)
		c.amendPromise(reason)
		s.Checkpoint()
	} else if in.QoS > 0 {
		c.reply(reply{kind: receiptFor(in.QoS), id: in.ID, reason: reason})
	}
	return nil
}

// prepare does all that can refuse a message, and retains it. It returns the producer
// that the target needs, if any. left is nil unless the message is that session's will.
func (s *Server) prepare(by *destination.Conn, to *target, m *message.Message, left *session) (producer *destination.Producer, err error) {
	if to.ruled {
		if producer, err = by.Producer(to.address); err != nil {
			return nil, err
		}
	}
	if !headOf(m).retain || strings.HasPrefix(to.topic, queuePrefix) {
		return producer, nil
	}
	// Retained before it is routed, it reaches a new subscriber in one way or the other.
	kept := m
	if to.ruled { // The producer writes to its own.
		kept = new(*m)
		s.paths.Address(kept, to.address.Name)
	}
	retained.Follow(by.Client().Ops())
	switch vhost := by.Client().VHost().Name(); {
	case left != nil: // As of its CONNECT, since the client may have come back elsewhere, unknown to this broker.
		err = s.opts.Retained.Offer(vhost, to.topic, kept, time.Unix(0, left.stamp.Load()), left.outlivedBy)
	case headOf(m).qos == 0:
		err = s.opts.Retained.Offer(vhost, to.topic, kept, time.Now(), func(*retained.Record) bool { return false })
	default:
		err = s.opts.Retained.Put(vhost, to.topic, kept, time.Now())
	}
	return producer, err
}

func send(s *broker.Session, producer *destination.Producer, m *message.Message) (err error) {
	if producer != nil {
		err = producer.Send(s, m)
	} else {
		err = s.PublishTrusted(m)
	}
	if err != nil {
		return refusalOf(err)
	}
	return nil
}

func (s *Server) newMessage(in *wire.Message, to *target, origin uint64, now int64) *message.Message {
	envelope := message.Message{Time: now, Format: message.MQTT, Durable: in.QoS > 0}
	if !to.ruled {
		s.paths.Address(&envelope, to.address.Name)
	}
	h := head{qos: in.QoS, retain: in.Retain, origin: origin}
	for p := range in.Properties.All() {
		switch p.ID {
		case wire.MessageExpiry:
			envelope.Expires, envelope.TTL = true, int64(p.Number)*1000
		case wire.ResponseTopic:
			envelope.Replies = true
			if s.paths != destination.Dotted {
				h.replyTo = []byte(addressOf(s.paths, string(p.Value)).String())
			}
		}
	}
	m := envelope.WithRoom(h.size() + len(in.Properties) + len(in.Payload))
	m.Raw = in.Properties.AppendForwarded(h.appendTo(m.Raw))
	m.BodyAt, m.Raw = uint32(len(m.Raw)), append(m.Raw, in.Payload...)
	return m
}

// awaitRoom stops reading a connection that publishes while it may not.
func (c *conn) awaitRoom() error {
	for block := c.client.Blocked(); block != nil; block = c.client.Blocked() {
		c.flush()
		if err := c.pause(block.Lifted); err != nil {
			return err
		}
		c.now = time.Now().UnixMilli()
	}
	return nil
}
