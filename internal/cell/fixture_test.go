package cell

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weftmq/weft/internal/cell/peer"
	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/testkit"
)

const (
	patience              = time.Minute
	testList store.ListID = 1
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // The tests mostly wait for elections. The command line outranks this.
	goleak.VerifyTestMain(m)
}

// fixture is a cell in this process. Its only data is a list of numbers.
type fixture struct {
	t         *testing.T
	addresses map[string]string
	nodes     []*testNode
	confirmed []uint64
	next      uint64
	log       testkit.Log
	kept      budgets
}

type testNode struct {
	*Cell
	name, dir string
	reign     atomic.Pointer[Reign]
	disk      faultyDisk
	stubborn  atomic.Bool // Its broker does not close until its reign is lost.
}

func (n *testNode) storeOptions() store.Options {
	return store.Options{Dir: n.dir, FS: &n.disk, SegmentBytes: 64 << 10, MaintenanceInterval: 50 * time.Millisecond}
}

var hosts atomic.Uint32

// littleLog is some 15 of the fixture's commits.
var littleLog = budget{bytes: 16 << 10, records: 1000}

func newFixture(t *testing.T, size int) *fixture {
	return newFixtureKeeping(t, size, budgets{littleLog, usualBudgets.catchUp, usualBudgets.short})
}

func newFixtureKeeping(t *testing.T, size int, kept budgets) *fixture {
	t.Parallel()
	f := &fixture{t: t, addresses: map[string]string{}, kept: kept}
	t.Cleanup(func() {
		for _, n := range f.nodes {
			f.stop(n)
		}
		if t.Failed() {
			t.Log(f.log.String())
		}
	})
	for range size {
		f.add()
	}
	for _, n := range f.nodes {
		f.start(n)
	}
	return f
}

func (f *fixture) add() *testNode {
	n := &testNode{name: string(rune('a' + len(f.nodes))), dir: f.t.TempDir()}
	// An address of its own keeps the port free of other tests' connections while the node is down.
	l, err := net.Listen("tcp", fmt.Sprintf("127.0.6.%d:0", 1+hosts.Add(1)%250))
	if err != nil {
		l, err = net.Listen("tcp", "127.0.0.1:0")
	}
	f.must(err)
	f.addresses[n.name], f.nodes = l.Addr().String(), append(f.nodes, n)
	f.must(l.Close())
	f.t.Cleanup(func() { f.stop(n) })
	return n
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) start(n *testNode) {
	logger := slog.New(slog.NewTextHandler(&f.log, nil)).With("at", n.name)
	endpoint, err := peer.New(peer.Options{Name: n.name, Secret: "the secret of these tests", Logger: logger})
	f.must(err)
	n.Cell, err = Start(Options{
		Node: n.name, Nodes: maps.Clone(f.addresses), Endpoint: endpoint, Logger: logger, kept: f.kept,
		Store:  n.storeOptions(),
		Passed: hangUp,
		Lead: func(r *Reign) error {
			n.reign.Store(r)
			r.Ready()
			if <-r.Ending(); n.stubborn.Load() {
				<-r.Lost()
			}
			return nil
		},
	})
	f.must(err)
}

func (f *fixture) stop(n *testNode) {
	if n.disk.mend(); n.Cell != nil {
		if err := n.Close(); err != nil {
			f.t.Errorf("closing %s: %v", n.name, err)
		}
		n.Cell = nil
	}
}

func (f *fixture) await(what string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (f *fixture) leader() (leader *testNode) {
	f.t.Helper()
	f.await("a leader", func() bool {
		i := slices.IndexFunc(f.nodes, func(n *testNode) bool {
			return n.Cell != nil && n.Route().Local && !chans.IsClosed(n.reign.Load().ending)
		})
		if i >= 0 {
			leader = f.nodes[i]
		}
		return i >= 0
	})
	return leader
}

func (f *fixture) followers() []*testNode {
	leader := f.leader()
	return slices.DeleteFunc(slices.Clone(f.nodes), func(n *testNode) bool { return n == leader })
}

// last returns the end of the leader's log, which its report has only a tick later.
func (f *fixture) last() (index uint64) {
	f.must(f.operate(func(ctx context.Context, leader *testNode) error {
		return leader.call(ctx, func(l *life) error {
			if l == nil {
				return ErrNotLeader
			}
			index = l.last
			return nil
		})
	}))
	return index
}

// settle waits until the cell has that many nodes, which all vote and have no trouble.
func (f *fixture) settle(size int) {
	f.t.Helper()
	f.await("all nodes to vote", func() bool {
		status := f.leader().Status()
		_, reachable := status.Voters()
		return len(reachable) == size && len(status.Nodes) == size && !slices.ContainsFunc(status.Nodes, func(n NodeStatus) bool { return n.Trouble != "" })
	})
}

func commitNumber(s *store.Store, number uint64) error {
	var b store.Batch
	b.CreateList(testList)
	b.Body(binary.BigEndian.AppendUint64([]byte("number"), number), make([]byte, 1000), 1)
	b.Append(testList, number)
	done := make(chan error, 1)
	s.Commit(&b, func(err error) { done <- err })
	return <-done
}

// write has count more numbers confirmed.
func (f *fixture) write(count int) {
	for want := len(f.confirmed) + count; len(f.confirmed) < want; {
		if f.next++; commitNumber(f.leader().reign.Load().Store, f.next) == nil {
			f.confirmed = append(f.confirmed, f.next)
		}
	}
}

// check makes a node lead, and reads every confirmed number from it, in order.
func (f *fixture) check(n *testNode) {
	f.t.Helper()
	var entries []store.Entry
	f.await(n.name+" to lead and read", func() bool {
		if leader := f.leader(); leader != n {
			_, _ = leader.TransferLeader(n.name)
			return false
		}
		var err error
		entries, err = n.reign.Load().Store.Read(testList, 0, math.MaxUint64, math.MaxInt, math.MaxInt)
		return err == nil
	})
	missing := f.confirmed
	for _, e := range entries {
		if len(missing) > 0 && missing[0] == binary.BigEndian.Uint64(e.Body[len("number"):]) {
			missing = missing[1:]
		}
	}
	if len(missing) > 0 {
		f.t.Fatalf("node %s lacks %d of %d numbers, from %d on", n.name, len(missing), len(f.confirmed), missing[0])
	}
}

// operate runs an operation on the leader, again if that loses its office meanwhile.
func (f *fixture) operate(operation func(context.Context, *testNode) error) (err error) {
	f.await("a leader to answer", func() bool {
		err = operation(f.t.Context(), f.leader())
		return !errors.Is(err, ErrNotLeader)
	})
	return err
}
