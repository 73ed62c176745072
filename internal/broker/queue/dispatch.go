package queue

import (
	"github.com/weftmq/weft/internal/message"
)

// dispatch hands out entries until it runs out of them or of room.
func (q *Queue) dispatch() {
	q.stalled = false
	if q.ready == 0 || q.closed {
		return
	}
	var now int64
	var delivered, redelivered uint64
	for expired := 0; ; {
		b, e := q.head()
		if e == nil {
			break
		}
		wanted := q.consumers.hungry > 0
		if q.mortal(e.Message) && (!wanted || !b.isFresh(e)) { // A TTL of zero means "if someone is waiting".
			if now == 0 {
				now = Now()
			}
			if q.expire(b, e, now) {
				if expired++; expired < stepEntries {
					continue
				}
				q.wakeAt(now)
				break
			} else if q.deadline(e.Message) <= now {
				break // Dead-lettering is behind. Buried dispatches again.
			}
		}
		if !wanted {
			b.freshEnd = 0
			break
		}
		if q.consumers.hungryLocal > 0 && !q.covered(b, e) {
			q.stalled = true
			break
		}
		c := q.consumers.offer(e)
		if c == nil {
			b.freshEnd = 0
			if q.mortal(e.Message) {
				q.wakeAt(q.deadline(e.Message))
			}
			break
		}
		taken := q.pop(b)
		b.fresh = max(b.fresh, taken.order+1)
		if c.outlet != nil {
			q.out++
			continue
		}
		if delivered++; taken.Redelivered {
			redelivered++
		}
		q.handToClient(b, &taken, c.opts.NoAck)
	}
	q.countDelivered(delivered, redelivered)
	q.consumers.flush()
}

func (q *Queue) handToClient(b *band, e *Entry, noAck bool) {
	b.mark.delivered = max(b.mark.delivered, e.seq)
	if noAck {
		q.discard(e)
		return
	}
	q.out++
	if e.Stored() { // The sink keeps it Thin.
		q.memory -= int64(e.Message.Size())
	}
}

func (q *Queue) countDelivered(n, again uint64) {
	if n > 0 {
		q.delivered += n
		q.env.Delivered.Add(n)
		q.env.Redelivered.Add(again)
	}
}

func (q *Queue) mortal(m *message.Message) bool {
	return (m.Expires || q.cfg.TTLMillis != None) && q.cfg.CarryBytes == 0
}

func (q *Queue) deadline(m *message.Message) int64 {
	ttl := q.cfg.TTLMillis
	if m.Expires && (ttl == None || m.TTL < ttl) {
		ttl = m.TTL
	}
	return m.Start() + ttl
}

// expire gives up the mortal head if its time has come and there is room to
// dead-letter it. As in RabbitMQ, only the head expires.
func (q *Queue) expire(b *band, e *Entry, now int64) bool {
	if at := q.deadline(e.Message); at > now {
		q.wakeAt(at)
		return false
	}
	if q.dead.full() {
		return false
	}
	expired := q.pop(b)
	q.giveUp(&expired, message.Expired)
	return true
}

// Get takes the next entry for a client that has no consumer, and returns how
// many are left. The caller keeps it Thin, as a Sink would. It may wait for a commit.
func (q *Queue) Get(noAck bool) (taken Entry, left int, ok bool) {
	for {
		taken, left, wait := q.tryGet(noAck)
		if wait == nil {
			return taken, left, taken.Message != nil
		}
		<-wait
	}
}

func (q *Queue) tryGet(noAck bool) (taken Entry, left int, wait <-chan struct{}) {
	q.mu.Lock()
	defer q.unlock()
	if q.closed {
		return Entry{}, 0, nil
	}
	b, e := q.head()
	for now := Now(); e != nil && q.mortal(e.Message) && q.deadline(e.Message) <= now; b, e = q.head() {
		if !q.expire(b, e, now) {
			return Entry{}, 0, q.progress(q.dead.retryAt == 0)
		}
	}
	if e == nil {
		return Entry{}, 0, nil
	}
	if !q.covered(b, e) {
		return Entry{}, 0, q.progress(b.mark.asking)
	}
	taken = q.pop(b)
	q.handToClient(b, &taken, noAck)
	if taken.Redelivered {
		q.countDelivered(1, 1)
	} else {
		q.countDelivered(1, 0)
	}
	q.dispatch() // The new head may expire sooner.
	return taken, q.ready, nil
}

// progress returns a channel that is closed when the next mark or burial ends,
// or nil if none is coming because the disk is failing.
func (q *Queue) progress(coming bool) <-chan struct{} {
	if !coming {
		return nil
	}
	if q.progressed == nil {
		q.progressed = make(chan struct{})
	}
	return q.progressed
}

func (q *Queue) signalProgress() {
	if q.progressed != nil {
		close(q.progressed)
		q.progressed = nil
	}
}
