package simulation

import (
	"testing"
	"time"

	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/transfer"
)

func TestAPartThatDoesNotAnswerInTimeIsPassedOver(t *testing.T) {
	name := demand.Name{Name: "public.q"}
	for what, ask := range map[string]func(p *process, other *node, done func()){
		"a browser": func(p *process, other *node, done func()) {
			p.Member.Page(name, other.id, "", "", func([]byte) { done() })
		},
		"a purge": func(p *process, _ *node, done func()) { p.Member.Purge(name, func(int) { done() }) },
		"a get":   func(p *process, _ *node, done func()) { p.Fetch(name, "", done) },
	} {
		w := newWorld(scenario{seed: 1, brokers: 2, batching: time.Millisecond, dialWithin: time.Millisecond})
		w.buildGraph()
		for _, n := range w.nodes {
			n.start()
		}
		here, there := w.nodes[0].process, w.nodes[1].process
		there.later(0, func() { there.declare(name.Name, false) })
		w.runFor(5 * time.Second)
		for _, l := range w.wires {
			l.latency = time.Minute
		}
		began, took := w.now, time.Duration(0)
		here.later(0, func() { ask(here, there.node, func() { took = w.now - began }) })
		if w.runFor(5 * time.Second); w.failure != nil || (took-2*time.Second).Abs() > 2*transfer.TickInterval {
			t.Errorf("%s took %v, want 2s; the run ended with %v", what, took, w.failure)
		}
	}
}
