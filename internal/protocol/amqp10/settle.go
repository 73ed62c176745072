package amqp10

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// delivered is a delivery that the client has yet to settle.
type delivered struct {
	id, tag  uint64 // The id does not wrap here.
	place    broker.Place
	outlet   *outlet // Nil marks a hole.
	enlisted bool    // A transaction holds its outcome.
}

// unsettled is a session's deliveries, by rising id. Holes are squeezed out once they are half of it.
type unsettled struct {
	items []delivered
	first int // All before it are holes.
	live  int
}

func (u *unsettled) add(d delivered) {
	if len(u.items) == cap(u.items) && u.live <= len(u.items)/2 {
		u.squeeze()
	}
	u.items = append(u.items, d)
	u.live++
}

func (u *unsettled) squeeze() {
	u.items, u.first = slices.DeleteFunc(u.items, func(d delivered) bool { return d.outlet == nil }), 0
}

// between returns the items with ids from first up to last, holes among them.
func (u *unsettled) between(first, last uint64) []delivered {
	items, byID := u.items[u.first:], func(d delivered, id uint64) int { return cmp.Compare(d.id, id) }
	if len(items) > 0 && items[0].id < first {
		from, _ := slices.BinarySearchFunc(items, first, byID)
		items = items[from:]
	}
	n := 0
	for n < len(items) && items[n].id <= last {
		n++
	}
	return items[:n]
}

// remove makes a hole of one of the items. Call tidy when done with them.
func (u *unsettled) remove(d *delivered) {
	d.outlet = nil
	u.live--
}

func (u *unsettled) tidy() {
	for u.first < len(u.items) && u.items[u.first].outlet == nil {
		u.first++
	}
	const keepItems = 4096
	if u.live == 0 && cap(u.items) > keepItems {
		*u = unsettled{}
	} else if len(u.items)-u.first > 2*u.live {
		u.squeeze()
	}
}

func (u *unsettled) takeOf(o *outlet) (taken []delivered) {
	for i := u.first; i < len(u.items); i++ {
		if d := &u.items[i]; d.outlet == o {
			if !d.enlisted {
				taken = append(taken, *d)
			}
			u.remove(d)
		}
	}
	u.tidy()
	return taken
}

func (s *session) disposition(fields wire.Value) error {
	var d wire.Disposition
	var state wire.State
	if err := d.Parse(fields); err != nil || !d.Receiver { // A sender settles what we have done with.
		return err
	}
	switch err := cmp.Or(state.Parse(d.State), state.Annotations.Check()); {
	case err != nil:
		return err
	case len(state.Annotations) > MaxNoteBytes:
		s.end(fail(wire.ResourceLimitExceeded, "an outcome has %d bytes of annotations, limit %d", len(state.Annotations), MaxNoteBytes))
		return nil
	case state.Outcome == wire.Unknown && !d.Settled:
		return nil
	case state.Transactional && state.Outcome != wire.Unknown:
		s.enlist(&d, &state)
		return nil
	}
	taken := s.take(&d, false)
	if state.Outcome != wire.Unknown {
		s.settle(taken, &state)
	} else {
		for i := range taken {
			s.settle(taken[i:i+1], &taken[i].outlet.defaultOutcome)
		}
	}
	if !d.Settled {
		d.Receiver, d.Settled, d.State = false, true, echoOf(&state)
		s.dispose(d)
	}
	return nil
}

// echoOf returns a receiver's outcome as we repeat it.
func echoOf(state *wire.State) wire.Value {
	if state.Outcome == wire.CodeRejected { // Some clients cannot read one with no error.
		return rejected(fail(wire.InternalError, "rejected by the receiver"))
	}
	return wire.Append(nil, wire.Compose(state.Outcome))
}

// take returns the deliveries whose outcome a disposition decides, and drops them
// unless they are enlisting and not settled. The slice is valid until the next call.
func (s *session) take(d *wire.Disposition, enlisting bool) []delivered {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Ids are placed by their distance from the next one, as they wrap on the wire.
	first := int64(s.nextDelivery) + int64(int32(d.First-uint32(s.nextDelivery)))
	last := first + int64(d.Last-d.First)
	const keepItems = 2048
	if s.taken = s.taken[:0]; cap(s.taken) > keepItems {
		s.taken = nil
	}
	if last < 0 {
		return nil
	}
	items := s.unsettled.between(uint64(max(first, 0)), uint64(last))
	for i := range items {
		item := &items[i]
		if item.outlet == nil {
			continue
		} else if !item.enlisted {
			s.taken = append(s.taken, *item)
		}
		if item.enlisted = true; d.Settled || !enlisting {
			s.unsettled.remove(item)
		}
	}
	s.unsettled.tidy()
	return s.taken
}

