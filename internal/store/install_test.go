package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/weftmq/weft/internal/store/vfs"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// foundedWith returns the replica of a new cell, which has applied list 1 with these tags.
func foundedWith(t *testing.T, h *Home, note string, tags ...uint64) *Replica {
	t.Helper()
	must(t, h.Found(3, func([16]byte) []byte { return []byte(note) }))
	r, err := h.Open()
	must(t, err)
	appendBatch(t, r, func(b *Batch) { b.CreateList(1) })
	for _, tag := range tags {
		appendBatch(t, r, appending(tag, 7000, 1))
	}
	_, last := r.Bounds()
	must(t, r.Apply(last))
	return r
}

func appendBatch(t *testing.T, r *Replica, fill func(*Batch)) {
	t.Helper()
	_, last := r.Bounds()
	must(t, r.Append(t.Context(), []Record{{Term: 4, Index: last + 1, Data: batchOf(fill).data}}))
}

func leaderStream(t *testing.T) []byte {
	t.Helper()
	leader := foundedWith(t, simulatedHome(t), "new", 11, 12, 13, 14, 15)
	stream, err := streamOf(leader.TakeCopy())
	must(t, errors.Join(err, leader.Close()))
	return stream
}

// describeReplica opens a home, applies its log, and returns its note and the tags of list 1.
func describeReplica(t *testing.T, h *Home) string {
	t.Helper()
	r, err := h.Open()
	must(t, err)
	_, last := r.Bounds()
	must(t, r.Apply(last))
	note, err := r.Note()
	must(t, err)
	entries, err := readAll(&Store{engine: r.engine}, 1)
	must(t, errors.Join(err, r.Close()))
	text := string(note)
	for _, e := range entries {
		text += fmt.Sprint(" ", e.Tag)
	}
	return text
}

const (
	oldReplica = "old 1 2 3 4 5 6 7"
	newReplica = "new 11 12 13 14 15"
)

func TestInstalledCopyGoesOnFromItsIndexAndTerm(t *testing.T) {
	h := simulatedHome(t)
	old := foundedWith(t, h, "old", 1)
	connection := bytes.NewReader(append(leaderStream(t), "what follows"...))
	info, err := h.Receive(connection)
	must(t, err)
	if rest, _ := io.ReadAll(connection); string(rest) != "what follows" || info.Index != 7 || info.Term != 4 || string(info.Note) != "new" {
		t.Fatalf("Receive = %+v, and left %q", info, rest)
	}
	must(t, errors.Join(old.Close(), h.Install()))

	r, err := h.Open()
	must(t, err)
	floor, last := r.Bounds()
	if term, err := r.Term(7); floor != 7 || last != 7 || term != 4 || err != nil || r.Identity() != info.Identity {
		t.Errorf("the log is from %d to %d with term %d: %v", floor, last, term, err)
	}
	appendBatch(t, r, appending(16, 10, 1))
	must(t, r.Close())
	if got := describeReplica(t, h); got != newReplica+" 16" {
		t.Errorf("the replica has %q", got)
	}
}

// powerCut returns a home as a power cut leaves it. Checkpoints are real files, and are taken as they are.
func powerCut(t *testing.T, h *Home, survives func() bool) Options {
	t.Helper()
	dir := t.TempDir()
	disk, err := h.dir.fs.(*faultfs.FS).CutPower(survives).Mount(h.dir.root, dir)
	must(t, err)
	must(t, filepath.WalkDir(h.dir.root, func(path string, entry fs.DirEntry, err error) error {
		to := dir + path[len(h.dir.root):]
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.MkdirAll(to, 0o700))
		}
		data, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(to, data, 0o600))
	}))
	return testOptions(dir, disk)
}

func TestPowerCutDuringInstallLeavesTheOldOrTheNew(t *testing.T) {
	t.Parallel()
	stream, h := leaderStream(t), simulatedHome(t)
	must(t, foundedWith(t, h, "old", 1, 2, 3, 4, 5, 6, 7).Close())
	fate, seen := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	reclaim := func(percent int) string {
		after, err := Claim(powerCut(t, h, func() bool { return fate.IntN(100) < percent }))
		must(t, err)
		got := describeReplica(t, after)
		if _, err := os.Stat(after.dir.path(stagingName)); err == nil {
			t.Error("the staging directory is still there")
		}
		must(t, after.Close())
		return got
	}
	h.dir.fs.(*faultfs.FS).SetHook(func(op faultfs.Op, path string) error {
		for _, percent := range []int{0, 50, 100} {
			if !changesDisk(op) {
				break
			}
			got := reclaim(percent)
			if seen[got]++; got != oldReplica && got != newReplica {
				t.Fatalf("a cut at %s %s left %q", op, path, got)
			}
		}
		return nil
	})
	_, err := h.Receive(bytes.NewReader(stream))
	must(t, errors.Join(err, h.Install()))
	if got := reclaim(0); got != newReplica || seen[oldReplica] < 10 || seen[newReplica] < 10 {
		t.Errorf("in the end the replica has %q, and the cuts left %v", got, seen)
	}
}

