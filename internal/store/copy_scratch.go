package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/weftmq/weft/internal/store/vfs"
)

// scratchDatabase is a private duplicate of a checkpoint. Where the system
// allows it the file has no name, so that a crash leaves nothing behind.
type scratchDatabase struct {
	*database
	file     *os.File
	leftover string
}

// spool duplicates a checkpoint into dir. Damage found in it is put down to original.
func spool(checkpoint io.WriterTo, dir, original string) (*scratchDatabase, error) {
	file, err := os.CreateTemp(dir, "weft-checkpoint-*.tmp")
	if err != nil {
		return nil, fmt.Errorf("duplicate the checkpoint: %w", markFull(err))
	}
	s := &scratchDatabase{file: file}
	if os.Remove(file.Name()) != nil {
		s.leftover = file.Name()
	}
	if _, err = checkpoint.WriteTo(file); err == nil {
		s.database, err = openForeign(original, &bolt.Options{
			OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
			NoSync:   true, NoGrowSync: true, FreelistType: bolt.FreelistMapType,
		})
	}
	if err != nil {
		s.database = nil
		_ = file.Close() // bbolt may have closed it.
		return nil, errors.Join(fmt.Errorf("duplicate the checkpoint in %s: %w", dir, markFull(err)), s.close())
	}
	return s, nil
}

func (s *scratchDatabase) close() (err error) {
	if s.database != nil {
		err = s.bolt.Close()
	}
	if s.leftover != "" {
		err = errors.Join(err, os.Remove(s.leftover))
	}
	return err
}

// openForeign opens a checkpoint that no running store has, with options of the
// caller's. Whatever bbolt cannot make sense of is damage to path.
func openForeign(path string, options *bolt.Options) (db *database, err error) {
	db = &database{fs: vfs.OS{}, path: path}
	defer db.catchDamage(&err, debug.SetPanicOnFault(true))
	options.Timeout, options.NoStatistics = time.Second, true
	db.bolt, err = bolt.Open(path, 0o600, options)
	if _, system := errors.AsType[syscall.Errno](err); err != nil && !system && !errors.Is(err, bolterrors.ErrTimeout) {
		err = db.damage(err)
	}
	return db, err
}
