package queue

// Totals counts what a queue has done since the broker started.
type Totals struct {
	Published      uint64 // Arrivals that it took.
	Delivered, Got uint64 // To consumers, and to clients that asked for one message.
	DeliveredNoAck uint64 // Those of Delivered that needed no acknowledgement.
	GotNoAck       uint64 // Likewise, of Got.
	Redelivered    uint64
	Acknowledged   uint64
}

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	t.Published += other.Published
	t.Delivered += other.Delivered
	t.Got += other.Got
	t.DeliveredNoAck += other.DeliveredNoAck
	t.GotNoAck += other.GotNoAck
	t.Redelivered += other.Redelivered
	t.Acknowledged += other.Acknowledged
}

// Usage is what a queue holds, and what it has done.
type Usage struct {
	Counts
	Totals
	ReadyBytes, UnsettledBytes int64 // Of bodies.
	MemoryBytes                int64 // Of the ready messages that are in memory.
	// IdleSince is when Usage first found the totals as they are now, in Unix
	// milliseconds. It is zero if they have moved since the call before.
	IdleSince int64
}

// Usage takes a constant time. No message pays for a look at the clock, so
// IdleSince is only as exact as the calls are frequent.
func (q *Queue) Usage() Usage {
	q.mu.Lock()
	defer q.mu.Unlock()
	u := Usage{
		Counts: q.counts(), Totals: q.sum(),
		ReadyBytes: q.readyBytes, UnsettledBytes: q.outBytes,
	}
	for i := range q.bands {
		u.MemoryBytes += q.bands[i].windowBytes + q.bands[i].passed.bytes
	}
	if activity := u.Published + q.delivered + u.Acknowledged; activity != q.activitySeen {
		q.activitySeen, q.activityAt = activity, Now()
	} else {
		u.IdleSince = q.activityAt
	}
	return u
}

// Tally is Usage for a caller that only sums queues up.
func (q *Queue) Tally() (Counts, Totals) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.counts(), q.sum()
}

func (q *Queue) sum() Totals {
	t := q.totals
	t.Delivered, t.DeliveredNoAck = q.delivered-t.Got, q.noAcks-t.GotNoAck
	return t
}

// EachConsumer calls f, under the queue's lock, for each local consumer, the oldest first.
func (q *Queue) EachConsumer(f func(sink Sink, active bool)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for place := q.consumers.local.Front(); place != nil; place = place.Next() {
		c := place.Value.(*Consumer)
		f(c.sink, c.active)
	}
}

// Options returns how the consumer is served.
func (c *Consumer) Options() ConsumerOptions { return c.opts }

func (q *Queue) countOut(e *Entry, n int) {
	q.out += n
	q.outBytes += int64(n) * int64(e.bodySize)
}
