package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/network/balance"
	"github.com/weftmq/weft/internal/network/demand"
	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/network/transfer"
)

// This file adds the balancing modes to the model broker and to the ledger. The
// model redistributes at once or never.

func (s scenario) rules() balance.Rules {
	if s.mode == balance.Pull {
		return balance.Rules{}
	}
	return balance.Rules{
		Rules: []balance.Rule{
			{Addresses: []string{orderedQueue}, MaxHops: balance.Unlimited}, // Redistribution may reorder.
			{Mode: s.mode, MaxHops: balance.Unlimited},
		},
		Redistributions: []balance.Redistribution{{Match: "#", Delay: s.delay}},
	}
}

func (q *queue) balance() *demand.Balance {
	if r := q.process.remote[q.name]; r != nil && !q.outbox && q.name != groupedQueue {
		return r.Balance
	}
	return nil
}

// claimants lists the brokers that a message could be dealt to, once for each turn.
func (q *queue) claimants(m *message) (homes []routing.BrokerID) {
	b := q.balance()
	if b == nil || b.Mode != balance.OnDemand && b.Mode != balance.Strict {
		return nil
	}
	for _, s := range b.Shares {
		if s.Selectors == nil || slices.Contains(s.Selectors, m.colour()) {
			homes = append(homes, slices.Repeat([]routing.BrokerID{s.Owner}, s.Turns)...)
		}
	}
	return homes
}

// place returns the only broker that may have an entry, or 0 if any may. Like the
// real queue, it deals again when a broker has lost its claim.
func (q *queue) place(e entry) routing.BrokerID {
	b, here := q.balance(), q.process.node.id
	if b == nil {
		return 0
	}
	wantedHere := slices.ContainsFunc(q.active(), func(c *consumer) bool { return selects(c.selector, e.message) })
	if homes := q.claimants(e.message); e.roams && len(homes) > 0 {
		if wantedHere || b.Mode == balance.Strict {
			homes = append(homes, here)
		}
		if home := homes[e.message.id%len(homes)]; home != here {
			return home
		}
	}
	if b.Delay == 0 && !wantedHere {
		return 0
	}
	return here
}

// noteWay checks what the modes promise of a message that comes from another part.
func (w *world) noteWay(m *message, way transfer.Way) {
	if m.queue != "public.a" && m.queue != pickyQueue || way == transfer.Push || w.mode == balance.Pull {
		return
	}
	m.dealt++
	w.dealt++
	stays := w.mode == balance.Strict || w.mode == balance.Off || w.delay < 0
	switch {
	case w.mode == balance.Off, w.mode == balance.OffWithRedistribution && stays:
		w.failf(errLooped, "%v left its part", m)
	case stays && m.dealt > 1 && w.calm() && !w.failedCommits:
		w.failf(errLooped, "%v was handed over twice", m)
	}
}

func TestSeedsUnderEachBalancing(t *testing.T) {
	t.Parallel()
	modes := []struct {
		mode  balance.Mode
		delay time.Duration
	}{{balance.OnDemand, 0}, {balance.OnDemand, balance.Never}, {balance.Strict, 0}, {balance.Off, 0}, {balance.OffWithRedistribution, 0}}
	dealt := make([]int, len(modes))
	for _, seed := range seedsUpTo(*seeds / 4) {
		s, i := scenarioOf(seed), seed%uint64(len(modes))
		s.mode, s.delay = modes[i].mode, modes[i].delay
		w := run(s)
		if dealt[i] += w.dealt; w.failure != nil {
			t.Errorf("%v\n%+v\nreplay with -run TestSeedsUnderEachBalancing -seed %d", w.failure, w.scenario, seed)
		}
	}
	for i, m := range modes {
		if *oneSeed == 0 && m.mode != balance.Off && dealt[i] == 0 {
			t.Errorf("no message left its part under %+v", m)
		}
	}
}
