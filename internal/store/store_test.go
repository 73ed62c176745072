package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

func onRealDisk(o *Options) { o.FS, o.noCheckpointSync = nil, false }

func TestDirectoryKeepsItsIdentityAndStrangersFiles(t *testing.T) {
	r := newRig(t, onRealDisk)
	spill := filepath.Join(r.opts.Dir, "spill")
	must(t, os.Mkdir(spill, 0o700))
	l, identity := r.newList(), r.Identity()
	r.do(appending(1, 100, l))

	_, err := Open(r.opts)
	wantError(t, err, ErrLocked)

	r.reopen()
	r.wantTags(l, 1)
	if r.Identity() != identity || newRig(t).Identity() == identity {
		t.Error("the identity must stay with its directory, and differ from another's")
	}
	_, err = os.Stat(spill)
	must(t, err)
}

func TestOpenRefusesADirectoryItCannotTrust(t *testing.T) {
	r := newRig(t, onRealDisk)
	must(t, r.Close())
	path := filepath.Join(r.opts.Dir, identityName)

	must(t, os.WriteFile(path, []byte("weft data format 2\nsomething else\n"), 0o600))
	_, err := Open(r.opts)
	wantError(t, err, ErrFormat)

	must(t, os.WriteFile(path, []byte("weft data format 1\nidentity 12\n"), 0o600))
	_, err = Open(r.opts)
	wantDamage(t, err, path, -1, -1)

	must(t, os.Remove(path))
	_, err = Open(r.opts)
	wantDamage(t, err, path, -1, -1)
}

func TestListIDsAreNotReused(t *testing.T) {
	r := newRig(t)
	first := r.NewLists(3)
	if next := r.NewLists(1); first == 0 || next != first+3 {
		t.Fatalf("NewLists gave %d for three lists, then %d", first, next)
	}
	r.do(func(b *Batch) {
		b.CreateList(first + 2)
		b.DropList(first + 2)
	})
	r.reopen()
	if id := r.NewLists(1); id <= first+2 {
		t.Errorf("NewLists gave %d after %d had existed", id, first+2)
	}
}

func TestInvalidBatchIsRefusedWhole(t *testing.T) {
	r := newRig(t)
	longest := bytes.Repeat([]byte("k"), MaxKeyBytes)
	for name, spoil := range map[string]func(*Batch){
		"key over the limit":  func(b *Batch) { b.Put(1, append(longest, 'k'), nil) },
		"body over the limit": func(b *Batch) { b.Body(longest[:1], make([]byte, MaxBodyBytes), 0) },
		"append with no body": func(b *Batch) { b.Append(1, 0) },
		"list zero":           func(b *Batch) { b.CreateList(0) },
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, r.try(func(b *Batch) {
				b.CreateList(1)
				spoil(b)
			}), ErrInvalid)
			if _, exists := r.List(1); exists {
				t.Error("part of the batch took effect")
			}
		})
	}
	r.do(func(b *Batch) { b.Put(1, longest, nil) })
	r.reopen()
	must(t, (&model{rows: map[string]string{"\x01" + string(longest): ""}}).diffScan(r.Store, 1, nil))
}

func TestAdjoiningRemovalsTakeNoMoreRoom(t *testing.T) {
	var one, run Batch
	one.Remove(7, 1)
	for seq := uint64(1); seq <= 100; seq++ {
		run.Remove(7, seq)
	}
	if run.Size() != one.Size() {
		t.Errorf("a run takes %d bytes, one removal %d", run.Size(), one.Size())
	}
	if run.Reset(); !run.Empty() {
		t.Error("not empty after Reset")
	}
}

func TestCallbacksRunInOrderThroughClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		var outcomes []string
		note := func(name string) func(error) {
			return func(err error) { outcomes = append(outcomes, fmt.Sprintf("%s: %v", name, err)) }
		}
		closing, last := make(chan struct{}), make(chan struct{})
		r.Commit(batchOf(appending(1, 10, l)), func(err error) {
			<-closing
			note("first")(err)
			r.CommitLazy(batchOf(func(b *Batch) { b.Remove(l, 1) }))
			r.Commit(new(Batch), func(err error) {
				note("late")(err)
				close(last)
			})
		})
		r.Commit(batchOf(appending(2, 10, l)), note("second"))
		go func() {
			synctest.Wait()
			close(closing)
		}()
		must(t, r.Close())
		<-last
		if want := []string{"first: <nil>", "second: <nil>", "late: " + ErrClosed.Error()}; !slices.Equal(outcomes, want) {
			t.Errorf("outcomes are %q, want %q", outcomes, want)
		}
		_, err := r.Read(l, 1, 2, 1, 1)
		wantError(t, err, ErrClosed)
		r.open()
		r.wantTags(l, 2)
	})
}

func TestLazyBatchIsWrittenAtOnceAndSyncedSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, neverIdle)
		l := r.newList()
		r.do(appending(1, 10, l, l))
		idle()
		before := r.Stats()
		r.CommitLazy(batchOf(func(b *Batch) { b.Remove(l, 1) }))
		synctest.Wait()
		killed := r.disk.CutPower(always)
		time.Sleep(lazyDelay - time.Nanosecond)
		synctest.Wait()
		if r.Stats().Syncs != before.Syncs {
			t.Error("synced early")
		}
		time.Sleep(time.Nanosecond)
		synctest.Wait()
		r.crash(never)
		r.wantTags(l, 1)

		r.mount(killed)
		r.open()
		r.wantTags(l, 1)
	})
}

func TestIdleStoreAndBarrierTouchNoFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.do(appending(1, 10, r.newList()))
		idle()
		r.disk.SetHook(func(op faultfs.Op, path string) error {
			if op != faultfs.Free {
				t.Errorf("%s of %s", op, path)
			}
			return nil
		})
		must(t, commit(r.Store, new(Batch)))
		idle()
		r.disk.SetHook(nil)
	})
}

func TestNeighbouringBodiesTakeOneReadAndShareNoMemory(t *testing.T) {
	r := newRig(t)
	l := r.newList()
	for tag := range uint64(25) {
		r.do(appending(tag, 100, l, l))
	}
	var reads atomic.Int64
	r.disk.SetHook(func(op faultfs.Op, _ string) error {
		if op == faultfs.Read {
			reads.Add(1)
		}
		return nil
	})
	entries, err := r.Read(l, 1, 50, 50, math.MaxInt)
	if err != nil || len(entries) != 50 || reads.Load() != 1 {
		t.Fatalf("got %d entries in %d reads, want 50 in 1: %v", len(entries), reads.Load(), err)
	}
	if clear(entries[0].Body); !bytes.Equal(entries[1].Body, bodyFor(0, 100)) {
		t.Error("two entries share memory")
	}
}

func TestCheckpointHoldsOnlyWhatIsLiveAndMemoryOnlyWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		kept, consumed := r.newList(), r.newList()
		r.do(func(b *Batch) {
			for tag := range uint64(10*pageEntries - 1) {
				appending(tag, 1, kept, consumed)(b)
			}
			b.RemoveRange(consumed, 1, math.MaxUint64)
		})
		wantStored := func(pages int) {
			t.Helper()
			idle()
			must(t, r.index.db.view(func(tx *bolt.Tx) error {
				if got, uses := tx.Bucket(bucketPages).Stats().KeyN, tx.Bucket(bucketUses).Stats().KeyN; got != pages || uses != pages {
					return fmt.Errorf("the checkpoint has %d pages and %d uses, want %d", got, uses, pages)
				}
				return nil
			}))
			must(t, r.index.locked(func() error {
				if len(r.index.changedLists) > 0 || len(r.index.lists[kept].pages) > 0 || r.index.debt.Load() != 0 {
					return errors.New("changes stay in memory after the checkpoint")
				}
				return nil
			}))
		}
		wantStored(10)
		r.do(func(b *Batch) { b.RemoveRange(kept, 1, 7*pageEntries) })
		wantStored(3)
	})
}

func TestScanMergesManyStoredAndChangedRows(t *testing.T) {
	r, m := newRig(t), newModel()
	put := func(step int) {
		r.do(func(b *Batch) {
			for n := 0; n < 3000; n += step {
				key := fmt.Sprintf("%04d", n)
				b.Put(1, []byte(key), bodyFor(uint64(step), 40))
				m.rows["\x01"+key] = string(bodyFor(uint64(step), 40))
			}
		})
	}
	put(2)
	r.reopen()
	r.do(func(b *Batch) { b.DeletePrefix(1, []byte("1")) })
	for n := 1000; n < 2000; n++ {
		delete(m.rows, fmt.Sprintf("\x01%04d", n))
	}
	put(301)
	must(t, m.diffScan(r.Store, 1, nil))
	r.reopen()
	must(t, m.diffScan(r.Store, 1, nil))
	wantError(t, r.Scan(1, nil, func(_, _ []byte) error { return errInjected }), errInjected)
}

// Here checkpoints, copies and recycling race with commits and reads, on real files.
func TestConcurrentUsersSeeTheirOwnData(t *testing.T) {
	r := newRig(t, onRealDisk, func(o *Options) { o.MaintenanceInterval = time.Millisecond })
	var users sync.WaitGroup
	for range 4 {
		l := r.newList()
		users.Go(func() {
			if err := produceAndConsume(r.Store, l); err != nil {
				t.Error(err)
			}
		})
	}
	users.Wait()
	must(t, diffAccounts(r.Store))
}

// produceAndConsume leaves every tenth entry behind, and keeps checking those.
func produceAndConsume(s *Store, l ListID) error {
	for seq := uint64(1); seq <= 200; seq++ {
		if err := commit(s, batchOf(appending(seq, 500, l))); err != nil {
			return err
		}
		entries, err := readAll(s, l)
		if err != nil {
			return err
		}
		if want := int(seq-1)/10 + 1; len(entries) != want {
			return fmt.Errorf("list %d has %d entries, want %d", l, len(entries), want)
		}
		for _, e := range entries {
			if !bytes.Equal(e.Body, bodyFor(e.Seq, 500)) {
				return fmt.Errorf("entry %d of list %d has the wrong body", e.Seq, l)
			}
		}
		if seq%10 != 0 {
			s.CommitLazy(batchOf(func(b *Batch) { b.Remove(l, seq) }))
		}
	}
	return nil
}
