package cell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/store"
)

func TestEveryNodeHasWhatWasConfirmedThroughRestarts(t *testing.T) {
	f := newFixture(t, 3)
	for _, n := range f.nodes {
		f.write(20)
		f.settle(3)
		f.stop(n)
		f.write(3)
		f.start(n)
	}
	for _, n := range f.nodes {
		f.stop(n)
	}
	for _, n := range f.nodes {
		f.start(n)
	}
	for _, n := range f.nodes {
		f.check(n)
	}
}

func TestOneNodeIsACell(t *testing.T) {
	f := newFixture(t, 1)
	f.write(5)
	f.stop(f.nodes[0])
	f.start(f.nodes[0])
	f.check(f.nodes[0])
}

func TestAMinorityCommitsNothingAndSaysWhy(t *testing.T) {
	f := newFixture(t, 3)
	f.write(1)
	f.settle(3)
	alone := f.leader()
	reign := alone.reign.Load()
	for _, n := range f.nodes {
		if n != alone {
			f.stop(n)
		}
	}
	if err := commitNumber(reign.Store, 0); !errors.Is(err, store.ErrClosed) || reign.Hold() {
		t.Fatalf("alone, a commit gave %v, and the lease holds: %v", err, reign.Holds())
	}
	f.await("the reason", func() bool {
		return strings.Contains(alone.Status().Reason, "no majority: node "+alone.name+" reaches 1 of 3 voters")
	})
}

// leaveBehind stops a follower, and writes until it will need a snapshot.
func (f *fixture) leaveBehind() (away *testNode, id uint64) {
	f.write(1)
	f.settle(3)
	away = f.followers()[0]
	id, last := away.board.view().own().ID, f.last()
	f.stop(away)
	f.await("the log to be trimmed", func() bool {
		f.write(10)
		return f.leader().board.view().own().Floor > last+10
	})
	return away, id
}

func TestANodeThatWasAwayPastTheLogGetsOneSnapshot(t *testing.T) {
	f := newFixture(t, 3)
	away, id := f.leaveBehind()
	away.disk.hang(markFile)
	f.start(away)
	f.await("the install to begin", func() bool { return away.disk.met() && f.leader().board.view().heard[away.name].ID == 0 })
	leader := f.leader()
	before := leader.board.view().own()
	for range 2 { // A report shows the trimming of its own tick.
		f.write(40)
		written := f.last()
		f.await("the leader's next tick", func() bool { return f.leader().board.view().own().Applied >= written })
	}
	if now := leader.board.view().own(); now.Term == before.Term && now.Floor != before.Floor {
		t.Errorf("during an install the leader trimmed its log from %d to %d", before.Floor, now.Floor)
	}
	away.disk.mend()
	f.check(away)
	if now := away.board.view().own().ID; now != id {
		t.Errorf("the node's id went from %d to %d, though it had lost nothing", id, now)
	}
}

func flipAfter(f *fixture, pattern, marker string) {
	paths, err := filepath.Glob(pattern)
	f.must(err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		f.must(err)
		if at := bytes.Index(data, []byte(marker)); at >= 0 {
			data[at+len(marker)] ^= 1
			f.must(os.WriteFile(path, data, 0o600))
			return
		}
	}
	f.t.Fatalf("no %q in %s", marker, pattern)
}

func TestANodeThatLostSomethingRejoinsUnderANewID(t *testing.T) {
	for name, harm := range map[string]func(f *fixture, n *testNode){
		"wiped":          func(f *fixture, n *testNode) { f.must(os.RemoveAll(n.dir)) },
		"no mark":        func(f *fixture, n *testNode) { f.must(os.Remove(filepath.Join(n.dir, "replica"))) },
		"no state":       func(f *fixture, n *testNode) { f.must(os.Remove(filepath.Join(n.dir, stateName))) },
		"another vote":   func(f *fixture, n *testNode) { flipAfter(f, filepath.Join(n.dir, stateName), `"vote":`) },
		"identity":       func(f *fixture, n *testNode) { flipAfter(f, filepath.Join(n.dir, "identity"), "identity ") },
		"format":         func(f *fixture, n *testNode) { flipAfter(f, filepath.Join(n.dir, "identity"), "format ") },
		"cut checkpoint": func(f *fixture, n *testNode) { f.must(os.Truncate(filepath.Join(n.dir, "checkpoint.db"), 9000)) },
		"an old body":    func(f *fixture, n *testNode) { flipAfter(f, filepath.Join(n.dir, "journal", "*.[lc]o*"), "number") },
		"an old copy": func(f *fixture, n *testNode) {
			f.must(os.CopyFS(n.dir+".old", os.DirFS(n.dir)))
			f.start(n)
			f.write(5)
			written := f.last()
			f.await("the node to acknowledge more", func() bool { return f.leader().board.view().own().Floor >= written })
			f.stop(n)
			f.must(errors.Join(os.RemoveAll(n.dir), os.Rename(n.dir+".old", n.dir)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 3)
			f.write(80)
			f.settle(3)
			n, term := f.followers()[0], f.leader().Status().Term
			f.await("the node to apply all", func() bool { return n.board.view().own().Applied >= f.last() })
			id := n.board.view().own().ID
			f.stop(n)
			harm(f, n)
			f.start(n)
			f.await("a new id", func() bool {
				now := n.board.view().own().ID
				// Only a leader that remembers what an old copy had acknowledged can tell it from a slow node.
				return now != 0 && now != id || name == "an old copy" && f.leader().Status().Term != term
			})
			f.write(5)
			f.check(n)
			f.settle(3)
		})
	}
}

