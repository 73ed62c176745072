package mqtt

import (
	"cmp"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

// flight is a message that the client has been sent, and has not finished with.
//
// The message itself stays in its queue until the PUBACK or the PUBREC. When the queue
// offers it again, be it after a crash or on another broker, its fingerprint tells which
// identifier it had. Messages with one fingerprint are alike, so they may trade places.
type flight struct {
	tag         uint64 // Zero unless it was sent on this connection.
	fingerprint uint64
	order       uint64
	awaits      wire.Type
}

// flights is the packet identifiers that a session has in use.
type flights struct {
	received map[uint16]struct{} // At QoS 2, and not yet released.
	sent     map[uint16]flight
	order    uint64
	lastID   uint16
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func fingerprintOf(m *message.Message, topic []byte) uint64 {
	return uint64(crc32.Update(crc32.Checksum(topic, castagnoli), castagnoli, m.Raw))<<32 | uint64(uint32(m.Time))
}

// Pledged is broker.Options.Pledged: a message that has been sent at QoS 2 may not expire.
func Pledged(queue string, m *message.Message) bool {
	return m.Format == message.MQTT && m.Expires && headOf(m).qos == 2 && strings.HasPrefix(queue, sessionPrefix)
}

// lapsed reports whether a message has expired, and is offered only because it is Pledged.
// With no time to live, it is owed one offer.
func lapsed(m *message.Message, h *head) bool {
	return h.qos == 2 && m.Expires && m.TTL > 0 && m.Start()+m.TTL <= time.Now().UnixMilli()
}

func (fs *flights) receive(id uint16) {
	if fs.received == nil {
		fs.received = map[uint16]struct{}{}
	}
	fs.received[id] = struct{}{}
}

func (fs *flights) put(id uint16, f flight) {
	if fs.sent == nil {
		fs.sent = map[uint16]flight{}
	}
	fs.sent[id] = f
}

// advance puts a flight behind all others.
func (fs *flights) advance(id uint16, f flight) flight {
	fs.order++
	f.order = fs.order
	fs.put(id, f)
	return f
}

// unrelease undoes a PUBREC that could not be stored.
func (fs *flights) unrelease(id uint16) {
	if f, ok := fs.sent[id]; ok {
		f.awaits = wire.PubRec
		fs.sent[id] = f
	}
}

// resumeFlights repeats each PUBREL that is unanswered, and reserves the other
// identifiers for their messages.
func (c *conn) resumeFlights() {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.session
	for _, id := range slices.SortedFunc(maps.Keys(s.sent), func(a, b uint16) int { return cmp.Compare(s.sent[a].order, s.sent[b].order) }) {
		f := s.sent[id]
		f.tag, s.order = 0, f.order
		if s.sent[id] = f; f.awaits == wire.PubComp {
			c.inFlight++
			c.write(wire.AppendAck(nil, c.version, wire.PubRel, id, wire.Success))
			continue
		}
		if c.reserved == nil {
			c.reserved = map[uint64][]uint16{}
		}
		c.reserved[f.fingerprint], s.lastID = append(c.reserved[f.fingerprint], id), id
	}
}

// unreserve ends an identifier's wait for its message.
func (c *conn) unreserve(fingerprint uint64, id uint16) {
	if c.reserved[fingerprint] = slices.DeleteFunc(c.reserved[fingerprint], func(other uint16) bool { return other == id }); len(c.reserved[fingerprint]) == 0 {
		delete(c.reserved, fingerprint)
	}
}

// nextID returns a free identifier, or 0. One whose message has not come back in
// a whole round of them is given up: the message has expired, or gone to another client.
func (c *conn) nextID() uint16 {
	s := c.session
	for range math.MaxUint16 {
		s.lastID = s.lastID%math.MaxUint16 + 1
		f, used := s.sent[s.lastID]
		if !used {
			return s.lastID
		} else if f.tag != 0 || f.awaits == wire.PubComp {
			continue
		}
		if c.unreserve(f.fingerprint, s.lastID); f.awaits == wire.PubAck {
			return s.lastID
		}
		// The client may remember this one, and would take another message for a repeat.
		f.awaits, c.syncs = wire.PubComp, true
		c.inFlight++
		s.saveFlight(&c.ops, s.lastID, s.advance(s.lastID, f))
		packet := wire.AppendAck(nil, c.version, wire.PubRel, s.lastID, wire.Success)
		c.held = append(c.held, packet...)
		c.heldBytes.Add(int64(len(packet)))
	}
	return 0
}

// settle takes a PUBACK, a PUBREC or a PUBCOMP.
func (c *conn) settle(p wire.Packet) error {
	id, reason, err := wire.ParseAck(p, c.version)
	if err != nil {
		return err
	}
	t, s := p.Type(), c.session
	c.mu.Lock()
	f, known := s.sent[id]
	due := known && f.awaits == t && (f.tag != 0 || t == wire.PubComp)
	goesOn := t == wire.PubRec && !reason.Failed()
	if due && goesOn {
		f = s.advance(id, flight{tag: f.tag, fingerprint: f.fingerprint, awaits: wire.PubComp})
	} else if due {
		c.inFlight--
		if delete(s.sent, id); c.durable {
			c.ops.Delete(flightsTable, s.flightKey(outbound, id))
		}
	}
	if due && t == wire.PubRec {
		delete(c.entrusted, f.tag)
	}
	c.mu.Unlock()

	switch release := (reply{kind: wire.PubRel, id: id}); {
	case due && t == wire.PubComp:
		c.wakes = true
	case due && goesOn && c.durable: // The message must go in the commit that says so, or a crash would send it again.
		c.consuming.Retire(f.tag)
		s.saveFlight(c.client.Ops(), id, f)
		c.expect(release).Checkpoint()
	case due:
		if err = c.consuming.Ack(f.tag, false); goesOn {
			c.reply(release)
		}
	case goesOn && !known:
		release.reason = wire.UnknownID
		c.reply(release)
	case goesOn && f.awaits == wire.PubComp:
		c.reply(release)
	case known && f.awaits != t && f.tag != 0:
		err = wire.Fail(wire.ProtocolError, "the message %d awaits %s, and not %s", id, f.awaits, t)
	}
	return err
}

// keepShared takes the QoS 2 messages that a connection leaves unfinished out of their
// shared queues, since no other client may get them. A session that lasts keeps them.
func (c *conn) keepShared() {
	c.flow.SetWindow(0)
	c.mu.Lock()
	entrusted := c.entrusted
	c.entrusted = nil
	c.mu.Unlock()
	for _, tag := range slices.Sorted(maps.Keys(entrusted)) {
		c.consuming.Retire(tag)
		if q := c.client.VHost().Queue(c.queue); q != nil && c.durable {
			c.client.Forward(q, entrusted[tag])
		}
	}
}
