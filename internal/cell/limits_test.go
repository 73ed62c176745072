package cell

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/store"
)

func TestACellHasOnlySoManySeats(t *testing.T) {
	f := newFixture(t, 1)
	f.write(1)
	add := func() error {
		n := f.add() // It is never started, so the majority stays one.
		return f.operate(func(ctx context.Context, leader *testNode) error { return leader.Add(ctx, n.name, f.addresses[n.name]) })
	}
	for range MaxNodes - 1 {
		f.must(add())
	}
	if err := add(); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), fmt.Sprint("at most ", MaxNodes)) {
		t.Errorf("got %v, want a refusal that names the limit", err)
	}
}

func TestTheLogThatIsKeptByDefault(t *testing.T) {
	if want := (budgets{budget{256 << 20, 250_000}, budget{8 << 30, 1_000_000}, budget{16 << 20, 250_000}}); usualBudgets != want {
		t.Errorf("got %v, but docs/limits.md says %v", usualBudgets, want)
	}
}

func (f *fixture) copiesReceivedBy(n *testNode) int {
	return strings.Count(f.log.String(), `"receiving a copy of the cell's data" at=`+n.name)
}

func TestANodeThatCatchesUpTooSlowlyGetsAnotherCopy(t *testing.T) {
	for name, catchUp := range map[string]budget{"by bytes": {bytes: 40 << 10, records: 1 << 20}, "by commits": {bytes: 1 << 30, records: 40}} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureKeeping(t, 3, budgets{littleLog, catchUp, usualBudgets.short})
			slow, _ := f.leaveBehind()
			slow.disk.hang(markFile)
			f.start(slow)
			f.await("the install to begin", slow.disk.met)
			copied, copies := f.last(), f.copiesReceivedBy(slow)
			f.await("the log to be trimmed past the copy", func() bool {
				f.write(10)
				return !slices.ContainsFunc(f.nodes, func(n *testNode) bool { return n != slow && n.board.view().own().Floor <= copied })
			})
			slow.disk.mend()
			if f.check(slow); f.copiesReceivedBy(slow) == copies {
				t.Error("it caught up without another copy")
			}
		})
	}
}

func TestAShortDiskKeepsLittleLog(t *testing.T) {
	f := newFixtureKeeping(t, 3, budgets{usualBudgets.away, usualBudgets.catchUp, littleLog})
	f.write(1)
	f.settle(3)
	away := f.followers()[0]
	f.stop(away)
	others := slices.DeleteFunc(slices.Clone(f.nodes), func(n *testNode) bool { return n == away })
	needed := f.last()
	trimmed := func(n *testNode) bool { return n.board.view().own().Floor > needed }
	f.write(50)
	written := f.last()
	f.await("the leader's next tick", func() bool { return f.leader().board.view().own().Applied >= written })
	if slices.ContainsFunc(others, trimmed) {
		t.Fatal("the log was trimmed while the disks had room")
	}
	for _, n := range others {
		n.disk.low.Store(true)
		f.await("the log to be trimmed", func() bool { return trimmed(n) })
		n.disk.low.Store(false)
	}
	copies := f.copiesReceivedBy(away)
	f.start(away)
	if f.check(away); f.copiesReceivedBy(away) == copies {
		t.Error("it caught up without a copy")
	}
}

func TestACopyThatMakesNoProgressIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		home, err := store.Claim(store.Options{Dir: t.TempDir()})
		f.must(err)
		defer func() { f.must(home.Close()) }()
		c := &Cell{home: home, logger: slog.New(slog.DiscardHandler), calls: make(chan func(*life), 1)}
		go func() {
			for call := range c.calls {
				call(&life{id: 1})
			}
		}()
		defer close(c.calls)
		for range 2 { // The one that stalled leaves room for the next.
			sender, receiver := net.Pipe()
			go func() { _ = c.receiveSnapshot(t.Context(), receiver, "leader") }() // The verdict says why.
			f.must(errors.Join(writeJSON(sender, offer{To: 1}), readVerdict(sender)))
			time.Sleep(29 * time.Second)
			_, err = sender.Write([]byte{0})
			f.must(err)
			began := time.Now()
			if err := readVerdict(sender); err == nil || !strings.Contains(err.Error(), os.ErrDeadlineExceeded.Error()) || time.Since(began) != 30*time.Second {
				t.Errorf("got %v, %v after the last byte", err, time.Since(began))
			}
		}
	})
}

func TestABrokerThatDoesNotCloseInTimeHasItsCommitsCutOff(t *testing.T) {
	f := newFixture(t, 3)
	f.write(1)
	f.settle(3)
	var reign *Reign
	f.must(f.operate(func(ctx context.Context, leader *testNode) error {
		leader.stubborn.Store(true)
		defer leader.stubborn.Store(false)
		return leader.call(ctx, func(l *life) error {
			if l == nil || l.reign == nil || chans.IsClosed(l.reign.ending) {
				return ErrNotLeader
			}
			reign = l.reign
			began := time.Now()
			l.beginHandOver("")
			h := l.handOver
			if h.deadline.Sub(began) < 10*time.Second || time.Until(h.deadline) > 10*time.Second {
				return fmt.Errorf("the broker has %v to close", h.deadline.Sub(began))
			}
			if l.govern(); chans.IsClosed(reign.lost) && time.Now().Before(began.Add(10*time.Second)) {
				return errors.New("it was cut off early")
			}
			h.deadline = began.Add(-time.Nanosecond) // As if the time had passed.
			if l.govern(); !chans.IsClosed(reign.lost) {
				return errors.New("it was not cut off")
			}
			return nil
		})
	}))
	if err := commitNumber(reign.Store, 0); !errors.Is(err, store.ErrClosed) {
		t.Errorf("its commit got %v", err)
	}
	f.write(1)
}

func TestALeaderGoesOnIfItsHeirIsNotElectedInTime(t *testing.T) {
	f := newFixture(t, 3)
	f.write(1)
	f.await("a leader to go on", func() bool { // An election of other causes spoils an attempt.
		f.settle(3)
		leader := f.leader()
		heir := f.nodes[(slices.Index(f.nodes, leader)+1)%len(f.nodes)]
		frozen, thaw := make(chan struct{}), make(chan struct{})
		defer close(thaw)
		go func() { _ = heir.call(context.Background(), func(*life) error { close(frozen); <-thaw; return nil }) }()
		<-frozen
		old, began := leader.reign.Load(), time.Now()
		if _, err := leader.TransferLeader(heir.name); err != nil {
			return false
		}
		f.await("the next reign", func() bool { return f.leader().reign.Load() != old })
		return leader.reign.Load() != old && leader.reign.Load().Term == old.Term && time.Since(began) >= 1400*time.Millisecond
	})
	if f.write(1); handOverTime != 1400*time.Millisecond {
		t.Errorf("an heir has %v", handOverTime)
	}
}
