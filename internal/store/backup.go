package store

import (
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"
)

// CopyStopped returns a copy of a stopped broker's or node's directory, which it
// does not change, and which stays locked until the copy is closed. Of a node it
// has every record, also those that the cell may not have committed.
func CopyStopped(dir string) (*Copy, error) {
	s, err := lockStopped(dir)
	if err != nil {
		return nil, err
	}
	c := &Copy{dir: s.dir, spooled: make(chan struct{}), unlock: s.lock.Close}
	close(c.spooled)
	if c.CopyInfo, err = s.catchUp(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	c.checkpoint = s.checkpoint
	return c, nil
}

func (s *stopped) catchUp() (info CopyInfo, err error) {
	info.Taken = time.Now().UTC()
	if info.Identity, err = s.identity(); err != nil {
		return info, err
	}
	synced, err := s.synced()
	if err == nil {
		err = s.loadCheckpoint(false)
	}
	if err == nil {
		err = s.replay(synced)
	}
	if err == nil {
		err = s.checkpoint.view(func(tx *bolt.Tx) error { return info.describe(s.checkpoint.database, tx) })
	}
	return info, err
}
