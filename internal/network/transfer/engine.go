package transfer

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/weftmq/weft/internal/network/ordered"
)

// Options configures an Engine.
type Options struct {
	Broker Broker
	Paths  Paths
	Logger *slog.Logger
	Random func() uint64
	Now    time.Time

	// InDoubtTimeout is how long unacknowledged messages wait for a target that
	// vanished before they may go elsewhere. Negative means for ever.
	InDoubtTimeout time.Duration
}

// Stats counts an engine's work and state.
type Stats struct {
	Sent     uint64 // Messages that targets acknowledged.
	Received uint64 // Messages committed here.
	InDoubt  int    // Messages sent to a target that has not answered since.
	Outbound int    // Lanes that start here.
	Inbound  int    // Lanes that end here.
}

// Engine runs all the lanes that start or end at one broker.
type Engine struct {
	opts    Options
	broker  Broker
	paths   Paths
	now     time.Time
	life    uint64
	token   uint64 // The latest one. Tokens grow within a life.
	short   bool
	stats   Stats
	frame   []byte   // Scratch space for encoding.
	parcels []Parcel // Scratch space for the next batch.

	sources  map[SourceID]*source
	outbound ordered.Map[LaneID, *outbound]
	waiting  ordered.Set[*outbound] // Have a deadline.
	busy     int                    // Open lanes with messages in flight.

	inbound ordered.Map[Origin, *inbound]
	sinks   ordered.Map[place, *sink]
	orphans ordered.Set[*inbound] // Have no live route to their source.
	parked  ordered.Set[*inbound] // Wait for news.
	warm    ordered.Set[*sink]    // Have credit that may need to shrink.

	dueOutbound ordered.Set[*outbound]
	dueInbound  ordered.Set[*inbound]
	dueSinks    ordered.Set[*sink]
}

// New returns an engine with no lanes.
func New(opts Options) *Engine {
	return &Engine{
		opts: opts, broker: opts.Broker, paths: opts.Paths, now: opts.Now,
		life: opts.Random(), token: opts.Random() >> 1,
		sources: map[SourceID]*source{},
	}
}

// Receive takes a frame that came from a peer. The route leads back to it, and d
// is what the hops checked. The frame must not change until Flush has returned.
func (e *Engine) Receive(from Peer, back Route, d Destination, frame []byte) error {
	h, body, err := decodeHead(frame)
	if err != nil {
		return err
	}
	origin := Origin{from, h.lane}
	if h.kind == kindData || h.kind == kindPiece {
		return e.receiveData(origin, d, h, body)
	}
	c, err := decodeControl(body)
	if err != nil {
		return fmt.Errorf("control frame: %w", err)
	}
	switch h.kind {
	case kindOpen:
		return e.receiveOpen(origin, back, d, h.token, c)
	case kindClose:
		if l := e.inbound.Get(origin); l != nil {
			l.close()
		}
	default:
		if l := e.outbound.Get(h.lane); l == nil {
			e.sendControl(back, Destination{}, head{kindClose, h.lane, 0}, control{})
		} else if l.Target == from {
			l.receive(h, c)
		}
	}
	return nil
}

// Blocked reports that a hop would not pass a frame. Only its start is needed.
func (e *Engine) Blocked(frame []byte, reason string) {
	h, _, err := decodeHead(frame)
	if l := e.outbound.Get(h.lane); err == nil && l != nil && l.token == h.token && l.state != shut {
		l.refuse(reason)
	}
}

// RoutesChanged reports that links came or went.
func (e *Engine) RoutesChanged() {
	for _, l := range e.outbound.Values() {
		l.checkRoute()
	}
	for _, l := range e.inbound.Values() {
		l.checkRoute()
	}
	e.NewsCame()
}

// NewsCame reports that Paths.Heard may have changed.
func (e *Engine) NewsCame() {
	for _, l := range e.parked.Drain() {
		e.dueInbound.Add(l)
	}
}

// Forget gives up on a peer for good. Its messages in doubt go back to their
// queues, flagged as redelivered.
func (e *Engine) Forget(peer Peer) {
	for _, l := range e.outbound.Values() {
		if l.Target == peer {
			l.abandoned = true
			e.dueOutbound.Add(l)
		}
	}
	for _, l := range e.inbound.Values() {
		if l.origin.Peer == peer {
			l.close()
		}
	}
}

// Tick moves the engine's clock.
func (e *Engine) Tick(now time.Time) {
	e.now = now
	for _, l := range e.waiting.Drain() {
		e.dueOutbound.Add(l)
	}
	for _, l := range e.orphans.Keys() {
		l.probe()
	}
	e.NewsCame()
	if short := e.broker.Short(); short != e.short {
		e.short = short
		for _, s := range e.sinks.Values() {
			e.warm.Add(s)
		}
	}
	for _, s := range e.warm.Drain() {
		s.tick()
	}
}

// Flush does all the work that the inputs since the last Flush call for.
func (e *Engine) Flush() {
	for e.dueInbound.Len()+e.dueSinks.Len()+e.dueOutbound.Len() > 0 {
		for _, l := range e.dueInbound.Drain() {
			l.step()
		}
		for _, s := range e.dueSinks.Drain() {
			s.step()
		}
		for _, l := range e.dueOutbound.Drain() {
			l.step()
		}
	}
}

// Stats returns the engine's counters. Call it after Flush.
func (e *Engine) Stats() Stats {
	s := e.stats
	s.Outbound, s.Inbound = e.outbound.Len(), e.inbound.Len()
	for _, l := range e.waiting.Keys() {
		if l.state != open {
			s.InDoubt += l.indexOf(l.doubt)
		}
	}
	return s
}

func (e *Engine) sendControl(r Route, d Destination, h head, c control) {
	e.frame = c.appendTo(h.appendTo(e.frame[:0]))
	e.paths.Send(r, d, e.frame)
}
