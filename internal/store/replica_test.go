package store

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// replicaRig is a founded replica with small segments on a simulated disk. Its note is record 1.
type replicaRig struct {
	*Replica
	t    failer
	home *Home
	disk *faultfs.FS
	dir  string
}

func foundReplica(t failer, dir string) *replicaRig {
	t.Helper()
	r := &replicaRig{t: t, disk: faultfs.New(), dir: dir}
	r.claim()
	must(t, r.home.Found(1, func([16]byte) []byte { return []byte("founded") }))
	must(t, r.open())
	return r
}

func (r *replicaRig) claim() {
	var err error
	r.home, err = Claim(testOptions(r.dir, r.disk))
	must(r.t, err)
}

func (r *replicaRig) open() (err error) {
	r.Replica, err = r.home.Open()
	return err
}

func (r *replicaRig) discard() {
	if r.Replica != nil {
		_ = r.Close()
	}
	r.Replica, _ = nil, r.home.Close()
}

func (r *replicaRig) mount(image faultfs.Image) {
	r.discard()
	var err error
	r.disk, err = image.Mount(r.dir, r.dir)
	must(r.t, err)
	r.claim()
}

func (r *replicaRig) reader() *Store { return newStore(r.engine, &r.health) }

// appendBatches appends a record for each fill, and applies none.
func (r *replicaRig) appendBatches(fills ...func(*Batch)) (last uint64) {
	_, last = r.Bounds()
	for _, fill := range fills {
		last++
		must(r.t, r.Append(context.Background(), []Record{{Term: 1, Index: last, Data: batchOf(fill).data}}))
	}
	return last
}

// modelLog is a log, and the store that each of its records leads to. Both start at index 1.
type modelLog struct {
	records []Record
	states  []*model
}

func (m *modelLog) last() uint64 { return uint64(len(m.records)) }

// grow returns the log with new records in place of those after index.
func (m *modelLog) grow(index, term uint64, choose chooser) (*modelLog, []Record) {
	next := &modelLog{records: m.records[:index:index], states: m.states[:index:index]}
	for range 1 + choose(5) {
		state, record := next.states[next.last()-1].clone(), Record{Term: term, Index: next.last() + 1}
		switch choose(10) {
		case 0:
		case 1:
			record.Data, record.IsNote = bodyFor(record.Index, 20), true
		default:
			record.Data = state.randomBatch(choose).data
		}
		next.records, next.states = append(next.records, record), append(next.states, state)
	}
	return next, next.records[index:]
}

// matches reports whether the replica's log is a start of m, at least up to an index.
func (m *modelLog) matches(r *replicaRig, least uint64) bool {
	floor, last := r.Bounds()
	if term, err := r.Term(floor); last < least || last > m.last() || err != nil || term != m.records[floor-1].Term {
		return false
	}
	records, err := r.Records(floor+1, last, math.MaxUint64)
	must(r.t, err)
	for i, got := range records {
		want := m.records[floor+uint64(i)]
		if got.Term != want.Term || got.Index != want.Index || got.IsNote != want.IsNote || !bytes.Equal(got.Data, want.Data) {
			return false
		}
	}
	return uint64(len(records)) == last-floor
}

func TestReplicaBehavesLikeTheModel(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			dir, err := os.MkdirTemp(parent, "")
			must(t, err)
			r := foundReplica(t, dir)
			defer r.discard()
			choose := func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") }
			between := func(low, high uint64) uint64 { return low + uint64(choose(int(high-low)+1)) }
			m, term, committed := &modelLog{records: []Record{{Term: 1, Index: 1}}, states: []*model{newModel()}}, uint64(1), uint64(1)
			write := func(after uint64) {
				var records []Record
				m, records = m.grow(after, term, choose)
				must(t, r.Append(context.Background(), records))
			}
			t.Repeat(map[string]func(*rapid.T){
				"append": func(*rapid.T) { write(m.last()) },
				"follow another leader": func(*rapid.T) {
					term++
					write(between(committed, m.last()))
				},
				"apply": func(*rapid.T) {
					committed = between(committed, m.last())
					must(t, r.Apply(committed))
				},
				"trim":          func(*rapid.T) { r.Trim(between(0, r.Applied())) },
				"let time pass": func(*rapid.T) { time.Sleep(time.Duration(1+choose(4)) * time.Second) },
				"restart": func(*rapid.T) {
					if choose(2) == 0 {
						must(t, r.Close())
					} else {
						r.mount(r.disk.CutPower(never))
					}
					must(t, r.open())
				},
				"cut the power in a write": func(*rapid.T) {
					term++
					old, after := m, between(committed, m.last())
					images := r.cutsDuring(func() { write(after) }, choose(2) == 0)
					r.mount(images[choose(len(images))])
					must(t, r.open())
					if !m.matches(r, after) {
						m = old
					}
					if !m.matches(r, after) {
						t.Fatalf("the log is neither the old one nor the new one up to %d", after)
					}
					_, last := r.Bounds()
					m = &modelLog{records: m.records[:last], states: m.states[:last]}
				},
				"": func(t *rapid.T) {
					if !m.matches(r, m.last()) || r.Applied() > committed {
						t.Fatalf("the log is not the model's, or %d is applied of %d committed", r.Applied(), committed)
					}
					must(t, m.states[r.Applied()-1].diff(r.reader()))
					must(t, diffAccounts(r.reader()))
				},
			})
		})
	})
}

