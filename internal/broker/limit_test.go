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
