package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync"

	"github.com/weftmq/weft/internal/store/vfs"
)

const (
	// readRunBytes is the most that one read fetches for neighbouring bodies.
	readRunBytes = 256 << 10
	// readGapBytes between two bodies cost less to copy than a second call does.
	readGapBytes = 4 << 10
)

var readBuffers = sync.Pool{New: func() any { return new([readRunBytes]byte) }}

// Entry is an element of a list.
type Entry struct {
	Seq, Tag uint64
	Weight   uint32
	Body     []byte // The caller's own; it shares memory with nothing.
}

// ListInfo is a list's totals.
type ListInfo struct {
	Count, Weight int64
	Next          uint64 // The number that the next entry will get.
}

// List returns a list's totals and whether it exists, in constant time.
func (s *Store) List(id ListID) (ListInfo, bool) {
	x := s.index
	x.mu.Lock()
	defer x.unlock()
	l := x.list(id)
	if l == nil {
		return ListInfo{}, false
	}
	return ListInfo{Count: l.count, Weight: l.weight, Next: l.next}, true
}

// Index returns up to maxCount entries of a list from first on, without bodies.
// A list that does not exist has none.
func (s *Store) Index(list ListID, first uint64, maxCount int) (entries []Entry, err error) {
	err = s.locked(func() error {
		return s.index.eachEntry(list, first, math.MaxUint64, func(seq uint64, e *entry) bool {
			entries = append(entries, Entry{Seq: seq, Tag: e.tag, Weight: e.weight})
			return len(entries) < maxCount
		})
	})
	return entries, err
}

// Read returns a list's entries from first to last inclusive, in order: up to
// maxCount of them with up to maxBytes of bodies, but at least one if there is
// one. It stops before a body that it cannot read. If that is the first, it
// returns the error, which is a DamageError if the body is not what was written.
// It never waits for a sync or a checkpoint.
func (s *Store) Read(list ListID, first, last uint64, maxCount, maxBytes int) ([]Entry, error) {
	var (
		x       = s.index
		entries []Entry
		places  []place
		pinned  []*segment
	)
	err := s.locked(func() error {
		if l := x.list(list); l != nil && first <= last {
			expected := min(uint64(l.count), uint64(max(maxCount, 1)), last-first, 1023) + 1
			entries, places = make([]Entry, 0, expected), make([]place, 0, expected)
		}
		return x.eachEntry(list, first, last, func(seq uint64, e *entry) bool {
			size := int(e.span - checksumBytes)
			if size > maxBytes && len(entries) > 0 {
				return false
			}
			maxBytes -= size
			seg := x.segment(e.segment)
			if len(pinned) == 0 || pinned[len(pinned)-1] != seg {
				seg.readers++
				pinned = append(pinned, seg)
			}
			entries = append(entries, Entry{Seq: seq, Tag: e.tag, Weight: e.weight})
			places = append(places, place{segment: e.segment, isCopy: seg.isCopy, offset: e.offset, span: e.span})
			return len(entries) < maxCount
		})
	})
	if len(pinned) == 0 {
		return nil, err
	}
	defer x.unpin(pinned)
	read := 0
	err = s.dir.readBodies(places, func(stored []byte, shared bool) error {
		body := stored[checksumBytes:]
		if le.Uint32(stored) != checksum(body) {
			return s.dir.damageAt(places[read], errChecksum)
		}
		if shared {
			body = bytes.Clone(body)
		}
		entries[read].Body = body
		read++
		return nil
	})
	if read == 0 {
		return nil, s.reign.readFailed(fmt.Errorf("entry %d of list %d: %w", entries[0].Seq, list, err))
	}
	return entries[:read], nil
}

func (x *index) unpin(segments []*segment) {
	x.mu.Lock()
	defer x.unlock()
	for _, seg := range segments {
		seg.readers--
	}
}

// eachEntry calls f for a list's live entries from first to last, until f returns false.
func (x *index) eachEntry(id ListID, first, last uint64, f func(seq uint64, e *entry) bool) error {
	l := x.list(id)
	if l == nil {
		return nil
	}
	return x.eachPage(l, first, last, func(p *page) bool {
		slots, seq := p.between(first, last)
		for i := range slots {
			if slots[i].live() && !f(seq+uint64(i), &slots[i]) {
				return false
			}
		}
		return true
	})
}

// place is where a body lies, with its checksum.
type place struct {
	segment      segmentID
	offset, span uint32
	isCopy       bool
}

func (d directory) damageAt(p place, err error) error {
	return &DamageError{File: d.segmentPath(p.segment, p.isCopy), Offset: int64(p.offset), Err: err}
}

// readBodies calls f with the bytes at each place, in order. If they are shared,
// they are valid only during the call. Files are opened for the occasion, so
// that a long backlog holds no descriptors.
func (d directory) readBodies(places []place, f func(stored []byte, shared bool) error) error {
	buffer := readBuffers.Get().(*[readRunBytes]byte)
	defer readBuffers.Put(buffer)
	for len(places) > 0 {
		n := 1
		for n < len(places) && places[n].segment == places[0].segment {
			n++
		}
		file, err := d.fs.Open(d.segmentPath(places[0].segment, places[0].isCopy))
		if errors.Is(err, fs.ErrNotExist) {
			return d.damageAt(places[0], fs.ErrNotExist)
		}
		if err != nil {
			return err
		}
		if err := errors.Join(d.readRuns(file, places[:n], buffer[:], f), file.Close()); err != nil {
			return err
		}
		places = places[n:]
	}
	return nil
}

// readRuns reads places of one file, with one call for each run of neighbours.
func (d directory) readRuns(file vfs.File, places []place, buffer []byte, f func([]byte, bool) error) error {
	for len(places) > 0 {
		start, end, n := places[0].offset, places[0].offset+places[0].span, 1
		for ; n < len(places); n++ {
			p := places[n]
			if p.offset < start || p.offset > end+readGapBytes || max(end, p.offset+p.span)-start > readRunBytes {
				break
			}
			end = max(end, p.offset+p.span)
		}
		run, shared := buffer, n > 1
		if !shared {
			run = make([]byte, end-start)
		}
		got, err := file.ReadAt(run[:end-start], int64(start))
		for _, p := range places[:n] {
			from, to := p.offset-start, p.offset-start+p.span
			if int(to) > got {
				if errors.Is(err, io.EOF) {
					return d.damageAt(p, io.ErrUnexpectedEOF)
				}
				return err
			}
			if err := f(run[from:to], shared); err != nil {
				return err
			}
		}
		places = places[n:]
	}
	return nil
}
