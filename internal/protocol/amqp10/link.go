package amqp10

import (
	"cmp"
	"crypto/rand"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// link is what links of both directions have. Exactly one of inlet and outlet is set.
type link struct {
	session  *session
	name     string
	handle   uint32
	inlet    *inlet  // The client sends on it.
	outlet   *outlet // The client receives on it.
	detached bool    // On our side. It keeps its handle until the client answers.

	dynamic message.Address // A node that was made for the link, and goes with it.
	private string          // Likewise a queue.
}

func (s *session) attach(fields wire.Value) error {
	c := s.conn
	var request wire.Attach
	var source, target wire.Terminus
	if err := request.Parse(fields); err != nil {
		return err
	}
	switch err := cmp.Or(source.Parse(request.Source), target.Parse(request.Target)); {
	case err != nil:
		return err
	case request.Handle >= MaxLinks || c.links >= MaxLinks:
		return fail(wire.ResourceLimitExceeded, "a connection may have %d links, with handles below that", MaxLinks)
	case len(request.Name) > MaxLinkNameBytes:
		return fail(wire.InvalidField, "a link's name has %d bytes, limit %d", len(request.Name), MaxLinkNameBytes)
	case s.links[request.Handle] != nil:
		s.end(fail(wire.HandleInUse, "a link already has the handle %d", request.Handle))
		return nil
	}
	c.catchUp()
	l := &link{session: s, name: request.Name, handle: request.Handle}
	s.links[l.handle], s.handles = l, max(s.handles, l.handle+1)
	c.links++
	reply := wire.Attach{
		Name: l.name, Handle: l.handle, Receiver: !request.Receiver, SendMode: request.SendMode, ReceiveMode: request.ReceiveMode,
	}
	if _, paired := request.Properties.Lookup(pairedProperty); paired {
		reply.Properties = wire.Append(nil, wire.Map{{Key: wire.Symbol(pairedProperty), Value: true}})
	}
	var err error
	if request.Receiver {
		reply.Target = request.Target
		reply.Source, err = l.openOutlet(&request, &source)
		if request.Desired.Has(sharedSubs) {
			reply.Offered = wire.Symbols{sharedSubs}
		}
	} else {
		reply.Source, reply.MaxMessageBytes = request.Source, uint64(c.server.opts.MaxMessageBytes)
		reply.Target, err = l.openInlet(&request, &target)
	}
	c.send(s.channel, reply.Compose()) // With no terminus of ours, it announces a refusal.
	if err != nil {
		l.refuse(err)
	} else if l.inlet != nil {
		l.inlet.replenish()
	}
	return nil
}

// makeDynamic creates the node that a dynamic terminus asks for, and names it there.
func (l *link) makeDynamic(t *wire.Terminus) error {
	a := message.Address{Kind: message.TempQueue, Name: rand.Text()}
	if t.Capabilities.Has(tempTopicCapability) || t.Capabilities.Has(topicCapability) {
		a.Kind = message.TempTopic
	}
	if err := l.session.conn.destinations.Create(a); err != nil {
		return err
	}
	l.dynamic, t.Address = a, a.String()
	return nil
}

func (s *session) detach(fields wire.Value) error {
	f := fields.Fields()
	handle, closed := f.Required(), f.Bool()
	if f.Err() != nil {
		return f.Err()
	}
	l := s.link(handle)
	if l == nil {
		return nil
	}
	delete(s.links, handle)
	s.recent = nil
	if s.conn.links--; l.detached {
		return nil
	}
	s.conn.catchUp()
	if l.outlet != nil && s.conn.qpidJMS {
		l.outlet.defaultOutcome = wire.State{Outcome: wire.CodeReleased}
	}
	l.stop()
	var err error
	if closed && l.outlet != nil {
		err = l.outlet.unsubscribe()
	}
	l.release()
	s.conn.send(s.channel, wire.Compose(wire.CodeDetach, handle, closed, errorField(err)))
	return nil
}

// refuse closes the link from our side.
func (l *link) refuse(err error) {
	if l.detached {
		return
	}
	c := l.session.conn
	c.client.Drain()
	l.stop()
	l.release()
	c.Warn("link closed", "link", adapter.Shortened(l.name), "reason", err)
	c.send(l.session.channel, wire.Compose(wire.CodeDetach, l.handle, true, errorField(err)))
}

// stop ends the link's traffic. It may be called again.
func (l *link) stop() {
	if l.detached {
		return
	}
	if l.detached = true; l.inlet != nil {
		l.inlet.stop()
	} else {
		l.outlet.stop()
	}
}

// release gives up the link's nodes. It may be called again.
func (l *link) release() {
	c := l.session.conn
	if l.outlet != nil && l.outlet.kept != nil {
		l.outlet.kept.Release()
	}
	if l.private != "" {
		_ = c.client.DeleteSubscription(l.private, false) // Nothing of it is stored, so this cannot fail.
	}
	c.destinations.Discard(l.dynamic)
	l.private, l.dynamic = "", message.Address{}
}
