package broker

import (
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/message"
)

// Stage is a point in a message's life.
type Stage = queue.Stage

// Step is a message at a stage. Nothing in it may be kept but the Message, the Place and the Records.
type Step struct {
	Stage Stage
	// Message is nil if a stored delivery is being settled, whose Place is that of the step that delivered it, or if there are Records.
	Message *message.Message
	Queue   *Queue // Nil if the message is in none. It may be an outbox.
	Place   Place
	Detail  string // The other broker of a hand-over, or a reason.

	Connection *Connection      // That published or is delivered to, unless it is the broker's own.
	Consumer   *Consumer        // Nil for a get.
	Targets    []*Queue         // Of a message that is accepted, dead-lettered or moved.
	Becomes    *message.Message // What the targets get, if it is not Message.

	// Direct says that the message goes from one client to another, past the queue that its key names.
	Direct  bool
	Records stream.Span    // Those that are accepted, delivered or acknowledged together, with no messages made of them.
	Group   stream.GroupID // That acknowledges them.
}

// routing is what a step says of where a message goes.
type routing struct {
	by      *Client
	targets []*Queue
	becomes *message.Message
}

// direct is what a step says of a message that no queue takes.
type direct struct{ connection *Connection }

// Tap has f hear of each step of the virtual host's messages. It runs on any
// goroutine, mostly under a queue's lock, so it must be quick and not call the broker.
func (v *VHost) Tap(f func(Step)) (stop func()) {
	return v.broker.env.Tap(func(raw queue.Step) {
		s := Step{Stage: raw.Stage, Message: raw.Entry.Message, Detail: raw.Detail}
		if s.Queue, _ = raw.Owner.(*Queue); s.Queue != nil && s.Queue.vhost == v {
			s.Place = s.Queue.placeOf(&raw.Entry)
		} else if raw.Owner != v {
			return
		}
		if c, ok := sinkOf(raw.With); ok {
			s.Consumer, s.Connection = (*Consumer)(c), c.session.connection()
		}
		switch with := raw.With.(type) {
		case routing:
			if s.Targets, s.Becomes = with.targets, with.becomes; with.by != nil {
				s.Connection = with.by.connection.Load()
			}
		case direct:
			s.Direct, s.Connection = true, with.connection
		case spanned:
			if s.Records, s.Group = with.Span, with.group; with.by != nil {
				s.Connection = with.by.connection.Load()
			}
		}
		f(s)
	})
}

// Tapped reports whether anyone would hear what Tell says.
func (b *Broker) Tapped() bool { return b.env.Tapped() }

// Tell passes on a step that a Remote takes with a message. q may be nil.
func (v *VHost) Tell(stage Stage, q *Queue, m *message.Message, detail string) {
	s := queue.Step{Stage: stage, Owner: v, Entry: queue.Entry{Message: m}, Detail: detail}
	if q != nil {
		s.Owner = q
	}
	v.broker.env.Tell(s)
}

func (c *Client) tellAccepted(m *message.Message, targets []*Queue) {
	c.vhost.broker.env.Tell(queue.Step{Stage: queue.StageAccepted, Owner: c.vhost, Entry: queue.Entry{Message: m}, With: routing{by: c, targets: targets}})
}

// TellDirect says that an adapter has given the client's message straight to other clients' sessions.
func (c *Client) TellDirect(m *message.Message, to []*Session) {
	env, s := &c.vhost.broker.env, queue.Step{Stage: queue.StageAccepted, Owner: c.vhost, Entry: queue.Entry{Message: m}, With: direct{c.connection.Load()}}
	env.Tell(s)
	for _, session := range to {
		s.Stage, s.With = queue.StageDelivered, direct{session.connection()}
		env.Tell(s)
	}
}

func (q *Queue) tellRepublished(m *message.Message, targets []*Queue) {
	q.vhost.broker.env.Tell(queue.Step{Stage: queue.StageRepublished, Owner: q, Entry: queue.Entry{Message: m}, With: routing{targets: targets}})
}

// tellForwarded says that an entry goes where the batch's arrivals from an index on do.
func (q *Queue) tellForwarded(stage Stage, e *queue.Entry, t *Batch, from int, detail string) {
	var r routing
	for _, at := range t.arrivals[from:] {
		g := &t.groups[at.group]
		r.targets, r.becomes = append(r.targets, g.queue), g.staged[at.staged].Message
	}
	if r.targets == nil {
		stage = queue.StageDropped
	}
	t.broker.env.Tell(queue.Step{Stage: stage, Owner: q, Entry: *e, With: r, Detail: detail})
}
