package amqp10

import (
	"sync"
	"sync/atomic"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// window is each session's, in frames, both ways. Link credit does the limiting.
const window = 1 << 20

// session is one session. It answers on the client's channel, and a link on the client's handle.
type session struct {
	conn    *conn
	channel uint16
	broker  *broker.Session // Nil once we have sent end, until the client answers.
	links   map[uint32]*link
	recent  *link
	handles uint32               // Every handle that has been attached is below it.
	stalled map[*outlet]struct{} // They go on when there is room.
	taken   []delivered          // Scratch.

	nextIncoming atomic.Uint32
	told         uint32      // nextIncoming when the window was last renewed.
	shut         atomic.Bool // The client's window takes no more.

	mu           sync.Mutex // Also guards what each outlet has sent.
	nextOutgoing uint32     // Counts frames.
	peerWindow   uint32
	nextDelivery uint64
	backlog      []outgoing
	unsettled    unsettled
	answers      answers
	sentSettled  []uint64 // Tags that the broker has yet to hear of.
	head         []byte   // Scratch.
}

func (c *conn) begin(f *wire.Frame) error {
	var begin wire.Begin
	switch err := begin.Parse(f.Fields); {
	case err != nil:
		return err
	case f.Channel >= MaxSessions:
		return fail(wire.FramingError, "channel %d is above the limit of %d", f.Channel, MaxSessions-1)
	case begin.Answers || c.sessions[f.Channel] != nil:
		return fail(wire.IllegalState, "the begin on channel %d answers no other, or the channel is in use", f.Channel)
	}
	s := &session{conn: c, channel: f.Channel, links: map[uint32]*link{}, peerWindow: begin.IncomingWindow, told: begin.NextOutgoing}
	s.nextIncoming.Store(begin.NextOutgoing)
	s.shut.Store(s.peerWindow == 0)
	var err error
	if s.broker, err = c.client.OpenChannel(int(f.Channel), (*handler)(s)); err != nil {
		return err
	}
	c.sessions[f.Channel] = s
	reply := wire.Begin{Answers: true, RemoteChannel: uint32(f.Channel), IncomingWindow: window, OutgoingWindow: window, HandleMax: MaxLinks - 1}
	c.send(s.channel, reply.Compose())
	return s.broker.SelectConfirms()
}

func (s *session) serveFrame(f *wire.Frame) error {
	switch {
	case f.Code == wire.CodeEnd:
		s.releaseUnseen()
		s.end(nil)
		delete(s.conn.sessions, s.channel)
		s.conn.recent = nil
		return nil
	case s.broker == nil:
		return nil
	case f.Code == wire.CodeTransfer:
		return s.transfer(f)
	case f.Code == wire.CodeDisposition:
		return s.disposition(f.Fields)
	case f.Code == wire.CodeFlow:
		return s.flow(f.Fields)
	case f.Code == wire.CodeAttach:
		return s.attach(f.Fields)
	}
	return s.detach(f.Fields)
}

// end closes the session on our side, unless that has been done.
func (s *session) end(fault *wire.Error) {
	if s.broker == nil {
		return
	}
	s.acknowledgeSent()
	s.conn.catchUp()
	s.broker.Close()
	s.mu.Lock()
	s.backlog, s.unsettled = nil, unsettled{}
	s.mu.Unlock()
	for _, l := range s.links {
		l.stop()
		l.release()
	}
	s.conn.links -= len(s.links)
	if s.broker, s.links, s.recent = nil, nil, nil; fault != nil {
		s.conn.Warn("session ended", "reason", fault.Error())
	}
	s.conn.send(s.channel, wire.Compose(wire.CodeEnd, fault.Field()))
}

// link returns nil, and ends the session, if no link has the handle.
func (s *session) link(handle uint32) *link {
	if s.recent == nil || s.recent.handle != handle {
		if s.recent = s.links[handle]; s.recent == nil {
			s.end(fail(wire.UnattachedHandle, "no link has the handle %d", handle))
		}
	}
	return s.recent
}

func (s *session) flow(fields wire.Value) error {
	var flow wire.Flow
	if err := flow.Parse(fields); err != nil {
		return err
	}
	s.setPeerWindow(flow.NextIncoming, flow.IncomingWindow)
	if !flow.HasHandle {
		if flow.Echo {
			s.sendFlow(wire.Flow{})
		}
	} else if flow.Handle < s.handles && s.links[flow.Handle] == nil {
		return nil // go-amqp may renew a link's credit just after it has sent its detach.
	} else if l := s.link(flow.Handle); l == nil || l.detached {
		return nil
	} else if l.outlet != nil {
		l.outlet.flow(&flow)
	} else {
		l.inlet.flow(&flow)
	}
	return nil
}

// left returns what remains of an allowance that its giver counted from theirs,
// now that we have counted up to ours. Both counts wrap.
func left(theirs, allowance, ours uint32) uint32 {
	return allowance - min(allowance, uint32(max(int32(ours-theirs), 0)))
}

func (s *session) setPeerWindow(next, size uint32) {
	s.mu.Lock()
	was := s.shut.Load()
	s.peerWindow = left(next, size, s.nextOutgoing)
	s.writeBacklog()
	opened := was && !s.shut.Load()
	s.mu.Unlock()
	if !opened {
		return
	}
	for _, l := range s.links {
		if l.outlet != nil {
			l.outlet.markCredited()
		}
	}
	s.resume()
}

// resume goes on with the outlets that waited for room.
func (s *session) resume() {
	stalled := s.stalled
	s.stalled = nil
	for o := range stalled {
		o.markCredited()
	}
}

func (s *session) sendFlow(flow wire.Flow) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writeFlow(flow)
}

// writeFlow fills in the session's part. It runs under the session's lock.
func (s *session) writeFlow(flow wire.Flow) {
	const flowBytes = 64
	flow.NextIncoming, flow.IncomingWindow = s.nextIncoming.Load(), window
	flow.NextOutgoing, flow.OutgoingWindow = s.nextOutgoing, window
	out := s.conn.Out
	out.End(flow.Append(out.Begin(flowBytes), s.channel))
	s.conn.Debt.Add(flowBytes)
}

// dispose writes a disposition. Any goroutine may call it.
func (s *session) dispose(d wire.Disposition) {
	out, size := s.conn.Out, 40+len(d.State)
	out.End(d.Append(out.Begin(size), s.channel))
	s.conn.Debt.Add(size)
}

// handler is a session as the broker sees it. Any goroutine may call it.
type handler session

func (h *handler) Full() bool { return h.shut.Load() || h.conn.Out.FullOrFailed() }

func (h *handler) Flush() { h.conn.Out.Flush() }

func (h *handler) Deliver(consumer *broker.Consumer, d broker.Delivery) {
	consumer.Data.(*outlet).deliver(&d)
}

func (h *handler) Cancelled(consumer *broker.Consumer) {
	o := consumer.Data.(*outlet)
	h.conn.post(func() {
		if o.subscription == nil || !o.subscription.Follows() {
			o.refuse(fail(wire.ResourceDeleted, "queue %q has been deleted", consumer.QueueName()))
		}
	})
}
