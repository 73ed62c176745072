package store

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/weftmq/weft/internal/store/vfs"
)

const (
	// A segment is sparse below this live share, or the second when space is short.
	sparsePercent      = 25
	sparsePercentShort = 70
	// slackPercent more is still copied once measured, so that a segment near the
	// line is not measured again and again.
	slackPercent = 5
	// stillIntervals is how long a sparse segment may wait for its consumers. If
	// they take an eighth of it meanwhile, it waits again.
	stillIntervals = 2
	// unreadableIntervals pass before a segment that could not be read is tried again.
	unreadableIntervals = 60
	// minGainDivisor: to win less than a segment divided by this is not worth it.
	minGainDivisor = 64

	maxSourcesPerRound = 16
	// relocateStepPages stored pages are changed between two checkpoints.
	relocateStepPages = 2048
)

// copyFile is the copy segment that is being filled. It holds bodies and their
// checksums with no framing: only the checkpoint points into it.
type copyFile struct {
	id        segmentID // 0 if there is none.
	file      vfs.File
	sizeBytes int64
}

func (c *copyFile) close() {
	if c.file != nil {
		_ = c.file.Close() // All that anything points to is synced.
	}
	*c = copyFile{}
}

// source is a sparse segment and the bodies that were live at the checkpoint.
// The segment was complete by then, so no other body in it can be live now.
type source struct {
	segment *segment
	places  []place  // Sorted, each once however many entries share it.
	targets []uint32 // The offset of each place's copy.
	counted []bool   // Whether the copy segment counts it as live yet.

	unreadable bool
}

// copyForward empties some sparse segments, and reports whether to go on at once.
func (m *maintainer) copyForward() (more bool) {
	percent := int64(sparsePercent)
	if m.short() {
		percent = sparsePercentShort
	}
	candidates := m.findSparse(percent)
	if len(candidates) == 0 || m.checkpoint() != nil {
		return false
	}
	sources, err := m.measure(candidates, percent+slackPercent)
	if err == nil && len(sources) > 0 {
		if err = m.spares.withRoom(func() error { return m.copyBodies(sources) }); err == nil {
			err = m.relocate(sources)
		}
	}
	if err != nil {
		m.options.Logger.Warn("store could not copy live messages forward", "reason", err)
		for _, s := range candidates {
			s.sparseSince = time.Time{}
		}
		// A segment that cannot be read must not keep the others from being copied.
		for _, s := range sources {
			if s.unreadable {
				s.segment.sparseSince = time.Now().Add(unreadableIntervals * m.options.MaintenanceInterval)
			}
		}
	}
	return err == nil
}

