package stomp

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

const nackCause = "NACK with requeue:false"

// delivered is a message that awaits an ACK or a NACK.
type delivered struct {
	tag uint64
	id  uint64 // The hash of its message-id.
}

var idSeed = maphash.MakeSeed()

func hashID(id []byte) uint64 { return maphash.Bytes(idSeed, id) }

func byTag(d delivered, tag uint64) int { return cmp.Compare(d.tag, tag) }

// settle serves ACK and NACK.
func (c *conn) settle(f *wire.Frame) error {
	t, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	name := idHeader
	if c.version < wire.V12 {
		name = messageIDHeader
	}
	id, ok := f.Lookup(name)
	if !ok {
		return missing(f, name)
	}
	tags, known := c.take(f, id, t)
	if !known {
		// The connection stays, as in ActiveMQ: a client's acknowledgements often trail its UNSUBSCRIBE.
		c.report(refuse(f, fmt.Errorf("%s of %.80q, which is not waiting for one", f.Command, id)))
		return nil
	}
	if t != nil {
		err = t.settle(c.session, f, tags)
	} else {
		err = c.settleNow(f, tags)
	}
	if err == nil {
		c.promise(f)
	}
	return err
}

func requeues(f *wire.Frame) bool { return flag(f, "requeue", true) }

func (c *conn) settleNow(f *wire.Frame, tags []uint64) (err error) {
	c.receipts.unsynced = true
	switch {
	case f.Command == wire.Ack:
		for i := 0; i < len(tags) && err == nil; i++ {
			err = c.session.Ack(tags[i], false)
		}
		return err
	case requeues(f):
		return c.session.Release(tags, broker.Requeue, "")
	}
	return c.session.Release(tags, broker.Poison, nackCause)
}

// take removes from its subscription the deliveries that a frame settles. The
// tags are valid until the next call.
func (c *conn) take(f *wire.Frame, id []byte, t *transaction) (tags []uint64, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sub, i := c.find(f, id)
	if sub == nil || i < 0 {
		return nil, sub != nil && sub.browser != nil // A browser's client may acknowledge, to no effect.
	}
	first := i
	if sub.mode == ackCumulative {
		first = 0
	}
	c.tags = c.tags[:0]
	for _, d := range sub.unsettled[first : i+1] {
		if c.tags = append(c.tags, d.tag); t != nil {
			t.taken = append(t.taken, taken{sub, d})
		}
	}
	if first > len(sub.unsettled)/2 { // Move the shorter side.
		sub.unsettled = slices.Delete(sub.unsettled, i, i+1)
	} else {
		n := i + 1 - first
		copy(sub.unsettled[n:], sub.unsettled[:first])
		clear(sub.unsettled[:n])
		sub.unsettled = sub.unsettled[n:]
	}
	c.forgetIfSpent(sub)
	return c.tags, true
}

// find returns the subscription that a frame names, and the place of its delivery or -1.
func (c *conn) find(f *wire.Frame, id []byte) (sub *subscription, i int) {
	if c.version == wire.V12 {
		serialText, tagText, _ := bytes.Cut(id, []byte{'-'})
		serial, _ := strconv.ParseUint(string(serialText), 10, 64) // Zero, after an error, names nothing.
		tag, _ := strconv.ParseUint(string(tagText), 10, 64)
		if sub = c.bySerial[serial]; sub != nil {
			if i, found := slices.BinarySearchFunc(sub.unsettled, tag, byTag); found {
				return sub, i
			} else if sub.browser != nil {
				return sub, -1
			}
		}
		// It may be a message-id, which in RabbitMQ is the same as the ack header.
	}
	hash := hashID(id)
	place := func(s *subscription) int {
		return slices.IndexFunc(s.unsettled, func(d delivered) bool { return d.id == hash })
	}
	wanted, named := f.Lookup(subscriptionHeader)
	if named {
		if sub = c.subscriptions[subscriptionKey(string(wanted), true, "")]; sub != nil {
			if i = place(sub); i >= 0 || sub.browser != nil {
				return sub, i
			}
		}
	}
	if sub = c.oldest(func(s *subscription) bool { return (!named || s.id == string(wanted)) && place(s) >= 0 }); sub == nil {
		return nil, -1
	}
	return sub, place(sub)
}
