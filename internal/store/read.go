package store

import (
	"bytes"
	"fmt"
	"math"
)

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
	r := reading{list: list}
	err := s.choose(&r, first, last, min(max(maxCount, 1), 1024), func(_ Entry, size int) bool {
		maxBytes -= size
		return len(r.entries) == 0 || maxBytes >= 0 && len(r.entries) < maxCount
	})
	if len(r.pinned) == 0 {
		return nil, err
	}
	read, err := s.fetch(&r, nil, func(e *Entry, shared bool) error {
		if shared {
			e.Body = bytes.Clone(e.Body)
		}
		return nil
	})
	if read == 0 {
		return nil, err
	}
	return r.entries[:read], nil
}

// Visit is Read for a caller that keeps no body. It goes on from first for as long
// as wants, which runs under a lock and sees no bodies, says so. It then calls f for
// each of those entries, whose body is valid only during the call, until f fails.
func (s *Store) Visit(list ListID, first uint64, wants func(Entry) bool, f func(Entry) error) error {
	r := reading{list: list}
	err := s.choose(&r, first, math.MaxUint64, 16, func(e Entry, _ int) bool { return wants(e) })
	if len(r.pinned) == 0 {
		return err
	}
	large := largeBuffers.Get().(*[]byte)
	defer largeBuffers.Put(large)
	var refusal error
	read, err := s.fetch(&r, large, func(e *Entry, _ bool) error {
		refusal = f(*e)
		return refusal
	})
	if read == 0 && refusal == nil {
		return err
	}
	return refusal
}

// reading is the entries of one read, and the segments that it keeps from being recycled.
type reading struct {
	list    ListID
	entries []Entry
	places  []place
	pinned  []*segment
}

func (s *Store) choose(r *reading, first, last uint64, expected int, wants func(e Entry, size int) bool) error {
	x := s.index
	return s.locked(func() error {
		if l := x.list(r.list); l != nil && first <= last {
			room := min(uint64(l.count), uint64(expected), last-first) + 1
			r.entries, r.places = make([]Entry, 0, room), make([]place, 0, room)
		}
		return x.eachEntry(r.list, first, last, func(seq uint64, e *entry) bool {
			chosen := Entry{Seq: seq, Tag: e.tag, Weight: e.weight}
			if !wants(chosen, int(e.span-checksumBytes)) {
				return false
			}
			seg := x.segment(e.segment)
			if len(r.pinned) == 0 || r.pinned[len(r.pinned)-1] != seg {
				seg.readers++
				r.pinned = append(r.pinned, seg)
			}
			r.entries = append(r.entries, chosen)
			r.places = append(r.places, place{segment: e.segment, isCopy: seg.isCopy, offset: e.offset, span: e.span})
			return true
		})
	})
}

// fetch gives f each entry with its checked body, and returns how many f took. If none, it says why.
func (s *Store) fetch(r *reading, large *[]byte, f func(e *Entry, shared bool) error) (read int, err error) {
	defer s.index.unpin(r.pinned)
	err = s.dir.readBodiesInto(r.places, large, func(stored []byte, shared bool) error {
		e := &r.entries[read]
		if e.Body = stored[checksumBytes:]; le.Uint32(stored) != checksum(e.Body) {
			return s.dir.damageAt(r.places[read], errChecksum)
		}
		if err := f(e, shared); err != nil {
			return err
		}
		read++
		return nil
	})
	if read == 0 {
		return 0, s.reign.readFailed(fmt.Errorf("entry %d of list %d: %w", r.entries[0].Seq, r.list, err))
	}
	return read, nil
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
