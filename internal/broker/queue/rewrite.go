package queue

import "github.com/weftmq/weft/internal/message"

// Rewrite replaces the message of a taken entry that is about to be given up, so
// that the dead letter is what edit returns. It does nothing if the message cannot be read.
func (q *Queue) Rewrite(e *Entry, edit func(*message.Message) *message.Message) {
	q.mu.Lock()
	defer q.unlock()
	if q.closed || e.Message == nil && q.fatten(e) != nil {
		return
	}
	before := e.Cost()
	e.Message = edit(e.Message)
	q.memory += e.Cost() - before
}
