package federation

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/federation/site"
)

const (
	// A mover that is held this long cancels its consumer. Until then it only
	// acknowledges nothing, which stops the source without a round trip.
	pauseAfter = 100 * time.Millisecond
	// After a refusal it waits, or it would be handed the same message again at once.
	refusalPause = 500 * time.Millisecond
	// A hold is looked at again after an eighth of its age, within these bounds.
	soonestLook, latestLook = time.Millisecond, 100 * time.Millisecond

	noLimit = math.MaxInt64
)

var errLimitReached = errors.New("it has moved all that it was to move")

// demand is whether a mover's destination wants messages.
type demand struct {
	lacking string // Why not.
	// absent is true if no one is there to take them. That lasts until the mover's inbox is woken.
	absent bool
}

// mover consumes at one site and publishes at another, for the life of one connection.
type mover struct {
	source       site.Site
	subscription site.Subscription
	mode         params.AckMode
	// prepare readies a message for publishing, or reports that it is to be dropped.
	prepare func(*site.Message) bool
	demand  func() demand // Nil wants everything.
	// remaining is how many more messages may be moved. Repeats count if countRepeats is set.
	remaining    int64
	countRepeats bool

	inbox       inbox
	gauge       *gauge
	destination site.Publisher

	consuming    bool
	heldSince    time.Time
	refusedUntil time.Time
	sent         uint64
	unsettled    []unsettled // Oldest first.
	counted      int64       // Those of unsettled that will count against remaining.
	surplus      bool        // A message past the limit was left, so none after it may be settled.
}

type unsettled struct {
	tag     uint64
	number  uint64 // Of its publish, or of the one before if it was not sent.
	sent    bool
	counted bool
}

// start connects the mover to its destination, and moves messages until the attempt ends.
func (m *mover) start(a *attempt, to site.Site, opts site.PublishOptions) (err error) {
	m.gauge, m.inbox.wake = &a.worker.gauge, a.worker.nudge
	if m.mode == params.OnConfirm {
		opts.Answer = m.inbox.answer
		opts.Once = m.source.Peer().Weft && to.Peer().Weft
	}
	opts.Ledger, opts.Window, opts.Undelayed = a.worker.id, cmp.Or(m.subscription.Prefetch, math.MaxUint16), m.source.Peer().Weft
	m.subscription.NoAck, m.subscription.Places = m.mode == params.NoAck, opts.Once
	if m.destination, err = to.Publisher(opts); err != nil {
		return err
	}
	if _, err := m.step(); err != nil {
		m.finish()
		return err
	}
	m.gauge.follow(m.destination.Blocked, opts.Once)
	a.moving.Go(func() {
		a.fail(m.run(a.ctx))
		m.finish()
		m.gauge.follow(nil, opts.Once)
	})
	return nil
}

func (m *mover) run(ctx context.Context) error {
	timer := time.NewTimer(latestLook)
	defer timer.Stop()
	for ctx.Err() == nil {
		look, err := m.step()
		if err != nil {
			return err
		}
		var due <-chan time.Time
		if look > 0 {
			timer.Reset(look)
			due = timer.C
		}
		select {
		case <-m.inbox.wake:
		case <-due:
		case <-ctx.Done():
		}
	}
	return nil
}

// step does what can be done now, and says when to look again if nothing wakes the mover.
func (m *mover) step() (look time.Duration, err error) {
	defer func() { m.gauge.onTheWay.Store(int64(m.inbox.len() + len(m.unsettled))) }()
	if err := m.settle(); err != nil {
		return 0, err
	}
	if m.remaining <= 0 {
		return 0, errLimitReached
	}
	now := time.Now()
	want := demand{}
	if m.demand != nil {
		want = m.demand()
	}
	blocked := m.destination.Blocked()
	if blocked == "" && now.Before(m.refusedUntil) {
		blocked = "the destination refuses messages: a queue is at its length limit"
	}
	m.gauge.hold(cmp.Or(blocked, want.lacking))
	if blocked == "" && want.lacking == "" {
		m.heldSince = time.Time{}
		if m.demand != nil {
			look = latestLook
		}
		return look, m.flow()
	}
	if m.heldSince.IsZero() {
		m.heldSince = now
	}
	held := now.Sub(m.heldSince)
	if look = min(max(held/8, soonestLook), latestLook); want.absent && m.inbox.len() == 0 {
		look = 0
	}
	return look, m.holdBack(held, blocked != "", want.absent)
}

