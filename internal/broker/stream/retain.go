package stream

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/store"
)

const (
	tendPeriod = time.Second

	// Age is checked this many times in a retention period, but at least each maxAgeCheck.
	ageChecks   = 1000
	maxAgeCheck = 5 * time.Minute

	producerRest  = time.Minute
	producerLife  = 7 * 24 * time.Hour
	producerSweep = time.Hour
)

// checkup spaces out some housekeeping. It deals only with what was there the time
// before, so that even a record with an ancient timestamp can be read for a while.
type checkup struct{ at, end int64 }

func (c *checkup) due(now, periodMillis, end int64) (until int64, due bool) {
	if c.at != 0 && now-c.at < periodMillis {
		return 0, false
	}
	until = c.end
	c.at, c.end = now, end
	return until, true
}

// tend starts housekeeping, under the lock, once there is something to keep.
func (l *Logs) tend() {
	if !l.started || l.tending {
		return
	}
	l.tending = true
	every := func(period time.Duration, what string, f func(now int64) error) {
		l.tenders.Go(func() {
			ticker := time.NewTicker(period)
			defer ticker.Stop()
			for {
				select {
				case <-l.closing:
					return
				case <-ticker.C:
				}
				if err := f(now()); err != nil && !errors.Is(err, store.ErrClosed) {
					l.complain("streams: "+what+" failed, and will be tried again", "error", err)
				}
			}
		})
	}
	every(tendPeriod, "retention", l.retain)
	every(tendPeriod, "compaction", func(now int64) error { return l.eachPartition(func(p *Partition) error { return p.compact(now) }) })
	every(tendPeriod, "ending overdue transactions", l.expireTransactions)
	every(producerRest, "freeing idle producers", func(now int64) error {
		return l.eachPartition(func(p *Partition) error {
			l.mu.Lock()
			defer l.mu.Unlock()
			p.restProducers(now - producerRest.Milliseconds())
			return nil
		})
	})
	every(producerSweep, "forgetting old producers", func(now int64) error { return l.expireProducers(now - producerLife.Milliseconds()) })
}

// eachPartition goes on after an error, and returns the last.
func (l *Logs) eachPartition(f func(*Partition) error) (last error) {
	for _, s := range l.allStreams() {
		for _, p := range s.Partitions() {
			if l.closed() {
				return nil
			} else if err := f(p); err != nil && !s.Deleted() {
				last = fmt.Errorf("stream %q, partition %d: %w", s.name, p.index, err)
			}
		}
	}
	return last
}

// retain lets the commits of all partitions share their syncs.
func (l *Logs) retain(now int64) error {
	var pending sync.WaitGroup
	defer pending.Wait()
	return l.eachPartition(func(p *Partition) error {
		start, err := p.retainedFrom(now)
		if err != nil || start <= p.Bounds().Start {
			return err
		}
		cut, err := p.cutAt(start)
		if err != nil {
			return err
		}
		pending.Add(1)
		w := l.Begin(new(store.Batch))
		defer w.Commit(func(error) { pending.Done() }) // The store reports its own failures.
		return w.cut(p, cut)
	})
}

// retainedFrom returns an offset before which the stream's settings keep nothing.
func (p *Partition) retainedFrom(now int64) (start int64, err error) {
	set, bounds := p.stream.settings.Load(), p.Bounds()
	if !set.deletes || bounds.Start == bounds.End {
		return 0, nil
	}
	if set.retentionBytes >= 0 {
		if excess := p.Bytes() - set.retentionBytes; excess > 0 {
			err = p.eachIndexed(p.batches, 0, func(e store.Entry) bool {
				if excess -= int64(e.Weight); excess >= 0 {
					start = int64(e.Tag)
				}
				return excess > 0
			})
		}
	}
	if set.retentionMillis >= 0 && err == nil {
		if until, due := p.aged.due(now, min(set.retentionMillis/ageChecks, maxAgeCheck.Milliseconds()), bounds.End); due {
			var old int64
			old, err = p.endOfOlder(now - set.retentionMillis)
			start = max(start, min(old, until))
		}
	}
	return min(start, bounds.End), err
}

// endOfOlder returns the offset after the batches at the head whose records are all earlier than millis.
func (p *Partition) endOfOlder(millis int64) (int64, error) {
	seq, err := p.skipEarlier(millis)
	if err == nil {
		err = p.eachIndexed(p.times(), seq, func(e store.Entry) bool {
			old := timeTag(e.Tag).millis() < millis
			if old {
				seq = e.Seq + 1
			}
			return old
		})
	}
	if err != nil || seq == 0 {
		return 0, err
	}
	last, err := p.entry(p.batches, seq-1)
	if last.Seq != seq-1 { // It has just been removed.
		return 0, err
	}
	return int64(last.Tag), err
}

// cut is a new start, and the first entries that it leaves.
type cut struct {
	offset       int64
	batch, abort uint64
}

func (p *Partition) cutAt(offset int64) (c cut, err error) {
	c.offset = offset
	if c.batch, err = p.find(offset); err == nil {
		c.abort, err = p.search(p.aborts(), 0, offset)
	}
	return c, err
}

func (w *Write) cut(p *Partition, c cut) error {
	s, err := w.open(p)
	if err != nil || c.offset <= s.start {
		return err
	}
	s.start = c.offset
	p.saveState(w.ops)
	w.ops.RemoveRange(p.batches, 1, max(c.batch, 1)-1)
	w.ops.RemoveRange(p.times(), 1, max(c.batch, 1)-1)
	w.ops.RemoveRange(p.aborts(), 1, max(c.abort, 1)-1)
	return nil
}

// DeleteBefore drops the records before an offset.
func (p *Partition) DeleteBefore(offset int64) error {
	if end := p.Bounds().End; offset < 0 || offset > end {
		return fmt.Errorf("%w: %d is not from 0 to %d", ErrOutOfRange, offset, end)
	}
	c, err := p.cutAt(offset)
	if err != nil {
		return err
	}
	return p.logs().Do(func(w *Write) error { return w.cut(p, c) })
}

// Deletes reports whether the stream's cleanup.policy lets records go from the head.
func (s *Stream) Deletes() bool { return s.settings.Load().deletes }
