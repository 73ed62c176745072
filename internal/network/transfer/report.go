package transfer

import (
	"time"

	"github.com/weftmq/weft/internal/binenc"
)

// LaneReport is the state of a lane at its source.
type LaneReport struct {
	Target   Peer
	Carrying int       // Messages that have left the queue, and are not acknowledged.
	InDoubt  int       // Those of them that the target may have.
	Since    time.Time // When it was last open, unless it is.
	Refusal  string    // Why the target or a hop keeps refusing it.
}

// Lanes reports on the lanes of a source.
func (e *Engine) Lanes(id SourceID) (all []LaneReport) {
	s := e.sources[id]
	if s == nil {
		return nil
	}
	for _, l := range s.lanes.Values() {
		r := LaneReport{Target: l.Target, Carrying: len(l.entries), Refusal: l.refusal}
		if l.state != open {
			r.InDoubt, r.Since = l.indexOf(l.doubt), l.stalledAt
		}
		all = append(all, r)
	}
	return all
}

// InDoubtTimeout returns that of the options.
func (e *Engine) InDoubtTimeout() time.Duration { return e.opts.InDoubtTimeout }

// Carried returns about how many messages a frame holds, without reading them. A
// number that is skipped counts too, and a frame in pieces counts as one message.
func Carried(frame []byte) uint64 {
	if len(frame) <= headBytes {
		return 0
	}
	switch body := frame[headBytes:]; kind(frame[0]) {
	case kindData:
		r := binenc.NewReader(body)
		r.Uvarint()
		return min(r.Uvarint(), uint64(len(body)))
	case kindPiece:
		return uint64(min(body[0], 1))
	}
	return 0
}
