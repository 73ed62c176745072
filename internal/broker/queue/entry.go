package queue

import (
	"math"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

// entryBytes is about what an Entry costs wherever it is held.
const entryBytes = 64

// Entry is a message's place in one queue.
type Entry struct {
	// Message is nil in a stored entry that awaits its acknowledgement: it is read
	// again if it is needed, so that unacknowledged bodies cost no memory.
	Message *message.Message
	// Deliveries counts the earlier deliveries that came back.
	Deliveries  uint32
	Redelivered bool
	// FirstOfGroup is set while an entry is offered to a consumer that its group is new to.
	FirstOfGroup bool
	// Unseen makes Requeued mean Untouched for this entry.
	Unseen bool
	// Settled is set by a Sink that takes this entry as a NoAck consumer would.
	Settled bool

	pulled   bool // It came from another part, and leaves again only if it must.
	roams    bool // It may be dealt to another broker; see balance.go.
	band     uint8
	seat     uint16
	bodySize uint32
	seq      uint64 // In the band's list, or zero if it is not stored.
	order    uint64 // Its place in the band, which it regains when it comes back.
}

// Stored reports whether the entry is in the store.
func (e *Entry) Stored() bool { return e.seq != 0 }

// Place returns what Reclaim needs to find a stored entry after a restart.
func (e *Entry) Place() (band uint8, seq uint64) { return e.band, e.seq }

// Order returns the entry's place in its band, which it keeps until the broker stops.
func (e *Entry) Order() uint64 { return e.order }

// Thin returns the entry as a Sink keeps it once it has been delivered.
func (e *Entry) Thin() Entry {
	thin := *e
	if e.Stored() {
		thin.Message = nil
	}
	return thin
}

// Cost returns the memory that the entry is charged for.
func (e *Entry) Cost() int64 {
	if e.Message == nil {
		return entryBytes
	}
	return entryBytes + int64(e.Message.Size())
}

// An entry's tag in the store is its delivery count over two flags, and under a third.
const (
	tagRedelivered = 1 << iota
	tagPulled
	tagCountShift = iota
	tagRoams      = 1 << (32 + tagCountShift)
)

func (e *Entry) tag() uint64 {
	tag := uint64(e.Deliveries) << tagCountShift
	if e.Redelivered {
		tag |= tagRedelivered
	}
	if e.pulled {
		tag |= tagPulled
	}
	if e.roams {
		tag |= tagRoams
	}
	return tag
}

func (e *Entry) setTag(tag uint64) {
	e.Deliveries = uint32(tag >> tagCountShift & math.MaxUint32)
	e.roams = tag&tagRoams != 0
	e.Redelivered, e.pulled = tag&tagRedelivered != 0, tag&tagPulled != 0
}

// Unstore adds to ops the removal of an entry that has left the queue.
func (q *Queue) Unstore(ops *store.Batch, e *Entry) {
	if e.Stored() {
		ops.Remove(q.bands[e.band].list, e.seq)
	}
}

// discard ends an entry that is no longer ready.
func (q *Queue) discard(e *Entry) {
	q.Unstore(&q.ops, e)
	q.memory -= e.Cost()
}
