package store

import (
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/store/vfs"
)

var (
	// ErrClosed reports a call after Close.
	ErrClosed = errors.New("store is closed")
	// ErrFull reports that the disk has no room for a batch.
	ErrFull = errors.New("disk is full")
	// ErrLowSpace tells an OnSpace watcher that free space is under the minimum.
	ErrLowSpace = errors.New("disk space is low")
	// ErrLocked reports that another store has the directory open.
	ErrLocked = errors.New("data directory is in use by another process")
	// ErrFormat reports a data directory in a format that this build cannot read.
	ErrFormat = errors.New("unsupported data format")
	// ErrReplica reports that a single broker was given the directory of a cell's node.
	ErrReplica = errors.New("the data directory belongs to a node of a cell; start it with --cell and --node, " +
		"or make a single broker's directory of it with weft backup --data and weft restore")
	// ErrInvalid reports a batch that breaks a limit or appends without a body.
	ErrInvalid = errors.New("invalid batch")

	errChecksum  = errors.New("checksum mismatch")
	errMalformed = errors.New("malformed data")
)

// DamageError reports stored data that is missing or is not what was written.
type DamageError struct {
	File   string
	Offset int64 // Negative if the damage has no known place in the file.
	Err    error
}

func (e *DamageError) Error() string {
	if e.Offset < 0 {
		return fmt.Sprintf("%s is damaged: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s is damaged at offset %d: %v", e.File, e.Offset, e.Err)
}

// Unwrap returns the cause.
func (e *DamageError) Unwrap() error { return e.Err }

// markFull makes the system's ways to say "no room" match ErrFull.
func markFull(err error) error {
	if vfs.IsFull(err) && !errors.Is(err, ErrFull) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}