func (m *mover) flow() error {
	if m.surplus && len(m.unsettled) == 0 {
		return errRestart // Some were refused, and only a new consumer is offered again what was left.
	}
	if err := m.forward(); err != nil {
		return err
	}
	return m.consume(true)
}

func (m *mover) holdBack(held time.Duration, blocked, absent bool) error {
	unbounded := m.mode == params.NoAck || m.subscription.Prefetch == 0 || m.inbox.Full()
	// A consumer that waits for its destination stays, or an auto-delete queue would go.
	if unbounded || absent || m.demand != nil && held >= pauseAfter {
		if err := m.consume(false); err != nil {
			return err
		}
	}
	switch {
	case m.consuming, m.inbox.len() == 0:
		return nil
	case absent && m.mode != params.NoAck:
		if len(m.unsettled) > 0 {
			return nil
		}
		messages, _ := m.inbox.takeMessages()
		return m.source.Settle(messages[len(messages)-1].Tag, false)
	case blocked:
		return nil
	}
	return m.forward() // It was asked for, and giving it back would count as a failed delivery.
}

func (m *mover) consume(on bool) error {
	if on == m.consuming {
		return nil
	}
	if m.consuming = on; on {
		err := m.source.Consume(m.subscription, &m.inbox)
		m.consuming = err == nil
		return err
	}
	return m.source.Cancel()
}

func (m *mover) forward() error {
	messages, wasFull := m.inbox.takeMessages()
	if len(messages) == 0 {
		return nil
	}
	err := m.publish(messages)
	if m.destination.Flush(); wasFull {
		m.source.Wake()
	}
	if m.mode != params.OnConfirm {
		m.inbox.wake.raise() // No answer will, and the limit may have been reached.
		return cmp.Or(err, m.conclude(site.Answer{Number: m.sent, Accepted: true}))
	}
	if err == nil && len(m.unsettled) > 0 && !m.unsettled[0].sent { // No answer will come for it.
		m.inbox.wake.raise()
		err = m.conclude(site.Answer{Number: m.unsettled[0].number, Accepted: true})
	}
	return err
}

func (m *mover) publish(messages []*site.Message) (err error) {
	for _, msg := range messages {
		if m.surplus = m.surplus || m.counted >= m.remaining && m.mode != params.NoAck; m.surplus {
			return nil
		}
		u := unsettled{tag: msg.Tag}
		if m.prepare(msg) {
			if u.sent, err = m.destination.Publish(msg); err != nil {
				m.surplus = true
				return err
			}
			if !u.sent {
				m.gauge.repeats.Add(1)
			}
		}
		if u.sent {
			m.sent++
		}
		if u.number, u.counted = m.sent, u.sent || m.countRepeats; u.counted {
			m.counted++
		}
		m.unsettled = append(m.unsettled, u)
	}
	return nil
}

// settle passes every answer on, even after a failure, so that the destination's ledger is whole.
func (m *mover) settle() (err error) {
	for _, a := range m.inbox.takeAnswers() {
		err = cmp.Or(err, m.destination.Answered(a), m.conclude(a))
		if !a.Accepted {
			m.refusedUntil = time.Now().Add(refusalPause)
		}
	}
	return err
}

// conclude settles at the source what an answer covers. A message that was not
// sent is done with as soon as those before it are.
func (m *mover) conclude(a site.Answer) (err error) {
	var forwarded int
	for len(m.unsettled) > 0 && m.unsettled[0].number <= a.Number {
		accepted, n := a.Accepted || !m.unsettled[0].sent, 0
		for ; n < len(m.unsettled) && m.unsettled[n].number <= a.Number && accepted == (a.Accepted || !m.unsettled[n].sent); n++ {
			u := m.unsettled[n]
			if u.counted {
				m.counted--
			}
			if u.counted && accepted && m.remaining != noLimit {
				m.remaining--
			}
			if u.sent && accepted {
				forwarded++
			}
		}
		if m.mode != params.NoAck {
			err = cmp.Or(err, m.source.Settle(m.unsettled[n-1].tag, accepted))
		}
		m.unsettled = m.unsettled[n:]
	}
	m.gauge.count(forwarded, m.remaining)
	return err
}

// finish leaves as little in doubt as it can. The attempt has already failed, so no error matters.
func (m *mover) finish() {
	defer m.destination.Close()
	defer m.gauge.onTheWay.Store(0)
	if m.mode == params.NoAck { // What has been delivered exists nowhere else.
		_ = m.consume(false)
		_ = m.forward()
	}
	m.destination.Drain()
	_ = m.settle()
}
