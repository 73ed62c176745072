package openwire

import (
	"testing"
	"time"

	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

func (p *peer) wasThrownOut(reason string) {
	p.Helper()
	errs := take[*wire.ConnectionError](p)
	same(p.rig, "errors", len(errs), 1)
	same(p.rig, "reason", errs[0].Exception.Message, reason)
	time.Sleep(2 * closeTimeout)
	same(p.rig, "closed", p.isClosed(), true)
}

func TestAnOperatorSeesAConnectionAndClosesIt(t *testing.T) {
	run(t, func(r *rig) {
		p := r.connectAs("ID:p")
		p.send(q, "held")
		p.consume(q, 7)
		p.expect("held")
		c := r.broker.Connections()[0]
		same(r, "connection", []any{c.Protocol, c.User, c.Properties["connection_name"], c.Consumers()[0].Prefetch, c.Sessions()[0].Unacknowledged},
			[]any{"OpenWire", "ann", "ID:p", 7, 1})
		c.Close("maintenance")
		p.wasThrownOut("maintenance")
		r.holds(q, "held")
	})
}

func TestAVirtualHostThatIsMadeAgainHasNoOldBranchAndNewAdvisories(t *testing.T) {
	run(t, func(r *rig) {
		p, id := r.connect(), wire.XATransactionID{FormatID: 1, GlobalTransactionID: "g", BranchQualifier: "b"}
		p.send(queue("old"), "text")
		work := r.server.clients[wire.ConnectionID{Value: p.id}].broker.Begin()
		r.must(work.Prepare(preparedID(id)))
		r.restart()
		p = r.connect()
		same(r, "branches before", len(r.server.branches.recover()), 1)

		r.must(r.broker.DeleteVHost("/"))
		p.wasThrownOut("vhost '/' is deleted")
		r.broker.AddVHost("/")
		same(r, "branches after", len(r.server.branches.recover()), 0)
		watcher := r.connect()
		watcher.consume(topic(AdvisoryPrefix+"Queue"), 10)
		r.connect().send(queue("new"), "text")
		watcher.told("+new")
	})
}
