package store

import "time"

// segmentID numbers journal and copy segments together, from 1.
type segmentID uint32

// segment is the account of one file that holds bodies.
type segment struct {
	id        segmentID
	isCopy    bool
	sizeBytes int64

	refs int64 // Live entries that point here.
	// leastLiveBytes is a lower bound: a body counts once, but is subtracted for
	// each entry that lets go of it. That is exact unless bodies are shared, and
	// needs no count per body. Copying forward measures before it acts.
	leastLiveBytes int64
	changed        epoch // 0 if the segment is not in changedSegments.

	readers int // Reads under way, which keep the file from being recycled.
	// copied is when entries last left by copying forward. The journal does not
	// record that, so the file stays until the checkpoint does.
	copied epoch

	// When the segment was found sparse, and its refs then.
	sparseSince time.Time
	sparseRefs  int64
}

// segment returns a segment's account, opening one if need be.
func (x *index) segment(id segmentID) *segment {
	if x.lastSegment == nil || x.lastSegment.id != id {
		if x.lastSegment = x.segments[id]; x.lastSegment == nil {
			x.lastSegment = &segment{id: id}
			x.segments[id] = x.lastSegment
		}
	}
	return x.lastSegment
}

func (x *index) changeSegment(id segmentID) *segment {
	s := x.segment(id)
	if s.changed == 0 {
		x.changedSegments = append(x.changedSegments, s)
	}
	s.changed = x.epoch
	return s
}

// retain counts an entry in its segment, and its body too if it is the first.
func (x *index) retain(e *entry, first bool) {
	s := x.changeSegment(e.segment)
	s.refs++
	if first {
		s.leastLiveBytes += int64(e.span)
	}
}

func (x *index) release(e *entry) {
	s := x.changeSegment(e.segment)
	s.refs--
	s.leastLiveBytes -= int64(e.span)
}
