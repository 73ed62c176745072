package queue

import (
	"slices"
	"sync/atomic"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// This file shares a part's entries out among brokers in turn, where otherwise
// whoever has room takes them.
//
// An entry roams if another broker had a claim on it when it arrived. The first
// time that dispatch looks at it, it is dealt a seat: here, where it then stays,
// or at another broker, whose outlet alone may take it. If that broker loses its
// claim first, the entry is dealt again. An entry that does not roam leaves only
// by redistribution.

// Balance is the claims of other brokers on a part. It must not change once in use.
type Balance struct {
	Deals bool // Arrivals go round the Shares. Otherwise they all stay.
	// Evenly gives this broker one turn in each round, with or without consumers.
	// Otherwise it has one for each consumer, if any of them wants the entry.
	Evenly bool
	// Awaited is set while consumers that have just gone out of reach may return.
	Awaited bool
	// RedistributeMillis is how long entries that no local consumer wants stay, or None.
	RedistributeMillis int64
	Shares             []Share
}

// Share is one other broker's claim.
type Share struct {
	Home      uint64 // As in Credit.
	Turns     int
	Selectors []*selector.Selector // Nil takes everything.
}

func (s *Share) wants(m *message.Message) bool {
	return s.Selectors == nil || m == nil || slices.ContainsFunc(s.Selectors, func(sel *selector.Selector) bool { return sel.Matches(m) })
}

type balancer struct {
	rule atomic.Pointer[Balance] // Stage reads it without the lock.

	here     seat
	seats    []seat // One for each of the rule's Shares.
	lastSeat uint16

	selectors      int   // How many different ones the local consumers had.
	dueAt          int64 // When redistribution starts, if it is waiting to.
	redistributing bool
}

type seat struct {
	Share
	number uint16
	owed   int // The turns that it is behind, so that those of a round are interleaved.
}

// roams reports whether an arrival may be dealt to another broker. A nil message is any.
func (q *Queue) roams(m *message.Message, way Way) bool {
	rule := q.balance.rule.Load()
	if rule == nil || !rule.Deals || way == Pulled {
		return false
	}
	return way > Pulled || rule.Awaited || slices.ContainsFunc(rule.Shares, func(s Share) bool { return s.wants(m) })
}

func (q *Queue) balanced() bool {
	rule := q.consumers.elsewhere.Balance
	return rule != nil && !q.retired && (q.consumers.outlets > 0 || rule.Deals && len(rule.Shares) > 0)
}

// rebalance follows a change of the rule or of the local consumers.
func (q *Queue) rebalance() {
	b, rule := &q.balance, q.consumers.elsewhere.Balance
	if b.rule.Swap(rule) != rule {
		b.reseat(rule)
		q.rewindAll()
	}
	fewer := q.consumers.selectors.Len() < b.selectors
	b.selectors = q.consumers.selectors.Len()
	switch {
	case rule == nil || rule.RedistributeMillis == None || rule.RedistributeMillis > 0 && len(rule.Shares) == 0:
		b.redistributing, b.dueAt = false, 0
	case fewer || !b.redistributing && b.dueAt == 0:
		b.redistributing, b.dueAt = false, Now()+rule.RedistributeMillis
	}
}

// reseat keeps the seat of each broker that still has a claim.
func (b *balancer) reseat(rule *Balance) {
	before := b.seats
	if b.seats = nil; rule == nil {
		return
	}
	for _, share := range rule.Shares {
		s := seat{Share: share}
		if i := slices.IndexFunc(before, func(old seat) bool { return old.Home == share.Home }); i >= 0 {
			s.number, s.owed = before[i].number, before[i].owed
		} else {
			b.lastSeat = max(1, b.lastSeat+1)
			s.number = b.lastSeat
		}
		b.seats = append(b.seats, s)
	}
}

func (q *Queue) startRedistribution(r *round) {
	switch b := &q.balance; {
	case b.dueAt == 0:
	case r.time() < b.dueAt:
		q.wakeAt(b.dueAt)
	default:
		b.redistributing, b.dueAt = true, 0
		q.rewindAll()
	}
}

// placement says which brokers may have one entry.
type placement struct {
	fixed bool
	home  uint64 // Zero is this broker.
}

func (p placement) admits(c *Consumer) bool {
	return !p.fixed || c.outlet == nil && p.home == 0 || c.outlet != nil && c.outlet.credit.Home == p.home
}

// place leaves groups to their grants.
func (q *Queue) place(e *Entry) placement {
	if !q.balanced() || q.grouped(e) {
		return placement{}
	}
	b := &q.balance
	if e.roams {
		if s := q.seatOf(e); s == &b.here {
			e.roams, e.seat = false, 0
		} else if s != nil {
			e.seat = s.number
			return placement{true, s.Home}
		}
	}
	return placement{fixed: !b.redistributing || q.wantedHere(e)}
}

// seatOf returns nil if nobody wants the entry.
func (q *Queue) seatOf(e *Entry) (best *seat) {
	b, rule := &q.balance, q.consumers.elsewhere.Balance
	if !rule.Deals {
		return &b.here
	}
	for i := range b.seats {
		if s := &b.seats[i]; s.number == e.seat && s.wants(e.Message) {
			return s
		}
	}
	round := 0
	enter := func(s *seat, turns int) {
		round += turns
		if s.owed += turns; best == nil || s.owed > best.owed {
			best = s
		}
	}
	if rule.Evenly {
		enter(&b.here, 1)
	} else if q.wantedHere(e) {
		enter(&b.here, q.consumers.active)
	}
	for i := range b.seats {
		if s := &b.seats[i]; s.wants(e.Message) {
			enter(s, s.Turns)
		}
	}
	if best != nil {
		best.owed -= round
	}
	if e.seat != 0 { // The others' cursors may have passed it.
		e.seat = 0
		q.rewind(&q.bands[e.band], e.order)
	}
	return best
}

func (q *Queue) wantedHere(e *Entry) bool {
	cs := &q.consumers
	return cs.active > 0 && (cs.selectors.Get("") > 0 || cs.selects(e))
}

// Lends reports whether a broker that asks for one message could be given any. It
// says yes if it cannot tell within a bounded look, and goes on from there next time.
func (q *Queue) Lends(home uint64, sel *selector.Selector) bool {
	rule := q.balance.rule.Load()
	if rule == nil || rule.RedistributeMillis == 0 {
		return true
	} else if !slices.ContainsFunc(rule.Shares, func(s Share) bool { return s.Home == home }) {
		return false
	}
	q.mu.Lock()
	defer q.unlock()
	if q.startRedistribution(new(round)); q.balance.redistributing || q.closed {
		return true
	}
	looked := 0
	for i := range q.bands {
		b := &q.bands[i]
		for from := b.stayBelow; ; {
			e := q.entryFrom(b, from)
			if e == nil {
				break
			}
			p := q.place(e)
			if looked++; looked > lookLimit || (!p.fixed || p.home == home) && (sel == nil || sel.Matches(e.Message)) {
				return true
			}
			if from == b.stayBelow && p.fixed && p.home == 0 {
				b.stayBelow = e.order + 1
			}
			if from = e.order + 1; !q.passOver(b, e) {
				break
			}
		}
	}
	return false
}
