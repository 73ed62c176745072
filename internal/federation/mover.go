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
	// After a refusal it waits this long before it tries again.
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

	// Refused messages are kept and sent again. The source would count one that is
	// given back as a failed delivery, and a quorum queue drops it after twenty.
	refused  []*site.Message
	retrying bool // Until they are all taken nothing else is sent, and acknowledgements are single.
}

type unsettled struct {
	message *site.Message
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
	defer func() { m.gauge.onTheWay.Store(int64(m.waiting() + len(m.unsettled))) }()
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
	if look = min(max(held/8, soonestLook), latestLook); want.absent && m.waiting() == 0 {
		look = 0
	}
	return look, m.holdBack(held, blocked != "", want.absent)
}

// waiting returns how many messages have been delivered and are still to be sent.
func (m *mover) waiting() int { return len(m.refused) + m.inbox.len() }

func (m *mover) flow() error {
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
	case m.consuming, m.waiting() == 0:
		return nil
	case absent && m.mode != params.NoAck:
		if len(m.unsettled) > 0 {
			return nil
		}
		messages, _ := m.inbox.takeMessages()
		messages, m.refused, m.retrying = append(m.refused, messages...), nil, false
		return m.source.Requeue(messages[len(messages)-1].Tag)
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
