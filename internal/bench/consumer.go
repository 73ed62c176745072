package bench

import "sync"

const consumerTag = "bench"

// acknowledger passes a consumer's deliveries to the tally, and acknowledges
// every ackEvery of them and the last.
type acknowledger struct {
	// send acknowledges everything up to each tag. It is nil if the consumer
	// does not acknowledge.
	send func(tags []uint64) error

	// mu spans the tally's update, which may complete the run and so call finish.
	mu       sync.Mutex
	owed     int
	lastTag  uint64
	due      []uint64
	finished bool
}

func (a *acknowledger) receive(t *tally, stamps []stamp, tags []uint64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.finished || len(stamps) == 0 {
		return nil
	}
	wanted, err := t.receive(stamps)
	if err != nil || a.send == nil {
		return err
	}
	a.due = a.due[:0]
	for _, tag := range tags[:wanted] {
		a.lastTag = tag
		if a.owed++; a.owed == ackEvery {
			a.due, a.owed = append(a.due, tag), 0
		}
	}
	if len(a.due) == 0 {
		return nil
	}
	return a.send(a.due)
}

func (a *acknowledger) finish() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finished = true
	if a.owed == 0 {
		return nil
	}
	return a.send([]uint64{a.lastTag})
}
