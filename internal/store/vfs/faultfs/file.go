package faultfs

import (
	"io"
	"maps"
	"slices"
)

// sectorBytes are written whole or not at all.
const sectorBytes = 512

type inode struct {
	data    []byte // What a read sees.
	durable []byte
	dirty   map[int]bool // The sectors that the next sync writes.
}

func resize(b []byte, size int) []byte {
	if size <= len(b) {
		return b[:size]
	}
	return append(b, make([]byte, size-len(b))...)
}

func (n *inode) write(p []byte, offset int) {
	if len(p) == 0 {
		return
	}
	n.data = resize(n.data, max(len(n.data), offset+len(p)))
	copy(n.data[offset:], p)
	if n.dirty == nil {
		n.dirty = map[int]bool{}
	}
	for sector := offset / sectorBytes; sector*sectorBytes < offset+len(p); sector++ {
		n.dirty[sector] = true
	}
}

// flush writes to disk the length and the dirty sectors that survive.
func (n *inode) flush(disk []byte, survives func() bool) []byte {
	if len(disk) != len(n.data) && survives() {
		disk = resize(disk, len(n.data))
	}
	for _, sector := range slices.Sorted(maps.Keys(n.dirty)) {
		if start := sector * sectorBytes; start < min(len(disk), len(n.data)) && survives() {
			copy(disk[start:], n.data[start:min(start+sectorBytes, len(n.data))])
		}
	}
	return disk
}

func (n *inode) afterPowerCut(survives func() bool) []byte {
	return n.flush(slices.Clone(n.durable), survives)
}

type file struct {
	fs   *FS
	path string
	node *inode
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.do(Read, f.path, func() error {
		n = copy(p, f.node.data[min(int(offset), len(f.node.data)):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	err := f.fs.ask(Write, f.path)
	if err != nil {
		p = p[:len(p)/2]
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.fs.needRoom(offset + int64(len(p)-len(f.node.data))); err != nil {
		return 0, pathError(Write, f.path, err)
	}
	f.node.write(p, int(offset))
	return len(p), err
}

func (f *file) Allocate(size int64) error { return f.setSize(Allocate, size) }

func (f *file) Truncate(size int64) error { return f.setSize(Truncate, size) }

func (f *file) setSize(op Op, size int64) error {
	return f.fs.do(op, f.path, func() error {
		err := f.fs.needRoom(size - int64(len(f.node.data)))
		if err == nil {
			f.node.data = resize(f.node.data, int(size))
		}
		return err
	})
}

// Sync marks all sectors clean even if it fails, as Linux does. It then writes
// either all of them or every other one, by their number.
func (f *file) Sync() error {
	err := f.fs.ask(Sync, f.path)
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	lossy, skip := err != nil && len(f.node.dirty)%2 == 1, false
	f.node.durable = f.node.flush(f.node.durable, func() bool {
		skip = lossy && !skip
		return !skip
	})
	clear(f.node.dirty)
	return err
}

func (f *file) Close() error { return nil }
