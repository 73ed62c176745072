package broker_test

import (
	"testing"

	"github.com/weftmq/weft/internal/broker"
)

func TestAPreparedTransactionHoldsItsMessagesAcrossARestart(t *testing.T) {
	for _, tc := range []struct {
		name    string
		commit  bool
		in, out []int
	}{
		{name: "commit", commit: true, in: []int{0, 2}, out: []int{9}},
		{name: "rollback", in: []int{1, 0, 2}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
				p := r.connect()
				p.declare("q", nil)
				p.declare("out", nil)
				p.send(durable("q", 0, 0), durable("q", 1, 0), durable("q", 2, 0))
				p.subscribe(broker.Subscription{}, 2, "")
				tx := p.client.Begin()
				must(t, tx.Ack(p.Session, p.received()[1].Tag))
				must(t, tx.Publish(durable("out", 9, 0)))
				must(t, tx.Prepare("branch"))

				r.restart()
				p = r.connect()
				want(t, "ready while prepared", r.Stats().Ready, 2)
				if tx = r.VHost("/").Prepared()["branch"]; tc.commit {
					tx.Commit(p.client, func(err error) { want(t, "commit", err, nil) })
				} else {
					tx.Rollback()
				}
				wantIDs(t, p.empty("q"), tc.in...)
				wantIDs(t, p.empty("out"), tc.out...)

				r.restart()
				want(t, "still prepared", len(r.VHost("/").Prepared()), 0)
				r.wantNothingHeld()
			})
		})
	}
}

func TestRollbackRequeuesOnlyForAConsumerThatHasGone(t *testing.T) {
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		p := r.connect()
		p.declare("q", nil)
		p.send(durable("q", 0, 0))
		flow, tx := p.subscribe(broker.Subscription{}, 1, ""), p.client.Begin()
		tag := p.received()[0].Tag
		must(t, tx.Ack(p.Session, tag))
		want(t, "unsettled in the transaction", flow.Unsettled(), 0)
		tx.Rollback()
		want(t, "unsettled after the rollback", flow.Unsettled(), 1)

		must(t, tx.Ack(p.Session, tag))
		p.Cancel("c")
		tx.Rollback()
		wantIDs(t, p.empty("q"), 0)
		r.wantNothingHeld()
	})
}
