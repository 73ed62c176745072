package store

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Copy is a store as of one moment, ready to be written out once. Until it is
// closed, the segments that it has yet to send stay on disk.
type Copy struct {
	CopyInfo
	dir directory

	spooled    chan struct{} // Closed once checkpoint or spoolErr is set.
	checkpoint *scratchDatabase
	spoolErr   error

	source *index // Of the running store; nil for a stopped one.
	unlock func() error

	mu     sync.Mutex
	pinned map[segmentID]*segment
	begun  bool
	closed bool
}

// TakeCopy returns a copy that has every commit that is visible now. Commits go
// on meanwhile. It needs room in the data directory for a second checkpoint.
func (e *engine) TakeCopy() (*Copy, error) {
	c := &Copy{dir: e.dir, source: e.index, spooled: make(chan struct{}), pinned: map[segmentID]*segment{}}
	c.Identity, c.Taken = e.identity, time.Now().UTC()
	db := e.index.db
	var tx *bolt.Tx
	// Only the maintainer retires segments, so none can go between these steps.
	err := e.onMaintainer(func(m *maintainer) (err error) {
		if err := m.checkpoint(); err != nil {
			return err
		}
		if tx, err = db.bolt.Begin(false); err != nil {
			return err
		}
		return e.index.locked(func() error { return c.pin(tx) })
	})
	if err != nil {
		if tx != nil {
			_ = tx.Rollback() // Fails only on a closed transaction.
		}
		c.unpinAll()
		return nil, fmt.Errorf("take a copy: %w", markFull(err))
	}
	// An open transaction keeps bbolt from reusing pages, growing its map and
	// closing. So it lasts for a local write, not for as long as the reader takes.
	go func() {
		defer close(c.spooled)
		c.checkpoint, c.spoolErr = spool(tx, e.dir.root, db.path)
		_ = tx.Rollback()
	}()
	return c, nil
}

// pin describes the checkpoint and holds its segments, under the index's lock.
func (c *Copy) pin(tx *bolt.Tx) error {
	x := c.source
	err := x.loadBucket(tx, bucketSegments, func(key []byte, _ *decoder) {
		s := x.segment(segmentID(be.Uint32(key)))
		s.readers++
		c.pinned[s.id] = s
	})
	if err != nil {
		return err
	}
	return c.describe(x.db, tx)
}

// describe fills in what the checkpoint says of itself.
func (i *CopyInfo) describe(db *database, tx *bolt.Tx) (err error) {
	x := newIndex(db)
	if err := x.loadPosition(tx); err != nil {
		return err
	}
	if err := x.loadSegments(tx); err != nil {
		return err
	}
	i.Index, i.Term = x.applied.index, x.applied.term
	for _, s := range x.segments {
		i.Entries += s.refs
		i.Bytes += max(s.leastLiveBytes, 0)
	}
	if stored := tx.Bucket(bucketTables).Get(noteRow()); stored != nil {
		stored, err = db.verify(tx, noteRow(), stored)
		i.Note = bytes.Clone(stored)
	}
	return err
}

func (c *Copy) unpin(id segmentID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.pinned[id]; s != nil {
		delete(c.pinned, id)
		c.source.unpin([]*segment{s})
	}
}

func (c *Copy) unpinAll() {
	for _, s := range c.pinned {
		c.source.unpin([]*segment{s})
	}
	c.pinned = nil
}

// valid reports ErrClosed once the pins mean nothing: whoever opens the
// directory next may recycle the files.
func (c *Copy) valid() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return ErrClosed
	case c.source == nil:
		return nil
	}
	return c.source.locked(func() error { return nil })
}

// Close lets go of the copy's files, and makes a WriteTo under way fail.
func (c *Copy) Close() error {
	<-c.spooled
	c.mu.Lock()
	wasClosed := c.closed
	c.closed = true
	c.unpinAll()
	c.mu.Unlock()
	if wasClosed || c.checkpoint == nil {
		return nil
	}
	err := c.checkpoint.close()
	if c.unlock != nil {
		err = errors.Join(err, c.unlock())
	}
	return err
}
