package simulation

import (
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"
)

var (
	oneSeed = flag.Uint64("seed", 0, "run only this seed")
	seeds   = flag.Uint64("seeds", 40, "how many small networks to try; a fortieth as many large ones are tried")
)

func seedsUpTo(last uint64) (list []uint64) {
	if *oneSeed != 0 {
		return []uint64{*oneSeed}
	}
	for seed := uint64(1); seed <= last; seed++ {
		list = append(list, seed)
	}
	return list
}

func TestSeeds(t *testing.T) {
	t.Parallel()
	var sum counts
	for _, seed := range seedsUpTo(*seeds) {
		w := run(scenarioOf(seed))
		if w.failure != nil {
			t.Errorf("%v\n%+v\nreplay with -run TestSeeds -seed %d", w.failure, w.scenario, seed)
		}
		c := w.counts
		sum = counts{
			sum.delivered + c.delivered, sum.moves + c.moves, sum.flaggedRepeats + c.flaggedRepeats, sum.takenBack + c.takenBack,
			sum.failedCommits + c.failedCommits, sum.removals + c.removals, sum.adoptions + c.adoptions, sum.replies + c.replies,
			sum.shipments + c.shipments, sum.demotions + c.demotions,
		}
	}
	t.Logf("%+v", sum)
	if *oneSeed == 0 && min(sum.moves, sum.flaggedRepeats, sum.takenBack, sum.failedCommits, sum.removals, sum.adoptions, sum.replies, sum.shipments, sum.demotions) == 0 {
		t.Errorf("some fault never had an effect: %+v", sum)
	}
}

func TestTwoHundredBrokers(t *testing.T) {
	t.Parallel()
	for _, seed := range seedsUpTo(max(1, *seeds/40)) {
		s := scenarioOf(seed)
		s.brokers, s.faults, s.batching, s.dialWithin = 200, 20, 20*time.Millisecond, 10*time.Millisecond
		s.filters, s.cuts, s.crashes, s.failedCommits, s.deletes, s.restores = true, true, true, true, true, true
		w := run(s)
		t.Logf("seed %d: %d frames, %+v", seed, w.frames, w.counts)
		if w.failure != nil {
			t.Errorf("%v\nreplay with -run TestTwoHundredBrokers -seed %d", w.failure, seed)
		} else if w.counts.moves == 0 {
			t.Errorf("seed %d: no message left its broker", seed)
		}
	}
}

func TestASeedReplaysFrameForFrame(t *testing.T) {
	t.Parallel()
	for _, seed := range seedsUpTo(4) {
		a, b := run(scenarioOf(seed)), run(scenarioOf(seed))
		if a.frames == 0 || a.frames != b.frames || a.trace.Sum64() != b.trace.Sum64() {
			t.Errorf("seed %d: %d frames with hash %x, then %d with %x", seed, a.frames, a.trace.Sum64(), b.frames, b.trace.Sum64())
		}
	}
}

// Random consumers seldom stall on two brokers at once, so this bug has a scenario
// of its own, in which every seed must find it.
func TestAPartThatClaimsRoomThatItLacksIsCaught(t *testing.T) {
	t.Parallel()
	for _, seed := range seedsUpTo(*seeds / 4) {
		s := scenarioOf(seed)
		s.brokers = min(s.brokers, 3)
		if err := runStalled(s).failure; err != nil {
			t.Errorf("without the bug: %v", err)
		}
		s.bug = roomExaggerated
		if err := runStalled(s).failure; !errors.Is(err, errLooped) {
			t.Errorf("seed %d found %v, want %q", seed, err, errLooped)
		}
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	t.Parallel()
	const tries = 60
	for _, tc := range []struct {
		name    string
		bug     bug
		timeout time.Duration
		want    error
	}{
		{"a target acknowledges before it has synced", ackBeforeSync, -1, errLost},
		{"a target does not store the lane's number", numberNotStored, -1, errRepeated},
		{"messages in doubt go back without their flag", flagDropped, 0, errUnflagged},
		{"routing is not told of a filter", filterIgnored, -1, errCrossedFilter},
		{"an outlet does not say that it has filled", wakeUpLost, -1, errStuck},
		{"an outlet ignores its target's selectors", selectorIgnored, -1, errLooped},
		{"a group's newer messages do not wait for its move", moveNotAwaited, -1, errReordered},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var others []string
			for seed := uint64(1); seed <= tries; seed++ {
				s := scenarioOf(seed)
				s.bug, s.inDoubtTimeout, s.crashes, s.restores, s.wipes = tc.bug, tc.timeout, true, false, false
				if tc.bug == moveNotAwaited { // Order is promised only while nothing fails.
					s.cuts, s.crashes, s.failedCommits = false, false, false
				}
				if err := run(s).failure; errors.Is(err, tc.want) {
					t.Log(err)
					return
				} else if err != nil {
					others = append(others, fmt.Sprintln(err))
				}
			}
			t.Errorf("%d seeds found no %q; they found %v", tries, tc.want, others)
		})
	}
}
