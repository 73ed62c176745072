package store

import (
	"context"
	"slices"

	"golang.org/x/time/rate"
)

// scrubBytesPerSecond leaves most of any disk to the broker.
const scrubBytesPerSecond = 64 << 20

// Scrub reads every body that is live when it begins, while the store runs. It
// returns the first DamageError, or nil if all are as they were written.
func (e *engine) Scrub(ctx context.Context) error { return e.scrub(ctx, scrubBytesPerSecond) }

func (e *engine) scrub(ctx context.Context, bytesPerSecond rate.Limit) error {
	// Bodies are found through the checkpoint.
	if err := e.onMaintainer((*maintainer).checkpoint); err != nil {
		return err
	}
	bodies := newBodyChecker(e.dir)
	pace := &pacer{ctx: ctx, limiter: rate.NewLimiter(bytesPerSecond, 4*copyBufferBytes)}
	// Bodies only move to the newest copy segment. So those come last, and
	// are looked for again until there is no newer one.
	for _, id := range e.index.liveSegments(false, 0) {
		if err := e.scrubSegment(id, bodies, pace); err != nil {
			return err
		}
	}
	for last := segmentID(0); ; {
		// This also waits for a copying forward that is under way.
		if err := e.onMaintainer((*maintainer).checkpoint); err != nil {
			return err
		}
		ids := e.index.liveSegments(true, last)
		if len(ids) == 0 {
			return ctx.Err()
		}
		for _, last = range ids {
			if err := e.scrubSegment(last, bodies, pace); err != nil {
				return err
			}
		}
	}
}

func (x *index) liveSegments(isCopy bool, after segmentID) (ids []segmentID) {
	x.mu.Lock()
	defer x.unlock()
	for id, s := range x.segments {
		if s.refs > 0 && s.isCopy == isCopy && id > after {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (e *engine) scrubSegment(id segmentID, bodies *bodyChecker, pace *pacer) error {
	x := e.index
	var (
		pinned *segment
		isCopy bool
	)
	err := x.locked(func() error {
		if s := x.segments[id]; s != nil && s.refs > 0 {
			s.readers++
			pinned, isCopy = s, s.isCopy
		}
		return pace.ctx.Err()
	})
	if pinned == nil {
		return err
	}
	defer x.unpin([]*segment{pinned})
	var live liveBodies
	if err == nil {
		live, err = x.db.liveBodies(id, isCopy)
	}
	if err == nil {
		err = bodies.pass(pace, live)
	}
	// Once the store has closed, its files prove nothing.
	return x.locked(func() error { return err })
}

// pacer discards what is written to it, at a limited rate.
type pacer struct {
	ctx     context.Context
	limiter *rate.Limiter
	owed    int
}

func (p *pacer) Write(b []byte) (int, error) {
	if p.owed += len(b); p.owed < copyBufferBytes {
		return len(b), nil
	}
	owed := p.owed
	p.owed = 0
	return len(b), p.limiter.WaitN(p.ctx, owed)
}
