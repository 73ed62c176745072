// Package vfs is the store's view of a file system: the few calls that a journal
// needs, behind an interface so that tests can cut the power and fill the disk.
package vfs

import (
	"io"
)

// FS is a file system. Its methods are safe for concurrent use. Creating,
// renaming or removing a file is durable only after SyncDir.
type FS interface {
	// Create makes an empty file for reading and writing, replacing any other.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// Rename renames a closed file within its directory, replacing any other.
	Rename(from, to string) error
	// Remove deletes a closed file.
	Remove(path string) error
	// List returns the regular files in dir, sorted by name.
	List(dir string) ([]Info, error)
	// SyncDir makes the entries of dir durable.
	SyncDir(dir string) error
	// FreeBytes returns the room that the volume of dir has for this process.
	FreeBytes(dir string) (int64, error)
	// Transact runs commit, which changes the operating system's file at path
	// atomically and durably by its own means. It exists because bbolt maps its
	// file and cannot be given a File, yet tests must see and fail its commits.
	Transact(path string, commit func() error) error
}

// File is an open file. What is written to it is durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Allocate gives an empty file size bytes of zeros, backed by disk space.
	Allocate(size int64) error
	// Truncate shortens the file.
	Truncate(size int64) error
	// Sync makes the file's content and length durable. After a failure the
	// unsynced writes may be lost for good, whatever a later Sync returns.
	Sync() error
}

// Info describes a file in a directory.
type Info struct {
	Name string
	Size int64
}
