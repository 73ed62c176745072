package destination

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

// The limits on a schedule.
const (
	MaxCronBytes = 1024
	// MaxImmediateRepeats bounds repeats that have no period between them.
	MaxImmediateRepeats = 1000
)

// Timing is a message's AMQ_SCHEDULED_* properties. The zero value means now, once.
type Timing struct {
	DelayMillis, PeriodMillis int64
	Repeats                   int64 // More times after the first; negative for ever.
	Cron                      string
}

// Schedule puts t in the envelope of m, whose Time must be set, for Send to obey.
// It does nothing if the scheduler is off.
func (h *Host) Schedule(m *message.Message, t Timing) error {
	if h.rules.NoScheduler || t == (Timing{}) {
		return nil
	}
	if err := t.check(m.Time); err != nil {
		return fmt.Errorf("%w: %w", ErrSchedule, err)
	}
	if m.Extra == nil {
		m.Extra = new(message.Extra)
	}
	if wait := cmp.Or(max(t.DelayMillis, 0), t.PeriodMillis); wait > 0 { // With no delay, ActiveMQ waits one period.
		m.Extra.DeliverAt = m.Time + 1 + wait // One more, as Time is rounded down.
	}
	if s := (message.Schedule{Cron: t.Cron, PeriodMillis: t.PeriodMillis, Repeats: t.Repeats}); recurs(s) {
		m.Extra.Schedule = s
	}
	return nil
}

func (t Timing) check(now int64) error {
	switch {
	case t.DelayMillis > broker.MaxMillis || t.PeriodMillis > broker.MaxMillis || t.PeriodMillis < 0:
		return fmt.Errorf("a delay or period must be from 0 to %d ms", int64(broker.MaxMillis))
	case t.PeriodMillis == 0 && (t.Repeats < 0 || t.Repeats > MaxImmediateRepeats):
		return fmt.Errorf("with no period the limit is %d repeats", MaxImmediateRepeats)
	case t.Cron == "":
		return nil
	case t.Repeats < 0:
		return errors.New("a cron entry cannot start endless repeats")
	}
	_, err := nextTick(t.Cron, now)
	return err
}

func recurs(s message.Schedule) bool { return s.Cron != "" || s.Repeats != 0 }

// nextTick returns the first time after now that a cron entry names, in the broker's time zone.
func nextTick(entry string, now int64) (int64, error) {
	if len(entry) > MaxCronBytes || len(strings.Fields(entry)) != 5 || strings.ContainsAny(entry, "=@") {
		return 0, fmt.Errorf("cron entry %.80q is not five fields in at most %d bytes", entry, MaxCronBytes)
	}
	parsed, err := cron.ParseStandard(entry)
	if err != nil {
		return 0, fmt.Errorf("cron entry %.80q: %w", entry, err)
	}
	next := parsed.Next(time.UnixMilli(now))
	if next.IsZero() {
		return 0, fmt.Errorf("cron entry %.80q never comes", entry)
	}
	return next.UnixMilli(), nil
}

// firstTime returns when m is first due: its delay, counted from the next tick if
// it has a cron entry.
func firstTime(m *message.Message, now int64) (int64, error) {
	if m.Extra.Schedule.Cron == "" {
		return m.Start(), nil
	}
	tick, err := nextTick(m.Extra.Schedule.Cron, now)
	return tick + m.Start() - m.Time, err
}

// nextTime returns when m is due again, after the occurrence that was due at last.
// Each tick of a cron entry starts a run of repeats. What was missed while the
// broker was stopped is not made up in a burst.
func nextTime(m *message.Message, last, now int64) (at int64, again bool) {
	s := m.Extra.Schedule
	if s.Repeats < 0 || uint64(s.Occurrence)%(uint64(s.Repeats)+1) != 0 {
		if at = last + s.PeriodMillis; at < now {
			at = now + s.PeriodMillis
		}
		return at, true
	}
	if s.Cron == "" {
		return 0, false
	}
	at, err := firstTime(m, now)
	return at, err == nil
}
