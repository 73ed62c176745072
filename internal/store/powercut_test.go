package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

// historyTable holds the number of the latest batch.
const historyTable Table = 63

// history is a seeded workload, and the model after each of its batches.
type history struct {
	batches              []scripted // From 1.
	states               []*model
	submitted, confirmed atomic.Int64
}

func newHistory(seed uint64, batches int) *history {
	random := rand.New(rand.NewPCG(seed, 0))
	m := newModel()
	h := &history{batches: []scripted{{}}, states: []*model{m.clone()}}
	for n := 1; n <= batches; n++ {
		s := m.randomBatch(random.IntN)
		s.Put(historyTable, nil, le.AppendUint64(nil, uint64(n)))
		h.batches, h.states = append(h.batches, s), append(h.states, m.clone())
	}
	return h
}

// play commits the batches in bursts, some lazily, with pauses for maintenance.
func (h *history) play(t *testing.T, s *Store, random *rand.Rand, onConfirm func()) {
	var inFlight sync.WaitGroup
	for n := int64(1); n < int64(len(h.batches)); n++ {
		h.submitted.Store(n)
		if b := h.batches[n].Batch; random.IntN(4) == 0 {
			s.CommitLazy(b)
		} else {
			inFlight.Add(1)
			s.Commit(b, func(err error) {
				defer inFlight.Done()
				if err != nil {
					t.Errorf("batch %d: %v", n, err)
				}
				h.confirmed.Store(n)
				onConfirm()
			})
		}
		if random.IntN(2) == 0 {
			synctest.Wait()
		}
		if random.IntN(20) == 0 {
			time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
		}
	}
	inFlight.Wait()
}

func latestBatch(s *Store) (n int64, err error) {
	err = s.Scan(historyTable, nil, func(_, value []byte) error {
		n = int64(le.Uint64(value))
		return nil
	})
	return n, err
}

// verify opens an image, which must hold exactly the batches up to some number
// from least to most. With recut, the power is also cut at each write of that
// recovery, and those images are verified in turn.
func (h *history) verify(image faultfs.Image, from, parent string, least, most int64, recut func() bool) (err error) {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	disk, err := image.Mount(from, dir)
	if err != nil {
		return err
	}
	var (
		mu     sync.Mutex
		images []faultfs.Image
	)
	disk.SetHook(func(op faultfs.Op, _ string) error {
		if recut != nil && changesDisk(op) {
			mu.Lock()
			defer mu.Unlock()
			images = append(images, disk.CutPower(recut))
		}
		return nil
	})
	s, err := Open(testOptions(dir, disk))
	if err != nil {
		return err
	}
	n, err := latestBatch(s)
	if err == nil && (n < least || n > most) {
		err = fmt.Errorf("recovered %d batches, but %d were confirmed and %d submitted", n, least, most)
	}
	if err == nil {
		err = errors.Join(h.states[n].diff(s), diffAccounts(s), commit(s, batchOf(func(b *Batch) { b.Delete(historyTable, []byte("absent")) })))
	}
	err = errors.Join(err, s.Close())
	for _, image := range images {
		if err == nil {
			err = h.verify(image, dir, parent, least, most, nil)
		}
	}
	return err
}

func changesDisk(op faultfs.Op) bool {
	return op != faultfs.Open && op != faultfs.Read && op != faultfs.List && op != faultfs.Free
}

func TestPowerCutAtEveryWriteLosesNothingConfirmed(t *testing.T) {
	for seed := uint64(1); seed <= 2; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { cutPowerAtEveryWrite(t, seed) })
		})
	}
}

func cutPowerAtEveryWrite(t *testing.T, seed uint64) {
	var (
		h           = newHistory(seed, 300)
		dir, parent = t.TempDir(), t.TempDir()
		disk        = faultfs.New()
		mu          sync.Mutex
		fate        = rand.New(rand.NewPCG(seed, 1))
		cuts        = map[faultfs.Op]int{}
	)
	cut := func(op faultfs.Op, path string) {
		mu.Lock()
		defer mu.Unlock()
		if t.Failed() {
			return
		}
		cuts[op]++
		percent := []int{0, 50, 90, 100}[fate.IntN(4)]
		survives := func() bool { return fate.IntN(100) < percent }
		var recut func() bool
		if fate.IntN(50) == 0 {
			recut = survives
		}
		least := h.confirmed.Load()
		image := disk.CutPower(survives)
		if err := h.verify(image, dir, parent, least, h.submitted.Load(), recut); err != nil {
			t.Errorf("cut at %s %s, keeping %d%% of unsynced writes: %v", op, path, percent, err)
		}
	}
	disk.SetHook(func(op faultfs.Op, path string) error {
		if changesDisk(op) {
			cut(op, path)
		}
		return nil
	})
	r := openRig(t, dir, disk)
	h.play(t, r.Store, rand.New(rand.NewPCG(seed, 2)), func() { cut("confirm", "") })
	must(t, r.Close())

	stats := r.Stats()
	t.Logf("cuts: %v; %+v", cuts, stats)
	if !t.Failed() && (stats.Checkpoints < 10 || stats.CopiedBytes == 0 || cuts[faultfs.Remove] < 5) {
		t.Error("the workload did not checkpoint, copy forward and reclaim")
	}
}
