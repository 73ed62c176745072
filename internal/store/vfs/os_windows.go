package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// IsFull reports whether err says that the disk or a quota has no room.
func IsFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

// ErrNoSpace is the system's error for a full disk.
var ErrNoSpace error = windows.ERROR_DISK_FULL

// SyncDir implements FS. Windows has no such call: NTFS logs changes to a
// directory, and the next flush of a file writes that log out.
func (OS) SyncDir(string) error { return nil }

// FreeBytes implements FS.
func (OS) FreeBytes(dir string) (int64, error) {
	var free uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	}
	if err != nil {
		return 0, &os.PathError{Op: "GetDiskFreeSpaceEx", Path: dir, Err: err}
	}
	return int64(free), nil
}
