package broker

import (
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/selector"
)

// Mover says where an operator wants a queue's messages to go. Its methods may run under the queue's lock.
type Mover interface {
	// Target returns the queue for a message, or "" to leave it. If halt is set, the step ends before the message.
	Target(m *message.Message) (queue string, halt bool)
	// Take says that the message goes, and returns the exchange and key that it is to have.
	Take(m *message.Message) (exchange, key string)
	// Refused says that it stays, because its target is full, or else missing.
	Refused(queue string, full bool)
}

// move is one commit that takes messages from one queue to others.
type move struct {
	mover   Mover
	known   map[string]*vacancy
	unknown string // The target that has to be looked up before the move can go on.

	taken   []Taken
	letters []*message.Message
	targets []*Queue
	bytes   int
}

// vacancy is a queue that messages move to, and how much more fits below its limit.
type vacancy struct {
	queue               *Queue // Nil if no broker has it.
	messages, bodyBytes int64
}

// Move takes one bounded step through the ready messages from a bookmark, as Page
// does. One commit puts those that are chosen into their targets and removes them here.
// It returns once that is safe. After an error they are back in their places.
func (q *Queue) Move(sel *selector.Selector, bookmark []byte, mover Mover) (moved int, next []byte, err error) {
	const maxTargets, maxMessages, maxBytes = 256, 1024, 4 << 20
	cursor, m := q.ResumeCursor(sel, bookmark), &move{mover: mover, known: map[string]*vacancy{}}
	for len(m.known) < maxTargets && len(m.taken) < maxMessages && m.bytes < maxBytes {
		if m.taken = append(m.taken, q.Extract(cursor, m.choose)...); m.unknown == "" {
			break
		}
		m.known[m.unknown], m.unknown = q.vhost.vacancyIn(m.unknown), "" // Not in choose: it takes locks that come before the queue's.
	}
	if len(m.taken) > 0 {
		if err := m.commit(q); err != nil {
			return 0, nil, refuse(StoreFailed, "the move could not be stored: %v", err)
		}
	}
	return len(m.taken), cursor.Bookmark(), nil
}

func (m *move) choose(next *message.Message) queue.Choice {
	name, halt := m.mover.Target(next)
	switch to := m.known[name]; {
	case halt:
		return queue.Halt
	case name == "":
	case to == nil:
		m.unknown = name
		return queue.Halt
	case to.queue == nil || to.messages <= 0 || to.bodyBytes < int64(next.BodySize()):
		m.mover.Refused(name, to.queue != nil)
	default:
		to.messages, to.bodyBytes = to.messages-1, to.bodyBytes-int64(next.BodySize())
		exchange, key := m.mover.Take(next)
		m.letters, m.targets, m.bytes = append(m.letters, readdress(next, exchange, key)), append(m.targets, to.queue), m.bytes+next.Size()
		return queue.Take
	}
	return queue.Leave
}

// vacancyIn returns a queue's local part or its outbox. Another broker's exclusive queue cannot be reached by name.
func (v *VHost) vacancyIn(name string) *vacancy {
	v.mu.RLock()
	q, remote := v.queues[name], v.remoteQueues[name]
	v.mu.RUnlock()
	if q == nil && remote != nil && !remote.Spec.Exclusive {
		q = v.openOutbox(OutboxKey{Queue: name})
	}
	if q == nil || q.private {
		return &vacancy{}
	}
	q.touch()
	messages, bodyBytes := q.Vacancy()
	return &vacancy{q, messages, bodyBytes}
}

// readdress returns m as if it were published now, so that its new queue's time to
// live starts afresh. Its own runs on. It has no duplicate key, which would drop it.
func readdress(m *message.Message, exchange, key string) *message.Message {
	letter := *m
	letter.Exchange, letter.Key, letter.Time = exchange, key, max(m.Time, queue.Now())
	if m.Expires {
		letter.TTL = max(0, m.Start()+m.TTL-letter.Time)
	}
	if x := m.Extra; x != nil {
		letter.Extra = &message.Extra{Deaths: x.Deaths, Group: x.Group, EndsGroup: x.EndsGroup, Schedule: x.Schedule}
	}
	return &letter
}

func (m *move) commit(from *Queue) error {
	b := from.vhost.broker
	t := b.NewBatch()
	t.taken, t.bytes = append(t.taken, m.taken...), int64(m.bytes)
	for i := range m.taken {
		from.Unstore(&t.ops, &m.taken[i].Entry)
		t.add(m.targets[i], &Arrival{Message: m.letters[i], Way: Pushed}, noReceipt)
		if b.Tapped() {
			from.tellForwarded(queue.StageMoved, &m.taken[i].Entry, t, i, "")
		}
	}
	return t.commitAndWait()
}
