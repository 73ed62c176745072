package mqtt

import (
	"cmp"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"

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
	return m.Format == message.MQTT && headOf(m).qos == 2 && strings.HasPrefix(queue, sessionPrefix)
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

func (fs *flights) inOrder() []uint16 {
	return slices.SortedFunc(maps.Keys(fs.sent), func(a, b uint16) int { return cmp.Compare(fs.sent[a].order, fs.sent[b].order) })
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
	for _, id := range s.inOrder() {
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
		c.mayOrphan = c.mayOrphan || f.awaits == wire.PubRec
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
		c.releaseOrphan(s.lastID, f)
	}
	return 0
}

// releaseOrphan ends a QoS 2 flight whose message has gone. A client that has the
// message may be waiting for this to hand it over, and would take another for a repeat.
func (c *conn) releaseOrphan(id uint16, f flight) {
	f.awaits, c.syncs = wire.PubComp, true
	c.inFlight++
	c.session.saveFlight(&c.ops, id, c.session.advance(id, f))
	packet := wire.AppendAck(nil, c.version, wire.PubRel, id, wire.Success)
	c.held = append(c.held, packet...)
	c.heldBytes.Add(int64(len(packet)))
}

// releaseOrphans does so for all that are left once the queue has run dry on every
// broker. A purge or a length limit has taken their messages.
func (c *conn) releaseOrphans() {
	local, remote := c.client.VHost().Parts(c.queue)
	if local == nil || remote != nil || local.Counts().Ready > 0 {
		return
	}
	c.mayOrphan = false
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range c.session.inOrder() {
		if f := c.session.sent[id]; f.tag == 0 && f.awaits == wire.PubRec {
			c.unreserve(f.fingerprint, id)
			c.releaseOrphan(id, f)
		}
	}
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
	if due && t == wire.PubRec && c.sharing != nil {
		c.sharing.entrusted.Delete(f.tag)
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
