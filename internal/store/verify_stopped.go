package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"

	"github.com/weftmq/weft/internal/store/vfs"
)

// stopped is the directory of a broker or node that is not running. Nothing in it
// is changed: its journal is replayed into a duplicate of the checkpoint.
type stopped struct {
	dir        directory
	lock       *flock.Flock
	isReplica  bool
	checkpoint *scratchDatabase
}

// lockStopped keeps a broker out of a directory, but not another reader.
func lockStopped(root string) (*stopped, error) {
	dir := directory{fs: untouched{}, root: filepath.Clean(root)}
	s := &stopped{dir: dir, isReplica: dir.has(markName), lock: flock.New(dir.path(lockName), flock.SetFlag(os.O_RDONLY))}
	switch locked, err := s.lock.TryRLock(); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("lock %s: %w", dir.root, err)
	case err == nil && !locked:
		return nil, fmt.Errorf("%w, which holds %s", ErrLocked, dir.path(lockName))
	}
	installing, err := dir.installBegun()
	switch {
	case err != nil:
	case installing:
		err = fmt.Errorf("the node of %s stopped while it took its leader's data; start it once to finish that", dir.root)
	case !dir.has(identityName) && !dir.has(checkpointName) && !s.isReplica:
		err = fmt.Errorf("%s is not a Weft data directory", dir.root)
	default:
		return s, nil
	}
	return nil, errors.Join(err, s.lock.Close())
}

func (s *stopped) close() (err error) {
	if s.checkpoint != nil {
		err = s.checkpoint.close()
	}
	return errors.Join(err, s.lock.Close())
}

// missingIsDamage is for a file that every data directory has.
func missingIsDamage(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &DamageError{File: path, Offset: -1, Err: fs.ErrNotExist}
	}
	return err
}

func (s *stopped) identity() ([16]byte, error) {
	identity, err := s.dir.readIdentity()
	return identity, missingIsDamage(s.dir.path(identityName), err)
}

// synced returns the index that a node's journal is known to have reached.
func (s *stopped) synced() (uint64, error) {
	if !s.isReplica {
		return 0, nil
	}
	f, err := s.dir.fs.Open(s.dir.path(markName))
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }() // It was only read.
	return s.dir.readMark(f)
}

// loadCheckpoint checks the checkpoint, and duplicates it among the temporary files.
func (s *stopped) loadCheckpoint(strict bool) error {
	path := s.dir.path(checkpointName)
	if info, err := os.Stat(path); err != nil {
		return missingIsDamage(path, err)
	} else if info.Size() == 0 {
		return &DamageError{File: path, Offset: 0, Err: io.ErrUnexpectedEOF}
	}
	db, err := openForeign(path, &bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	if _, err = db.check(strict); err == nil {
		err = db.view(func(tx *bolt.Tx) (err error) {
			s.checkpoint, err = spool(tx, os.TempDir(), path)
			return err
		})
	}
	return errors.Join(err, db.bolt.Close())
}

// engine returns one that runs no goroutine, as of the duplicate checkpoint.
func (s *stopped) engine() (*engine, error) {
	e := &engine{options: Options{Logger: slog.New(slog.DiscardHandler)}, dir: s.dir, index: newIndex(s.checkpoint.database)}
	return e, s.checkpoint.view(e.index.load)
}

// replay brings the duplicate to the end of the journal, or up to its first damage.
func (s *stopped) replay(synced uint64) error {
	e, err := s.engine()
	if err != nil {
		return err
	}
	x := e.index
	err = e.recover(replay{at: &x.applied, synced: synced, visit: func(_ recordHeader, batch []byte, at position) error {
		return x.apply(batch, at.segment, at.offset+recordHeaderBytes, nil)
	}})
	changes := x.takeSnapshot()
	if err := x.db.update(func(tx *bolt.Tx) error { return changes.write(x.db, tx) }); err != nil {
		return markFull(err)
	}
	if _, isDamage := errors.AsType[*DamageError](err); isDamage {
		return err
	}
	return missingIsDamage(s.dir.journal(), err)
}

// untouched is the system's files, opened for reading. It ignores the tidying that
// a replay does, such as cutting off a torn tail.
type untouched struct{ vfs.OS }

func (untouched) Open(path string) (vfs.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return untouchedFile{ReaderAt: f, Closer: f}, nil
}

func (untouched) Create(string) (vfs.File, error) { return nil, errors.ErrUnsupported }
func (untouched) Rename(string, string) error     { return errors.ErrUnsupported }
func (untouched) Remove(string) error             { return nil }
func (untouched) SyncDir(string) error            { return nil }

type untouchedFile struct {
	io.ReaderAt
	io.Closer
}

func (untouchedFile) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }
func (untouchedFile) Allocate(int64) error                   { return errors.ErrUnsupported }
func (untouchedFile) Truncate(int64) error                   { return nil }
func (untouchedFile) Sync() error                            { return nil }
