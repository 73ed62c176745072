package openwire

import (
	"testing"

	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

// This is what Spring does with no cache: each attempt has a consumer of its own.
func TestARollbackAndACloseCountAsOneDelivery(t *testing.T) {
	run(t, func(r *rig) {
		p := r.connect()
		p.send(q, "a")
		for attempt := range int32(7) {
			consumer := p.consume(q, 1)
			d, id := p.expect("a")[0], p.local()
			same(r, "the counter", d.Message.RedeliveryCounter, attempt)
			p.move(id, d, "undone")
			if r.must(p.step(id, wire.TxRollback)); attempt > 0 {
				p.post(ack(wire.AckRedelivered, d, d))
			}
			p.post(&wire.RemoveInfo{ObjectID: consumer, LastDeliveredSequenceID: d.Message.MessageID.BrokerSequenceID})
		}
	})
}

// A client that orders its buffer by priority names a range that it has not all seen.
func TestARangeThatItsCountBeliesSettlesOnlyItsEnds(t *testing.T) {
	for _, ends := range [][2]int{{0, 3}, {3, 0}} {
		run(t, func(r *rig) {
			p := r.connect()
			p.send(q, "a", "b", "c", "d")
			p.consume(q, 10)
			d := p.expect("a", "b", "c", "d")
			two := ack(wire.AckStandard, d[ends[0]], d[ends[1]])
			two.MessageCount = 2
			r.must(p.call(two))
			p.cut()
			r.holds(q, "b", "c")
		})
	}
}
