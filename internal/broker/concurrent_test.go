package broker_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/policy"
)

// Its worth is in the race detector, and in the accounts at the end.
func TestOperatorsAndClientsWorkAtOnce(t *testing.T) {
	const rounds = 60
	inBubble(t, broker.Options{}, func(t *testing.T, r *rig) {
		var all sync.WaitGroup
		repeat := func(f func(v *broker.VHost, round int)) {
			all.Go(func() {
				for round := range rounds {
					if v := r.VHost("/"); v != nil {
						f(v, round)
					}
					_ = r.Import([]broker.Topology{shop("/"), shop("other")}, nil)
				}
			})
		}
		repeat(func(v *broker.VHost, round int) {
			set, _ := policy.NewSet([]policy.Policy{{Name: "p", Pattern: "^[qx]", Definition: definition{
				"max-length": round % 4, "message-ttl": 1000 + round, "dead-letter-exchange": "amq.fanout", "consumer-timeout": 5,
			}}}, nil)
			v.SetPolicies(set)
		})
		repeat(func(v *broker.VHost, _ int) {
			for _, q := range v.Queues() {
				if report := q.Report(); report.UnsettledBytes != 16*int64(report.Unsettled) || len(q.ConsumerReports()) > 2 {
					t.Errorf("%+v", report)
				}
			}
		})
		repeat(func(_ *broker.VHost, round int) {
			if round%5 == 0 {
				_ = r.DeleteVHost("/")
			}
		})
		for range 2 {
			repeat(func(_ *broker.VHost, round int) {
				client, err := r.ConnectInternal("/")
				if err != nil {
					return
				}
				defer client.Close()
				session := client.OpenSession(new(peer))
				session.SetPrefetch(2, false)
				_ = session.Consume("q", fmt.Sprint(round), broker.ConsumerOptions{}, func() {})
				for id := range 8 {
					_ = session.Publish(durable("q", id, 0), false)
				}
			})
		}
		all.Wait()
		must(t, r.DeleteVHost("/"))
		r.wantNothingHeld()
		r.restart()
		want(t, "after a restart", r.census("/"), [5]int{})
	})
}
