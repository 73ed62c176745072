package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weftmq/weft/internal/store/vfs"
)

// applyStepBytes of records are applied under one hold of the index's lock.
const applyStepBytes = 1 << 20

// Record is an entry of a cell's log. Data must not change once it is appended.
type Record struct {
	Term, Index uint64
	Data        []byte // What a Reign proposed, or a note, or nothing.
	IsNote      bool
}

// Replica is the store of a cell's node. One goroutine may call Append, one Apply,
// and one the rest. After an error from Append or Apply it must be closed.
type Replica struct {
	*engine
	log     log
	journal journal
	mark    vfs.File
	reign   atomic.Pointer[Reign]
}

// Open opens the directory's replica as of its checkpoint; the records after that
// wait for Apply. Whatever the system did not cause is a DamageError or ErrFormat.
func (h *Home) Open() (*Replica, error) {
	mark, err := h.dir.fs.Open(h.dir.path(markName))
	if err != nil {
		return nil, h.dir.asDamage(err)
	}
	r := &Replica{mark: mark}
	synced, err := h.dir.readMark(mark)
	if err == nil {
		err = r.open(h, synced)
	}
	if err != nil {
		return nil, errors.Join(err, mark.Close())
	}
	return r, nil
}

func (r *Replica) open(h *Home, synced uint64) (err error) {
	if !h.dir.has(identityName) { // Or a new store would be made.
		return &DamageError{File: h.dir.path(identityName), Offset: -1, Err: fs.ErrNotExist}
	}
	var end position
	r.engine, err = h.openEngine(func(e *engine) error {
		checkpoint := e.index.applied
		r.log.floor = checkpoint
		e.logStart.Store(uint32(checkpoint.segment))
		return e.recover(replay{at: &end, rewind: true, synced: max(synced, checkpoint.index), visit: r.load})
	})
	if err != nil {
		return h.dir.asDamage(err)
	}
	r.journal = r.journalAt(end)
	return nil
}

// load adds a record that was found at Open. The first of an applied segment becomes
// the floor, as the term of the one before it is unknown.
func (r *Replica) load(header recordHeader, batch []byte, at position) error {
	if len(r.log.records) == 0 && header.index <= r.log.floor.index {
		r.log.floor = position{segment: at.segment, index: header.index, term: header.term}
		return nil
	}
	_, isNote := noteIn(batch)
	r.log.add(logged{term: header.term, segment: at.segment, offset: at.offset, length: header.length, isNote: isNote}, nil)
	return nil
}

// asDamage blames the files for an error, unless it came from the system. The mark
// has vouched for the format by then, so another version is damage too.
func (d directory) asDamage(err error) error {
	var (
		damage *DamageError
		errno  syscall.Errno
	)
	if errors.As(err, &damage) || errors.As(err, &errno) && !errors.Is(err, fs.ErrNotExist) {
		return markFull(err)
	}
	return &DamageError{File: d.root, Offset: -1, Err: errors.New(err.Error())}
}

// Close checkpoints what was applied. Append and Apply must have returned, and any Reign be closed.
func (r *Replica) Close() error {
	return errors.Join(r.journal.cut(), r.stop(), r.mark.Close())
}

// Append makes records durable, with one sync. A record whose index the log has
// already replaces that one and all after it. On a full disk it waits for room.
func (r *Replica) Append(ctx context.Context, records []Record) error {
	for _, record := range records {
		if record.Index <= r.journal.end.index {
			if err := r.rewind(record.Index - 1); err != nil {
				return err
			}
		}
		for err := r.append(record); err != nil; err = r.append(record) {
			if !errors.Is(err, errNoSegment) {
				return markFull(err)
			}
			select {
			case <-time.After(lazyDelay):
			case <-ctx.Done():
				return markFull(err)
			}
		}
	}
	if err := r.journal.sync(); err != nil {
		return markFull(err)
	}
	// The mark needs no sync: an older one only vouches for less.
	_, err := r.mark.WriteAt(encodeMark(r.journal.synced.index), 0)
	return err
}

// errNoSegment wraps a lack of room that has cost nothing, unlike a write that failed.
var errNoSegment = errors.New("cannot start a journal segment")

