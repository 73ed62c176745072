package faults

import (
	"fmt"
	"time"
)

// Time is a reading of the one monotonic clock that all clients share. Zero is never.
type Time = time.Duration

// ID names a message. None is sent twice, so a repeat is the broker's doing.
type ID struct {
	Publisher int // In History.Publishers.
	Number    int // In that publisher's Sends.
}

func (id ID) String() string { return fmt.Sprintf("%d/%d", id.Publisher, id.Number) }

// History is all that the clients of a cell did and saw, up to the draining of every queue.
type History struct {
	Publishers []Publisher
	Sessions   []Session
	Cuts       []Cut
}

// Publisher sends to one queue, over one connection at a time.
type Publisher struct {
	Queue string
	Sends []Send
}

// Send is one publish.
type Send struct {
	Connection int // Counts the publisher's connections.
	Node       string
	At         Time // Before the first byte was written.
	Confirmed  Time // After basic.ack was read.
}

// Session is one connection of a consumer.
type Session struct {
	Queue, Node string
	// Exclusive means that no other consumer can have handed messages back to the queue meanwhile.
	Exclusive  bool
	Opened     Time // Before dialling.
	Deliveries []Delivery
	// Settled is after the broker agreed to close the channel, with all of Deliveries acknowledged.
	Settled Time
}

// Delivery is one message as a consumer read it.
type Delivery struct {
	ID          ID
	At          Time // After it was read.
	Redelivered bool
	Altered     bool // See Identify.
}

// Cut is a time in which no packet passed between a minority and the other nodes, in one direction at least.
type Cut struct {
	Minority    []string
	BothWays    bool
	From, Until Time // After it was made, and before it was mended.
}

func (c Cut) spans(from, until Time) bool { return c.From < from && until < c.Until }

// Totals measures a history, and so tells how much its check could have found.
type Totals struct {
	Sent, Confirmed    int
	SentToMinority     int // During a cut.
	Delivered, Flagged int
	Settled            int
}

// Totals counts the history's events.
func (h History) Totals() (t Totals) {
	for _, p := range h.Publishers {
		t.Sent += len(p.Sends)
		for _, s := range p.Sends {
			if s.Confirmed != 0 {
				t.Confirmed++
			}
			if h.cutOff(s.Node, s.At, s.At, false) {
				t.SentToMinority++
			}
		}
	}
	for _, s := range h.Sessions {
		t.Delivered += len(s.Deliveries)
		if s.Settled != 0 {
			t.Settled += len(s.Deliveries)
		}
		for _, d := range s.Deliveries {
			if d.Redelivered {
				t.Flagged++
			}
		}
	}
	return t
}
