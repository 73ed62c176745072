package transfer

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

var toQueue = Destination{Way: Push, VHost: "/", Name: "q"}

// text is a message. One that starts with "ask" wants a reply.
type text string

func (m text) Size() int                  { return len(m) }
func (m text) AppendTo(dst []byte) []byte { return append(dst, m...) }

func (m text) Group() string { return "" }

func (m text) ReplyTo() string {
	if strings.HasPrefix(string(m), "ask") {
		return "replies"
	}
	return ""
}

// rig is a few engines whose frames and commits wait until the test runs them.
type rig struct {
	now     time.Time
	ends    map[Peer]*end
	pending []func()
	frames  int
}

// end is one engine's broker, with one queue, and its view of the network. A route
// is the sender's number and the receiver's, and then anything.
type end struct {
	*Engine
	rig  *rig
	self Peer

	queue   []Entry
	room    Room
	routes  map[Peer]Route
	heard   bool
	gone    bool     // Its queue is.
	failure error    // Of each commit that accepts messages.
	mute    bool     // Its frames go to held instead.
	held    []func() // Each delivers one frame.
	inbox   []Parcel
	largest int
}

func newRig(peers int, timeout time.Duration) *rig {
	r := &rig{now: time.Unix(1, 0), ends: map[Peer]*end{}}
	for self := Peer(1); self <= Peer(peers); self++ {
		e := &end{rig: r, self: self, routes: map[Peer]Route{}, room: Room{Space: math.MaxInt32}, heard: true}
		for to := Peer(1); to <= Peer(peers); to++ {
			e.routes[to] = Route([]byte{byte(self), byte(to)})
		}
		e.Engine = New(Options{
			Broker: e, Paths: e, Logger: slog.New(slog.DiscardHandler),
			Random: rand.New(rand.NewPCG(uint64(self), 0)).Uint64, Now: r.now, InDoubtTimeout: timeout,
		})
		r.ends[self] = e
	}
	return r
}

func (r *rig) run() {
	for more := true; more; more = len(r.pending) > 0 {
		tasks := r.pending
		r.pending = nil
		for _, task := range tasks {
			task()
		}
		for self := Peer(1); self <= Peer(len(r.ends)); self++ {
			r.ends[self].Flush()
		}
	}
}

func (r *rig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	for _, e := range r.ends {
		e.Tick(r.now)
	}
	r.run()
}

func (r *rig) later(done func(error)) { r.pending = append(r.pending, func() { done(nil) }) }

func (e *end) publish(bodies ...string) {
	for _, body := range bodies {
		e.queue = append(e.queue, Entry{Message: text(body), Stored: true})
	}
	for _, id := range e.outbound.Keys() {
		e.Filled(id)
	}
	e.rig.run()
}

// received lists what has come, with a star after each redelivery.
func (e *end) received() string {
	var bodies []string
	for _, p := range e.inbox {
		if bodies = append(bodies, string(p.Encoded)); p.Redelivered {
			bodies[len(bodies)-1] += "*"
		}
	}
	return strings.Join(bodies, " ")
}

func (e *end) Route(to Peer, _ Destination) (Route, bool) { return e.RouteBack(to) }
func (e *end) RouteBack(to Peer) (Route, bool)            { return e.routes[to], e.routes[to] != "" }
func (e *end) Alive(r Route) bool                         { return r != "" && e.routes[Peer(r[1])] != "" }
func (e *end) NewsOf(string, string) (News, bool)         { return News{e.self, 1}, true }
func (e *end) Heard(News) bool                            { return e.heard }
func (e *end) NewHold(Lane) Hold                          { return &fakeHold{end: e} }
func (e *end) NewInlet(Origin) Inlet                      { return fakeInlet{e} }
func (e *end) HasConsumers(SourceID) bool                 { return false }
func (e *end) Room(Destination) (Room, bool)              { return e.room, !e.gone }
func (e *end) WatchRoom(Destination)                      {}
func (e *end) Short() bool                                { return false }

func (e *end) Send(route Route, d Destination, frame []byte) {
	frame, e.largest = slices.Clone(frame), max(e.largest, len(frame))
	e.rig.frames++
	deliver := func() {
		if to := e.rig.ends[Peer(route[1])]; to != nil {
			if err := to.Receive(e.self, route[1:2]+route[:1], d, frame); err != nil {
				panic(err)
			}
		}
	}
	if e.mute {
		e.held = append(e.held, deliver)
	} else {
		e.rig.pending = append(e.rig.pending, deliver)
	}
}

type fakeHold struct {
	*end
	credit       Credit
	count, bytes uint64
}

func (h *fakeHold) Grant(c Credit)                               { h.credit = c }
func (h *fakeHold) Shut()                                        { h.count, h.bytes = 0, 0 }
func (h *fakeHold) HandOver(_ []Entry, _ bool, done func(error)) { h.rig.later(done) }
func (h *fakeHold) Release(uint64)                               {}
func (h *fakeHold) Drop(done func(error))                        { h.rig.later(done) }

func (h *fakeHold) Take() (taken []Entry) {
	for len(h.queue) > 0 && h.count < h.credit.Limit && h.bytes < h.credit.LimitBytes {
		h.count++
		h.bytes += uint64(h.queue[0].Message.Size())
		taken, h.queue = append(taken, h.queue[0]), h.queue[1:]
	}
	return taken
}

func (h *fakeHold) TakeBack(entries []Entry, done func(error)) {
	h.queue = append(h.queue, entries...)
	h.rig.later(func(err error) {
		done(err)
		for _, id := range h.outbound.Keys() {
			h.Filled(id)
		}
	})
}

func (*fakeHold) Groups(func(string)) {}

type fakeInlet struct{ *end }

func (in fakeInlet) Forget() {}

func (in fakeInlet) Accept(_ Destination, parcels []Parcel, _ uint64, done func(error)) {
	if err := in.failure; err != nil {
		in.rig.later(func(error) { done(err) })
		return
	}
	for _, p := range parcels {
		p.Encoded = slices.Clone(p.Encoded)
		in.inbox = append(in.inbox, p)
	}
	in.room.Ready += len(parcels)
	in.rig.later(done)
}
