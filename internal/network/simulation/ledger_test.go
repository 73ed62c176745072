package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/transfer"
)

// The promises that a run can find broken.
var (
	errLost          = errors.New("lost")
	errRepeated      = errors.New("repeated")
	errUnflagged     = errors.New("repeated without the redelivered flag")
	errReordered     = errors.New("out of order")
	errLooped        = errors.New("loop")
	errCrossedFilter = errors.New("filter crossed")
	errStuck         = errors.New("stuck")
	errWrongView     = errors.New("wrong view of the network")
	errLeftOver      = errors.New("left over")
)

const (
	messageMark = "message for "
	maxMoves    = 200 // Far more than consumers' comings and goings can explain.
)

// message is a message and all that the ledger knows of it.
type message struct {
	id      int
	queue   string
	replyTo string
	group   string
	from    *node
	size    int
	durable bool

	confirmed             bool
	requeuedAtHome        bool // It came back to its publisher's broker, and was requeued behind later ones there.
	moves, dealt          int  // Only the moves between parts under a balancing count as dealt.
	deliveries, unflagged int
	copies                int  // Put back into queues by restoring a disk.
	mayBeLost             bool // Deleted, on a disk that was replaced, or transient in a crash.
	mayRepeat             bool // Transient in a crash.
}

func (m *message) Size() int       { return m.size }
func (m *message) ReplyTo() string { return m.replyTo }

func (m *message) AppendTo(dst []byte) []byte {
	return fmt.Appendf(dst, "%s%s:%d", messageMark, m.queue, m.id)
}

func (m *message) String() string { return fmt.Sprintf("%+v", *m) }

type ledger struct {
	failure      error
	messages     []*message
	doomed       map[transfer.SourceID]bool // Parts that the broker which deleted their queue knew.
	buried       map[transfer.SourceID]bool // Those of them that must stay gone.
	deletable    map[string]bool            // Queues that were deleted, or lost a part to a restore.
	lastOrdered  int
	dealt        int
	lastInStream map[stream]int
	counts       counts
}

// counts shows that the faults had an effect.
type counts struct {
	delivered, moves, flaggedRepeats, takenBack, failedCommits, removals, adoptions, replies, shipments, demotions int
}

func newLedger() ledger {
	return ledger{
		lastInStream: map[stream]int{},
		doomed:       map[transfer.SourceID]bool{}, buried: map[transfer.SourceID]bool{}, deletable: map[string]bool{},
	}
}

func (w *world) failf(promise error, format string, args ...any) {
	w.check(fmt.Errorf("%w: "+format, append([]any{promise}, args...)...))
}

func (w *world) check(err error) {
	if err != nil && w.failure == nil {
		w.failure = fmt.Errorf("seed %d, at %v: %w", w.seed, w.now, err)
	}
}

func (w *world) newMessage(queue string, durable bool) *message {
	m := &message{id: len(w.messages), queue: queue, durable: durable, size: 300}
	if w.oneIn(20) {
		m.size = w.rng.IntN(4 << 20) // Enough to fill a window.
	}
	if queue == groupedQueue {
		m.group = w.newGroup()
	}
	w.messages = append(w.messages, m)
	return m
}

func (w *world) noteArrival(encoded []byte) *message {
	_, digits, _ := strings.Cut(string(encoded), ":")
	id, err := strconv.Atoi(digits)
	w.check(err)
	m := w.messages[id]
	w.counts.moves++
	if m.moves++; m.moves > maxMoves {
		w.failf(errLooped, "%v", m)
	}
	return m
}

func (w *world) noteDelivery(q *queue, e entry) {
	m := e.message
	w.counts.delivered++
	if m.deliveries++; !e.redelivered {
		m.unflagged++
	}
	switch {
	case m.queue != q.name:
		w.failf(errLost, "%v came out of %s", m, q.name)
	case m.unflagged > 1+m.copies:
		w.failf(errUnflagged, "%v", m)
	case m.deliveries > 1 && w.exactlyOnce() && !m.mayRepeat:
		w.failf(errRepeated, "%v", m)
	case m.deliveries > 1:
		w.counts.flaggedRepeats++
	}
	if m.queue == orderedQueue && w.exactlyOnce() && m.durable && !w.draining {
		if m.id < w.lastOrdered {
			w.failf(errReordered, "%v came after %d", m, w.lastOrdered)
		}
		w.lastOrdered = m.id
	}
	if m.group != "" {
		w.noteGroupDelivery(m)
	}
	if m.replyTo != "" {
		w.counts.replies++
		if !q.process.publish(w.newMessage(m.replyTo, false)) && w.calm() {
			w.failf(errLost, "the reply to %v outran the news of its queue", m)
		}
	}
}

func (w *world) noteRemoval(q *queue) {
	w.counts.removals++
	if !q.outbox && !w.doomed[q.id] {
		w.failf(errLost, "%s removed a part of %s that was declared after every delete", q.process.node.name, q.name)
	}
}

// discard notes that a message went with its queue.
func (w *world) discard(m *message) {
	if w.deletable[m.queue] || strings.HasPrefix(m.queue, replyPrefix) && !w.calm() {
		m.mayBeLost = true
	}
}

