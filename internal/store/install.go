package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weftmq/weft/internal/store/vfs"
)

// A node receives a copy into a directory of its own, and then moves the files
// over. A marker there says how far that has come, and each step can be repeated.
const (
	stagingName = "incoming"
	// clearingName decides the install: the old segments are being deleted.
	clearingName = "clearing"
	// movingName replaces it once they are gone: the new files are moving in.
	movingName = "moving"
)

func (d directory) staging() directory { return directory{fs: d.fs, root: d.path(stagingName)} }

// Receive reads a copy from r, up to its end and no further, checks it and syncs
// it beside the node's data, which may be in use. After an error nothing is left.
func (h *Home) Receive(r io.Reader) (CopyInfo, error) {
	if err := h.Abandon(); err != nil {
		return CopyInfo{}, err
	}
	staging := h.dir.staging()
	u := &unpacker{dir: staging, options: h.options}
	var info CopyInfo
	err := os.MkdirAll(staging.journal(), 0o700)
	if err == nil {
		info, err = u.unpack(r)
	}
	if err == nil {
		err = staging.seal(info.Identity)
	}
	if err == nil {
		err = h.dir.fs.SyncDir(h.dir.root)
	}
	if err != nil {
		return CopyInfo{}, errors.Join(fmt.Errorf("receive a copy: %w", markFull(err)), h.dir.dropStaging())
	}
	return info, nil
}

// Install replaces the node's data with what Receive staged. The replica must be
// closed. After a crash the node has the old data or the new. After an error it
// must not be opened before Install or Abandon has succeeded, or it has been claimed anew.
func (h *Home) Install() error {
	staging := h.dir.staging()
	begun, err := h.dir.installBegun()
	if err == nil && !begun {
		if _, err = staging.readIdentity(); err == nil {
			err = vfs.WriteFile(staging.fs, staging.path(clearingName), nil)
		}
	}
	if err == nil {
		err = h.dir.rollForward()
	}
	if err != nil {
		return fmt.Errorf("install a copy: %w", markFull(err))
	}
	if err := h.dir.dropStaging(); err != nil {
		h.options.Logger.Warn("store could not delete its staging directory", "reason", err)
	}
	return nil
}

// Abandon drops what Receive staged. An Install that has begun is finished
// instead, since the old data may be gone.
func (h *Home) Abandon() error { return h.dir.finishInstall() }

// hasMarker is has for where a wrong guess would cost data.
func (d directory) hasMarker(name string) (bool, error) {
	f, err := d.fs.Open(d.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, f.Close()
}

func (d directory) installBegun() (bool, error) {
	if clearing, err := d.staging().hasMarker(clearingName); clearing || err != nil {
		return clearing, err
	}
	return d.staging().hasMarker(movingName)
}

// finishInstall rolls an install that has begun forward, and drops the staging directory.
func (d directory) finishInstall() error {
	if _, err := os.Stat(d.path(stagingName)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := d.rollForward(); err != nil {
		return err
	}
	return d.dropStaging()
}

func (d directory) rollForward() error {
	staging := d.staging()
	clearing, err := staging.hasMarker(clearingName)
	if clearing && err == nil {
		err = d.clearForInstall()
	}
	if err != nil {
		return err
	}
	moving, err := staging.hasMarker(movingName)
	if moving && err == nil {
		err = d.moveIn()
	}
	return err
}

func (d directory) clearForInstall() error {
	staging := d.staging()
	// An earlier attempt may have made the marker without making it durable.
	if err := d.fs.SyncDir(staging.root); err != nil {
		return err
	}
	db, err := openDatabase(d.fs, staging.path(checkpointName), true)
	if err != nil {
		return err
	}
	x := newIndex(db)
	if err := errors.Join(db.view(x.load), db.bolt.Close()); err != nil {
		return err
	}
	// The mark comes first, so that no single broker opens a mixture.
	if err := d.writeMark(x.applied.index); err != nil {
		return err
	}
	err = d.eachJournalFile(func(path string) error {
		if _, suffix, ok := parseNumbered(filepath.Base(path)); !ok || suffix != journalSuffix && suffix != copySuffix {
			return nil
		}
		return d.remove(path)
	})
	if err != nil {
		return err
	}
	if err := d.fs.SyncDir(d.journal()); err != nil {
		return err
	}
	return d.fs.Rename(staging.path(clearingName), staging.path(movingName))
}

func (d directory) moveIn() error {
	staging := d.staging()
	if err := d.fs.SyncDir(staging.root); err != nil {
		return err
	}
	err := staging.eachJournalFile(func(path string) error {
		return d.fs.Rename(path, filepath.Join(d.journal(), filepath.Base(path)))
	})
	if err != nil {
		return err
	}
	moved := func(err error) error {
		if errors.Is(err, fs.ErrNotExist) { // An earlier attempt did it.
			return nil
		}
		return err
	}
	err = d.fs.Transact(d.path(checkpointName), func() error {
		return moved(os.Rename(staging.path(checkpointName), d.path(checkpointName)))
	})
	if err != nil {
		return err
	}
	if err := moved(d.fs.Rename(staging.path(identityName), d.path(identityName))); err != nil {
		return err
	}
	for _, dir := range []string{d.journal(), d.root, staging.journal()} {
		if err := d.fs.SyncDir(dir); err != nil {
			return err
		}
	}
	return d.remove(staging.path(movingName))
}

func (d directory) dropStaging() error {
	staging := d.staging()
	// A marker that came back after a crash would install the next copy half received.
	if err := d.fs.SyncDir(staging.root); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(staging.removeUnpacked(), d.remove(staging.path(clearingName+".new")), os.RemoveAll(staging.root))
}

func (d directory) eachJournalFile(f func(path string) error) error {
	files, err := d.fs.List(d.journal())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = f(filepath.Join(d.journal(), files[i].Name))
	}
	return err
}
