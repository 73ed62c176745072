package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync, which leaves out the inode when only its times changed.
func (f osFile) Sync() error {
	return f.call("fdatasync", unix.Fdatasync)
}

func (f osFile) Allocate(size int64) error {
	err := f.call("fallocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.fillWithZeros(size)
	}
	return err
}

func (f osFile) call(name string, syscall func(fd int) error) error {
	for {
		err := syscall(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &os.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
