package transfer

import (
	"slices"
	"time"
)

// place is a destination as its target sees it: pushes and pulls share a queue.
type place struct {
	vhost, name string
	home        bool
}

func placeOf(d Destination) place { return place{d.VHost, d.Name, d.Way == Home} }

// sink divides the room of one local destination among the lanes that lead to it.
//
// Credit grows as soon as there is room, and shrinks only on a tick. So an idle
// lane keeps a little credit and costs no frames while a local consumer's room
// comes and goes with every message.
type sink struct {
	engine      *Engine
	destination Destination
	lanes       []*inbound
	fetches     []fetch

	watching bool // A call of RoomChanged is on order.
	eager    bool // A lane needs to hear of new room before the next tick.
	ticked   bool

	// The queue's count of deliveries at the last two ticks. What its consumers
	// took since the earlier one is the read-ahead.
	delivered [2]uint64
	measuring bool

	turn turn
}

// fetch is one message wanted from one peer, with no consumer behind it.
type fetch struct {
	from     Peer
	selector string
	until    time.Time
	done     func()
}

// supply is what a sink has to offer, before it is divided.
type supply struct {
	Room
	room, readAhead int
	pulling, active int // Lanes that pull, and those of them that brought data lately.
}

// RoomChanged reports a change in a local queue's consumers, room or existence.
func (e *Engine) RoomChanged(d Destination) {
	if s := e.sinks.Get(placeOf(d)); s != nil {
		s.watching = false
		e.dueSinks.Add(s)
	}
}

// Fetch gives a peer's lane credit for one message that a selector matches. It
// calls done when one from there is in the queue, or none has come for a short while.
func (e *Engine) Fetch(d Destination, from Peer, selector string, done func()) {
	s := e.sinkFor(d)
	s.fetches = append(s.fetches, fetch{from, selector, e.now.Add(fetchWait), done})
	e.dueSinks.Add(s)
}

func (e *Engine) sinkFor(d Destination) *sink {
	s := e.sinks.Get(placeOf(d))
	if s == nil {
		s = &sink{engine: e, destination: d}
		e.sinks.Put(placeOf(d), s)
	}
	return s
}

func (s *sink) add(l *inbound) {
	s.lanes, l.sink = append(s.lanes, l), s
	s.engine.dueSinks.Add(s)
}

func (s *sink) remove(l *inbound) {
	s.lanes, l.sink = slices.DeleteFunc(s.lanes, func(other *inbound) bool { return other == l }), nil
	s.engine.dueSinks.Add(s)
}

func (s *sink) arrived(from Peer, count int) {
	s.finishFetches(func(f fetch) bool {
		if f.from != from || count == 0 {
			return false
		}
		count--
		return true
	})
	s.engine.dueSinks.Add(s)
}

func (s *sink) finishFetches(finished func(fetch) bool) {
	s.fetches = slices.DeleteFunc(s.fetches, func(f fetch) bool {
		if !finished(f) {
			return false
		}
		f.done()
		return true
	})
}

func (s *sink) tick() {
	s.ticked = true
	s.finishFetches(func(f fetch) bool { return !s.engine.now.Before(f.until) })
	s.engine.dueSinks.Add(s)
}

func (s *sink) step() {
	e := s.engine
	if len(s.lanes)+len(s.fetches) == 0 {
		if p := placeOf(s.destination); e.sinks.Get(p) == s {
			e.sinks.Delete(p)
		}
		e.warm.Delete(s)
		return
	}
	// The watch comes before the look, or a change between them would be missed.
	if !s.watching && (s.eager || s.ticked) {
		s.watching = true
		e.broker.WatchRoom(s.destination)
	}
	warm := !s.ticked || len(s.fetches) > 0
	if room, ok := e.broker.Room(s.destination); ok {
		warm = s.divide(room) || warm
	} else {
		for _, l := range slices.Clone(s.lanes) {
			l.refuse(noDestination)
		}
	}
	s.ticked = false
	if warm {
		e.warm.Add(s)
	}
	if s.eager && !s.watching {
		e.dueSinks.Add(s)
	}
}

