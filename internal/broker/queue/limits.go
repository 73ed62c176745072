package queue

import (
	"encoding/binary"
	"slices"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

// maxEras bounds the earlier times to live that a queue remembers.
const maxEras = 16

// Limits is the part of a Config that can change while the queue runs.
type Limits struct {
	TTLMillis, MaxLength, MaxBytes, DeliveryLimit int64
	Overflow                                      Overflow
	CountsDeliveries                              bool // Delivery counts are kept across restarts.
	// OnlyMourned keeps from DeadLetter all but what is condemned, or is Mourned and expires.
	OnlyMourned bool
}

// era is the time to live of what was published before a change to it.
type era struct{ until, ttlMillis int64 }

// SetLimits changes the limits. As in RabbitMQ, a lower length limit drops from
// the head, and each message keeps the time to live that it arrived under.
func (q *Queue) SetLimits(l Limits) {
	q.mu.Lock()
	defer q.unlock()
	was := q.cfg.Limits
	if q.closed || l == was {
		return
	}
	q.cfg.Limits, q.stirred = l, true
	if l.TTLMillis != was.TTLMillis {
		q.ages = true
		q.endEra(was.TTLMillis)
		q.saveEras(&q.ops)
	}
	q.shedding = q.exceeds(q.ready, q.readyBytes)
	q.shed()
}

// shed is trim for an excess of any size. It goes in steps, so that it holds
// neither the lock for long nor many dead letters in memory.
func (q *Queue) shed() {
	if !q.shedding || q.dead.dormant || q.closed {
		return
	}
	for n := 0; q.cfg.Overflow == DropHead && q.exceeds(q.ready, q.readyBytes); n++ {
		switch {
		case q.dead.full(): // Buried goes on.
			return
		case n == stepEntries:
			q.wakeAt(Now())
			return
		case !q.dropHead():
			q.wakeAt(Now() + retryMillis)
			return
		}
	}
	q.shedding = false
	q.dispatch() // The new head may expire sooner.
}

func (q *Queue) endEra(ttlMillis int64) {
	if q.ready+q.delayed.len()+q.out == 0 {
		q.eras = nil
		return
	}
	if q.eras = append(q.eras, era{Now(), ttlMillis}); len(q.eras) > maxEras {
		oldest, next := q.eras[0].ttlMillis, &q.eras[1].ttlMillis
		if *next != None && (oldest == None || oldest > *next) { // Nothing may expire early.
			*next = oldest
		}
		q.eras = slices.Delete(q.eras, 0, 1)
	}
}

// ttlOf returns the queue's time to live for m, or None.
func (q *Queue) ttlOf(m *message.Message) int64 {
	for _, e := range q.eras {
		if m.Time < e.until {
			return e.ttlMillis
		}
	}
	return q.cfg.TTLMillis
}

// saveEras also stores the present time to live, so that a change between two runs is seen as one.
func (q *Queue) saveEras(ops *store.Batch) {
	if q.cfg.FirstList == 0 {
		return
	}
	value := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(q.cfg.TTLMillis-None)), uint64(len(q.eras)))
	for _, e := range q.eras {
		value = binary.AppendUvarint(binary.AppendUvarint(value, uint64(e.until)), uint64(e.ttlMillis-None))
	}
	ops.Put(erasTable, listKey(q.cfg.FirstList), value)
}

func (q *Queue) restoreEras() error {
	return q.env.Store.Scan(erasTable, listKey(q.cfg.FirstList), func(_, value []byte) error {
		r := binenc.NewReader(value)
		q.cfg.TTLMillis, q.ages = int64(r.Uvarint())+None, true
		for n := r.Count(); n > 0 && r.Err() == nil; n-- {
			q.eras = append(q.eras, era{int64(r.Uvarint()), int64(r.Uvarint()) + None})
		}
		return r.Err()
	})
}
