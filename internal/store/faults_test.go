package store

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

var errInjected = errors.New("injected failure")

// failNext fails the next count calls of one kind.
func (r *rig) failNext(kind faultfs.Op, count int64) {
	var calls atomic.Int64
	r.disk.SetHook(func(op faultfs.Op, _ string) error {
		if op == kind && calls.Add(1) <= count {
			return errInjected
		}
		return nil
	})
}

// watchSpace returns a function that gives the latest that OnSpace said.
func (r *rig) watchSpace() func() error {
	var latest atomic.Pointer[error]
	r.OnSpace(func(short error) { latest.Store(&short) })
	return func() error {
		synctest.Wait()
		return *latest.Load()
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func TestFailedCommitHasNoEffectEvenAfterACrash(t *testing.T) {
	for _, op := range []faultfs.Op{faultfs.Write, faultfs.Sync} {
		t.Run(string(op), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				l := r.newList()
				r.do(appending(1, 100, l))
				var failed atomic.Bool
				r.disk.SetHook(func(called faultfs.Op, _ string) error {
					// The record cannot be cut off either, so only the next header voids it.
					if called == faultfs.Truncate || called == op && !failed.Swap(true) {
						return errInjected
					}
					return nil
				})
				wantError(t, r.try(appending(2, 600, l)), errInjected)
				r.wantTags(l, 1)
				r.crash(always)
				r.wantTags(l, 1)
				r.do(appending(3, 100, l))
				r.wantTags(l, 1, 3)
			})
		})
	}
}

func TestFileIsNeverUsedAgainAfterAFailedSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		var failed atomic.Pointer[string]
		r.disk.SetHook(func(op faultfs.Op, path string) error {
			if op == faultfs.Sync && failed.CompareAndSwap(nil, &path) {
				return errInjected
			}
			if bad := failed.Load(); bad != nil && *bad == path && (op == faultfs.Sync || op == faultfs.Write || op == faultfs.Rename) {
				t.Errorf("%s of %s after its sync had failed", op, path)
			}
			return nil
		})
		wantError(t, r.try(appending(1, 100, l)), errInjected)
		r.do(appending(2, 100, l))
		idle()
		r.crash(never)
		r.wantTags(l, 2)
	})
}

func TestOpenMakesDurableWhatOnlyThePageCacheHad(t *testing.T) {
	for _, size := range []int{1100, 1600} { // One of these loses sectors in the failed sync.
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, neverIdle)
			l := r.newList()
			r.CommitLazy(batchOf(appending(1, size, l)))
			synctest.Wait()
			r.disk.SetHook(func(faultfs.Op, string) error { return errInjected })
			wantError(t, r.Close(), errInjected)

			r.disk.SetHook(nil)
			r.open()
			r.do(appending(2, 10, l))
			r.crash(never)
			r.wantTags(l, 1, 2)
		})
	}
}

func TestCopiedSegmentStaysUntilTheCheckpointKnows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		busy, forgotten := r.newList(), r.newList()
		r.do(appending(1, 100, forgotten))
		for range 40 {
			r.do(appending(0, 1000, busy))
		}
		r.disk.SetHook(func(op faultfs.Op, path string) error {
			if op == faultfs.Sync && strings.HasSuffix(path, copySuffix) {
				r.failNext(faultfs.Transact, math.MaxInt64)
			}
			return nil
		})
		r.do(func(b *Batch) { b.DropList(busy) })
		idle()
		if r.Stats().CopiedBytes == 0 {
			t.Fatal("nothing was copied")
		}
		r.crash(always)
		r.wantTags(forgotten, 1)
	})
}

func TestLazyBatchOutlastsAFailingDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l, short := r.newList(), r.watchSpace()
		r.do(appending(1, 100, l))
		r.do(appending(2, 100, l))
		r.failNext(faultfs.Sync, math.MaxInt64)
		r.CommitLazy(batchOf(func(b *Batch) { b.Remove(l, 1) }))
		wantError(t, commit(r.Store, new(Batch)), errInjected)
		idle()
		wantError(t, short(), errInjected)
		r.wantTags(l, 1, 2)

		r.disk.SetHook(nil)
		idle()
		must(t, short())
		r.crash(never)
		r.wantTags(l, 2)
	})
}

func TestChainFailsFromItsFirstFailureOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		var chain Chain
		chained := func(tag uint64) func(*Batch) {
			return func(b *Batch) {
				b.Follow(&chain)
				appending(tag, 10, l)(b)
			}
		}
		r.do(chained(1))
		r.failNext(faultfs.Write, 1)
		wantError(t, r.try(chained(2)), errInjected)
		r.do(appending(3, 10, l))
		wantError(t, r.try(chained(4)), errInjected)
		wantError(t, r.try(func(b *Batch) { b.Follow(&chain) }), errInjected)
		r.wantTags(l, 1, 3)
	})
}

