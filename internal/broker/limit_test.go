package broker_test

import (
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

func TestRequeueingPastTheLengthLimitDropsTheHead(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("dead", nil)
		p.declare("q", deadLettersTo("dead", message.Table{"x-max-length": 2}))
		p.send(durable("q", 1, 0))
		held, _ := p.get("q", false)
		p.send(durable("q", 2, 0), durable("q", 3, 0))
		must(t, p.Reject(held.Tag, false, true))
		p.received()
		wantIDs(t, p.empty("q"), 2, 3)
		wantIDs(t, p.empty("dead"), 1)
		r.wantNothingHeld()
	})
}

func TestGettingWithoutAcknowledgingCannotFillMemory(t *testing.T) {
	const count, bodyBytes = 32, 1 << 20
	inBubble(t, broker.Options{MemoryBytes: 8 * bodyBytes}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		for id := range count {
			p.send(transient("q", id, bodyBytes))
		}
		held := 0
		for _, found := p.get("q", false); found; _, found = p.get("q", false) {
			held++
		}
		want(t, "messages held", held, 16)
		must(t, p.Ack(0, true))
		want(t, "messages left", len(p.empty("q")), count-held)
		r.wantNothingHeld()
	})
}
