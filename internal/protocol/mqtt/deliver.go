package mqtt

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/transport"
)

// delivering is a connection's side of its deliveries.
type delivering struct {
	inFlight   int
	sharing    *sharing // Nil until it joins a share.
	aliases    map[string]uint16
	maxAliases int
	properties wire.Properties // Scratch.
	*storing                   // Nil unless the session is durable.
}

// storing keeps what is in flight on disk.
//
// A QoS 2 message may not be sent before its identifier is there. It is held, with
// all that follows it, and each Flush commits what is held as one parcel.
type storing struct {
	reserved  map[uint64][]uint16 // By fingerprint: the identifiers of earlier connections.
	mayOrphan bool                // Some of those are at QoS 2. It belongs to the reading goroutine.
	ops       store.Batch
	syncs     bool // Something in ops must be safe before held is sent.
	held      []byte
	heldBytes atomic.Int64 // In parcels too.
	underWay  int
	parcels   sync.WaitGroup
}

func (h *handler) Full() bool {
	return h.out.FullOrFailed() || h.durable && h.heldBytes.Load() >= transport.FullBytes
}

func (h *handler) Choose(from *broker.Consumer, m *message.Message, tag uint64, redelivered bool) broker.Choice {
	c := (*conn)(h)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.followRights()
	head, body := c.server.native(m)
	shared, _ := from.Data.(*subscription)
	if c.broken {
		return broker.Later
	} else if shared != nil && shared.denied {
		c.recheckRights()
		return broker.Later
	}
	subs := c.subscribersOf(m, shared)
	out := wire.Message{Topic: c.topic, Payload: body}
	wanted := c.address(&out, &head, subs) && (head.qos < 2 || !from.Overdue(m))

	var f flight
	if c.durable && (out.QoS > 0 || len(c.reserved) > 0) {
		f.fingerprint = fingerprintOf(m, out.Topic)
		// Once begun it is finished, even after an UNSUBSCRIBE. At QoS 2 it comes from the session's own queue.
		if ids := c.reserved[f.fingerprint]; len(ids) > 0 && (shared == nil || c.session.sent[ids[0]].awaits == wire.PubAck) {
			wanted, out.ID, out.Dup, out.QoS = !c.forbids(&head, subs), ids[0], true, uint8(c.session.sent[ids[0]].awaits-wire.PubAck)+1
		}
	}
	switch {
	case !wanted:
		return broker.Done
	case out.QoS > 0 && c.inFlight >= c.window, out.QoS == 2 && shared != nil && c.inFlight+c.sharing.moving >= c.window:
		return broker.Later
	}
	learns := c.version == wire.V5 && c.describeFor5(&out, m, &head)
	size := out.Size(c.version)
	if size > c.maxPacketBytes || len(c.topic) > wire.MaxStringBytes {
		c.server.warn("a message is too large for its subscriber, and is dropped", "queue", from.QueueName(), "bytes", size, "limit", c.maxPacketBytes)
		return broker.Done
	}
	if out.QoS == 2 && shared != nil && c.durable {
		head.stored, head.dealt, head.retain, head.subscription = true, true, out.Retain, shared.id
		c.deal(tag, head.onto(m))
		return broker.Hold
	}
	if out.QoS > 0 && !c.launch(&out, f, tag) {
		if c.durable { // No Flush follows, and a PUBREL may be held.
			c.commit()
		}
		return broker.Later
	}
	out.Dup = out.Dup || redelivered && out.QoS == 1 // A crash may have taken the identifier under which it was sent.
	if learns {
		c.aliases[string(out.Topic)] = uint16(len(c.aliases) + 1)
	}
	if c.emit(&out, size); out.QoS == 0 {
		return broker.Done
	} else if out.QoS == 2 && shared != nil {
		c.sharing.entrusted.Add(tag)
	}
	return broker.Hold
}

// address gives out what the subscriptions ask for, and reports whether any wants it.
// However many do, it is sent once.
func (c *conn) address(out *wire.Message, h *head, subs []*subscription) (wanted bool) {
	c.properties = c.properties[:0]
	for _, sub := range subs {
		if sub.denied || sub.options&wire.NoLocal != 0 && h.origin == c.session.origin {
			continue
		}
		if wanted = true; h.stored {
			break
		}
		out.QoS = max(out.QoS, min(h.qos, sub.options.QoS()))
		if out.Retain = out.Retain || h.retain && sub.options&wire.RetainAsPublished != 0; sub.id != 0 {
			c.properties = c.properties.WithNumber(wire.SubscriptionID, sub.id)
		}
	}
	if h.stored {
		if h.dealt {
			wanted = c.mayKeep()
		}
		if out.QoS, out.Retain = h.qos, h.retain || !h.dealt; h.subscription != 0 {
			c.properties = c.properties.WithNumber(wire.SubscriptionID, h.subscription)
		}
	}
	return wanted
}

