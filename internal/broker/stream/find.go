package stream

import (
	"errors"
	"math"

	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/store"
)

// hints is where recent reads ended, so that the next need not search.
type hints struct {
	all  [8]hint
	next int
}

// hint says that the batches before seq lie below offset, and the others do not.
type hint struct {
	offset int64
	seq    uint64
}

func (p *Partition) hint(h hint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, known := range p.hints.all {
		if known == h {
			return
		}
	}
	p.hints.all[p.hints.next] = h
	p.hints.next = (p.hints.next + 1) % len(p.hints.all)
}

// find returns where to start reading for the first batch that ends after offset.
func (p *Partition) find(offset int64) (uint64, error) {
	var below hint
	p.mu.Lock()
	for _, h := range p.hints.all {
		if h.offset <= offset && h.seq > below.seq {
			below = h
		}
	}
	p.mu.Unlock()
	if below.offset == offset {
		return below.seq, nil
	}
	return p.search(p.batches, below.seq, offset)
}

// search returns the number, from low on, before which all of a list's tags are at most offset.
func (p *Partition) search(list store.ListID, low uint64, offset int64) (uint64, error) {
	info, _ := p.store().List(list)
	if info.Count == 0 {
		return info.Next, nil
	}
	for high := info.Next; low < high; {
		middle := low + (high-low)/2
		switch e, err := p.entry(list, middle); {
		case err != nil:
			return 0, err
		case e.Seq != 0 && int64(e.Tag) <= offset:
			low = e.Seq + 1
		default:
			high = middle
		}
	}
	return low, nil
}

// timeTag is a batch's latest timestamp, over a bit that says that no earlier batch has a later one.
type timeTag uint64

func newTimeTag(millis, before int64) timeTag {
	millis = min(millis, math.MaxInt64>>1)
	if millis >= before {
		return timeTag(millis<<1 | 1)
	}
	return timeTag(millis << 1)
}

func (t timeTag) millis() int64 { return int64(t >> 1) }

func (t timeTag) highest() bool { return t&1 != 0 }

const indexStep = 128

// eachIndexed calls f for a list's entries from seq on, without their bodies, while it returns true.
func (p *Partition) eachIndexed(list store.ListID, seq uint64, f func(store.Entry) bool) error {
	for {
		entries, err := p.store().Index(list, seq, indexStep)
		for _, e := range entries {
			if seq = e.Seq + 1; !f(e) {
				return nil
			}
		}
		if err != nil || len(entries) < indexStep {
			return err
		}
	}
}

// skipEarlier returns a number before which every batch is earlier than millis.
func (p *Partition) skipEarlier(millis int64) (low uint64, err error) {
	info, _ := p.store().List(p.times())
	for high := info.Next; low < high; {
		middle := low + (high-low)/2
		entries, err := p.store().Index(p.times(), middle, indexStep)
		if err != nil {
			return 0, err
		}
		for _, e := range entries {
			if tag := timeTag(e.Tag); tag.highest() && tag.millis() < millis {
				low = e.Seq + 1
			}
		}
		if low <= middle {
			high = middle
		}
	}
	return low, nil
}

var errFound = errors.New("found")

// OffsetAt returns the first record that is no earlier than millis, or an offset of -1.
func (p *Partition) OffsetAt(millis int64, committed bool) (offset, timestamp int64, err error) {
	bounds := p.Bounds()
	seq, err := p.skipEarlier(millis)
	if err != nil {
		return -1, -1, err
	}
	offset, timestamp = -1, -1
	var failure error
	err = p.eachIndexed(p.times(), seq, func(e store.Entry) bool {
		if timeTag(e.Tag).millis() >= min(millis, math.MaxInt64>>1) {
			failure = p.visit(e.Seq, func(s store.Entry) bool { return s.Seq == e.Seq }, func(s stored) error {
				return s.Each(func(r *records.Record) error {
					if at := s.offset + int64(r.Delta); r.Timestamp >= millis && at >= bounds.Start && !s.Control() {
						offset, timestamp = at, r.Timestamp
						return errFound
					}
					return nil
				})
			})
		}
		return failure == nil
	})
	if !errors.Is(failure, errFound) || offset >= bounds.Until(committed) {
		offset, timestamp = -1, -1
		if !errors.Is(failure, errFound) {
			err = errors.Join(err, failure)
		}
	}
	return offset, timestamp, err
}

// LastBatch returns the offset at which the last committed batch of records starts, or else the end.
func (p *Partition) LastBatch() (offset int64, err error) {
	bounds := p.Bounds()
	offset = bounds.Stable
	for control := true; control && offset > bounds.Start && err == nil; {
		var seq uint64
		if seq, err = p.find(offset - 1); err != nil {
			break
		}
		var chosen bool
		control = false
		err = p.visit(seq, func(store.Entry) bool { chosen = !chosen; return chosen }, func(s stored) error {
			offset, control = min(offset, s.offset), s.Control() && s.offset < offset
			return nil
		})
	}
	return max(offset, bounds.Start), err
}
