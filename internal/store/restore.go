package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/weftmq/weft/internal/store/vfs"
)

// restoringName is in the journal's directory until a restore is whole. Open
// refuses a journal with no identity, so it never takes what a crash left for a new store.
const restoringName = "restoring"

// Restore makes a single broker's directory of the copy that is all of r. The
// directory must be empty or missing, and after an error it is so again.
func Restore(r io.Reader, options Options) (CopyInfo, error) {
	options, err := options.withDefaults()
	if err != nil {
		return CopyInfo{}, err
	}
	d := directory{fs: options.FS, root: filepath.Clean(options.Dir)}
	err = expectOnly(d.root)
	wasMissing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !wasMissing {
		return CopyInfo{}, err
	}
	lock, err := d.lock()
	if err != nil {
		return CopyInfo{}, markFull(err)
	}
	// A broker may have come and gone before the lock was ours.
	if err := errors.Join(expectOnly(d.root, lockName, journalName), expectOnly(d.journal())); err != nil {
		return CopyInfo{}, errors.Join(err, lock.Close())
	}
	info, err := d.restore(r, options)
	if err == nil {
		return info, lock.Close()
	}
	err = errors.Join(markFull(err), d.removeUnpacked(), lock.Close(), os.Remove(d.path(lockName)))
	if wasMissing {
		err = errors.Join(err, os.Remove(d.root))
	}
	return CopyInfo{}, err
}

// expectOnly fails if dir has anything but names, and what a new file system has.
func expectOnly(dir string, names ...string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" && !slices.Contains(names, entry.Name()) {
			return fmt.Errorf("%s is not empty: it has %q, and a restore overwrites nothing", dir, entry.Name())
		}
	}
	return err
}

func (d directory) restore(r io.Reader, options Options) (CopyInfo, error) {
	guard := filepath.Join(d.journal(), restoringName)
	if err := vfs.WriteFile(d.fs, guard, nil); err != nil {
		return CopyInfo{}, err
	}
	info, err := (&unpacker{dir: d, options: options, single: true}).unpack(r)
	if err == nil {
		err = expectEOF(r)
	}
	if err != nil {
		return info, err
	}
	// The parent may be unreadable; then it was not we who made the directory.
	if err := d.fs.SyncDir(filepath.Dir(d.root)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return info, err
	}
	if err := d.seal(info.Identity); err != nil {
		return info, err
	}
	return info, d.remove(guard)
}
