package transfer

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"
)

// inbound is a lane at its target.
type inbound struct {
	engine *Engine
	origin Origin
	inlet  Inlet
	life   uint64

	destination Destination
	sink        *sink // Nil unless the lane is open.
	route       Route
	token       uint64
	sourceLife  uint64
	probeAt     time.Time
	lost        bool // Only an Open makes its route good again.

	committed uint64 // Below this, all is in the queue.
	accepted  uint64 // Below this, all is in the queue or in a commit.
	expected  uint64 // Below this, all is accepted or in the batch.

	batch  batch
	pieces []byte

	commits     int
	storedUntil uint64 // The end of the last commit that stores the number.
	refusal     string // To send once the commits in flight have finished.
	closed      bool

	told        control // The source's latest word from here.
	mustAnswer  bool    // An Open awaits its answer.
	activeUntil time.Time
}

// batch is what has been received and not yet given to the broker.
type batch struct {
	parcels []Parcel
	owned   int // Parcels before this one no longer alias their frames.
	durable bool
	news    []News
	since   time.Time
}

// RestoreInbound resumes a lane whose next number was found on disk.
func (e *Engine) RestoreInbound(origin Origin, inlet Inlet, next uint64) {
	l := e.addInbound(origin, inlet)
	l.skipTo(next)
	l.lost = true
	l.checkRoute()
}

func (e *Engine) addInbound(origin Origin, inlet Inlet) *inbound {
	l := &inbound{engine: e, origin: origin, inlet: inlet, life: e.opts.Random() | 1}
	e.inbound.Put(origin, l)
	return l
}

func (e *Engine) receiveOpen(origin Origin, back Route, d Destination, token uint64, c control) error {
	if d.Way < Push || d.Way > Give {
		return errors.New("a lane was opened without a destination")
	}
	l := e.inbound.Get(origin)
	if l == nil {
		if e.inbound.Len() >= maxInbound {
			return fmt.Errorf("more than %d lanes lead to this broker", maxInbound)
		}
		l = e.addInbound(origin, e.broker.NewInlet(origin))
	} else if c.life == l.sourceLife && token <= l.token {
		return nil // Overtaken on its way by a later Open.
	}
	l.shut()
	l.destination, l.route, l.token, l.sourceLife = d, back, token, c.life
	l.closed, l.lost = false, false
	l.skipTo(c.acked)
	l.checkRoute()
	if l.refusal == "" {
		l.mustAnswer = true
		e.sinkFor(d).add(l)
	}
	return nil
}

// skipTo passes over numbers that the source has settled.
func (l *inbound) skipTo(n uint64) {
	l.committed, l.accepted = max(l.committed, n), max(l.accepted, n)
	l.expected = l.accepted
}

// shut stops taking data until the next Open.
func (l *inbound) shut() {
	if l.sink != nil {
		l.sink.remove(l)
	}
	l.batch, l.pieces, l.expected = batch{}, nil, l.accepted
}

func (l *inbound) refuse(reason string) {
	l.shut()
	if l.refusal == "" {
		l.refusal = reason
	}
	l.engine.dueInbound.Add(l)
}

func (l *inbound) close() {
	l.shut()
	l.closed = true
	l.engine.dueInbound.Add(l)
}

func (e *Engine) receiveData(origin Origin, d Destination, h head, body []byte) error {
	l := e.inbound.Get(origin)
	if l == nil || l.sink == nil || h.token != l.token {
		if l == nil {
			// Only a lane that was forgotten here while its source lives on needs this.
			e.sendProbe(origin)
		}
		return nil
	}
	err := l.receive(d, h.kind, body)
	if err != nil {
		l.refuse(err.Error())
	}
	return err
}