// divide tells each lane's source what it needs to know. It reports whether
// time alone may change the answer.
func (s *sink) divide(room Room) (warm bool) {
	now := s.engine.now
	sup := s.measure(room)
	wants := s.turn.take(room.Wants, now)
	s.eager, warm = false, sup.readAhead > 0 || len(wants) < len(room.Wants)
	for _, l := range s.lanes {
		active := now.Before(l.activeUntil)
		limit, backed := s.share(l, sup, active)
		c := control{
			limit: l.accepted + uint64(limit), room: l.accepted + uint64(backed),
			weight: min(room.Consumers, maxWeight), priority: room.Priority,
		}
		if l.destination.Way == Pull {
			c.wants = s.withFetches(wants, room.Consumers, l.origin.Peer)
		}
		if l.mustAnswer {
			l.tell(kindOpened, c)
		} else if l.committed > l.told.acked || l.differs(c, active, s.ticked) {
			l.tell(kindAck, c)
		}
		s.eager = s.eager || active || l.told.room <= l.accepted || slices.ContainsFunc(l.told.wants, Want.closed)
		warm = warm || active
	}
	return warm
}

func (s *sink) measure(room Room) supply {
	if !s.measuring || room.Delivered < s.delivered[1] {
		s.delivered, s.measuring = [2]uint64{room.Delivered, room.Delivered}, true
	}
	if s.ticked {
		s.delivered = [2]uint64{s.delivered[1], room.Delivered}
	}
	sup := supply{Room: room, room: min(room.Free, windowMessages) - room.Ready}
	// What a consumer takes at once needs no space in the queue.
	sup.Space = min(room.Space, unlimitedSpace) + max(0, sup.room)
	if !s.engine.short {
		sup.readAhead = int(min(room.Delivered-s.delivered[0], windowMessages))
	}
	for _, l := range s.lanes {
		coming := int(min(l.accepted-l.committed, windowMessages))
		sup.room -= coming
		sup.Space -= coming
		if l.destination.Way == Pull {
			sup.pulling++
			if s.engine.now.Before(l.activeUntil) {
				sup.active++
			}
		}
	}
	return sup
}

// share returns how many more messages a lane may send, and how many of those a
// consumer has room for.
func (s *sink) share(l *inbound, sup supply, active bool) (limit, backed int) {
	space := portion(sup.Space, len(s.lanes))
	if l.destination.Way != Pull {
		switch {
		case s.engine.short: // Consumers go on.
			room := portion(sup.room, len(s.lanes))
			return room, room
		case sup.Limited && l.destination.Way != Give:
			return space, space
		}
		return windowMessages, windowMessages
	}
	if sup.Consumers > 0 {
		sharers := sup.pulling
		if active {
			sharers = sup.active
		}
		limit, backed = portion(sup.room+sup.readAhead, sharers), portion(sup.room, sharers)
	}
	asked := -int(min(l.accepted-l.committed, windowMessages))
	for _, f := range s.fetches {
		if f.from == l.origin.Peer {
			asked++
		}
	}
	return min(max(limit, asked), space), min(max(backed, asked), space)
}

// portion is one of n shares of total, and at least 1 if there is anything.
func portion(total, n int) int {
	if total <= 0 {
		return 0
	}
	return max(1, min(total/n, windowMessages))
}

// differs reports whether new credit is worth a frame.
func (l *inbound) differs(c control, active, mayShrink bool) bool {
	material := func(told, now uint64) bool {
		had, has := max(told, l.accepted)-l.accepted, now-l.accepted
		if has < had {
			return mayShrink && has <= had/2
		}
		if active {
			return has > had+had/4
		}
		return has > 2*had
	}
	return c.weight != l.told.weight || c.priority != l.told.priority || wantsDiffer(l.told.wants, c.wants, active || mayShrink) ||
		material(l.told.limit, c.limit) || material(l.told.room, c.room)
}
