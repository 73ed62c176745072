// Package spill keeps the transient part of a backlog on disk.
//
// What it writes is never synced and never outlives the process, so it needs no
// index: each queue appends chunks to files of its own, reads them back in the
// same order, and deletes each file once it is read.
package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync/atomic"
)

const (
	fileBytes   = 8 << 20
	headerBytes = 8 // A chunk's length and its CRC-32C.
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Dir is the directory that holds every FIFO's files.
type Dir struct {
	path  string
	files atomic.Uint64
}

// Open makes path an empty directory.
func Open(path string) (*Dir, error) {
	if path == "" {
		return nil, errors.New("no directory for transient messages was named")
	}
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	return &Dir{path: path}, os.MkdirAll(path, 0o700)
}

// FIFO is a sequence of chunks. It holds no file open between calls, so any
// number of queues can spill. It is not safe for concurrent use.
type FIFO struct {
	dir   *Dir
	files []file
	read  int64 // Offset in files[0].
}

type file struct {
	path string
	size int64
}

// NewFIFO returns an empty FIFO.
func (d *Dir) NewFIFO() *FIFO { return &FIFO{dir: d} }

// Empty reports whether every chunk has been read.
func (f *FIFO) Empty() bool { return len(f.files) == 0 }

// Write adds a chunk. After an error the FIFO is as it was.
func (f *FIFO) Write(chunk []byte) error {
	fresh := f.Empty() || f.files[len(f.files)-1].size >= fileBytes
	var last file
	if fresh {
		last.path = filepath.Join(f.dir.path, fmt.Sprintf("%016x", f.dir.files.Add(1)))
	} else {
		last = f.files[len(f.files)-1]
	}
	if err := last.append(chunk); err != nil {
		if fresh {
			_ = os.Remove(last.path)
		}
		return err
	}
	if fresh {
		f.files = append(f.files, file{})
	}
	f.files[len(f.files)-1] = last
	return nil
}

func (f *file) append(chunk []byte) error {
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	var header [headerBytes]byte
	binary.BigEndian.PutUint32(header[:], uint32(len(chunk)))
	binary.BigEndian.PutUint32(header[4:], crc32.Checksum(chunk, castagnoli))
	if _, err = out.WriteAt(header[:], f.size); err == nil {
		_, err = out.WriteAt(chunk, f.size+headerBytes)
	}
	if err = errors.Join(err, out.Close()); err == nil {
		f.size += headerBytes + int64(len(chunk))
	}
	return err
}

// ErrDamaged reports a chunk that is not what was written. Reading again will not help.
var ErrDamaged = errors.New("damaged chunk")

// Read removes and returns the oldest chunk. The FIFO must not be empty.
func (f *FIFO) Read() ([]byte, error) {
	first := f.files[0]
	chunk, err := first.chunkAt(f.read)
	if err != nil {
		return nil, fmt.Errorf("%s, offset %d: %w", first.path, f.read, err)
	}
	if f.read += headerBytes + int64(len(chunk)); f.read == first.size {
		_ = os.Remove(first.path) // If it stays, the next start removes it.
		f.files, f.read = f.files[1:], 0
	}
	return chunk, nil
}

func (f file) chunkAt(offset int64) ([]byte, error) {
	in, err := os.Open(f.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w: the file is gone", ErrDamaged)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	var header [headerBytes]byte
	if _, err := in.ReadAt(header[:], offset); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > f.size-offset-headerBytes {
		return nil, fmt.Errorf("%w: its length is wrong", ErrDamaged)
	}
	chunk := make([]byte, size)
	if _, err := in.ReadAt(chunk, offset+headerBytes); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if crc32.Checksum(chunk, castagnoli) != binary.BigEndian.Uint32(header[4:]) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	return chunk, nil
}

// Clear drops every chunk.
func (f *FIFO) Clear() {
	for _, old := range f.files {
		_ = os.Remove(old.path)
	}
	f.files, f.read = nil, 0
}
