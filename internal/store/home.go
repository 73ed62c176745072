package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/time/rate"
)

// Holding says what kind of data a directory has.
type Holding string

// The kinds of data.
const (
	HoldsNothing Holding = "nothing"
	HoldsSingle  Holding = "single" // A single broker's.
	HoldsReplica Holding = "replica"
)

// Home is a locked data directory. A cell's node keeps it while replicas in it are
// opened, closed and replaced.
type Home struct {
	options Options
	dir     directory
	lock    *flock.Flock
}

// Claim locks a data directory, and creates it if it is missing.
func Claim(options Options) (*Home, error) {
	h, err := claim(options)
	return h, markFull(err)
}

func claim(options Options) (*Home, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	h := &Home{options: options, dir: directory{fs: options.FS, root: filepath.Clean(options.Dir)}}
	if h.lock, err = h.dir.lock(); err != nil {
		return nil, err
	}
	if err := h.dir.finishInstall(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// Close unlocks the directory. Its replica must be closed.
func (h *Home) Close() error { return h.lock.Close() }

// Holds says what is in the directory, sound or not.
func (h *Home) Holds() Holding {
	switch {
	case h.dir.has(markName):
		return HoldsReplica
	case h.dir.has(identityName):
		return HoldsSingle
	}
	return HoldsNothing
}

func (d directory) has(name string) bool {
	f, err := d.fs.Open(d.path(name))
	if err == nil {
		_ = f.Close() // Nothing was written.
	}
	return !errors.Is(err, os.ErrNotExist)
}

// Found makes a single broker's data, or else a new store, the first replica of a
// cell. All that it has counts as committed, up to a last record with a note.
// Damaged data stays a single broker's, since no other node could copy it.
func (h *Home) Found(term uint64, note func(identity [16]byte) []byte) error {
	e, err := h.openEngine((*engine).recoverAll)
	if err != nil {
		return fmt.Errorf("open store: %w", markFull(err))
	}
	// In a segment of its own, the note is where the log begins.
	r := &Replica{engine: e, journal: e.journalAt(e.index.applied)}
	r.log.floor = e.index.applied
	index := r.log.floor.index + 1
	err = e.onMaintainer(func(*maintainer) error {
		_, err := e.index.db.check(false)
		return err
	})
	if err == nil {
		err = e.scrub(context.Background(), rate.Inf)
	}
	if err == nil {
		err = r.append(Record{Term: term, Index: index, Data: note(e.identity), IsNote: true})
	}
	if err == nil {
		err = r.journal.sync()
	}
	if err == nil {
		err = r.Apply(index)
	}
	if err == nil {
		err = e.onMaintainer((*maintainer).checkpoint)
	}
	if err := errors.Join(err, r.journal.cut(), e.stop()); err != nil {
		return markFull(err)
	}
	return h.dir.writeMark(index)
}

// Discard deletes a closed replica. After a crash on the way, what is left is a damaged one.
func (h *Home) Discard() error {
	d := h.dir
	if err := errors.Join(d.writeMark(0), d.remove(d.path(checkpointName)), d.remove(d.path(identityName))); err != nil {
		return err
	}
	files, err := d.fs.List(d.journal())
	for _, file := range files {
		err = errors.Join(err, d.remove(filepath.Join(d.journal(), file.Name)))
	}
	if err := errors.Join(err, d.fs.SyncDir(d.journal()), d.fs.SyncDir(d.root)); err != nil {
		return err
	}
	return errors.Join(d.remove(d.path(markName)), d.fs.SyncDir(d.root))
}
