package broker

import (
	"fmt"
	"slices"
	"strings"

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
	// Refused says that it stays.
	Refused(queue string, why Obstacle)
}

// Obstacle is what keeps a message from its target, in words that follow the target's name.
type Obstacle string

const (
	targetGone      Obstacle = "is gone, or out of reach"
	targetFull      Obstacle = "is at its limit"
	targetExclusive Obstacle = "is exclusive to its connection"
	targetInternal  Obstacle = "is one of the broker's own"
	targetTransient Obstacle = "is not durable, and would lose a persistent message in a restart"
	targetDiscards  Obstacle = "has a time to live of 0 and no dead-letter exchange"
)

// move is one commit that takes messages from one queue to others.
type move struct {
	from    *Queue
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
	queue               *Queue
	closed              Obstacle // To every message, if it is set.
	messages, bodyBytes int64
}

// Move takes one bounded step through the ready messages from a bookmark, as Page
// does. One commit puts those that are chosen into their targets and removes them here.
// It returns once that is safe. After an error those that were not moved are back in the queue.
func (q *Queue) Move(sel *selector.Selector, bookmark []byte, mover Mover) (moved int, next []byte, err error) {
	const maxTargets, maxMessages, maxBytes = 256, 1024, 4 << 20
	cursor, m := q.ResumeCursor(sel, bookmark), &move{from: q, mover: mover, known: map[string]*vacancy{}}
	for len(m.known) < maxTargets && len(m.taken) < maxMessages && m.bytes < maxBytes {
		if m.taken = append(m.taken, q.Extract(cursor, m.choose)...); m.unknown == "" {
			break
		}
		m.known[m.unknown], m.unknown = q.vhost.vacancyIn(m.unknown), "" // Not in choose: it takes locks that come before the queue's.
	}
	if len(m.taken) > 0 {
		if moved, err = m.commit(); err != nil {
			return moved, nil, err
		}
	}
	return moved, cursor.Bookmark(), nil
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
	case to.closed != "":
		m.mover.Refused(name, to.closed)
	case m.from.Stores(next) && !to.queue.spec.Durable:
		m.mover.Refused(name, targetTransient)
	case to.messages <= 0 || to.bodyBytes < int64(next.BodySize()):
		m.mover.Refused(name, targetFull)
	default:
		to.messages, to.bodyBytes = to.messages-1, to.bodyBytes-int64(next.BodySize())
		exchange, key := m.mover.Take(next)
		m.letters, m.targets, m.bytes = append(m.letters, readdress(next, exchange, key)), append(m.targets, to.queue), m.bytes+next.Size()
		return queue.Take
	}
	return queue.Leave
}

// vacancyIn returns a queue's local part or its outbox.
func (v *VHost) vacancyIn(name string) *vacancy {
	v.mu.RLock()
	q, remote := v.queues[name], v.remoteQueues[name]
	v.mu.RUnlock()
	if q == nil && remote != nil && !remote.Spec.Exclusive {
		q = v.openOutbox(OutboxKey{Queue: name})
	}
	switch {
	case q == nil || q.private:
		return &vacancy{closed: targetGone}
	case q.spec.Exclusive:
		return &vacancy{closed: targetExclusive}
	case strings.HasPrefix(name, SchedulerPrefix):
		return &vacancy{closed: targetInternal}
	case q.discardsAtOnce():
		return &vacancy{closed: targetDiscards}
	}
	q.touch()
	messages, bodyBytes := q.Vacancy()
	return &vacancy{queue: q, messages: messages, bodyBytes: bodyBytes}
}

// discardsAtOnce goes by the arguments alone if the queue is on another broker.
func (q *Queue) discardsAtOnce() bool {
	if q.outbox != nil {
		return fmt.Sprint(q.spec.Args["x-message-ttl"]) == "0" && q.spec.Args["x-dead-letter-exchange"] == nil
	}
	return q.inForce().TTLMillis == 0 && q.inForce().deadLetterExchange == nil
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
		letter.Extra = &message.Extra{Deaths: slices.Clone(x.Deaths), Group: x.Group, EndsGroup: x.EndsGroup, Schedule: x.Schedule}
		for i := range letter.Extra.Deaths {
			letter.Extra.Deaths[i].Moved = true
		}
	}
	return &letter
}

// commit puts what a target did not take, because it was deleted meanwhile, back at the end of the source.
func (m *move) commit() (moved int, err error) {
	b := m.from.vhost.broker
	t, originals := b.NewBatch(), make([]Arrival, len(m.taken))
	t.taken, t.bytes = append(t.taken, m.taken...), int64(m.bytes)
	for i := range m.taken {
		e := &m.taken[i].Entry
		originals[i] = Arrival{Message: e.Message, Deliveries: e.Deliveries, Redelivered: e.Redelivered, Way: queue.Returned}
		m.from.Unstore(&t.ops, e)
		t.add(m.targets[i], &Arrival{Message: m.letters[i], Way: Pushed}, noReceipt)
		if b.Tapped() {
			m.from.tellForwarded(queue.StageMoved, e, t, i, "")
		}
	}
	var stranded []Arrival
	done := make(chan error, 1)
	t.Commit(nil, func(err error) {
		for i, at := range t.arrivals {
			if g := &t.groups[at.group]; g.gone || g.staged[at.staged].Refused {
				stranded = append(stranded, originals[i])
			}
		}
		done <- err
	})
	if err := <-done; err != nil {
		return 0, refuse(StoreFailed, "the move could not be stored: %v", err)
	}
	if moved = len(m.taken) - len(stranded); len(stranded) == 0 {
		return moved, nil
	}
	back := b.NewBatch()
	for _, a := range stranded {
		back.Arrive(m.from, a)
	}
	if err := back.commitAndWait(); err != nil {
		return moved, fmt.Errorf("a target was deleted during the move, and %d of its messages could not be put back: %w", len(stranded), err)
	}
	return moved, fmt.Errorf("a target was deleted during the move, which has stopped and put %d back at the end of the queue", len(stranded))
}