// findSparse returns the oldest segments that look sparse and are not draining.
func (m *maintainer) findSparse(percent int64) (found []*segment) {
	x, now := m.index, time.Now()
	x.mu.Lock()
	defer x.unlock()
	for _, s := range x.segments {
		switch {
		case s.refs == 0 || !m.settled(s) || !m.worthCopying(s, max(s.leastLiveBytes, 0), percent):
			s.sparseSince = time.Time{}
		case s.sparseSince.IsZero() || s.refs < s.sparseRefs-s.sparseRefs/8:
			s.sparseSince, s.sparseRefs = now, s.refs
		case now.Sub(s.sparseSince) >= stillIntervals*m.options.MaintenanceInterval:
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(a, b *segment) int { return cmp.Compare(a.id, b.id) })
	return found[:min(len(found), maxSourcesPerRound)]
}

func (m *maintainer) worthCopying(s *segment, liveBytes, percent int64) bool {
	return liveBytes*100 < s.sizeBytes*percent && s.sizeBytes-liveBytes >= m.options.SegmentBytes/minGainDivisor
}

// measure finds the live bodies of candidates, and returns those that are sparse
// indeed, as far as their bodies fit into the room that one spare can give.
func (m *maintainer) measure(candidates []*segment, percent int64) (sources []*source, err error) {
	x := m.index
	var totalBytes int64
	for _, s := range candidates {
		places, leastThen, err := x.db.livePlaces(s)
		if err != nil {
			return nil, err
		}
		var liveBytes int64
		for _, p := range places {
			liveBytes += int64(p.span)
		}
		x.mu.Lock()
		x.changeSegment(s.id).leastLiveBytes += liveBytes - leastThen
		worth := m.worthCopying(s, liveBytes, percent)
		x.unlock()
		if !worth || len(places) == 0 {
			s.sparseSince = time.Time{}
			continue
		}
		if totalBytes += liveBytes; totalBytes > m.options.SegmentBytes/2 && len(sources) > 0 {
			break
		}
		sources = append(sources, &source{segment: s, places: places, counted: make([]bool, len(places))})
	}
	return sources, nil
}

// livePlaces returns the bodies that the checkpoint holds in a segment, and the
// segment's leastLiveBytes as of the checkpoint.
func (db *database) livePlaces(s *segment) (places []place, leastLiveBytes int64, err error) {
	found := map[uint32]place{}
	err = db.view(func(tx *bolt.Tx) error {
		account := decoder{data: tx.Bucket(bucketSegments).Get(s.id.key())}
		_, leastLiveBytes = account.varint(), account.varint()
		var p page
		pages, uses, prefix := tx.Bucket(bucketPages), tx.Bucket(bucketUses).Cursor(), s.id.key()
		for use, _ := uses.Seek(prefix); bytes.HasPrefix(use, prefix); use, _ = uses.Next() {
			key := use[len(prefix):]
			if err := db.decodePage(tx, key, pages.Get(key), &p); err != nil {
				return err
			}
			for _, e := range p.entries {
				if e.segment == s.id {
					found[e.offset] = place{segment: s.id, isCopy: s.isCopy, offset: e.offset, span: e.span}
				}
			}
		}
		return nil
	})
	places = slices.SortedFunc(maps.Values(found), func(a, b place) int { return cmp.Compare(a.offset, b.offset) })
	return places, leastLiveBytes, err
}

// copyBodies appends the sources' bodies to the copy segment and syncs it. It
// does not verify them: a damaged body stays damaged, and Read reports it.
func (m *maintainer) copyBodies(sources []*source) (err error) {
	c := &m.copies
	if c.sizeBytes >= m.options.SegmentBytes || slices.ContainsFunc(sources, func(s *source) bool { return s.segment.id == c.id }) {
		c.close()
	}
	isNew := c.file == nil
	if isNew {
		id := segmentID(m.lastSegment.Add(1))
		if c.file, err = m.dir.fs.Create(m.dir.segmentPath(id, true)); err != nil {
			return err
		}
		c.id = id
	}
	end, err := m.writeCopies(sources)
	if err == nil {
		err = c.file.Sync()
	}
	if err == nil && isNew {
		err = m.dir.fs.SyncDir(m.dir.journal())
	}
	if err == nil {
		m.counters.copiedBytes.Add(uint64(end - c.sizeBytes))
		c.sizeBytes = end
	} else {
		defer c.close()
		err = errors.Join(err, c.file.Truncate(c.sizeBytes))
	}
	// Even a failed file gets an account, by which it is deleted.
	m.index.mu.Lock()
	defer m.index.unlock()
	account := m.index.segment(c.id)
	account.isCopy, account.sizeBytes = true, c.sizeBytes
	return err
}

func (m *maintainer) writeCopies(sources []*source) (end int64, err error) {
	end = m.copies.sizeBytes
	var (
		buffer   []byte
		writeErr error
	)
	flush := func() error {
		_, writeErr = m.copies.file.WriteAt(buffer, end)
		end, buffer = end+int64(len(buffer)), buffer[:0]
		return writeErr
	}
	for _, s := range sources {
		s.targets = s.targets[:0]
		err := m.dir.readBodies(s.places, func(stored []byte, _ bool) error {
			s.targets = append(s.targets, uint32(end)+uint32(len(buffer)))
			if buffer = append(buffer, stored...); len(buffer) >= writeBufferBytes {
				return flush()
			}
			return nil
		})
		if err != nil {
			s.unreadable = writeErr == nil
			return 0, err
		}
	}
	err = flush()
	return end, err
}

// relocate points the sources' entries at their copies, and checkpoints that.
func (m *maintainer) relocate(sources []*source) error {
	x := m.index
	for more := true; more; {
		err := x.locked(func() (err error) {
			more, err = x.relocateStep(sources, m.copies.id)
			return err
		})
		if err == nil {
			err = m.checkpoint()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// relocateStep covers every changed page, since entries may have moved there,
// and some of the stored pages that use a source.
func (x *index) relocateStep(sources []*source, target segmentID) (more bool, err error) {
	for _, l := range x.changedLists {
		for _, p := range l.pages {
			x.relocatePage(l, p, sources, target)
		}
	}
	uses, err := x.cursor(bucketUses)
	if err != nil {
		return false, err
	}
	loaded := 0
	for _, s := range sources {
		prefix := s.segment.id.key()
		for use, _ := uses.Seek(prefix); bytes.HasPrefix(use, prefix); use, _ = uses.Next() {
			key := decodePageKey(use[len(prefix):])
			l := x.list(key.list)
			if l == nil {
				continue
			}
			p, err := x.findPage(l, key.number, key.number)
			if err != nil {
				return false, err
			}
			if p == &x.scratch && x.relocatePage(l, p, sources, target) {
				if loaded++; loaded == relocateStepPages {
					return true, nil
				}
			}
		}
	}
	return false, nil
}

func (x *index) relocatePage(l *list, p *page, sources []*source, target segmentID) (changed bool) {
	for i := range p.entries {
		e := &p.entries[i]
		from := slices.IndexFunc(sources, func(s *source) bool { return s.segment.id == e.segment })
		if from < 0 {
			continue
		}
		s := sources[from]
		at, found := slices.BinarySearchFunc(s.places, e.offset, func(p place, offset uint32) int { return cmp.Compare(p.offset, offset) })
		if !found {
			continue // Only if bucketUses is damaged. The segment then stays.
		}
		x.release(e)
		e.segment, e.offset = target, s.targets[at]
		x.retain(e, !s.counted[at])
		s.counted[at], s.segment.copied, changed = true, x.epoch, true
	}
	if changed {
		x.keep(l, p)
	}
	return changed
}
