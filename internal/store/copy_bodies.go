package store

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// extent is where in its segment a body lies, with its checksum.
type extent struct{ offset, span uint32 }

func (e extent) end() int64 { return int64(e.offset) + int64(e.span) }

// liveBodies is the bodies that a checkpoint holds in one segment.
type liveBodies struct {
	id      segmentID
	isCopy  bool
	extents []extent // In order, each once however many entries share it.
	bytes   int64
}

// liveBodies takes memory for one segment's bodies, whatever the backlog.
func (db *database) liveBodies(id segmentID, isCopy bool) (liveBodies, error) {
	live := liveBodies{id: id, isCopy: isCopy}
	tidyAt := 1 << 16
	tidy := func() {
		slices.SortFunc(live.extents, func(a, b extent) int { return cmp.Compare(a.offset, b.offset) })
		live.extents = slices.Compact(live.extents)
		tidyAt = max(tidyAt, 2*len(live.extents))
	}
	err := db.view(func(tx *bolt.Tx) error {
		var p page
		pages, uses, prefix := tx.Bucket(bucketPages), tx.Bucket(bucketUses).Cursor(), id.key()
		for use, _ := uses.Seek(prefix); bytes.HasPrefix(use, prefix); use, _ = uses.Next() {
			key := use[len(prefix):]
			if err := db.decodePage(tx, key, pages.Get(key), &p); err != nil {
				return err
			}
			for _, e := range p.entries {
				if e.segment == id {
					live.extents = append(live.extents, extent{e.offset, e.span})
				}
			}
			if len(live.extents) >= tidyAt {
				tidy()
			}
		}
		return nil
	})
	if err != nil {
		return live, err
	}
	tidy()
	for i, e := range live.extents {
		if i > 0 && live.extents[i-1].end() > int64(e.offset) {
			return live, db.damage(fmt.Errorf("bodies overlap at offset %d of segment %d", e.offset, id))
		}
		live.bytes += int64(e.span)
	}
	return live, nil
}

// passBody moves a stored body from r to w, a buffer at a time. After
// errChecksum, all of it has been moved.
func passBody(w io.Writer, r *bufio.Reader, span uint32) error {
	var want, got uint32
	for left := int(span); left > 0; {
		chunk, err := r.Peek(min(left, r.Size()))
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		if left == int(span) {
			want, got = le.Uint32(chunk), checksum(chunk[checksumBytes:])
		} else {
			got = crc32.Update(got, castagnoli, chunk)
		}
		if _, err := w.Write(chunk); err != nil {
			return &sinkError{err}
		}
		n, _ := r.Discard(len(chunk)) // It is buffered.
		left -= n
	}
	if got != want {
		return errChecksum
	}
	return nil
}

// sinkError keeps a writer's failure from being taken for the source's.
type sinkError struct{ error }

func (e *sinkError) Unwrap() error { return e.error }

// bodyChecker reads live bodies from a directory, and checks them.
type bodyChecker struct {
	dir    directory
	buffer *bufio.Reader
	// onDamage decides whether to go on, by returning nil. A file that is missing
	// or too short is reported once.
	onDamage func(*DamageError) error
}

func newBodyChecker(dir directory) *bodyChecker {
	return &bodyChecker{
		dir: dir, buffer: bufio.NewReaderSize(nil, copyBufferBytes),
		onDamage: func(damage *DamageError) error { return damage },
	}
}

// pass writes the bodies to w, with nothing between them.
func (c *bodyChecker) pass(w io.Writer, live liveBodies) error {
	if len(live.extents) == 0 {
		return nil
	}
	path := c.dir.segmentPath(live.id, live.isCopy)
	file, err := c.dir.fs.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c.onDamage(&DamageError{File: path, Offset: -1, Err: fs.ErrNotExist})
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	at := int64(math.MinInt32)
	for _, e := range live.extents {
		if gap := int64(e.offset) - at; gap <= int64(c.buffer.Buffered()) {
			_, _ = c.buffer.Discard(int(gap)) // It is buffered.
		} else {
			c.buffer.Reset(io.NewSectionReader(file, int64(e.offset), maxFileBytes))
		}
		at = e.end()
		err := passBody(w, c.buffer, e.span)
		if err == nil {
			continue
		}
		if sink, ok := errors.AsType[*sinkError](err); ok {
			return sink.error
		}
		if stop := c.onDamage(&DamageError{File: path, Offset: int64(e.offset), Err: err}); stop != nil || !errors.Is(err, errChecksum) {
			return stop
		}
	}
	return nil
}
