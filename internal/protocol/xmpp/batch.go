package xmpp

import (
	"cmp"
	"slices"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

var (
	errUnsaved = wire.Errorf("resource-constraint", "messages could not be stored")
	errRefused = refuse(resourceConstraint, "the message was refused: its queue is full, or it could not be stored")
)

// batch is what one read has begun. No answer is written before all that came ahead of it is safe.
type batch struct {
	published uint64 // Counts as the broker's confirms do.
	confirms  confirms
	posted    map[wire.JID]struct{} // The accounts whose inboxes have publishes under way.
	letters   []*letter
	answers   []answer
	failed    bool // Letters could not be stored, so nothing more is promised.
}

// answer is something to write once the batch is safe.
type answer struct {
	element *wire.Element // It may be nil.
	// If this publish is refused, or its item is not stored, request gets an error instead.
	publish uint64
	stored  chan error // It may be nil.
	request *wire.Element
}

// confirms collects the publishes that were refused. It is read only after Client.Drain.
type confirms struct {
	broker.Handler // A session that only publishes hears nothing else.
	answered       uint64
	refused        [][2]uint64 // Ranges, in order.
}

func (*confirms) Flush() {}

func (h *confirms) Confirm(number uint64, _, accepted bool) {
	if !accepted {
		h.refused = append(h.refused, [2]uint64{h.answered + 1, number})
	}
	h.answered = number
}

func (h *confirms) wasRefused(number uint64) bool {
	i, _ := slices.BinarySearchFunc(h.refused, number, func(r [2]uint64, n uint64) int { return cmp.Compare(r[1], n) })
	return i < len(h.refused) && h.refused[i][0] <= number
}

// respond writes an answer, after those that wait.
func (c *conn) respond(e *wire.Element) {
	if b := &c.batch; len(b.answers) > 0 || len(b.letters) > 0 {
		b.answers = append(b.answers, answer{element: e})
	} else {
		c.write(e)
	}
}

func (c *conn) write(e *wire.Element) {
	if isStanza(e) {
		c.Debt.Add(c.session.push(e))
	} else {
		c.say(e)
	}
}

// expect notes a publish that request has just caused, and what to answer if it succeeds.
func (c *conn) expect(request *wire.Element, a answer) {
	b := &c.batch
	b.published++
	a.publish, a.request = b.published, head(request)
	b.answers = append(b.answers, a)
}

// awaitPosts keeps a stanza from overtaking the chat that went through an inbox.
func (c *conn) awaitPosts() {
	if c.batch.posted != nil {
		c.client.Drain()
		c.batch.posted = nil
	}
}

// settle waits until the batch is safe, and writes its answers.
func (c *conn) settle() error {
	if c.session == nil || c.client == nil {
		return nil
	}
	b := &c.batch
	c.session.client.Flush()
	c.client.Flush()
	if len(b.letters) > 0 {
		if err := c.server.letters.keep(b.letters); err != nil {
			c.Warn("messages could not be stored", "error", err)
			b.answers, b.letters, b.failed = nil, nil, true
		}
	}
	if c.client.Drain(); b.failed {
		return errUnsaved
	}
	for _, a := range b.answers {
		if a.stored != nil && <-a.stored != nil || a.request != nil && b.confirms.wasRefused(a.publish) {
			c.write(errRefused.answer(a.request))
		} else if a.element != nil {
			c.write(a.element)
		}
	}
	b.answers, b.letters, b.posted, b.confirms.refused = nil, nil, nil, nil
	return nil
}

// awaitRoom refuses a message that is too large, and stops reading a connection that sends while it may not.
func (c *conn) awaitRoom(m *message.Message) error {
	if limit := c.server.opts.MaxMessageBytes; limit > 0 && m.BodySize() > limit {
		return refuse(policyViolation, "a message of %d bytes is larger than the limit of %d", m.BodySize(), limit)
	}
	for block := c.client.Blocked(); block != nil; block = c.client.Blocked() {
		if err := c.settle(); err != nil {
			return err
		}
		if err := c.Pulse.Pause(c.Ctx, block.Lifted); err != nil {
			return err
		}
	}
	return nil
}
