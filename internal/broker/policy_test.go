package broker_test

import (
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

// tidyPolicy deletes a queue that has been empty and unused for a second.
type tidyPolicy struct{}

func (tidyPolicy) Queue(string, broker.QueueSpec) broker.QueuePolicy {
	return broker.QueuePolicy{ExpiresMillis: 1000}
}

func (tidyPolicy) DeadLetterQueue(string, broker.QueueSpec, *message.Message, message.Reason) string {
	return ""
}

func TestAMessageForAQueueThatThePolicyDeletesMeanwhileIsRefused(t *testing.T) {
	inBubble(t, broker.Options{Policy: tidyPolicy{}}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		must(t, p.Publish(durable("q", 0, 0), false))
		time.Sleep(2 * time.Second)
		p.received()
		want(t, "confirmed with no queue to hold it", p.answers[0], false)
	})
}

func TestAMessageThatArrivesExpiredReachesNoWaitingConsumer(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		p.consume("q", 10)
		for id, ttl := range []int64{-1, 0} {
			m := transient("q", id, 0)
			m.Expires, m.TTL = true, ttl
			p.send(m)
		}
		wantIDs(t, p.received(), 1)
	})
}