func TestNodesAreAddedAndRemoved(t *testing.T) {
	f := newFixture(t, 3)
	f.write(10)
	f.settle(3)
	d := f.add()
	f.start(d)
	f.await("the advice to add it", func() bool { return strings.Contains(d.Status().Reason, "weft ctl cell add d="+f.addresses["d"]) })
	add := func(name, address string) error {
		return f.operate(func(ctx context.Context, leader *testNode) error { return leader.Add(ctx, name, address) })
	}
	remove := func(name string) error {
		return f.operate(func(ctx context.Context, leader *testNode) error {
			return leader.Remove(ctx, cmp.Or(name, leader.name))
		})
	}
	f.must(add("d", f.addresses["d"]))
	f.must(add("d", f.addresses["d"]))
	f.check(d)
	for what, err := range map[string]error{
		"a name twice": add("d", f.addresses["b"]), "an address twice": add("e", f.addresses["a"]), "no port": add("e", "host"),
		"a stranger": remove("z"), "the leader": remove(""),
	} {
		if !errors.Is(err, ErrRefused) {
			t.Errorf("%s: got %v, want a refusal", what, err)
		}
	}
	gone := f.followers()[0]
	f.must(remove(gone.name))
	f.await("the node to hear of it", func() bool { return strings.Contains(gone.Status().Reason, "is not a member") })
	f.settle(3)
	f.write(10)
	f.must(add(gone.name, f.addresses[gone.name]))
	f.check(gone)
}

func TestADirectoryServesOnlyItsOwnNode(t *testing.T) {
	f := newFixture(t, 1)
	f.write(1)
	f.stop(f.nodes[0])
	_, err := Start(Options{Node: "b", Nodes: map[string]string{"b": f.addresses["a"]}, Store: store.Options{Dir: f.nodes[0].dir}})
	if err == nil || !strings.Contains(err.Error(), `of node "a", not of "b"`) {
		t.Fatalf("got %v", err)
	}
}

func TestAWipedFounderThatListsOnlyItselfRejoins(t *testing.T) {
	f := newFixture(t, 1)
	founder, alone := f.nodes[0], maps.Clone(f.addresses)
	f.write(5)
	for range 2 {
		n := f.add()
		f.start(n)
		f.must(f.operate(func(ctx context.Context, leader *testNode) error { return leader.Add(ctx, n.name, f.addresses[n.name]) }))
	}
	f.settle(3)
	f.check(f.nodes[1])
	f.stop(founder)
	f.must(os.RemoveAll(founder.dir))
	f.addresses = alone
	f.start(founder)
	f.check(founder)
}

func TestASecondNodeOfOneNameIsTurnedAway(t *testing.T) {
	f := newFixture(t, 3)
	f.write(5)
	f.settle(3)
	first, second := f.nodes[2], f.add()
	id := first.board.view().own().ID
	f.addresses[first.name] = f.addresses[second.name]
	delete(f.addresses, second.name)
	second.name = first.name
	f.start(second)
	f.await("both sides to say why", func() bool {
		return strings.Contains(second.Status().Reason, "a is in touch with another node that is named c") &&
			strings.Contains(f.log.String(), "two running nodes have one name")
	})
	f.check(first)
	if s, _ := first.board.view().roster.seat(first.name); s.Voter != id || s.Learner != 0 {
		t.Errorf("the seat of id %d is now %+v", id, s)
	}
}
