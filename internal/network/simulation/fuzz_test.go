package simulation

import (
	"testing"
	"time"

	"github.com/weftmq/weft/internal/network/relay"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// FuzzRequests gives a broker any request, order, answer or refusal about a queue that it
// lacks. The messages of another queue must still cross, and the network fall silent.
func FuzzRequests(f *testing.F) {
	f.Add(byte(0), []byte{1, 3, 1})
	f.Add(byte(1), []byte("\x01\x04\x01\x06\x00\x07missingowner...born...."))
	f.Add(byte(2), []byte{1, 5, 1})
	f.Add(byte(3), []byte{byte(relay.Request), 1, 'x', 1})
	f.Fuzz(func(t *testing.T, kind byte, payload []byte) {
		w := newWorld(scenario{brokers: 2, inDoubtTimeout: -1, batching: time.Millisecond, dialWithin: time.Millisecond})
		w.buildGraph()
		w.heal()
		a, b := w.nodes[0].process, w.nodes[1].process
		b.declare(orderedQueue, false).consume(&consumer{prefetch: 1, pace: time.Millisecond})
		w.runFor(time.Second)
		// An error is a fair answer, so only what follows is checked.
		_ = b.Receive(relay.Frame{
			Kind: relay.Request + relay.Kind(kind%4), Origin: a.node.id, Route: relay.RouteOf([]routing.LinkID{w.wires[0].id}),
			Destination: transfer.Destination{Way: transfer.Pull, Name: "missing"}, Payload: payload,
		})
		m := w.newMessage(orderedQueue, true)
		a.publish(m)
		w.runFor(3 * time.Second)
		if w.checkSilence(); w.failure != nil || m.deliveries != 1 {
			t.Errorf("%v: %v", m, w.failure)
		}
	})
}