func (r *Replica) append(record Record) error {
	j, batch := &r.journal, record.Data
	if record.Index != j.end.index+1 {
		return fmt.Errorf("record %d does not follow %d", record.Index, j.end.index)
	}
	if record.IsNote {
		batch = noteBatch(batch)
	}
	if !j.fits(len(batch)) {
		if err := j.sync(); err != nil {
			return err
		}
		if err := r.nextSegment(j, len(batch), true); vfs.IsFull(err) {
			return fmt.Errorf("%w: %w", errNoSegment, err)
		} else if err != nil {
			return err
		}
		r.index.mu.Lock()
		r.index.segment(j.end.segment).sizeBytes = j.sizeBytes
		r.index.unlock()
	}
	offset, err := j.append(record.Term, batch)
	if err == nil {
		at := logged{term: record.Term, segment: j.end.segment, offset: offset - recordHeaderBytes, length: uint32(len(batch)), isNote: record.IsNote}
		r.log.add(at, batch)
	}
	return err
}

// rewind makes the next record follow index. The header of the segment that this
// starts voids the records after index.
func (r *Replica) rewind(index uint64) error {
	if index < r.Applied() {
		return fmt.Errorf("record %d is applied, and cannot be replaced", index+1)
	}
	j := &r.journal
	if err := j.sync(); err != nil {
		return err
	}
	if _, err := r.mark.WriteAt(encodeMark(index), 0); err != nil {
		return err
	}
	if err := r.mark.Sync(); err != nil {
		return err
	}
	if j.file != nil {
		_ = j.file.Close() // It is synced, so closing can lose nothing.
		j.file = nil
	}
	j.synced.index = index
	j.end = j.synced
	r.log.cutAfter(index)
	return nil
}

// Apply makes the records up to last visible. They must be durable here, and committed.
func (r *Replica) Apply(last uint64) error {
	for next := r.Applied() + 1; next <= last; {
		r.awaitCheckpoint()
		records, err := r.log.fetch(r.dir, next, last, applyStepBytes)
		if err != nil {
			return err
		}
		if err := r.apply(records, next); err != nil {
			return err
		}
		if next += uint64(len(records)); r.index.debt.Load() >= r.options.SegmentBytes {
			r.maintain.Raise()
		}
	}
	return nil
}

func (r *Replica) apply(records []fetched, first uint64) error {
	reign := r.reign.Load()
	return r.change(func(x *index) error {
		for i, record := range records {
			var seqs []uint64
			own := reign.flightOf(record.logged)
			if own != nil {
				seqs = own.seqs
			}
			if err := x.apply(record.batch, record.segment, record.offset+recordHeaderBytes, seqs); err != nil {
				return err
			}
			r.advance(position{segment: record.segment, offset: record.end(), index: first + uint64(i), term: record.term})
			if own != nil {
				reign.landed <- own
			}
		}
		return nil
	})
}

// Applied returns the index of the last record that is visible.
func (r *Replica) Applied() uint64 {
	r.index.mu.Lock()
	defer r.index.unlock()
	return r.index.applied.index
}

// Bounds returns the index before the log's first record, and that of its last.
func (r *Replica) Bounds() (floor, last uint64) {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return r.log.floor.index, r.log.lastIndex()
}

// Term returns the term of a record within Bounds, or ErrNotInLog.
func (r *Replica) Term(index uint64) (uint64, error) { return r.log.term(index) }

// Records returns the durable records from first to last: at least one, and more up to maxBytes.
func (r *Replica) Records(first, last, maxBytes uint64) ([]Record, error) {
	found, err := r.log.fetch(r.dir, first, last, maxBytes)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(found))
	for i, f := range found {
		records[i] = Record{Term: f.term, Index: first + uint64(i), Data: f.batch, IsNote: f.isNote}
		if f.isNote {
			records[i].Data, _ = noteIn(f.batch)
		}
	}
	return records, nil
}

// Note returns the latest note that was applied.
func (r *Replica) Note() ([]byte, error) { return r.note() }

// Notes returns the indexes of the notes in the log.
func (r *Replica) Notes() (indexes []uint64) {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	for i, record := range r.log.records {
		if record.isNote {
			indexes = append(indexes, r.log.floor.index+1+uint64(i))
		}
	}
	return indexes
}

// FloorWithin returns the lowest floor that leaves no more than these in the log.
func (r *Replica) FloorWithin(maxBytes int64, maxRecords int) uint64 {
	return r.log.within(maxBytes, maxRecords)
}

// Trim raises the log's floor to an applied index, so that older segments can be reclaimed.
func (r *Replica) Trim(floor uint64) { r.logStart.Store(uint32(r.log.trim(floor))) }

// Short returns why the disk can take no more messages, or nil.
func (r *Replica) Short() error {
	return r.health.check(troubleCheckpoint, troubleFull, troubleLow)
}

// Halted returns why the replica must be closed, or nil.
func (r *Replica) Halted() error { return r.health.check(troubleHalted) }
