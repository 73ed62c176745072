package queue

import (
	"slices"

	"github.com/weftmq/weft/internal/message"
)

// Stage is a point in a message's life.
type Stage uint8

// The stages. A queue tells of those up to StageDropped, and its owner of the rest.
const (
	StageRouted Stage = iota + 1
	StageTakenBack
	StageDelivered
	StageAcknowledged
	StageRequeued
	StageRejected
	StageExpired
	StageDropped
	StageAccepted
	StageHandedOver
	StageReceived
	StageDeadLettered
	StageMoved
	StageRepublished
)

// Step is an entry at a stage. A stored entry that is being settled has no Message.
type Step struct {
	Stage  Stage
	Owner  any // Config.Owner.
	Entry  Entry
	With   any // The Sink of a delivery, or what the owner adds.
	Detail string
}

// Tap has f hear of every step in every queue. It runs under a queue's lock, on any goroutine.
func (env *Env) Tap(f func(Step)) (stop func()) {
	env.changeTaps(func(taps []*func(Step)) []*func(Step) { return append(taps, &f) })
	return func() {
		env.changeTaps(func(taps []*func(Step)) []*func(Step) {
			return slices.DeleteFunc(taps, func(tap *func(Step)) bool { return tap == &f })
		})
	}
}

func (env *Env) changeTaps(change func([]*func(Step)) []*func(Step)) {
	env.tapping.Lock()
	defer env.tapping.Unlock()
	if taps := change(slices.Clone(env.tapList())); len(taps) > 0 {
		env.taps.Store(&taps)
	} else {
		env.taps.Store(nil)
	}
}

func (env *Env) tapList() []*func(Step) {
	if taps := env.taps.Load(); taps != nil {
		return *taps
	}
	return nil
}

// Tapped is all that a message pays while nobody listens.
func (env *Env) Tapped() bool { return env.taps.Load() != nil }

// Tell passes a step to every tap.
func (env *Env) Tell(s Step) {
	for _, tap := range env.tapList() {
		(*tap)(s)
	}
}

func (q *Queue) tell(stage Stage, e *Entry, with any, detail string) {
	q.env.Tell(Step{stage, q.cfg.Owner, *e, with, detail})
}

func (q *Queue) tellArrival(s *Staged) {
	switch e := s.entry(q); {
	case s.duplicate:
		q.tell(StageDropped, &e, nil, "its duplicate key has been seen")
	case s.Way == Published:
		q.tell(StageRouted, &e, nil, "")
	case s.Way == Returned:
		q.tell(StageTakenBack, &e, nil, "")
	}
}

func (q *Queue) tellSettled(entries []Entry, outcome Outcome) {
	stage := [...]Stage{
		Acknowledged: StageAcknowledged, Committed: StageAcknowledged, Requeued: StageRequeued, Untouched: StageRequeued, Rejected: StageRejected,
	}[outcome]
	for i := range entries {
		q.tell(stage, &entries[i], nil, "")
	}
}

func (q *Queue) tellGivenUp(e *Entry, why message.Reason, dropped bool) {
	if why == message.Expired {
		q.tell(StageExpired, e, nil, "")
	}
	if dropped {
		q.tell(StageDropped, e, nil, string(why))
	}
}
