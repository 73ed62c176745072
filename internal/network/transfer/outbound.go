package transfer

import (
	"slices"
	"sort"
	"time"
)

type laneState uint8

const (
	shut    laneState = iota // Waits for a route, or to try again.
	opening                  // Waits for the answer to an Open.
	open
)

// outbound is a lane at its source. This file holds its life cycle; send.go
// holds what it does while open.
type outbound struct {
	Lane
	engine *Engine
	source *source
	hold   Hold

	wanted    bool
	sealed    bool // Takes no new messages, and is replaced once it has drained.
	discarded bool // Its queue is gone.
	abandoned bool // Its target is forgotten, or has no such queue any more.

	state      laneState
	route      Route
	usedRoutes []Route // The target answers on one of these.
	token      uint64
	targetLife uint64
	credit     control
	stalledAt  time.Time // When it was last open.
	openAt     time.Time // When to send the next Open.
	retry      time.Duration
	refusal    string

	entries []Entry // Handed over and not acknowledged.
	next    uint64  // The next number to give.
	ready   uint64  // Hand-overs below this have finished.
	sent    uint64  // Below this, sent under the current token.
	doubt   uint64  // From here on, the target certainly has nothing.

	committing  [][]Entry // Hand-overs in flight.
	storedUntil uint64    // The end of the last durable hand-over.
	failing     bool      // One failed, and those behind it have yet to finish.
	frozen      bool      // A TakeBack or Drop is in flight.
	commitAt    time.Time // No commit before this, after a failure.

	window
}

func (l *outbound) step() {
	if l.frozen {
		return
	}
	e := l.engine
	if l.state == opening && !e.now.Before(l.openAt) {
		l.refuse("no answer")
	}
	mayCommit := !l.failing && !e.now.Before(l.commitAt)
	if l.state == open && l.wanted && !l.sealed && mayCommit {
		l.take()
	} else {
		l.shutOutlet()
	}
	quiet := len(l.committing) == 0 && mayCommit
	finished := l.discarded || len(l.entries) == 0 && len(l.committing) == 0 && (l.sealed || !l.wanted)
	switch {
	case finished:
		if quiet {
			l.drop()
		}
	case l.state == open:
		l.send()
	case l.state == shut:
		if !l.tryOpen() && quiet {
			l.takeBack()
		}
	}
	l.countBusy()
	if l.state != open || !mayCommit {
		e.waiting.Add(l)
	}
}

func (l *outbound) tryOpen() bool {
	e := l.engine
	if e.now.Before(l.openAt) {
		return false
	}
	route, ok := e.paths.Route(l.Target, l.Destination)
	if l.route = route; !ok {
		return false
	}
	l.usedRoutes = append(slices.DeleteFunc(l.usedRoutes, func(r Route) bool {
		return r == route || !e.paths.Alive(r)
	}), route)
	e.token++
	l.state, l.token, l.openAt = opening, e.token, e.now.Add(openTimeout)
	floor := l.ready
	if len(l.entries) > 0 {
		floor = l.entries[0].Number
	}
	e.sendControl(route, l.Destination, head{kindOpen, l.ID, l.token}, control{life: e.life, acked: floor})
	return true
}

// interrupt shuts the lane, to be opened again after a delay.
func (l *outbound) interrupt(delay time.Duration) {
	e := l.engine
	if l.state == open {
		l.stalledAt = e.now
	}
	l.state, l.openAt = shut, e.now.Add(delay)
	e.dueOutbound.Add(l)
}

func (l *outbound) refuse(reason string) {
	l.retry = min(max(2*l.retry, minRetry), maxRetry)
	l.interrupt(l.retry)
	// A single refusal is usual: the queue has just gone, and the news is on its way.
	if l.retry == maxRetry && reason != l.refusal {
		l.refusal = reason
		l.engine.opts.Logger.Warn("another broker does not take messages",
			"vhost", l.Destination.VHost, "destination", l.Destination.Name, "reason", reason)
	}
}

func (l *outbound) checkRoute() {
	if route, ok := l.engine.paths.Route(l.Target, l.Destination); !ok || route != l.route {
		l.interrupt(0)
	}
}

func (l *outbound) receive(h head, c control) {
	if h.kind == kindProbe {
		if l.state == open {
			l.interrupt(0)
		}
		return
	}
	if h.token != l.token || l.state == shut || l.frozen {
		return
	}
	l.engine.dueOutbound.Add(l)
	l.acknowledge(c.acked)
	switch {
	case h.kind == kindAck:
		if c.recall(l.credit.wants) {
			l.credit = c
		} else {
			l.refuse("credit for selectors that it never named")
		}
	case h.kind == kindRefused:
		l.learn(c)
		l.refuse(c.reason)
		// With no queue and no demand left, nobody will ask for these messages again. After any
		// other refusal, such as a full disk's, they stay: the queue would put them behind later ones.
		l.abandoned = l.abandoned || !l.wanted && c.reason == noDestination && c.acked == c.next
	case l.state == opening:
		l.learn(c)
		l.state, l.credit, l.sent, l.abandoned = open, c, c.next, false
	}
}

// learn takes in the target's word on which numbers it has not accepted.
func (l *outbound) learn(c control) {
	if c.life != l.targetLife {
		// It lost its memory, and may have delivered what it no longer recalls.
		for i := range l.indexOf(l.doubt) {
			l.entries[i].Redelivered = true
		}
	}
	l.targetLife, l.doubt = c.life, c.next
}

// indexOf returns how many entries have a number below n.
func (l *outbound) indexOf(n uint64) int {
	return sort.Search(len(l.entries), func(i int) bool { return l.entries[i].Number >= n })
}

// takeBack returns to the queue what the lane cannot deliver. While nobody else
// could take the messages they stay, which keeps their order and risks no repeat.
func (l *outbound) takeBack() {
	e := l.engine
	doubtful := l.indexOf(l.doubt)
	from := doubtful
	if timeout := e.opts.InDoubtTimeout; l.abandoned || timeout >= 0 && e.now.Sub(l.stalledAt) >= timeout {
		from = 0
	}
	if from == len(l.entries) || !l.abandoned && !e.hasTaker(l.source) {
		return
	}
	for i := from; i < doubtful; i++ {
		l.entries[i].Redelivered = true
	}
	l.frozen = true
	l.hold.TakeBack(l.entries[from:], func(err error) {
		if l.thaw(err) {
			return
		}
		if from < doubtful {
			e.opts.Logger.Warn("messages in doubt go elsewhere and may arrive twice",
				"vhost", l.Destination.VHost, "destination", l.Destination.Name, "messages", doubtful-from)
		}
		l.settle(l.entries[from:])
		l.entries = l.entries[:from]
	})
}

func (l *outbound) drop() {
	e := l.engine
	l.interrupt(0)
	l.frozen, l.sealed = true, true
	l.hold.Drop(func(err error) {
		if l.thaw(err) {
			return
		}
		// If this is lost, the target finds its route dead and asks.
		for _, route := range l.usedRoutes {
			e.sendControl(route, Destination{}, head{kindClose, l.ID, 0}, control{})
		}
		e.removeLane(l)
	})
}

// thaw ends a TakeBack or Drop, and reports whether it failed.
func (l *outbound) thaw(err error) (failed bool) {
	l.frozen = false
	l.engine.dueOutbound.Add(l)
	if err != nil {
		l.commitAt = l.engine.now.Add(maxRetry)
	}
	return err != nil
}