func (c *conn) forbids(h *head, subs []*subscription) bool {
	if h.dealt {
		return !c.mayKeep()
	} else if len(subs) > 0 {
		return !slices.ContainsFunc(subs, func(sub *subscription) bool { return !sub.denied })
	}
	return !c.mayRead(string(c.topic))
}

// describeFor5 adds the properties, and reports whether they give the topic a new alias.
func (c *conn) describeFor5(out *wire.Message, m *message.Message, h *head) (learns bool) {
	if m.Expires {
		left := (m.Start() + m.TTL - time.Now().UnixMilli() + 999) / 1000
		c.properties = c.properties.WithNumber(wire.MessageExpiry, uint32(min(max(left, 0), forever)))
	}
	if alias, known := c.aliases[string(out.Topic)]; known {
		c.properties, out.Topic = c.properties.WithNumber(wire.TopicAlias, uint32(alias)), nil
	} else if learns = len(c.aliases) < c.maxAliases && len(out.Topic) <= MaxTopicBytes; learns {
		if c.aliases == nil {
			c.aliases = map[string]uint16{}
		}
		c.properties = c.properties.WithNumber(wire.TopicAlias, uint32(len(c.aliases)+1))
	}
	if out.Properties = h.properties; len(c.properties) > 0 {
		out.Properties = append(c.properties, h.properties...)
		const keepBytes = 1 << 10
		if cap(out.Properties) <= keepBytes {
			c.properties = out.Properties
		}
	}
	return learns
}

// launch gives a message its identifier, and is false if none is free.
func (c *conn) launch(out *wire.Message, f flight, tag uint64) bool {
	if out.Dup {
		c.unreserve(f.fingerprint, out.ID)
	} else if out.ID = c.nextID(); out.ID == 0 {
		return false
	}
	c.inFlight++
	f.tag, f.awaits = tag, receiptFor(out.QoS)
	if f = c.session.advance(out.ID, f); c.durable {
		c.session.saveFlight(&c.ops, out.ID, f)
		c.syncs = c.syncs || out.QoS == 2
	}
	return true
}

func (c *conn) emit(out *wire.Message, size int) {
	switch {
	case c.durable && (c.syncs || c.underWay > 0 || len(c.held) > 0):
		c.held = append(out.AppendHead(c.held, c.version), out.Payload...)
		c.heldBytes.Add(int64(size))
	case len(out.Payload) >= transport.ShareBytes:
		c.out.End(c.out.Share(out.AppendHead(c.out.Begin(size-len(out.Payload)), c.version), out.Payload))
	default:
		c.out.End(append(out.AppendHead(c.out.Begin(size), c.version), out.Payload...))
	}
}

func (h *handler) Flush() {
	if c := (*conn)(h); c.durable {
		c.mu.Lock()
		c.commit()
		c.mu.Unlock()
	}
	h.out.Flush()
}

// commit hands the store what has gathered. It runs under the connection's lock.
func (c *conn) commit() {
	st := c.server.opts.Broker.Store()
	if len(c.held) == 0 {
		if !c.ops.Empty() { // At QoS 1 a message whose identifier is lost comes under another.
			st.CommitLazy(&c.ops)
			c.ops.Reset()
		}
		return
	}
	ops, parcel := new(c.ops), c.held
	c.ops, c.held, c.syncs = store.Batch{}, nil, false
	c.underWay++
	c.parcels.Add(1)
	st.Commit(ops, func(err error) {
		defer c.parcels.Done()
		c.mu.Lock()
		if c.underWay--; err != nil {
			c.broken = true
			c.abort(wire.Fail(wire.Unspecified, "a delivery could not be stored: %v", err))
		} else if !c.broken {
			c.out.Send(parcel)
		}
		wasFull := c.heldBytes.Add(-int64(len(parcel))) >= transport.FullBytes-int64(len(parcel))
		c.mu.Unlock()
		if client := c.awake.Load(); client != nil && wasFull {
			client.Wake()
		}
	})
}

func (h *handler) Cancelled(c *broker.Consumer) {
	(*conn)(h).abort(wire.Fail(wire.AdministrativeAction, "the queue %q has been deleted", c.QueueName()))
}

// Every consumer has a Chooser, and no publish is mandatory.
func (*handler) Deliver(*broker.Consumer, broker.Delivery) {}
func (*handler) Return(*message.Message)                   {}
