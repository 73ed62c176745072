package faults

import (
	"cmp"
	"fmt"
	"slices"
)

// Kind is a promise that was broken.
type Kind string

// The kinds of violation.
const (
	Lost              Kind = "confirmed and lost"
	Invented          Kind = "invented"
	Altered           Kind = "altered"
	Unflagged         Kind = "repeated without the redelivered flag"
	Revived           Kind = "back after its acknowledgement was settled"
	Reordered         Kind = "out of its publisher's order"
	MinorityConfirmed Kind = "confirmed by a minority"
	MinorityDelivered Kind = "delivered by a minority"
)

// Violation is one message for which a promise was broken.
type Violation struct {
	Kind   Kind
	ID     ID
	Detail string
}

func (v Violation) String() string {
	return fmt.Sprintf("message %v is %s: %s", v.ID, v.Kind, v.Detail)
}

// Check returns all that is wrong with a history.
func Check(h History) []Violation {
	c := checker{History: h, fates: make([][]fate, len(h.Publishers))}
	for i, p := range h.Publishers {
		c.fates[i] = make([]fate, len(p.Sends))
	}
	c.admit()
	c.checkRepeats()
	c.checkOrder()
	c.checkSends()
	return c.violations
}

type checker struct {
	History
	arrivals   []arrival // The deliveries of messages that were sent, by time.
	fates      [][]fate  // By ID.
	violations []Violation
}

type arrival struct {
	*Delivery
	session *Session
}

func (a arrival) String() string {
	return fmt.Sprintf("read at %v from %s through %s, on a connection of %v", a.At, a.session.Queue, a.session.Node, a.session.Opened)
}

// fate is what has become of one message so far.
type fate struct {
	first     arrival
	latest    *Session
	unflagged bool
	settled   Time
}

func (c *checker) send(id ID) Send  { return c.Publishers[id.Publisher].Sends[id.Number] }
func (c *checker) fate(id ID) *fate { return &c.fates[id.Publisher][id.Number] }

func (c *checker) report(kind Kind, id ID, format string, args ...any) {
	c.violations = append(c.violations, Violation{kind, id, fmt.Sprintf(format, args...)})
}

// admit makes arrivals of the deliveries that answer to a send.
func (c *checker) admit() {
	for i := range c.Sessions {
		s := &c.Sessions[i]
		for j := range s.Deliveries {
			switch a := (arrival{&s.Deliveries[j], s}); {
			case a.Altered:
				c.report(Altered, a.ID, "%v", a)
			case !c.wasSent(a):
				c.report(Invented, a.ID, "%v", a)
			default:
				c.arrivals = append(c.arrivals, a)
				// With one direction open, a leader's deliveries may still get through a follower.
				if sent := c.send(a.ID).At; c.cutOff(s.Node, sent, a.At, true) {
					c.report(MinorityDelivered, a.ID, "sent at %v, and %v", sent, a)
				}
			}
		}
	}
	slices.SortStableFunc(c.arrivals, func(a, b arrival) int { return cmp.Compare(a.At, b.At) })
}

func (c *checker) wasSent(a arrival) bool {
	if uint(a.ID.Publisher) >= uint(len(c.Publishers)) {
		return false
	}
	p := c.Publishers[a.ID.Publisher]
	return uint(a.ID.Number) < uint(len(p.Sends)) && p.Queue == a.session.Queue && p.Sends[a.ID.Number].At <= a.At
}

// checkRepeats lets an unflagged delivery follow a flagged one only if it can
// have been written first, and have waited in another socket.
func (c *checker) checkRepeats() {
	for _, a := range c.arrivals {
		f := c.fate(a.ID)
		if f.latest == nil {
			f.first = a
		} else if !a.Redelivered && (f.unflagged || f.first.At < a.session.Opened || f.latest == a.session || f.first.session == a.session) {
			c.report(Unflagged, a.ID, "%v; first %v", a, f.first)
		}
		if f.settled != 0 && f.settled < a.session.Opened {
			c.report(Revived, a.ID, "settled at %v, and %v", f.settled, a)
		}
		f.latest, f.unflagged, f.settled = a.session, f.unflagged || !a.Redelivered, cmp.Or(f.settled, a.session.Settled)
	}
}

func (c *checker) checkSends() {
	for i, p := range c.Publishers {
		for number, s := range p.Sends {
			if s.Confirmed == 0 {
				continue
			}
			id := ID{i, number}
			const story = "sent to %s through %s at %v, and confirmed at %v"
			if c.fate(id).latest == nil {
				c.report(Lost, id, story, p.Queue, s.Node, s.At, s.Confirmed)
			}
			if c.cutOff(s.Node, s.At, s.Confirmed, false) {
				c.report(MinorityConfirmed, id, story, p.Queue, s.Node, s.At, s.Confirmed)
			}
		}
	}
}

// cutOff reports whether one cut held the node in a minority for all of a time.
func (h History) cutOff(node string, from, until Time, bothWays bool) bool {
	return slices.ContainsFunc(h.Cuts, func(c Cut) bool {
		return c.spans(from, until) && (c.BothWays || !bothWays) && slices.Contains(c.Minority, node)
	})
}
