package store

import (
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// restingBytes is the most that an idle store with next to nothing live may hold:
// the reserve, the open segment and some small files.
const restingBytes = (reserveFiles+1)*testSegmentBytes + testSegmentBytes/4

func (r *rig) wantAtMost(limitBytes int64) {
	r.t.Helper()
	if paths, used := r.files(""); used > limitBytes {
		r.t.Fatalf("%d bytes in use, want at most %d: %v", used, limitBytes, paths)
	}
}

// fillDisk appends to lists in turn until the store refuses, and returns the count.
func (r *rig) fillDisk(lists ...ListID) (count uint64) {
	r.t.Helper()
	for ; count < 10000; count++ {
		if err := r.try(appending(count, 500, lists[count%uint64(len(lists))])); errors.Is(err, ErrFull) {
			return count
		} else if err != nil {
			r.t.Fatalf("got error %v, want a full disk", err)
		}
		synctest.Wait()
	}
	r.t.Fatalf("the disk never filled")
	return count
}

func TestSpaceComesBackWhileIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		for tag := range uint64(400) {
			r.do(appending(tag, 1000, l))
		}
		r.do(appending(400, 5*testSegmentBytes, l))
		if used := r.disk.UsedBytes(); used < 400*1000+5*testSegmentBytes {
			t.Fatalf("only %d bytes in use", used)
		}
		r.CommitLazy(batchOf(func(b *Batch) { b.RemoveRange(l, 1, math.MaxUint64) }))
		idle()
		r.wantAtMost(restingBytes)
		if _, used := r.files(""); r.Stats().DiskBytes != used+r.index.db.usedBytes.Load() {
			t.Errorf("DiskBytes is %d, but the journal has %d and the checkpoint %d", r.Stats().DiskBytes, used, r.index.db.usedBytes.Load())
		}
	})
}

func TestBusyStoreRecyclesItsSegments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		for tag := range uint64(500) {
			if tag == 100 {
				r.failNext(faultfs.Allocate, math.MaxInt64)
			}
			r.do(appending(tag, 1000, l))
			r.do(func(b *Batch) { b.Remove(l, tag) })
			synctest.Wait()
		}
		r.crash(never)
		r.wantTags(l, 499)
	})
}

func TestForgottenMessagesPinNoSegment(t *testing.T) {
	for _, tc := range []struct {
		name    string
		sharers int
	}{
		{name: "in one list", sharers: 1},
		{name: "shared by many lists, and copied once", sharers: 300},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				busy := r.newList()
				var forgotten []ListID
				for range tc.sharers {
					forgotten = append(forgotten, r.newList())
				}
				var want []uint64
				for tag := range uint64(300) {
					r.do(appending(tag, 1000, busy))
					if tag%15 == 0 {
						r.do(appending(tag, 100, forgotten...))
						want = append(want, tag)
					}
				}
				r.do(func(b *Batch) { b.DropList(busy) })
				idle()
				r.wantAtMost(restingBytes)
				if copied, most := r.Stats().CopiedBytes, uint64(len(want)*(100+checksumBytes)); copied > most {
					t.Errorf("copied %d bytes, but only %d are live", copied, most)
				}
				r.crash(never)
				for _, l := range forgotten {
					r.wantTags(l, want...)
					r.CommitLazy(batchOf(func(b *Batch) { b.DropList(l) }))
				}
				idle()
				if paths, _ := r.files(copySuffix); len(paths) > 0 {
					t.Errorf("dead copies remain: %v", paths)
				}
			})
		})
	}
}

func TestUnreadableSegmentDoesNotStopOthersBeingCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		busy, forgotten := r.newList(), r.newList()
		for tag := range uint64(150) {
			r.do(appending(tag, 1000, busy))
			r.do(appending(tag, 10, forgotten))
		}
		paths, _ := r.files(journalSuffix)
		r.disk.SetHook(func(op faultfs.Op, path string) error {
			if op == faultfs.Read && path == paths[0] {
				return errInjected
			}
			return nil
		})
		r.do(func(b *Batch) { b.DropList(busy) })
		idle()
		r.wantAtMost(restingBytes + testSegmentBytes)
	})
}

func TestDenseBacklogIsNotCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		fast, slow := r.newList(), r.newList()
		for tag := range uint64(100) {
			r.do(appending(tag, 1000, fast, slow))
		}
		r.do(func(b *Batch) { b.DropList(fast) })
		idle()
		if copied := r.Stats().CopiedBytes; copied != 0 {
			t.Errorf("copied %d bytes that another list still holds in place", copied)
		}
	})
}