func (l *inbound) receive(d Destination, k kind, body []byte) error {
	if d != l.destination {
		return errors.New("data for another destination than its lane's")
	}
	if k == kindPiece {
		if len(body) == 0 || len(l.pieces)+len(body) > maxJoinedBytes {
			return fmt.Errorf("a frame in pieces is empty or above %d bytes", maxJoinedBytes)
		}
		if l.pieces = append(l.pieces, body[1:]...); body[0] == 0 {
			return nil
		}
		body, l.pieces = l.pieces, nil
	}
	e, b := l.engine, &l.batch
	if b.parcels == nil {
		b.parcels, e.parcels = e.parcels, nil
	}
	frame, err := decodeData(body, b.parcels)
	if err != nil {
		return fmt.Errorf("data frame: %w", err)
	}
	if frame.from != l.expected {
		return fmt.Errorf("data starts at number %d, not %d", frame.from, l.expected)
	}
	if l.expected == l.accepted {
		b.since = e.now
	}
	b.parcels, b.durable, b.news = frame.parcels, b.durable || frame.durable, append(b.news, frame.news...)
	l.expected, l.activeUntil = frame.to, e.now.Add(activeFor)
	e.dueInbound.Add(l)
	return nil
}

func (l *inbound) step() {
	e := l.engine
	switch {
	case l.expected > l.accepted:
		if !l.park() {
			l.accept()
		}
	case l.commits > 0:
	case l.closed:
		l.inlet.Forget()
		e.inbound.Delete(l.origin)
		e.orphans.Delete(l)
		e.parked.Delete(l)
	case l.refusal != "":
		l.skipBack()
		l.tell(kindRefused, control{reason: l.refusal})
		l.refusal = ""
	}
}

// skipBack forgets what was accepted and then failed to commit.
func (l *inbound) skipBack() {
	l.accepted, l.expected, l.storedUntil = l.committed, l.committed, 0
}

// park holds the batch back while a reply to it could not yet be routed.
func (l *inbound) park() bool {
	e, b := l.engine, &l.batch
	b.news = slices.DeleteFunc(b.news, e.paths.Heard)
	if len(b.news) == 0 || e.now.Sub(b.since) >= maxNewsWait {
		return false
	}
	for ; b.owned < len(b.parcels); b.owned++ {
		b.parcels[b.owned].Encoded = bytes.Clone(b.parcels[b.owned].Encoded)
	}
	e.parked.Add(l)
	return true
}

func (l *inbound) accept() {
	e, count, end := l.engine, len(l.batch.parcels), l.expected
	var next uint64
	// Behind a stored number every commit joins the chain, or one could succeed
	// after a failure and acknowledge the messages that failed.
	if l.batch.durable || l.storedUntil > l.committed {
		next, l.storedUntil = end, end
	}
	l.accepted = end
	l.commits++
	l.inlet.Accept(l.destination, l.batch.parcels, next, func(err error) { l.finish(end, count, err) })
	clear(l.batch.parcels)
	l.batch, e.parcels = batch{}, l.batch.parcels[:0]
	e.dueSinks.Add(l.sink)
}

func (l *inbound) finish(end uint64, count int, err error) {
	e := l.engine
	l.commits--
	e.dueInbound.Add(l)
	if err != nil {
		l.refuse(err.Error())
		return
	}
	l.committed = max(l.committed, end)
	e.stats.Received += uint64(count)
	if l.sink != nil {
		l.sink.arrived(l.origin.Peer, count)
	}
}

func (l *inbound) tell(k kind, c control) {
	c.life, c.acked, c.next = l.life, l.committed, l.accepted
	c.repeats = k == kindAck && sameSelectors(c.wants, l.told.wants)
	l.told, l.mustAnswer = c, false
	l.engine.sendControl(l.route, Destination{}, head{k, l.origin.Lane, l.token}, c)
}

func (l *inbound) checkRoute() {
	e := l.engine
	if !l.lost && e.paths.Alive(l.route) {
		e.orphans.Delete(l)
	} else if !e.orphans.Has(l) {
		e.orphans.Add(l)
		l.probeAt = e.now.Add(probeInterval)
	}
}

// probe asks after a lane that its source has not reopened. The source may have
// restarted without it, or its Close may have been lost.
func (l *inbound) probe() {
	e := l.engine
	if e.now.Before(l.probeAt) {
		return
	}
	l.probeAt, l.lost = e.now.Add(probeInterval), true
	l.shut()
	e.sendProbe(l.origin)
}

func (e *Engine) sendProbe(origin Origin) {
	if route, ok := e.paths.RouteBack(origin.Peer); ok {
		e.sendControl(route, Destination{}, head{kindProbe, origin.Lane, 0}, control{})
	}
}
