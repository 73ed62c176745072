//go:build interop

package faults

import (
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

var (
	seed       = flag.Uint64("seed", 1, "what the faults follow from")
	faultCount = flag.Int("faults", len(kinds), "how many faults each cell meets; the default is each kind once")
)

func TestThreeNodesKeepTheirPromisesUnderFaults(t *testing.T) { testCell(t, 3) }

func TestFiveNodesKeepTheirPromisesUnderFaults(t *testing.T) { testCell(t, 5) }

func testCell(t *testing.T, size int) {
	t.Parallel()
	h := record(t, harness.Binary(t), size, plan(*seed<<8|uint64(size), *faultCount, 1+size/2))
	report(t, Check(h))
	if totals := h.Totals(); *faultCount >= len(kinds) && (totals.Confirmed <= firstBacklog || totals.Flagged == 0 || totals.Settled == 0) {
		t.Errorf("too little happened for the check to mean anything: %+v", totals)
	}
}

func report(t *testing.T, violations []Violation) {
	t.Helper()
	const shown = 20
	counts := map[Kind]int{}
	for _, v := range violations {
		if counts[v.Kind]++; counts[v.Kind] <= shown {
			t.Error(v)
		}
	}
	if len(counts) > 0 {
		t.Errorf("in all: %v", counts)
	}
}

// run is a lab under load and faults.
type run struct {
	*load
	leader string // As of just before the fault that is being injected, if there is one.
	cuts   []Cut
	tally  struct {
		kinds, files          map[string]int
		atLeader, overlapping int
	}
}

func newRun(w *load) *run {
	r := &run{load: w}
	r.tally.kinds, r.tally.files = map[string]int{}, map[string]int{}
	return r
}

// record runs a cell through rounds of faults, and returns what its clients saw.
func record(t *testing.T, binary string, size int, rounds [][]*fault) History {
	l := newLab(t, binary)
	l.addCell(size, func(*node) harness.Options { return harness.Options{} })
	l.open()
	r := newRun(startLoad(l))
	r.settle()
	for _, round := range rounds {
		for len(round) > 0 {
			round = r.overlap(round)
			r.settle()
		}
	}
	r.drain()
	r.requireNoExit()
	h := r.history(r.cuts)
	t.Logf("seed %d, %d nodes, %v\nfaults: %+v\nmessages: %+v", *seed, size, r.clock.now().Round(time.Second), r.tally, h.Totals())
	return h
}

func (r *run) settle() {
	r.awaitPublishers()
	r.awaitWhole()
	r.review()
}

// overlap injects faults one on top of another, and then ends them in any
// order. It returns those for which there was no room.
func (r *run) overlap(faults []*fault) (postponed []*fault) {
	var ends []func()
	for _, f := range faults {
		status, _ := r.status() // With no leader, the aim is blind.
		r.leader = status.Leader
		end := f.inject(r, f)
		if end == nil {
			postponed = append(postponed, f)
			continue
		}
		r.count(f, len(ends) > 0)
		for _, n := range f.victims {
			n.faults++
		}
		ends = slices.Insert(ends, f.random.IntN(len(ends)+1), func() {
			end()
			r.logf("fault %d has ended", f.number)
			for _, n := range f.victims {
				n.faults--
			}
			linger(f.random)
		})
		r.hold(f)
	}
	if len(ends) == 0 {
		r.t.Fatalf("a whole cell leaves no room for a %s", faults[0].name)
	}
	for _, end := range ends {
		end()
	}
	return postponed
}

func (r *run) count(f *fault, overlapping bool) {
	r.logf("fault %d: %s, %v %s; the leader was %q", f.number, f.name, names(f.victims), f.detail, r.leader)
	r.tally.kinds[f.name]++
	if slices.Contains(names(f.victims), r.leader) {
		r.tally.atLeader++
	}
	if overlapping {
		r.tally.overlapping++
	}
}

// hold keeps a fault up until the rest of the cell confirms again, which a sound majority must.
func (r *run) hold(f *fault) {
	const outage = 1500 * time.Millisecond // Longer than a leader's lease.
	since := r.clock.now()
	switch {
	case f.lasts > 0:
		time.Sleep(f.lasts)
	case f.brief:
	case r.mustServe():
		r.await(func() error {
			if !r.confirmedSince(since) {
				return errors.New("a sound majority confirms nothing")
			}
			return nil
		})
	default:
		r.within(outage, func() bool { return r.confirmedSince(since) })
	}
	linger(f.random)
}

// linger waits for nothing: it varies the moment at which the next blow falls.
func linger(random *rand.Rand) {
	time.Sleep(time.Duration(random.Int64N(int64(400 * time.Millisecond))))
}

// logf gives the time both as the history and as the nodes' logs have it.
func (r *run) logf(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("%s %v "+format, append([]any{time.Now().Format("15:04:05.000"), r.clock.now().Round(time.Millisecond)}, args...)...)
}