func TestInstallThatFailsCanBeRepeated(t *testing.T) {
	t.Parallel()
	stream := leaderStream(t)
	for failAt, failed := 1, true; failed; failAt++ {
		h := simulatedHome(t)
		must(t, foundedWith(t, h, "old", 1, 2, 3).Close())
		_, err := h.Receive(bytes.NewReader(stream))
		must(t, err)
		disk, calls := h.dir.fs.(*faultfs.FS), 0
		disk.SetHook(func(op faultfs.Op, _ string) error {
			if changesDisk(op) {
				if calls++; calls == failAt {
					return vfs.ErrNoSpace
				}
			}
			return nil
		})
		err = h.Install()
		disk.SetHook(nil)
		if failed = calls >= failAt; err != nil {
			must(t, h.Install())
		}
		if got := describeReplica(t, h); got != newReplica {
			t.Fatalf("after a failure of call %d the replica has %q", failAt, got)
		}
	}
}

func TestReceiveOnAFullDiskKeepsTheOldAndFreesTheRoom(t *testing.T) {
	stream, h := leaderStream(t), simulatedHome(t)
	must(t, foundedWith(t, h, "old", 1, 2, 3, 4, 5, 6, 7).Close())
	disk := h.dir.fs.(*faultfs.FS)
	used := disk.UsedBytes()
	// The room goes after the manifest has been judged to fit.
	shrink := readerFunc(func([]byte) (int, error) {
		disk.SetFree(20000)
		return 0, io.EOF
	})
	_, err := h.Receive(io.MultiReader(bytes.NewReader(stream[:2000]), shrink, bytes.NewReader(stream[2000:])))
	if !errors.Is(err, ErrFull) || !vfs.IsFull(err) || disk.UsedBytes() != used {
		t.Errorf("Receive = %v, and kept %d bytes", err, disk.UsedBytes()-used)
	}
	if got := describeReplica(t, h); got != oldReplica {
		t.Errorf("the replica has %q", got)
	}
}

func TestStoppedNodeIsCopiedWithItsWholeJournal(t *testing.T) {
	dir := t.TempDir()
	h, err := Claim(Options{Dir: dir, SegmentBytes: testSegmentBytes})
	must(t, err)
	node := foundedWith(t, h, "note", 1, 2)
	appendBatch(t, node, appending(3, 7000, 1))
	appendBatch(t, node, appending(99, 7000, 1))
	_, last := node.Bounds()
	must(t, node.Append(t.Context(), []Record{{Term: 5, Index: last}, {Term: 5, Index: last + 1, Data: batchOf(appending(4, 10, 1)).data}}))
	must(t, errors.Join(node.Close(), h.Close()))

	before := contentsOf(t, dir)
	stream, err := streamOf(CopyStopped(dir))
	must(t, err)
	if found, damages := verifyAll(t, dir); len(damages) > 0 || !found.IsReplica || found.Entries != 4 {
		t.Errorf("Verify = %+v, %v", found, damages)
	}
	wantUnchanged(t, dir, before)
	r := restoredRig(t, stream)
	r.wantTags(1, 1, 2, 3, 4)
	if note, err := r.note(); note != nil || err != nil {
		t.Errorf("the restored store has the note %q: %v", note, err)
	}

	// A single broker would take this for a torn tail.
	logs, _ := filepath.Glob(filepath.Join(dir, journalName, "*"+journalSuffix))
	newest := logs[len(logs)-1]
	must(t, os.Truncate(newest, int64(len(before[newest])-1)))
	if _, damages := verifyAll(t, dir); len(damages) != 1 || damages[0].File != newest {
		t.Errorf("Verify of a cut journal found %v", damages)
	}
	_, err = CopyStopped(dir)
	wantDamage(t, err, newest, segmentHeaderBytes, testSegmentBytes)
}
