package store

import (
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/weftmq/weft/internal/store/vfs"
)

const (
	// maxRetiredPerRound keeps a mass deletion from holding up the checkpoint.
	maxRetiredPerRound = 8
	// idleIntervals without a commit, and recycled files are deleted.
	idleIntervals = 2
)

// maintainer checkpoints, reclaims segments and watches free space. It alone
// writes the checkpoint and deletes segments.
type maintainer struct {
	*engine
	durable      position // Where the checkpoint is.
	durableEpoch epoch
	lastBusy     time.Time
	copies       copyFile
}

func (m *maintainer) run(stop <-chan struct{}) {
	ticker := time.NewTicker(m.options.MaintenanceInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			m.round(true)
		case <-m.maintain:
			m.round(false)
		case errand := <-m.errands:
			errand(m)
			m.maintained.Raise()
		case <-stop:
			return
		}
	}
}

func (m *maintainer) round(periodic bool) {
	defer m.maintained.Raise()
	if m.health.check(troubleHalted) != nil {
		return
	}
	// Reclaiming comes first as well, because the checkpoint may need the room.
	more := m.retireDead()
	failing := m.health.check(troubleCheckpoint) != nil
	if periodic || !failing && m.index.debt.Load() >= m.options.SegmentBytes {
		failing = m.checkpoint() != nil
		m.maintained.Raise()
	}
	if !failing {
		more = m.copyForward() || more
	}
	if m.retireDead() || more {
		m.maintain.Raise()
	}
	m.checkSpace()
}

// checkpoint makes the index's changes durable, if there are any.
func (m *maintainer) checkpoint() error {
	x := m.index
	var s *snapshot
	err := x.locked(func() error {
		if err := m.health.check(troubleHalted); err != nil {
			return err
		}
		if x.applied != m.durable || x.debt.Load() > 0 || len(x.changedLists)+len(x.changedSegments) > 0 {
			s = x.takeSnapshot()
		}
		return nil
	})
	if s == nil {
		m.health.set(troubleHalted, err)
		return err
	}
	err = m.spares.withRoom(func() error {
		return x.db.update(func(tx *bolt.Tx) error { return s.write(x.db, tx) })
	})
	x.mu.Lock()
	x.endSnapshot(s, err == nil)
	x.unlock()
	if err != nil {
		err = fmt.Errorf("checkpoint: %w", err)
	} else {
		m.durable, m.durableEpoch, m.lastBusy = s.applied, s.epoch, time.Now()
		m.counters.checkpoints.Add(1)
	}
	if damage := (*DamageError)(nil); errors.Is(err, errCommitInDoubt) || errors.As(err, &damage) {
		m.health.set(troubleHalted, err)
	}
	m.health.set(troubleCheckpoint, err)
	return err
}

// settled reports whether a segment is needed only for its bodies, and not by a
// restart or by a replica's log.
func (m *maintainer) settled(s *segment) bool {
	needed := m.durable.segment
	if logStart := segmentID(m.logStart.Load()); logStart != 0 {
		needed = min(needed, logStart)
	}
	return (s.isCopy || s.sizeBytes == 0 || s.id < needed) && s.copied <= m.durableEpoch
}

// retireDead recycles or deletes segments with nothing live, and reports whether
// more are waiting. The checkpoint may still point into them: the replay then
// removes those entries again, from records that are already synced. A replica
// cannot count on that, since it replays nothing until the cell says so.
func (m *maintainer) retireDead() (more bool) {
	x, replays := m.index, m.logStart.Load() == 0
	var dead []*segment
	x.mu.Lock()
	for _, s := range x.segments {
		if s.refs == 0 && s.readers == 0 && m.settled(s) && (replays || s.changed == 0) && len(dead) < maxRetiredPerRound {
			dead = append(dead, s)
		}
	}
	x.unlock()
	for _, s := range dead {
		if s.id == m.copies.id {
			m.copies.close()
		}
		if err := m.spares.retire(s, m.sparesWanted()); err != nil {
			m.options.Logger.Warn("store could not delete a segment", "reason", err)
			return false
		}
		x.mu.Lock()
		delete(x.segments, s.id)
		x.unlock()
	}
	return len(dead) == maxRetiredPerRound
}

func (m *maintainer) short() bool {
	return m.health.check(troubleCheckpoint, troubleFull, troubleLow) != nil
}

func (m *maintainer) sparesWanted() int {
	if m.short() || time.Since(m.lastBusy) > idleIntervals*m.options.MaintenanceInterval {
		return reserveFiles
	}
	return reserveFiles + recycledFiles
}

// checkSpace sizes the pool of spares and updates the troubles that concern space.
func (m *maintainer) checkSpace() {
	for m.spares.count() > m.sparesWanted() {
		if !m.spares.release(reserveFiles) {
			break
		}
	}
	free, err := m.dir.fs.FreeBytes(m.dir.root)
	if err != nil {
		m.options.Logger.Warn("store could not measure free space", "reason", err)
		return
	}
	// Room for a segment, and as much again so as not to starve the checkpoint.
	roomBytes := 2 * m.options.SegmentBytes
	for err == nil && m.spares.count() < reserveFiles && free >= roomBytes {
		err = m.spares.addReserve()
		free -= m.options.SegmentBytes
	}
	switch {
	case err != nil && !vfs.IsFull(err):
		m.options.Logger.Warn("store could not refill its reserve", "reason", err)
	case m.spares.count() < reserveFiles:
		m.health.set(troubleFull, fmt.Errorf("%w: no room in %s for the reserve", ErrFull, m.dir.root))
	case free >= roomBytes:
		m.health.set(troubleFull, nil)
	}
	var low error
	if free < m.options.MinFreeBytes {
		low = fmt.Errorf("%w: %d bytes free in %s, minimum %d", ErrLowSpace, free, m.dir.root, m.options.MinFreeBytes)
	}
	m.health.set(troubleLow, low)
}
