package network

import "github.com/weftmq/weft/internal/broker"

// ObserveVHost follows the virtual hosts that come and go. Deleting one is local:
// other brokers keep their parts, and no longer send anything here.
func (r remote) ObserveVHost(v *broker.VHost, added bool) {
	r.loop.post(func() {
		if added {
			r.vhosts[v.Name()] = v
			r.installClasses(v)
		}
		if r.member.Demand.Reconsider(); added {
			return
		}
		// Withdraw all that was installed in it now, so that a later one of its name is told everything.
		r.member.Demand.Settle()
		delete(r.vhosts, v.Name())
	})
}
