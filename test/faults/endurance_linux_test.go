//go:build interop

package faults

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var length = flag.Duration("length", 0, "how long the endurance run goes on making faults; the default is each kind once")

func TestEndurance(t *testing.T) {
	const startAndEnd = 5 * time.Minute
	if deadline, limited := t.Deadline(); limited && *length > 0 && time.Until(deadline) < *length+startAndEnd {
		t.Fatalf("a -length of %v needs a -timeout above %v", *length, *length+startAndEnd)
	}
	n := newNetwork(t)
	n.logf("the network is up")
	before := n.warmUp()

	n.startFlows()
	n.inflictFaults()
	n.rest()
	for _, f := range n.flows {
		n.await(f.trim)
	}
	n.logf("every queue and stream is empty")
	h := n.history()
	report(t, Check(h))
	after, leaks := n.awaitUsage(before)
	for _, leak := range leaks {
		t.Error(leak)
	}
	n.requireNoExit()
	t.Logf("seed %d, %v\nfaults: %v\nmessages: %+v\n%s\n%s",
		*seed, n.clock.now().Round(time.Second), n.tally.kinds, h.Totals(), n.flowTotals(h), after.since(before))
	if !t.Failed() {
		n.proveChecks(after)
	}
}

// warmUp returns what the processes hold once every flow has moved. A leader that was
// elected meanwhile has yet to start what its first clients need, so it begins again then.
func (n *network) warmUp() (atRest usage) {
	const attempts = 4
	term := func() (term uint64) {
		n.await(func() error {
			status, err := n.status()
			term = status.Term
			return err
		})
		return term
	}
	for range attempts {
		began := term()
		n.awaitFlowing(n.startFlows())
		n.rest()
		n.await(n.unlinked)
		if atRest = n.steadyUsage(); term() == began {
			break
		}
		n.logf("the cell had an election in the warm-up")
	}
	return atRest
}

// A blow is a kind of fault as the endurance run deals it.
type blow struct {
	kind
	restarts bool
}

var (
	// Each of these strikes the cell and a single broker, once in every deck.
	commonBlows = []blow{{named("kill -9"), true}, {named("partition"), false}, {named("SIGSTOP"), false}, {kind{"full disk", (*run).fillDisk}, false}}
	// Each later deck has one of these too.
	rareBlows = []blow{{named("kill -9 of all"), true}, {named("SIGTERM"), true}, {named("one-way partition"), false}, {named("broken link"), false}}
)

func named(name string) kind {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })]
}

// inflictFaults goes through decks of faults. A restart would hide a leak, so there
// is none in the second half of the run, and the first deck begins with its kills.
// Its partitions come next, as a link that they leave behind takes 8 s to be given up.
func (n *network) inflictFaults() {
	random := rand.New(rand.NewPCG(*seed, 0))
	began, number := n.clock.now(), 0
	deal := func(b blow, among []*node, first bool) *fault {
		const (
			brief   = time.Second      // Longer than a leader's lease.
			longest = 12 * time.Second // Longer than a link's silence, and than a client waits.
		)
		number++
		f := &fault{kind: b.kind, number: number, among: among, atLeader: true, lasts: brief, random: rand.New(rand.NewPCG(*seed, random.Uint64()))}
		if !first {
			f.atLeader = random.IntN(3) > 0
			if random.IntN(4) == 0 {
				f.lasts += time.Duration(random.Int64N(int64(longest - brief)))
			}
		}
		return f
	}
	for first := true; first || n.clock.now()-began < *length; first = false {
		atCell, atSingle := shuffled(random, commonBlows, first), shuffled(random, commonBlows, first)
		var rounds [][]*fault
		for i := range commonBlows {
			single := deal(atSingle[i], n.singles, first)
			if first {
				single.lasts = time.Millisecond // It goes on beneath the cell's.
			}
			rounds = append(rounds, []*fault{single, deal(atCell[i], n.nodes, first)})
		}
		if !first {
			rounds = append(rounds, []*fault{deal(rareBlows[random.IntN(len(rareBlows))], nil, false)})
		}
		for _, round := range rounds {
			elapsed := n.clock.now() - began
			if !first && elapsed > *length {
				return
			} else if !first && elapsed > *length/2 {
				round = slices.DeleteFunc(round, restarts)
			}
			for len(round) > 0 {
				round = n.overlap(round)
				n.awaitFlowing(n.clock.now())
			}
		}
	}
}

func restarts(f *fault) bool {
	return slices.ContainsFunc(slices.Concat(commonBlows, rareBlows), func(b blow) bool { return b.restarts && b.name == f.name })
}

func shuffled(random *rand.Rand, blows []blow, first bool) []blow {
	deck := slices.Clone(blows)
	rest := deck
	if first {
		rest = deck[2:]
	}
	random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return deck
}
