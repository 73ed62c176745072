package store

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weftmq/weft/internal/store/vfs/faultfs"
	"github.com/weftmq/weft/internal/testkit"
)

const testSegmentBytes = 16 << 10

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type failer = testkit.Failer

// rig is a store with small segments on a simulated disk.
type rig struct {
	*Store
	t    failer
	disk *faultfs.FS
	opts Options
}

func testOptions(dir string, disk *faultfs.FS) Options {
	return Options{Dir: dir, FS: disk, SegmentBytes: testSegmentBytes, MinFreeBytes: 3 * testSegmentBytes, noCheckpointSync: true}
}

func newRig(t *testing.T, tweaks ...func(*Options)) *rig {
	t.Helper()
	r := openRig(t, t.TempDir(), faultfs.New(), tweaks...)
	t.Cleanup(r.discard)
	return r
}

func openRig(t failer, dir string, disk *faultfs.FS, tweaks ...func(*Options)) *rig {
	t.Helper()
	r := &rig{t: t, disk: disk, opts: testOptions(dir, disk)}
	for _, tweak := range tweaks {
		tweak(&r.opts)
	}
	r.open()
	return r
}

// neverIdle leaves checkpoints to the amount written.
func neverIdle(o *Options) { o.MaintenanceInterval = 1000 * time.Hour }

var must = testkit.Must

func (r *rig) open() {
	r.t.Helper()
	s, err := Open(r.opts)
	must(r.t, err)
	r.Store = s
}

// discard closes a store whose disk may be failing on purpose.
func (r *rig) discard() { _ = r.Close() }

func (r *rig) reopen() {
	r.t.Helper()
	must(r.t, r.Close())
	r.open()
}

// mount replaces the disk with an image of it, and leaves the store closed.
func (r *rig) mount(image faultfs.Image) {
	r.t.Helper()
	r.discard()
	disk, err := image.Mount(r.opts.Dir, r.opts.Dir)
	must(r.t, err)
	r.disk, r.opts.FS = disk, disk
}

func (r *rig) crash(survives func() bool) {
	r.t.Helper()
	r.mount(r.disk.CutPower(survives))
	r.open()
}

func always() bool { return true }
func never() bool  { return false }

func commit(s *Store, b *Batch) error {
	done := make(chan error, 1)
	s.Commit(b, func(err error) { done <- err })
	return <-done
}

func batchOf(fill func(*Batch)) *Batch {
	b := new(Batch)
	fill(b)
	return b
}

func (r *rig) try(fill func(*Batch)) error { return commit(r.Store, batchOf(fill)) }

func (r *rig) do(fill func(*Batch)) {
	r.t.Helper()
	must(r.t, r.try(fill))
}

func (r *rig) newList() ListID {
	r.t.Helper()
	id := r.NewLists(1)
	r.do(func(b *Batch) { b.CreateList(id) })
	return id
}

// bodyFor returns size bytes that differ for each n.
func bodyFor(n uint64, size int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "<%d>", n), size/3+1)[:size]
}

// appending adds bodyFor(tag) to each of lists.
func appending(tag uint64, size int, lists ...ListID) func(*Batch) {
	return func(b *Batch) {
		b.Body(nil, bodyFor(tag, size), uint32(size))
		for _, l := range lists {
			b.Append(l, tag)
		}
	}
}

func readAll(s *Store, id ListID) (all []Entry, err error) {
	for first := uint64(0); ; first = all[len(all)-1].Seq + 1 {
		entries, err := s.Read(id, first, math.MaxUint64, 100, 1<<20)
		if len(entries) == 0 {
			return all, err
		}
		all = append(all, entries...)
	}
}

// wantTags checks a list that was filled by appending.
func (r *rig) wantTags(id ListID, want ...uint64) {
	r.t.Helper()
	entries, err := readAll(r.Store, id)
	must(r.t, err)
	var got []uint64
	for _, e := range entries {
		if got = append(got, e.Tag); !bytes.Equal(e.Body, bodyFor(e.Tag, int(e.Weight))) {
			r.t.Fatalf("entry %d of list %d has the wrong body", e.Seq, id)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("list %d has tags %v, want %v", id, got, want)
	}
}

// files returns the paths and the total size of the journal's files with a suffix.
func (r *rig) files(suffix string) (paths []string, totalBytes int64) {
	r.t.Helper()
	infos, err := r.disk.List(r.dir.journal())
	must(r.t, err)
	for _, info := range infos {
		if strings.HasSuffix(info.Name, suffix) {
			paths = append(paths, r.dir.journal()+string(os.PathSeparator)+info.Name)
			totalBytes += info.Size
		}
	}
	return paths, totalBytes
}

// idle gives maintenance time to finish. It is for the fake clock only.
func idle() { time.Sleep(10*defaultMaintenanceInterval + time.Millisecond) }
