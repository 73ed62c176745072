package broker

import (
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
)

// Bury dead-letters a message from another broker as q would, without its entering
// q. It reports whether any queue takes the dead letter.
func (t *Batch) Bury(q *Queue, a Arrival, why message.Reason, cause string) bool {
	if a.Message.Format == message.AMQP091 && q.inForce().deadLetterExchange == nil { // Its clients know only that way.
		return false
	}
	exchange, key, wanted := q.graveFor(&queue.Dead{Entry: queue.Entry{Message: a.Message}, Reason: why})
	if !wanted {
		return false
	}
	a.Message, a.Way = a.Message.DeadLetter(q.spec.Name, why, exchange, key, queue.Now()), queue.Pushed
	a.Message.Extra.Deaths[0].Cause = cause
	before := len(t.arrivals)
	for _, target := range t.router.route(q.vhost, a.Message) {
		if !a.Message.Circles(target.spec.Name) {
			t.Arrive(target, a)
		}
	}
	return len(t.arrivals) > before
}
