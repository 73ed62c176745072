package vfs

import (
	"errors"
	"path/filepath"
)

// WriteFile makes a small file appear whole and durably, replacing any other.
func WriteFile(fs FS, path string, content []byte) error {
	draft := path + ".new"
	f, err := fs.Create(draft)
	if err != nil {
		return err
	}
	return Publish(fs, f, content, draft, path)
}

// Publish writes head at the start of f, which is open as from, and closes it.
// Only once that is durable does the file get the name to.
func Publish(fs FS, f File, head []byte, from, to string) error {
	_, err := f.WriteAt(head, 0)
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := fs.Rename(from, to); err != nil {
		return err
	}
	return fs.SyncDir(filepath.Dir(to))
}
