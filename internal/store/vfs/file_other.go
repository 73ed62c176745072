//go:build !linux

package vfs

// Sync is that of os.File: F_FULLFSYNC on macOS, FlushFileBuffers on Windows.

func (f osFile) Allocate(size int64) error { return f.fillWithZeros(size) }
