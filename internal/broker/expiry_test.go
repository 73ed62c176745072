package broker_test

import (
	"testing"
	"testing/synctest"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestATimeToLiveOfZeroSparesAllThatAConsumerHasRoomFor(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", message.Table{"x-message-ttl": 0})
		p.consume("q", 3)
		p.send(durable("q", 1, 0), durable("q", 2, 0), durable("q", 3, 0), durable("q", 4, 0))
		wantIDs(t, p.received(), 1, 2, 3)
		must(t, p.Reject(0, true, true))
		wantIDs(t, p.received())
		r.wantNothingHeld()
	})
}

func TestATimeToLiveOfZeroSurvivesAShortJourneyToAWaitingConsumer(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", message.Table{"x-message-ttl": 0})
		p.consume("q", 0)
		for id, ageMillis := range []int64{5, 5000} {
			m, batch := durable("q", id, 0), r.NewBatch()
			m.Time -= ageMillis
			batch.Arrive(r.VHost("/").Queue("q"), broker.Arrival{Message: m, Way: broker.Pulled})
			batch.Commit(nil, func(error) {})
			synctest.Wait()
		}
		wantIDs(t, p.received(), 0)
	})
}