// cutsDuring returns what a power cut would leave before each change that f makes.
func (r *replicaRig) cutsDuring(f func(), unsyncedSurvives bool) (images []faultfs.Image) {
	var mu sync.Mutex
	r.disk.SetHook(func(op faultfs.Op, _ string) error {
		if changesDisk(op) {
			mu.Lock()
			defer mu.Unlock()
			images = append(images, r.disk.CutPower(func() bool { return unsyncedSurvives }))
		}
		return nil
	})
	f()
	synctest.Wait()
	r.disk.SetHook(nil)
	return images
}

func TestReplicaKeepsItsLogUntilItIsTrimmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := foundReplica(t, t.TempDir())
		defer r.discard()
		var last uint64
		for range 40 {
			last = r.appendBatches(appending(1, testSegmentBytes/4))
		}
		must(t, r.Apply(last))
		if idle(); r.Stats().Segments < 10 {
			t.Fatalf("%d segments are left of a log that was not trimmed", r.Stats().Segments)
		}
		if floor := r.FloorWithin(testSegmentBytes, 1000); floor != last-3 || r.FloorWithin(1<<20, 5) != last-5 {
			t.Errorf("the floor for a segment's worth is %d of %d", floor, last)
		}
		r.Trim(last)
		if idle(); r.Stats().Segments != 1 {
			t.Errorf("%d segments are left after trimming", r.Stats().Segments)
		}
		_, err := r.Records(last, last, 0)
		wantError(t, err, ErrNotInLog)
	})
}

func TestReplicaDoesNotTakeLostRecordsForATornTail(t *testing.T) {
	for name, harm := range map[string]func(r *replicaRig, path string, end int64) error{
		"cut short": func(r *replicaRig, path string, end int64) error {
			f, err := r.disk.Open(path)
			must(t, err)
			return f.Truncate(end - 1)
		},
		"a flipped bit": func(r *replicaRig, path string, end int64) error {
			f, err := r.disk.Open(path)
			must(t, err)
			_, err = f.WriteAt([]byte{0xff}, end-5)
			return err
		},
		"deleted": func(r *replicaRig, path string, _ int64) error { return r.disk.Remove(path) },
	} {
		t.Run(name, func(t *testing.T) {
			r := foundReplica(t, t.TempDir())
			defer r.discard()
			r.appendBatches(appending(1, 100))
			path, end := r.engine.dir.segmentPath(r.journal.end.segment, false), int64(r.journal.end.offset)
			must(t, r.Close())
			must(t, harm(r, path, end))
			if _, ok := errors.AsType[*DamageError](r.open()); !ok {
				t.Fatal("the replica opened without a record that it had acknowledged")
			}
			if must(t, r.home.Discard()); r.home.Holds() != HoldsNothing {
				t.Errorf("the directory holds %s after Discard", r.home.Holds())
			}
		})
	}
}

func TestReplicaWaitsForRoomOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := foundReplica(t, t.TempDir())
		defer r.discard()
		r.disk.SetFree(0)
		done := make(chan uint64, 1)
		go func() {
			big := appending(1, testSegmentBytes*3/4)
			done <- r.appendBatches(big, big, big, big, big)
		}()
		if idle(); len(done) > 0 || r.Short() == nil {
			t.Fatalf("five segments were written to a full disk, which is short: %v", r.Short())
		}
		r.disk.SetFree(100 * testSegmentBytes)
		must(t, r.Apply(<-done))
		idle()
		must(t, r.Short())
	})
}

func TestASingleBrokersDataFoundsAReplicaAndNoLongerOpensAlone(t *testing.T) {
	single := newRig(t)
	list := single.newList()
	single.do(appending(7, 100, list))
	identity := single.Identity()
	must(t, single.Close())

	r := &replicaRig{t: t, disk: single.disk, dir: single.opts.Dir}
	if r.claim(); r.home.Holds() != HoldsSingle {
		t.Fatalf("the directory holds %s", r.home.Holds())
	}
	must(t, r.home.Found(3, func(identity [16]byte) []byte { return identity[:] }))
	must(t, r.open())
	(&rig{Store: r.reader(), t: t}).wantTags(list, 7)
	note, err := r.Note()
	must(t, err)
	if floor, last := r.Bounds(); floor != 3 || last != 3 || !bytes.Equal(note, identity[:]) {
		t.Errorf("the log is %d to %d with the note %x", floor, last, note)
	}
	r.discard()
	_, err = Open(single.opts)
	wantError(t, err, ErrReplica)
}
