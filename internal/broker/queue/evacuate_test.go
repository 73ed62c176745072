package queue_test

import (
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

func TestADelayedMessageThatAnOutletGivesBackWaitsAgain(t *testing.T) {
	q, st := newQueue(t, func(*queue.Config) {})
	now := queue.Now()
	m := &message.Message{Durable: true, Time: now, Raw: []byte("later"), Extra: &message.Extra{DeliverAt: now + time.Hour.Milliseconds()}}
	var ops store.Batch
	staged := []queue.Staged{{Arrival: queue.Arrival{Message: m}}}
	ops.Body(m.AppendEnvelope(nil), m.Raw, uint32(m.BodySize()))
	q.Stage(&ops, &staged[0])
	commit(t, st, &ops)
	q.Push(&ops, staged)

	q.Evacuate()
	for range 2 {
		outlet := q.OpenOutlet(func() {})
		outlet.Grant(queue.Credit{Limit: 1, LimitBytes: 1})
		taken := outlet.Take(nil)
		if left := q.Evacuate(); len(taken) != 1 || string(taken[0].Message.Raw) != "later" || left != 1 {
			t.Fatalf("the outlet took %+v, and %d are left; want the message, which counts until it is settled", taken, left)
		}
		outlet.Close()
		queue.SettleTaken(taken, queue.Untouched)
		if got := q.Counts(); got != (queue.Counts{Delayed: 1}) {
			t.Fatalf("the queue holds %+v, want only a delayed message", got)
		}
	}
}
