package queue

// Condition is what an operator asks of a queue whose messages wait. Times are Unix milliseconds, or zero.
type Condition struct {
	Counts
	Bytes   int64 // Of all bodies.
	Oldest  int64 // When the earliest of the heads was published.
	NextDue int64 // When the first delayed entry is ready.
	Full    bool  // It is at a limit that refuses or holds up what comes.
}

// Condition may read one page of each priority from the disk.
func (q *Queue) Condition() Condition {
	q.mu.Lock()
	defer q.unlock()
	var c Condition
	for i := 0; i < len(q.bands) && !q.closed; i++ {
		if e := q.entryFrom(&q.bands[i], 0); e != nil && (c.Oldest == 0 || e.Message.Time < c.Oldest) {
			c.Oldest = e.Message.Time
		}
	}
	if len(q.delayed.heap) > 0 {
		c.NextDue = q.delayed.heap[0].rank
	}
	c.Counts, c.Bytes = q.counts(), q.readyBytes+q.delayed.bodyBytes+q.outBytes
	c.Full = q.space() == 0 && (q.cfg.Overflow != DropHead || q.cfg.WaitBytes > 0)
	return c
}

// Throughput counts what has come and gone since the broker started.
type Throughput struct {
	Originated              uint64 // Arrivals that did not come from another broker.
	Delivered, Acknowledged uint64
}

// Throughput takes a constant time.
func (q *Queue) Throughput() (Counts, Throughput) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.counts(), Throughput{q.originated, q.delivered, q.totals.Acknowledged}
}