// settle tells the broker the outcome of deliveries. One that it no longer knows has gone back already.
func (s *session) settle(deliveries []delivered, state *wire.State) {
	c, notes := s.conn, &s.conn.server.notes
	if len(deliveries) == 0 {
		return
	}
	if state.Outcome == wire.CodeAccepted {
		for i := range deliveries {
			_ = s.broker.Ack(deliveries[i].tag, false)
			notes.forget(deliveries[i].place)
		}
		return
	}
	for _, o := range c.credited { // Credit that has been taken back must not draw these again.
		if o.credit != nil && !o.detached {
			o.credit.SetCredit(o.remaining)
		}
	}
	for run, verdict := range c.verdicts(deliveries, state) {
		if verdict.Fate >= broker.Refused {
			s.bury(run, verdict, state.Annotations)
			continue
		}
		for i := 0; i < len(run) && state.Annotations.IsMap(); i++ {
			notes.add(run[i].place, state.Annotations)
		}
		s.broker.Judge(c.tagsOf(run), verdict)
	}
}

// tagsOf returns a slice that is valid until the next call.
func (c *conn) tagsOf(deliveries []delivered) []uint64 {
	c.tags = c.tags[:0]
	for i := range deliveries {
		c.tags = append(c.tags, deliveries[i].tag)
	}
	return c.tags
}

// verdicts yields runs of deliveries, and what an outcome other than accepted means
// for each. That is what the broker would do whose form their link's address has.
func (c *conn) verdicts(deliveries []delivered, state *wire.State) iter.Seq2[[]delivered, broker.Verdict] {
	return func(yield func([]delivered, broker.Verdict) bool) {
		for len(deliveries) > 0 {
			n, literal := 1, deliveries[0].outlet.literal
			for n < len(deliveries) && deliveries[n].outlet.literal == literal {
				n++
			}
			if !yield(deliveries[:n], c.verdictOf(state, literal)) {
				return
			}
			deliveries = deliveries[n:]
		}
	}
}

func (c *conn) verdictOf(state *wire.State, literal bool) broker.Verdict {
	asArtemis := !literal && c.server.opts.Destinations.ByAddress()
	switch {
	case state.Outcome == wire.CodeRejected && literal:
		return broker.Verdict{Fate: broker.Refused}
	case state.Outcome == wire.CodeRejected || state.Undeliverable && !asArtemis:
		v := broker.Verdict{Fate: broker.Poisoned}
		if fault := wire.ParseError(state.Error); fault != nil {
			const maxCauseBytes = 1024
			cause := fault.Error()
			v.Cause = strings.Clone(strings.ToValidUTF8(cause[:min(len(cause), maxCauseBytes)], ""))
		}
		return v
	case state.Failed:
		return broker.Verdict{Fate: broker.Failed, Shunned: state.Undeliverable}
	}
	return broker.Verdict{Fate: broker.Declined, Shunned: state.Undeliverable}
}

// releaseUnseen precedes an orderly end. What Qpid JMS leaves unsettled then was
// only prefetched, and must not look redelivered to the next consumer.
func (s *session) releaseUnseen() {
	if !s.conn.qpidJMS || s.broker == nil {
		return
	}
	s.conn.flush()
	for _, l := range s.links {
		if l.outlet != nil && l.outlet.credit != nil {
			l.outlet.credit.DropCredit()
		}
	}
	s.mu.Lock()
	unseen := slices.DeleteFunc(s.unsettled.items, func(d delivered) bool { return d.outlet == nil || d.enlisted })
	s.unsettled = unsettled{}
	s.mu.Unlock()
	s.settle(unseen, &wire.State{Outcome: wire.CodeReleased})
}

// bury dead-letters deliveries, with the annotations that receivers have given them.
func (s *session) bury(deliveries []delivered, v broker.Verdict, annotations wire.Value) {
	notes := &s.conn.server.notes
	for _, d := range deliveries {
		note := notes.of(d.place)
		notes.forget(d.place)
		if v.Edit = nil; v.Fate == broker.Poisoned && (note != nil || annotations.IsMap()) {
			v.Edit = func(m *message.Message) *message.Message { return withAnnotations(m, note, annotations) }
		}
		s.broker.Judge([]uint64{d.tag}, v)
	}
}
