// Package faultfs is a file system in memory for tests. It can fail any call,
// run out of room, and show what a disk might hold after a power cut.
//
// It promises as little as POSIX does. Of unsynced writes any sectors may
// survive, and of unsynced directory changes any subset. A failed sync loses
// some of its writes for good, though they can still be read until the cut.
package faultfs

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/weftmq/weft/internal/store/vfs"
)

// Op names a kind of call.
type Op string

// The calls that a Hook sees.
const (
	Create   Op = "create"
	Open     Op = "open"
	Rename   Op = "rename"
	Remove   Op = "remove"
	List     Op = "list"
	SyncDir  Op = "syncdir"
	Free     Op = "free"
	Transact Op = "transact"
	// Transacted follows a commit that succeeded. To fail it is to fail the sync
	// of something that was written.
	Transacted Op = "transacted"
	Read       Op = "read"
	Write      Op = "write"
	Allocate   Op = "allocate"
	Truncate   Op = "truncate"
	Sync       Op = "sync"
)

// transactRoomBytes must be free for Transact, which stands for a commit that
// copies pages on write.
const transactRoomBytes = 4 << 10

// Hook runs before each call, with no lock held, and fails it by returning an
// error. A failed write still writes half of its bytes.
type Hook func(op Op, path string) error

// FS implements vfs.FS. Directories exist without being made.
type FS struct {
	mu            sync.Mutex
	hook          Hook
	capacityBytes int64
	files         map[string]*inode
	durableFiles  map[string]*inode
	unsynced      []link
	// transacted is the content of each real file after its last Transact.
	transacted map[string][]byte
}

// link is a change to a directory: a creation, a removal, or both for a rename.
type link struct {
	from, to string
	node     *inode
}

func (l link) applyTo(files map[string]*inode) {
	if files[l.from] == l.node {
		delete(files, l.from)
	}
	if l.to != "" {
		files[l.to] = l.node
	}
}

// New returns an empty file system with room for a terabyte.
func New() *FS {
	return &FS{
		capacityBytes: 1 << 40,
		files:         map[string]*inode{},
		durableFiles:  map[string]*inode{},
		transacted:    map[string][]byte{},
	}
}

// SetHook replaces the hook; nil removes it.
func (m *FS) SetHook(hook Hook) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// SetFree makes the disk as large as its files and freeBytes more.
func (m *FS) SetFree(freeBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacityBytes = m.usedBytes() + freeBytes
}

// UsedBytes returns the size of all files in memory.
func (m *FS) UsedBytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usedBytes()
}

func (m *FS) usedBytes() (used int64) {
	for _, node := range m.files {
		used += int64(len(node.data))
	}
	return used
}

func (m *FS) ask(op Op, path string) error {
	m.mu.Lock()
	hook := m.hook
	m.mu.Unlock()
	if hook == nil {
		return nil
	}
	return pathError(op, path, hook(op, path))
}

// do runs f under the lock, unless the hook fails the call.
func (m *FS) do(op Op, path string, f func() error) error {
	if err := m.ask(op, path); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return pathError(op, path, f())
}

func pathError(op Op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: path, Err: err}
}

func (m *FS) link(l link) error {
	if l.node == nil {
		return fs.ErrNotExist
	}
	l.applyTo(m.files)
	m.unsynced = append(m.unsynced, l)
	return nil
}

// Create implements vfs.FS.
func (m *FS) Create(path string) (vfs.File, error) {
	node := new(inode)
	if err := m.do(Create, path, func() error { return m.link(link{to: path, node: node}) }); err != nil {
		return nil, err
	}
	return &file{fs: m, path: path, node: node}, nil
}

// Open implements vfs.FS.
func (m *FS) Open(path string) (f vfs.File, err error) {
	err = m.do(Open, path, func() error {
		if m.files[path] == nil {
			return fs.ErrNotExist
		}
		f = &file{fs: m, path: path, node: m.files[path]}
		return nil
	})
	return f, err
}

// Rename implements vfs.FS.
func (m *FS) Rename(from, to string) error {
	return m.do(Rename, from, func() error { return m.link(link{from: from, to: to, node: m.files[from]}) })
}

// Remove implements vfs.FS.
func (m *FS) Remove(path string) error {
	return m.do(Remove, path, func() error { return m.link(link{from: path, node: m.files[path]}) })
}

// List implements vfs.FS.
func (m *FS) List(dir string) (infos []vfs.Info, err error) {
	err = m.do(List, dir, func() error {
		for _, path := range slices.Sorted(maps.Keys(m.files)) {
			if filepath.Dir(path) == dir {
				infos = append(infos, vfs.Info{Name: filepath.Base(path), Size: int64(len(m.files[path].data))})
			}
		}
		return nil
	})
	return infos, err
}

// SyncDir implements vfs.FS.
func (m *FS) SyncDir(dir string) error {
	return m.do(SyncDir, dir, func() error {
		m.unsynced = slices.DeleteFunc(m.unsynced, func(l link) bool {
			here := l.from != "" && filepath.Dir(l.from) == dir || l.to != "" && filepath.Dir(l.to) == dir
			if here {
				l.applyTo(m.durableFiles)
			}
			return here
		})
		return nil
	})
}

// FreeBytes implements vfs.FS.
func (m *FS) FreeBytes(dir string) (free int64, err error) {
	err = m.do(Free, dir, func() error {
		free = m.capacityBytes - m.usedBytes()
		return nil
	})
	return free, err
}

// Transact implements vfs.FS. It takes commit's word that it is atomic, and
// remembers the real file's content for Image.
func (m *FS) Transact(path string, commit func() error) error {
	err := m.do(Transact, path, func() error { return m.needRoom(transactRoomBytes) })
	if err == nil {
		err = commit()
	}
	if err == nil {
		err = m.ask(Transacted, path)
	}
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.transacted[path] = content
	return err
}

func (m *FS) needRoom(bytes int64) error {
	if bytes > 0 && m.usedBytes()+bytes > m.capacityBytes {
		return vfs.ErrNoSpace
	}
	return nil
}

// Image is the content of a disk at one moment.
type Image struct {
	files, transacted map[string][]byte
}

// CutPower returns what the disk holds if the power fails now. survives decides
// the fate of each unsynced sector and directory change. m is not affected.
func (m *FS) CutPower(survives func() bool) Image {
	m.mu.Lock()
	defer m.mu.Unlock()
	files := maps.Clone(m.durableFiles)
	for _, l := range m.unsynced {
		if survives() {
			l.applyTo(files)
		}
	}
	image := Image{files: map[string][]byte{}, transacted: maps.Clone(m.transacted)}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		image.files[path] = files[path].afterPowerCut(survives)
	}
	return image
}

// Mount returns a file system with the image's content, moved from the
// directory from to the real directory to, where it writes the transacted files.
func (i Image) Mount(from, to string) (*FS, error) {
	m := New()
	for path, data := range i.files {
		m.files[to+strings.TrimPrefix(path, from)] = &inode{data: slices.Clone(data), durable: slices.Clone(data)}
	}
	m.durableFiles = maps.Clone(m.files)
	for path, data := range i.transacted {
		path = to + strings.TrimPrefix(path, from)
		m.transacted[path] = data
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return nil, err
		}
	}
	return m, nil
}
