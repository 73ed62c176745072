package openwire

import (
	"cmp"
	"slices"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// unacked is a delivery that the client has not settled.
type unacked struct {
	tag uint64
	id  identity
}

var errUnmatched = refuse(jmsException, "it acknowledged a message that this connection does not hold, as can happen after a failover")

func (c *client) acknowledge(ack *wire.MessageAck) error {
	r := c.consumers[ack.ConsumerID]
	if r == nil {
		c.spoil(ack)
		return nil
	}
	err := r.acknowledge(ack)
	if ack.ResponseRequired {
		c.broker.Flush()
	}
	return err
}

// spoil keeps a transaction from committing without one of its acknowledgements.
// Outside a transaction such a one is ignored, and its message comes again.
func (c *client) spoil(ack *wire.MessageAck) {
	if ack.TransactionID != nil && consumes(ack) {
		if t, err := c.transaction(ack.TransactionID); err == nil && t != nil {
			t.doom(errUnmatched)
		}
	}
}

func consumes(ack *wire.MessageAck) bool {
	return ack.AckType == wire.AckStandard || ack.AckType == wire.AckIndividual
}

func (r *consumer) acknowledge(ack *wire.MessageAck) (err error) {
	c := r.client
	if ack.AckType > wire.AckExpired {
		return refuse(jmsException, "unknown type %d of acknowledgement", ack.AckType)
	}
	// The client redelivers by itself. Counting that would count twice the delivery
	// that its close also reports, and so poison a message before its time.
	if ack.AckType == wire.AckRedelivered {
		return nil
	}
	var t *transaction
	if ack.TransactionID != nil && consumes(ack) {
		if t, err = c.transaction(ack.TransactionID); t == nil {
			return err
		}
	}
	taken, whole, resized := r.take(ack)
	if !whole {
		c.spoil(ack)
	}
	if resized { // First, so that the window is never too wide.
		r.resize()
	}
	switch {
	case t != nil:
		return t.acknowledge(r, taken)
	case ack.AckType == wire.AckPoison:
		var cause string
		if ack.PoisonCause != nil {
			cause = ack.PoisonCause.Error()
		}
		return c.session.Release(tagsOf(taken), broker.Poison, cause)
	case ack.AckType == wire.AckExpired:
		return c.session.Release(tagsOf(taken), broker.Expire, "")
	}
	for _, u := range taken {
		_ = c.session.Ack(u.tag, false) // It fails only if the queue has gone.
	}
	if !whole && ack.AckType == wire.AckStandard { // Its first has been seen as surely as its last.
		return r.acknowledge(&wire.MessageAck{AckType: wire.AckIndividual, LastMessageID: ack.FirstMessageID})
	}
	return nil
}

func tagsOf(list []unacked) []uint64 {
	tags := make([]uint64, len(list))
	for i, u := range list {
		tags[i] = u.tag
	}
	return tags
}

// take returns the deliveries that ack is about, until its next call, and drops
// those that it settles. whole is false if some that it names are unknown.
func (r *consumer) take(ack *wire.MessageAck) (taken []unacked, whole, resized bool) {
	c := r.client
	c.mu.Lock()
	defer c.mu.Unlock()
	last := r.find(&ack.LastMessageID)
	if last < 0 {
		return nil, false, false
	}
	if ack.AckType == wire.AckDelivered {
		if resized = r.unacked[last].tag > r.seenTag; resized {
			r.seenTag, r.seen = r.unacked[last].tag, last+1
		}
		return nil, true, resized
	}
	first := 0
	if ack.AckType == wire.AckIndividual || ack.FirstMessageID == ack.LastMessageID {
		first = last
	} else if ack.FirstMessageID != (wire.MessageID{}) {
		first = r.find(&ack.FirstMessageID)
	}
	if ack.TransactionID != nil {
		first = r.resume(ack, first)
	}
	if whole = first >= 0 && first <= last && !r.skipped(ack, last+1-first); !whole { // Only its ends are sure to have been seen.
		first = last
	}
	c.taken = append(c.taken[:0], r.unacked[first:last+1]...)
	if resized = first < r.seen; resized {
		r.seen -= min(r.seen, last+1) - first
	}
	switch {
	case first > 0 || last+1 == len(r.unacked):
		r.unacked = slices.Delete(r.unacked, first, last+1)
	default:
		r.unacked = r.unacked[last+1:]
	}
	return c.taken, whole, resized
}

// resume returns where a transaction's range begins among the unsettled deliveries. Until
// an XA branch ends, the client names what that has taken again in each later branch's range.
func (r *consumer) resume(ack *wire.MessageAck, first int) int {
	if first >= 0 {
		r.rangeStart = r.unacked[first]
	} else if r.named(&ack.FirstMessageID) == r.rangeStart {
		first, _ = slices.BinarySearchFunc(r.unacked, r.rangeStart, byTag)
	}
	return first
}

func (r *consumer) named(id *wire.MessageID) unacked {
	return unacked{uint64(id.BrokerSequenceID - r.client.firstSequence), identify(id)}
}

// skipped reports whether an acknowledgement counts fewer messages than its range
// spans, as it does when the client has reordered its buffer by priority. Like
// ActiveMQ, it trusts a transaction and a subscriber that is not durable.
func (r *consumer) skipped(ack *wire.MessageAck, span int) bool {
	return r.lasting && ack.AckType == wire.AckStandard && ack.TransactionID == nil && ack.MessageCount > 0 && int(ack.MessageCount) < span
}

// find goes by the sequence that the client was given. After a failover that is
// an earlier connection's, and then it goes by the id alone.
func (r *consumer) find(id *wire.MessageID) int {
	want := r.named(id)
	if len(r.unacked) > 0 && r.unacked[0] == want {
		return 0
	}
	if i, found := slices.BinarySearchFunc(r.unacked, want, byTag); found && r.unacked[i] == want {
		return i
	}
	return slices.IndexFunc(r.unacked, func(u unacked) bool { return u.id == want.id })
}

func byTag(a, b unacked) int { return cmp.Compare(a.tag, b.tag) }

// restore takes back what a transaction had acknowledged. Any goroutine may call it, and then resize.
func (r *consumer) restore(list []unacked) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	r.unacked = append(r.unacked, list...)
	slices.SortFunc(r.unacked, byTag)
	r.seen, _ = slices.BinarySearchFunc(r.unacked, unacked{tag: r.seenTag + 1}, byTag)
}
