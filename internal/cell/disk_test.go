package cell

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"go.etcd.io/raft/v3"

	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs"
)

// Ends of the names of files that a store writes.
const (
	markFile       = "replica.new"
	checkpointFile = "checkpoint.db"
	segmentFile    = ".spare"
)

// faultyDisk hangs, or is full, for one kind of file.
type faultyDisk struct {
	vfs.OS
	fault atomic.Pointer[diskFault]
	low   atomic.Bool // It has room, but less than a store wants to keep free.
}

type diskFault struct {
	suffix string
	full   bool
	count  atomic.Int32
	mended chan struct{}
}

func (d *faultyDisk) hang(suffix string) {
	d.fault.Store(&diskFault{suffix: suffix, mended: make(chan struct{})})
}

func (d *faultyDisk) fill(suffix string) {
	d.fault.Store(&diskFault{suffix: suffix, full: true, mended: make(chan struct{})})
}

func (d *faultyDisk) met() bool { return d.fault.Load().count.Load() > 0 }

func (d *faultyDisk) mend() {
	if f := d.fault.Swap(nil); f != nil {
		close(f.mended)
	}
}

func (d *faultyDisk) meet(path string) error {
	f := d.fault.Load()
	if f == nil || !strings.HasSuffix(path, f.suffix) {
		return nil
	}
	if f.count.Add(1); f.full {
		return &os.PathError{Op: "write", Path: path, Err: syscall.ENOSPC}
	}
	<-f.mended
	return nil
}

func (d *faultyDisk) FreeBytes(dir string) (int64, error) {
	if d.low.Load() {
		return store.DefaultMinFreeBytes / 2, nil
	}
	return d.OS.FreeBytes(dir)
}

func (d *faultyDisk) Create(path string) (vfs.File, error) {
	if err := d.meet(path); err != nil {
		return nil, err
	}
	return d.OS.Create(path)
}

func (d *faultyDisk) Transact(path string, commit func() error) error {
	if err := d.meet(path); err != nil {
		return err
	}
	return d.OS.Transact(path, commit)
}

func TestAHalfInstalledNodeTakesNoPart(t *testing.T) {
	f := newFixture(t, 3)
	away, _ := f.leaveBehind()
	away.disk.fill(markFile)
	f.start(away)
	f.await("the install to fail, and to be tried again", func() bool {
		f.must(away.call(t.Context(), func(l *life) error {
			if l != nil && away.disk.met() {
				return errors.New("the old replica is open, though the install is yet to replace it")
			}
			return nil
		}))
		return away.disk.fault.Load().count.Load() > 2
	})
	away.disk.mend()
	f.check(away)
}

func TestALeaderWhoseCheckpointHangsHandsOver(t *testing.T) {
	f := newFixture(t, 3)
	f.write(1)
	f.settle(3)
	hung := f.leader()
	hung.disk.hang(checkpointFile)
	f.await("another leader", func() bool {
		f.write(10)
		return f.leader() != hung
	})
	hung.disk.mend()
	f.check(hung)
}

func TestAFollowerWithAFullDiskGathersNothingAndCatchesUp(t *testing.T) {
	f := newFixture(t, 3)
	f.write(1)
	f.settle(3)
	full := f.followers()[0]
	full.disk.fill(segmentFile)
	f.write(600)
	var waiting []int
	since := 0
	f.await("ten heartbeats in a stall", func() bool {
		f.must(full.call(t.Context(), func(l *life) error {
			if l != nil && l.role == raft.StateFollower && l.appending.elapsed() > maxStall && l.ticks >= since+heartbeatTicks {
				l.toAppend.mu.Lock()
				defer l.toAppend.mu.Unlock()
				since, waiting = l.ticks, append(waiting, len(l.toAppend.values))
			}
			return nil
		}))
		return len(waiting) == 10
	})
	if waiting[9] > waiting[0]+4 { // An election adds one or two.
		t.Errorf("the messages that wait for the disk went on growing: %v", waiting)
	}
	full.disk.mend()
	f.check(full)
}

func TestACellDoesNotGrowFromDamagedData(t *testing.T) {
	f := newFixture(t, 0)
	founder := f.add()
	f.add()
	f.add()
	single, err := store.Open(founder.storeOptions())
	f.must(err)
	for number := range uint64(200) {
		f.must(commitNumber(single, number))
	}
	f.must(single.Close())
	flipAfter(f, filepath.Join(founder.dir, "journal", "*.[lc]o*"), "number")
	for _, n := range f.nodes {
		f.start(n)
	}
	f.await("the founder to fail", func() bool { return len(founder.Failed()) > 0 })
	if err := <-founder.Failed(); !strings.Contains(err.Error(), "is damaged at offset") {
		t.Errorf("got %v", err)
	}
	f.stop(founder)
	single, err = store.Open(founder.storeOptions())
	f.must(err)
	f.must(single.Close())
}
