package amqp10

import (
	"errors"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// receive acts on a whole delivery. A refusal costs only that message, unless it
// came settled: closing the link is then the only way to tell its sender.
func (in *inlet) receive(payload []byte) {
	var d draft
	err := d.parse(in.current.format, payload)
	if err != nil { // rhea writes the footer before the body.
		if mended := wire.FooterLast(payload); mended != nil {
			payload, err = mended, d.parse(in.current.format, mended)
		}
	}
	switch {
	case err != nil:
	case in.kind == toCoordinator:
		err = in.control(payload[d.sections.BodyAt:])
	case in.kind == toManagement:
		err = in.manage(&d, payload[d.sections.BodyAt:])
	default:
		err = in.publish(&d, payload)
	}
	if err == nil {
		return
	}
	state := rejected(err)
	if in.current.transactional && in.kind <= toAnyNode {
		state = inTransaction(in.current.transaction, state)
	}
	in.answer(in.current, state)
	switch c := in.session.conn; {
	case errors.Is(err, destination.ErrGone): // A requester that has left is no reason to lose the responder.
	case in.current.settled:
		in.fail(err)
	case in.current.transactional && c.qpidJMS:
		c.spoil(in.current.transaction, err)
	}
}

// fail closes the link over its current delivery, which gets no outcome.
func (in *inlet) fail(err error) {
	if in.current.transactional {
		in.session.conn.spoil(in.current.transaction, err)
	}
	in.refuse(err)
}

// answer tells the outcome of one delivery. Any goroutine may call it.
func (in *inlet) answer(a arrival, state wire.Value) {
	if !a.settled {
		in.session.dispose(wire.Disposition{Receiver: true, First: a.id, Last: a.id, Settled: !in.second, State: state})
	}
}

func (in *inlet) publish(d *draft, payload []byte) error {
	s, c := in.session, in.session.conn
	m, err := c.readMessage(d, payload)
	if err != nil {
		return err
	}
	to, err := in.routeOf(d)
	if err != nil {
		return err
	}
	d.setExpiry(m, to.literal)
	var producer *destination.Producer
	if !to.literal {
		producer, err = c.destinations.Producer(to.address)
	} else if m.Exchange, m.Key, m.Mourned = to.exchange, to.key, false; m.Extra != nil && m.Extra.Schedule != (message.Schedule{}) {
		err = fail(wire.InvalidField, "repeats need the address of a queue or a topic")
	}
	if m.Extra != nil && !to.literal { // Further keys would reach destinations that have not been checked.
		m.Extra.CC = nil
	}
	switch {
	case err != nil:
		return err
	case in.current.transactional:
		return in.publishIn(producer, m)
	}
	s.expectAnswer(answer{id: in.current.id, unwanted: in.current.settled, second: in.second})
	if producer != nil {
		err = producer.Send(s.broker, m)
	} else {
		err = s.broker.Publish(m, !in.current.settled)
	}
	if err != nil {
		s.cancelAnswer()
	}
	return err
}

// answer is a delivery that the broker has yet to confirm.
type answer struct {
	id                           uint32
	unwanted, second, unroutable bool
}

// answers is a session's, in the order of the broker's numbers for its publishes.
type answers struct {
	waiting []answer
	first   int    // Those before it have been given.
	given   uint64 // How many in all.
}

func (s *session) expectAnswer(next answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &s.answers
	if a.first > len(a.waiting)/2 {
		a.waiting, a.first = a.waiting[:copy(a.waiting, a.waiting[a.first:])], 0
	}
	a.waiting = append(a.waiting, next)
}

func (s *session) cancelAnswer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers.waiting = s.answers.waiting[:len(s.answers.waiting)-1]
}

// Return comes from within the publish that it concerns.
func (h *handler) Return(*message.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answers.waiting[len(h.answers.waiting)-1].unroutable = true
}

var refusedByQueue = rejected(fail(wire.ResourceLimitExceeded, "the message was refused: its queue is full, or it could not be stored"))

// Confirm writes one disposition for each run of deliveries with the same outcome.
func (h *handler) Confirm(number uint64, _, accepted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a := &h.answers
	due := a.waiting[a.first:][:number-a.given]
	a.first, a.given = a.first+len(due), number
	for len(due) > 0 {
		first, n := due[0], 1
		// Not every client can read a range that wraps.
		for n < len(due) && due[n].id != 0 && due[n] == (answer{first.id + uint32(n), first.unwanted, first.second, first.unroutable}) {
			n++
		}
		d := wire.Disposition{Receiver: true, First: first.id, Last: due[n-1].id, Settled: !first.second, State: wire.Accepted}
		if !accepted {
			d.State = refusedByQueue
		} else if first.unroutable {
			d.State = wire.Released
		}
		if due = due[n:]; !first.unwanted {
			(*session)(h).dispose(d)
		}
	}
}
