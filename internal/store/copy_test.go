package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// streamOf writes out and closes the result of TakeCopy or CopyStopped.
func streamOf(c *Copy, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	var stream bytes.Buffer
	n, err := c.WriteTo(&stream)
	if n != int64(stream.Len()) {
		err = errors.Join(err, fmt.Errorf("WriteTo counted %d bytes of %d", n, stream.Len()))
	}
	return stream.Bytes(), errors.Join(err, c.Close())
}

func (r *rig) stream() []byte {
	r.t.Helper()
	stream, err := streamOf(r.TakeCopy())
	must(r.t, err)
	return stream
}

// restoredRig opens what a stream restores to, after a power cut.
func restoredRig(t *testing.T, stream []byte) *rig {
	t.Helper()
	dir, disk := t.TempDir(), faultfs.New()
	_, err := Restore(bytes.NewReader(stream), testOptions(dir, disk))
	must(t, err)
	disk, err = disk.CutPower(never).Mount(dir, dir)
	must(t, err)
	r := openRig(t, dir, disk)
	t.Cleanup(r.discard)
	return r
}

func TestCopyUnderCommitsIsAPrefixOfThem(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= 3; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { copyUnderCommits(t, seed) })
		})
	}
}

func copyUnderCommits(t *testing.T, seed uint64) {
	type taken struct {
		stream      []byte
		least, most int64
		err         error
	}
	var (
		h, r    = newHistory(seed, 400), newRig(t)
		fate    = rand.New(rand.NewPCG(seed, 1))
		copies  []*taken
		copying sync.WaitGroup
	)
	h.play(t, r.Store, rand.New(rand.NewPCG(seed, 2)), func() {
		if fate.IntN(15) > 0 {
			return
		}
		one, delay := &taken{least: h.confirmed.Load()}, time.Duration(fate.IntN(20))*time.Second
		copies = append(copies, one)
		copying.Go(func() {
			c, err := r.TakeCopy()
			one.most = h.submitted.Load()
			time.Sleep(delay) // Meanwhile the store retires segments and copies forward.
			one.stream, one.err = streamOf(c, err)
		})
	})
	copying.Wait()
	if stats := r.Stats(); len(copies) < 10 || stats.CopiedBytes == 0 {
		t.Fatalf("the workload took %d copies and copied %d bytes forward", len(copies), stats.CopiedBytes)
	}
	for _, one := range copies {
		must(t, one.err)
		restored := restoredRig(t, one.stream)
		n, err := latestBatch(restored.Store)
		must(t, err)
		if n < one.least || n > one.most || restored.Identity() != r.Identity() {
			t.Fatalf("the copy has %d batches, but %d were confirmed and %d submitted", n, one.least, one.most)
		}
		must(t, errors.Join(h.states[n].diff(restored.Store), diffAccounts(restored.Store)))

		// It goes on as the original did.
		for next := n + 1; next < min(n+20, int64(len(h.batches))); next++ {
			must(t, commit(restored.Store, &Batch{data: h.batches[next].data}))
			must(t, h.states[next].diff(restored.Store))
		}
		must(t, restored.Close())
	}
}

func TestCopyOfAStoreThatNeverWrote(t *testing.T) {
	stream, err := streamOf(CopyStopped(stoppedStore(t, func(*rig) {})))
	must(t, err)
	r := restoredRig(t, stream)
	l := r.newList()
	r.do(appending(1, 10, l))
	r.crash(never)
	r.wantTags(l, 1)
}

func TestCopyHoldsOnlyWhatIsLive(t *testing.T) {
	r := newRig(t, neverIdle)
	l, twin := r.newList(), r.newList()
	const outsize = 2*copyBufferBytes + 5
	r.do(func(b *Batch) { b.Put(1, []byte("key"), []byte("a forgotten secret")) })
	r.do(appending(1, 5000, l))
	r.do(appending(2, 100, l, twin))
	r.do(appending(3, outsize, l, twin))
	r.reopen()
	r.do(func(b *Batch) {
		b.Remove(l, 1)
		b.Delete(1, []byte("key"))
	})
	stream := r.stream()
	if bytes.Contains(stream, bodyFor(1, 9)) || bytes.Contains(stream, []byte("secret")) || len(stream) > outsize+8<<10 {
		t.Errorf("the copy has %d bytes, and more in them than what is live, once", len(stream))
	}
	restored := restoredRig(t, stream)
	restored.wantTags(l, 2, 3)
	restored.wantTags(twin, 2, 3)
}

// backlog fills a list with enough for a copy to take several writes.
func (r *rig) backlog() ListID {
	l := r.newList()
	for tag := range uint64(100) {
		r.do(appending(tag, 8000, l))
	}
	return l
}

func TestStalledReaderHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.backlog()
		c, err := r.TakeCopy()
		must(t, err)
		reader, writer := io.Pipe()
		written := make(chan error)
		go func() {
			_, err := c.WriteTo(writer)
			written <- err
		}()
		synctest.Wait()
		before := r.Stats()
		r.do(func(b *Batch) { b.RemoveRange(l, 0, math.MaxUint64) })
		r.do(func(b *Batch) { b.DropList(r.backlog()) })
		idle()
		if now := r.Stats(); now.Checkpoints == before.Checkpoints || now.Segments >= before.Segments || now.Segments < 20 {
			t.Errorf("behind a stalled copy the store went from %+v to %+v; want the segments that are yet to be sent", before, now)
		}
		must(t, c.Close())
		idle()
		if segments := r.Stats().Segments; segments != 1 {
			t.Errorf("%d segments outlast the copy", segments)
		}
		go func() { _, _ = io.Copy(io.Discard, reader) }()
		if err := <-written; !errors.Is(err, ErrClosed) {
			t.Errorf("WriteTo of a closed copy = %v", err)
		}
		must(t, writer.Close())
	})
}

func TestCopyFailsOnceItsStoreHasClosed(t *testing.T) {
	r := newRig(t)
	r.backlog()
	c, err := r.TakeCopy()
	must(t, r.Close())
	if _, err = streamOf(c, err); !errors.Is(err, ErrClosed) {
		t.Errorf("WriteTo = %v", err)
	}
	if _, err := r.TakeCopy(); !errors.Is(err, ErrClosed) {
		t.Errorf("TakeCopy = %v", err)
	}
}

func TestCopyOfADamagedBodyFailsAndSaysWhere(t *testing.T) {
	r := newRig(t)
	r.do(appending(1000, 100, r.backlog()))
	path, offset := r.flip(1000)
	stream, err := streamOf(r.TakeCopy())
	wantDamage(t, err, path, offset-checksumBytes, offset-checksumBytes)
	if _, err := CheckCopy(bytes.NewReader(stream)); !errors.Is(err, ErrBadCopy) || !strings.Contains(err.Error(), fmt.Sprint("offset ", offset-checksumBytes)) {
		t.Errorf("CheckCopy = %v", err)
	}
}

func TestRestoreOverwritesNothingAndLeavesNothing(t *testing.T) {
	stream := smallStream(t)
	used := stoppedStore(t, func(*rig) {})
	before := contentsOf(t, used)
	if _, err := Restore(bytes.NewReader(stream), Options{Dir: used}); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("Restore into a store = %v", err)
	}
	wantUnchanged(t, used, before)

	empty := t.TempDir()
	for _, dir := range []string{empty, empty + "/missing"} {
		for _, bad := range [][]byte{nil, stream[:len(stream)-1], append(stream[:len(stream):len(stream)], 0)} {
			_, err := Restore(bytes.NewReader(bad), Options{Dir: dir})
			if left, _ := os.ReadDir(empty); !errors.Is(err, ErrBadCopy) || len(left) > 0 {
				t.Errorf("Restore of %d bytes = %v, and left %v", len(bad), err, left)
			}
		}
	}
}

func TestInterruptedRestoreIsNotTakenForANewStore(t *testing.T) {
	dir, disk := t.TempDir(), faultfs.New()
	var image faultfs.Image
	_, err := Restore(readerFunc(func([]byte) (int, error) {
		image = disk.CutPower(never)
		return 0, io.ErrClosedPipe
	}), testOptions(dir, disk))
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("Restore = %v", err)
	}
	disk, err = image.Mount(dir, dir)
	must(t, err)
	_, err = Open(testOptions(dir, disk))
	wantDamage(t, err, directory{root: dir}.path(identityName), -1, -1)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestScrubFindsDamageWhileTheStoreRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		r.do(appending(1000, 100, l))
		r.do(appending(2000, 100, l))
		r.flip(1000)
		r.do(func(b *Batch) { b.Remove(l, 1) })
		must(t, r.Scrub(t.Context())) // That body is dead.

		path, offset := r.flip(2000)
		wantDamage(t, r.Scrub(t.Context()), path, offset-checksumBytes, offset-checksumBytes)

		r.do(func(b *Batch) { b.DropList(r.backlog()) })
		idle()
		copies, _ := r.files(copySuffix)
		if len(copies) != 1 {
			t.Fatalf("the body was copied forward to %v", copies)
		}
		wantDamage(t, r.Scrub(t.Context()), copies[0], 0, 0)
		must(t, r.Close())
		if err := r.Scrub(t.Context()); !errors.Is(err, ErrClosed) {
			t.Errorf("Scrub after Close = %v", err)
		}
	})
}

func TestScrubRaisesNoFalseAlarmUnderCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, r := newHistory(7, 400), newRig(t)
		var scrubs sync.WaitGroup
		h.play(t, r.Store, rand.New(rand.NewPCG(7, 2)), func() {
			if h.confirmed.Load()%5 == 0 {
				scrubs.Go(func() {
					if err := r.Scrub(t.Context()); err != nil {
						t.Error(err)
					}
				})
			}
		})
		scrubs.Wait()
	})
}