func TestFailingCheckpointRefusesBodiesUntilItSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l, short := r.newList(), r.watchSpace()
		idle() // The next checkpoint is then the one that fails.
		r.do(appending(1, 100, l))
		r.do(appending(2, 100, l))
		r.failNext(faultfs.Transact, math.MaxInt64)
		idle()
		wantError(t, short(), errInjected)
		wantError(t, r.try(appending(3, 100, l)), errInjected)
		r.do(func(b *Batch) { b.Remove(l, 1) })

		r.disk.SetHook(nil)
		idle()
		must(t, short())
		r.do(appending(4, 100, l))
		r.crash(never)
		r.wantTags(l, 2, 4)
	})
}

func TestCheckpointInDoubtHaltsUntilARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		idle() // The next checkpoint is then the one that fails.
		r.do(appending(1, 100, l))
		r.failNext(faultfs.Transacted, 1)
		idle()
		wantError(t, r.try(func(b *Batch) { b.Remove(l, 1) }), errCommitInDoubt)
		r.wantTags(l, 1)
		r.crash(never)
		r.do(appending(2, 100, l))
		r.wantTags(l, 1, 2)
	})
}

// Any call may fail here, at random. The store must hold exactly the batches
// that it confirmed and the lazy ones, and recover once the failures end.
func TestRandomFailuresKeepExactlyWhatWasConfirmed(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, m := newRig(t), newModel()
				random, failures := rand.New(rand.NewPCG(seed, 0)), 0
				for range 4 {
					r.disk.SetHook(failAtRandom(random.Uint64()))
					for range 100 {
						next := m.clone()
						s := next.randomBatch(random.IntN)
						if random.IntN(4) == 0 {
							r.CommitLazy(s.Batch)
							m = next
						} else if err := commit(r.Store, s.Batch); err == nil {
							must(t, s.checkSeqs())
							m = next
						} else {
							wantError(t, err, errInjected)
							failures++
						}
						time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
					}
					r.disk.SetHook(nil)
					must(t, commit(r.Store, new(Batch)))
					must(t, m.diff(r.Store))
					r.crash(func() bool { return random.IntN(2) == 0 })
					must(t, errors.Join(m.diff(r.Store), diffAccounts(r.Store)))
				}
				if failures == 0 {
					t.Error("no commit failed")
				}
			})
		})
	}
}

func failAtRandom(seed uint64) faultfs.Hook {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	return func(op faultfs.Op, _ string) error {
		mu.Lock()
		defer mu.Unlock()
		if op != faultfs.Transacted && random.IntN(15) == 0 {
			return errInjected
		}
		return nil
	}
}

func TestReadAndCommitDoNotWaitForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		r.do(appending(1, 100, l))
		idle()
		r.do(appending(2, 100, l))
		stuck := make(chan struct{})
		r.disk.SetHook(func(op faultfs.Op, path string) error {
			if op == faultfs.Transacted || op == faultfs.Sync && strings.HasSuffix(path, journalSuffix) {
				<-stuck
			}
			return nil
		})
		var confirmed atomic.Int64
		for tag := uint64(3); tag <= 5; tag++ {
			r.Commit(batchOf(appending(tag, 100, l)), func(error) { confirmed.Add(1) })
			idle()
		}
		r.wantTags(l, 1, 2)
		if confirmed.Load() != 0 {
			t.Error("a commit was confirmed before its sync")
		}
		before := r.Stats().Syncs
		close(stuck)
		synctest.Wait()
		r.wantTags(l, 1, 2, 3, 4, 5)
		if syncs := r.Stats().Syncs - before; syncs != 2 {
			t.Errorf("%d syncs, want the stuck one and one for all that queued behind it", syncs)
		}
	})
}

func TestWriterWaitsForACheckpointThatIsFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l, stuck := r.newList(), make(chan struct{})
		r.disk.SetHook(func(op faultfs.Op, _ string) error {
			if op == faultfs.Transact {
				<-stuck
			}
			return nil
		})
		const count = 300
		for tag := range uint64(count) {
			r.Commit(batchOf(appending(tag, 1000, l)), nil)
			synctest.Wait()
		}
		if written := r.Stats().WrittenBytes; written > (maxDebtSegments+1)*testSegmentBytes {
			t.Errorf("%d bytes written with no checkpoint", written)
		}
		close(stuck)
		synctest.Wait()
		if info, _ := r.List(l); info.Count != count {
			t.Errorf("%d entries, want %d", info.Count, count)
		}
	})
}
