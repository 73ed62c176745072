package queue

// Pass is Push for arrivals that were screened here and stored in a stream.
func (q *Queue) Pass(arrivals []Staged) bool {
	q.mu.Lock()
	defer q.unlock()
	if q.closed {
		return false
	}
	tapped := q.env.Tapped()
	for i := range arrivals {
		s := &arrivals[i]
		if tapped {
			q.tellArrival(s)
		}
		if s.duplicate {
			s.Refused = s.repeatsPending && !q.keys.holds(s)
			continue
		}
		if s.key != 0 && !s.repeatsPending {
			delete(q.keys.pending, s.key)
		}
		if q.totals.Published++; s.Way == Published {
			q.originated++
		}
	}
	return true
}
