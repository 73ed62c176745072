package group

import "testing"

func TestALongRebalanceTimeoutIsCut(t *testing.T) {
	w := newWorld(t)
	profile := Profile{Session: session, Rebalance: MaxRebalance + 1, Protocols: []Protocol{{Name: "range"}}}
	w.Join(w.now, Join{NewID: "m", ProtocolType: "consumer", Profile: profile}, func(Joined, error) {})
	w.want(len(w.members), "1")
	for _, m := range w.members {
		w.want(m.Rebalance, "24h0m0s")
	}
}