func TestEntriesMovedDuringACopyFollowTheirBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		busy, from, to := r.newList(), r.newList(), r.newList()
		r.do(appending(1, 100, from))
		for range 40 {
			r.do(appending(0, 1000, busy))
		}
		r.disk.SetHook(func(op faultfs.Op, path string) error {
			if op == faultfs.Sync && strings.HasSuffix(path, copySuffix) {
				return r.try(func(b *Batch) { b.Move(from, 1, to, 1) })
			}
			return nil
		})
		r.do(func(b *Batch) { b.DropList(busy) })
		idle()
		r.wantAtMost(restingBytes)
		r.crash(never)
		r.wantTags(to, 1)
	})
}

func TestSegmentStaysWhileItIsBeingRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		for tag := range uint64(40) {
			r.do(appending(tag, 1000, l))
		}
		r.disk.SetHook(func(op faultfs.Op, _ string) error {
			if op == faultfs.Open {
				r.disk.SetHook(nil)
				r.do(func(b *Batch) { b.DropList(l) })
				idle()
			}
			return nil
		})
		if entries, err := r.Read(l, 1, 40, 40, math.MaxInt); err != nil || len(entries) != 40 {
			t.Fatalf("read %d entries, want 40: %v", len(entries), err)
		}
		idle()
		r.wantAtMost(restingBytes)
	})
}

func TestFullDiskDrainsAndCarriesOn(t *testing.T) {
	for _, tc := range []struct {
		name string
		// trouble runs once the disk is full, and again after each removal.
		trouble func(r *rig, removed uint64)
	}{
		{name: "by itself", trouble: func(*rig, uint64) {}},
		{name: "when another program takes the last bytes", trouble: func(r *rig, removed uint64) {
			if removed < 50 {
				r.disk.SetFree(0)
			}
		}},
		{name: "across a crash", trouble: func(r *rig, removed uint64) {
			if removed == 0 {
				r.mount(r.disk.CutPower(never))
				r.disk.SetFree(0)
				r.open()
			}
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				l := r.newList()
				r.disk.SetFree(20 * testSegmentBytes)
				count := r.fillDisk(l)
				wantError(t, r.watchSpace()(), ErrFull)
				if info, _ := r.List(l); uint64(info.Count) != count {
					t.Fatalf("%d entries, but %d were confirmed", info.Count, count)
				}
				for seq := range count {
					tc.trouble(r, seq)
					r.do(func(b *Batch) { b.Remove(l, seq+1) })
					synctest.Wait()
				}
				idle()
				must(t, r.watchSpace()())
				r.wantAtMost(restingBytes)
				r.do(appending(7, 500, l))
				r.crash(never)
				r.wantTags(l, 7)
			})
		})
	}
}

func TestDeadSegmentsGoEvenIfNoCheckpointCanBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		for tag := range uint64(300) {
			r.do(appending(tag, 1000, l))
		}
		idle()
		r.failNext(faultfs.Transact, math.MaxInt64)
		r.do(func(b *Batch) { b.RemoveRange(l, 1, 299) })
		idle()
		r.wantAtMost(restingBytes)
		r.crash(never)
		r.wantTags(l, 299)
	})
}

func TestFullDiskRecoversWhenOneOfTwoInterleavedListsDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		drained, kept, short := r.newList(), r.newList(), r.watchSpace()
		r.disk.SetFree(20 * testSegmentBytes)
		count := r.fillDisk(drained, kept)
		r.disk.SetFree(0)
		r.do(func(b *Batch) { b.RemoveRange(drained, 1, count) })
		idle()
		must(t, short())
		var want []uint64
		for tag := uint64(1); tag < count; tag += 2 {
			want = append(want, tag)
		}
		r.do(appending(count, 500, kept))
		r.crash(never)
		r.wantTags(kept, append(want, count)...)
	})
}

func TestLowSpaceWarnsButStillStores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l, short := r.newList(), r.watchSpace()
		idle()
		r.disk.SetFree(r.opts.MinFreeBytes)
		idle()
		must(t, short())
		r.disk.SetFree(r.opts.MinFreeBytes - 1)
		idle()
		wantError(t, short(), ErrLowSpace)
		r.do(appending(1, 100, l))
		r.disk.SetFree(r.opts.MinFreeBytes)
		idle()
		must(t, short())
	})
}