// checkNothingStuck looks for messages that wait although a consumer with room
// can be reached. The network must have had time to settle.
func (w *world) checkNothingStuck() {
	for _, p := range w.running() {
		for _, id := range sortedKeys(p.queues) {
			q := p.queues[id]
			waiting := slices.Clone(q.ready)
			for _, h := range q.outlets {
				waiting = append(waiting, h.outlet...)
			}
			type kind struct {
				colour string
				home   transfer.Peer
			}
			asked := map[kind]bool{}
			for _, e := range waiting {
				k := kind{e.message.colour(), q.place(e)}
				if !asked[k] && w.wanted(p.node, e.message, k.home) {
					w.failf(errStuck, "%v waits on %s", e.message, p.node.name)
				}
				asked[k] = true
			}
		}
		for _, serial := range sortedKeys(p.node.disk.entries) {
			e := p.node.disk.entries[serial]
			if e.lane != 0 && w.wanted(p.node, e.message, 0) && !w.mayStayInDoubt(p, e) {
				w.failf(errStuck, "%v waits in a lane on %s", e.message, p.node.name)
			}
		}
	}
}

func (w *world) mayStayInDoubt(p *process, e storedEntry) bool {
	for n := range w.reach(p.node, e.message.queue) {
		if n.id == p.node.disk.lanes[e.lane].Target {
			return false
		}
	}
	return w.inDoubtTimeout < 0
}

// wanted reports whether a consumer would take a message: on one broker, or on any if home is 0.
func (w *world) wanted(from *node, m *message, home transfer.Peer) bool {
	name := m.queue
	working := func(c *consumer) bool { return c.pace > 0 && selects(c.selector, m) }
	for n := range w.reach(from, name) {
		if q := n.process.parts[name]; q != nil && (home == 0 || home == n.id) && slices.ContainsFunc(q.consumers, working) {
			return !q.exclusive() || !n.short // Replies wait for a broker that is short, as publishers do.
		}
	}
	return false
}

// checkNothingLost needs every broker to be running, and the network to be quiet.
func (w *world) checkNothingLost() {
	present := map[*message]bool{}
	for _, p := range w.running() {
		for _, q := range p.queues {
			for _, e := range q.ready {
				present[e.message] = true
			}
		}
		for _, e := range p.node.disk.entries {
			present[e.message] = true
		}
		for _, h := range p.holds {
			if !w.isRunning(h.lane.Target) { // Wiped: what is in doubt may wait for ever.
				for _, e := range h.entries {
					present[e.Message.(*message)] = true
				}
			}
		}
	}
	for _, m := range w.messages {
		if m.confirmed && m.deliveries == 0 && !m.mayBeLost && !present[m] {
			w.failf(errLost, "%v", m)
		}
	}
}

func (w *world) isRunning(id transfer.Peer) bool {
	return slices.ContainsFunc(w.running(), func(p *process) bool { return p.node.id == id })
}

// checkViews compares what each broker has installed with what the others have.
// It needs the network to be whole.
func (w *world) checkViews() {
	for _, name := range w.names {
		seen := map[*node]bool{}
		for _, p := range w.running() {
			if !seen[p.node] {
				group := w.reach(p.node, name)
				w.checkViewsWithin(group, name)
				for n := range group {
					seen[n] = true
				}
			}
		}
	}
}

func (w *world) checkViewsWithin(group map[*node]bool, name string) {
	var parts []*queue
	active, consumers := 0, 0
	for _, n := range w.nodes {
		if q := n.process.parts[name]; q != nil && group[n] {
			parts, active, consumers = append(parts, q), active+len(q.active()), consumers+len(q.consumers)
			if w.buried[q.id] {
				w.failf(errWrongView, "%s still has a deleted part of %s", n.name, name)
			}
		}
	}
	if name == singleQueue && active != min(consumers, 1) {
		w.failf(errWrongView, "%d of %d consumers of %s are active", active, consumers, name)
	}
	for _, n := range w.nodes {
		if !group[n] {
			continue
		}
		p, exists, bound, others := n.process, false, false, 0
		for _, q := range parts {
			if q.process != p {
				exists, bound, others = true, bound || q.bound, others+len(q.consumers)
			}
		}
		r, installed := p.remote[name], p.bindings[(&queue{name: name}).binding()]
		if r == nil {
			r = &demand.RemoteQueue{}
		}
		// A wiped broker's records stay until someone notices its successor.
		exact := w.wipes || (r.Spec != "") == exists && installed == bound
		if !exact || r.Reachable != exists || r.Consumers.Count != others || bound && !installed {
			w.failf(errWrongView, "%s has %+v and binding %t for %s; want %t, %t and %d consumers", n.name, r, installed, name, exists, bound, others)
		}
	}
}

// checkNothingLeft needs the network to be whole, and to have no consumers.
func (w *world) checkNothingLeft() {
	lanes, inbound := map[transfer.LaneID]bool{}, 0
	for _, p := range w.running() {
		inbound += p.Transfer.Stats().Inbound
		for _, id := range sortedKeys(p.holds) {
			// A lane that began by pulling may have gone on to deal.
			if lanes[id] = true; p.holds[id].lane.Destination.Way == transfer.Pull && w.mode != balance.Strict {
				w.failf(errLeftOver, "%s has a lane to a part with no consumer", p.node.name)
			}
		}
		if len(p.node.disk.tombstones) > 0 {
			w.failf(errLeftOver, "%s has a tombstone", p.node.name)
		}
	}
	if inbound > len(lanes) {
		w.failf(errLeftOver, "targets know %d lanes, and sources %d", inbound, len(lanes))
	}
	for _, p := range w.running() {
		for origin := range p.node.disk.numbers {
			if !lanes[origin.Lane] {
				w.failf(errLeftOver, "%s stores the number of a closed lane", p.node.name)
			}
		}
	}
}
