package store

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

// flip changes a bit of the stored bodyFor(tag, 100), and returns where it starts.
func (r *rig) flip(tag uint64) (path string, offset int64) {
	r.t.Helper()
	paths, _ := r.files(journalSuffix)
	for _, path := range paths {
		f, err := r.disk.Open(path)
		must(r.t, err)
		data, err := io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt32))
		must(r.t, err)
		if at := bytes.Index(data, bodyFor(tag, 100)); at >= 0 {
			_, err := f.WriteAt([]byte{data[at+50] ^ 1}, int64(at+50))
			must(r.t, errors.Join(err, f.Sync(), f.Close()))
			return path, int64(at)
		}
	}
	r.t.Fatalf("no segment has body %d", tag)
	return "", 0
}

// wantDamage checks that err names path, and an offset from least to most.
func wantDamage(t *testing.T, err error, path string, least, most int64) {
	t.Helper()
	var damage *DamageError
	if !errors.As(err, &damage) || damage.File != path || damage.Offset < least || damage.Offset > most {
		t.Fatalf("got error %v, want damage in %s from offset %d to %d", err, path, least, most)
	}
}

// uncheckpointed returns a store with three commits that only the journal has.
func uncheckpointed(t *testing.T) (*rig, ListID) {
	r := newRig(t, neverIdle)
	l := r.newList()
	synctest.Wait()
	for tag := uint64(1); tag <= 3; tag++ {
		r.do(appending(tag, 100, l))
	}
	return r, l
}

func TestBadLastRecordIsATornTail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, l := uncheckpointed(t)
		r.flip(3)
		r.crash(never)
		r.wantTags(l, 1, 2)
		r.do(appending(4, 100, l))
		r.crash(never)
		r.wantTags(l, 1, 2, 4)
	})
}

func TestBadRecordBelowASyncOffsetIsDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := uncheckpointed(t)
		path, offset := r.flip(2)
		r.mount(r.disk.CutPower(never))
		_, err := Open(r.opts)
		wantDamage(t, err, path, offset-recordHeaderBytes-10, offset-recordHeaderBytes)
	})
}

func TestReadStopsAtADamagedBodyAndNamesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, l := uncheckpointed(t)
		r.reopen()
		path, offset := r.flip(2)
		for _, seq := range []uint64{1, 3} {
			if entries, err := r.Read(l, seq, 3, 10, 1<<20); err != nil || len(entries) != 1 || entries[0].Seq != seq {
				t.Fatalf("Read from %d = %v, %v; want that entry alone", seq, entries, err)
			}
		}
		_, err := r.Read(l, 2, 3, 10, 1<<20)
		wantDamage(t, err, path, offset-checksumBytes, offset-checksumBytes)
	})
}

func TestMissingSegmentIsDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		l := r.newList()
		for tag := range uint64(40) {
			r.do(appending(tag, 1000, l))
		}
		must(t, r.Close())
		paths, _ := r.files(journalSuffix)

		must(t, r.disk.Remove(paths[0]))
		r.open()
		_, err := r.Read(l, 1, 1, 1, 1)
		wantDamage(t, err, paths[0], segmentHeaderBytes, testSegmentBytes)
		must(t, r.Close())

		paths, _ = r.files(journalSuffix)
		must(t, r.disk.Remove(paths[len(paths)-1]))
		_, err = Open(r.opts)
		wantDamage(t, err, paths[len(paths)-1], -1, -1)
	})
}

func TestDamagedCheckpointIsReported(t *testing.T) {
	r := newRig(t)
	value := []byte("a value that is easy to find")
	r.do(func(b *Batch) { b.Put(1, []byte("key"), value) })
	must(t, r.Close())
	path := filepath.Join(r.opts.Dir, checkpointName)
	data, err := os.ReadFile(path)
	must(t, err)

	must(t, os.WriteFile(path, bytes.ReplaceAll(data, value, bytes.ToUpper(value)), 0o600))
	r.open()
	wantDamage(t, r.Scan(1, nil, func(_, _ []byte) error { return nil }), path, -1, -1)
	must(t, r.Close())

	must(t, os.WriteFile(path, make([]byte, len(data)), 0o600))
	_, err = Open(r.opts)
	wantDamage(t, err, path, -1, -1)

	must(t, os.Remove(path))
	_, err = Open(r.opts)
	wantDamage(t, err, path, -1, -1)
}
