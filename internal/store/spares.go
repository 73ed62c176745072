package store

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weftmq/weft/internal/store/vfs"
)

const (
	// reserveFiles spares are kept for a full disk: one for the journal to go on
	// in, and the others to make room for the checkpoint and for copying forward.
	reserveFiles = 3
	// recycledFiles more are kept while the store is busy. A sync is cheaper in
	// blocks that were written before, because no metadata changes with it.
	recycledFiles = 4
)

// spares is the pool of files from which the journal takes its segments.
type spares struct {
	dir          directory
	segmentBytes int64
	lastNumber   atomic.Uint32

	mu    sync.Mutex
	paths []string // The most recently used last.
}

func (p *spares) newPath() string { return p.dir.numbered(p.lastNumber.Add(1), spareSuffix) }

func (p *spares) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.paths)
}

func (p *spares) push(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paths = append(p.paths, path)
}

// pop takes a spare if more than keep are there.
func (p *spares) pop(keep int) (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.paths) <= keep {
		return "", false
	}
	path := p.paths[len(p.paths)-1]
	p.paths = p.paths[:len(p.paths)-1]
	return path, true
}

// take returns a file of sizeBytes that is not part of the reserve.
func (p *spares) take(sizeBytes int64) (string, error) {
	if sizeBytes == p.segmentBytes {
		if path, ok := p.pop(reserveFiles); ok {
			return path, nil
		}
	}
	return p.allocate(sizeBytes, false)
}

// addReserve makes a spare that outlasts a power cut, and so keeps its space.
func (p *spares) addReserve() error {
	path, err := p.allocate(p.segmentBytes, true)
	if err != nil {
		return err
	}
	p.push(path)
	return p.dir.fs.SyncDir(p.dir.journal())
}

func (p *spares) allocate(sizeBytes int64, sync bool) (string, error) {
	path := p.newPath()
	f, err := p.dir.fs.Create(path)
	if err != nil {
		return "", err
	}
	if err = f.Allocate(sizeBytes); err == nil && sync {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, p.dir.remove(path))
	}
	return path, nil
}

// retire keeps a dead segment's file for reuse if fewer than keep spares are
// there, and deletes it otherwise.
func (p *spares) retire(s *segment, keep int) error {
	path := p.dir.segmentPath(s.id, s.isCopy)
	if !s.isCopy && s.sizeBytes == p.segmentBytes && p.count() < keep {
		// A full disk may refuse the new name, but not the deletion.
		if spare := p.newPath(); p.dir.fs.Rename(path, spare) == nil {
			p.push(spare)
			return nil
		}
	}
	return p.dir.remove(path)
}

// release gives one spare's space back to the disk if more than keep are there.
func (p *spares) release(keep int) bool {
	path, ok := p.pop(keep)
	if ok && p.dir.remove(path) != nil {
		p.push(path)
		return false
	}
	return ok
}

// withRoom runs f, and again with more room each time it finds the disk full.
// The last spare is left to the journal.
func (p *spares) withRoom(f func() error) error {
	for {
		if err := f(); !vfs.IsFull(err) || errors.Is(err, errCommitInDoubt) || !p.release(1) {
			return err
		}
	}
}
