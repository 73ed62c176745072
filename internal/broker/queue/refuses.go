package queue

// MayRefuse reports whether the queue turns publishes away at its length limit.
func (q *Queue) MayRefuse() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.cfg.Overflow != DropHead && (q.cfg.MaxLength != None || q.cfg.MaxBytes != None)
}
