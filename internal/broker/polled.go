package broker

import "github.com/weftmq/weft/internal/broker/queue"

// polledMillis is how long a client that asked for one message is taken to be about to ask again.
const polledMillis = 2000

// Poll notes that a client, here or on another broker, has asked for one message.
// That is a use of the queue, as far as x-expires goes.
func (q *Queue) Poll() {
	q.polledAt.Store(queue.Now())
	q.touch()
}

// Polled reports whether Poll was called a moment ago.
func (q *Queue) Polled() bool { return queue.Now()-q.polledAt.Load() < polledMillis }
