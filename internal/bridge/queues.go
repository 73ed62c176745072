package bridge

import (
	"time"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

const (
	// returnDelay is how long a queue must have had no consumer but the peer's
	// before its messages go back there. Many clients open a consumer for each receive.
	returnDelay = time.Second
	// refusalPause is how long a queue waits after the peer has refused one of its messages.
	refusalPause = 5 * time.Second
)

// queueState is a queue from which the peer wants messages.
type queueState struct {
	route       *route    // Nil while nothing consumes.
	deserted    time.Time // Since when it has had no other consumer.
	pausedUntil time.Time
}

// serveQueue makes one consumer stand for all that the peer has on a queue.
func (s *session) serveQueue(a message.Address, now time.Time) {
	q, wanted := s.queues[a], s.peerWants(a)
	if wanted.none() || !nameable(a) || !s.terms.permits(a) {
		if q != nil {
			s.closeRoute(q.route)
			delete(s.queues, a)
		}
		return
	}
	if q == nil {
		q = new(queueState)
		s.queues[a] = q
	}
	if now.Before(q.pausedUntil) {
		s.later.add(a)
		return
	}
	rivals := s.mark.others(s.weft[a].Demand)
	if !rivals.none() {
		q.deserted = time.Time{}
	} else if q.deserted.IsZero() {
		q.deserted = now
	}
	if rivals.none() && now.Sub(q.deserted) < returnDelay {
		rivals.all = true
		s.later.add(a)
	}
	if old, sel := q.route, s.mark.selectorFor(wanted, rivals); old == nil || old.selector != sel.String() {
		var err error
		if q.route, err = s.openRoute(a, sel); err != nil {
			s.warn("a consumer on the peer gets nothing from this broker", err)
			q.pausedUntil = now.Add(refusalPause)
			s.later.add(a)
		}
		s.closeRoute(old) // Last, so that the network sees no gap in the demand.
	}
}

// pauseQueue leaves a queue's messages where they are for a while.
func (s *session) pauseQueue(a message.Address, pause time.Duration) {
	if q := s.queues[a]; q != nil {
		s.closeRoute(q.route)
		q.route, q.pausedUntil = nil, time.Now().Add(pause)
		s.staleRoutes.add(a)
	}
}

func (s *session) openRoute(a message.Address, sel *selector.Selector) (*route, error) {
	r := &route{address: a, selector: sel.String()}
	var err error
	if r.subscription, err = s.conn.Subscribe(s.broker, destination.Request{Address: a, Selector: sel, Window: window, Bridged: true, Data: r}); err != nil {
		return nil, err
	}
	return r, nil
}

// closeRoute leaves what is on its way to be settled by the peer's answers.
func (s *session) closeRoute(r *route) {
	if r != nil && r.subscription != nil {
		r.subscription.Stop(nil)
		r.subscription = nil
	}
}
