package store

import (
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

func TestStoreBehavesLikeTheModel(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			dir, err := os.MkdirTemp(parent, "")
			must(t, err)
			r := openRig(t, dir, faultfs.New())
			defer r.discard()
			choose := func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") }
			m := newModel()
			t.Repeat(map[string]func(*rapid.T){
				"commit": func(t *rapid.T) {
					for range 4 {
						s := m.randomBatch(choose)
						must(t, commit(r.Store, s.Batch))
						must(t, s.checkSeqs())
					}
				},
				"commit lazily": func(t *rapid.T) {
					for range 3 {
						r.CommitLazy(m.randomBatch(choose).Batch)
					}
					must(t, commit(r.Store, new(Batch)))
				},
				"let time pass": func(*rapid.T) { time.Sleep(time.Duration(1+choose(4)) * time.Second) },
				"restart": func(*rapid.T) {
					if choose(2) == 0 {
						r.reopen()
					} else {
						r.crash(never)
					}
				},
				"": func(t *rapid.T) {
					must(t, m.diff(r.Store))
					must(t, m.diffRead(r.Store, choose))
					must(t, m.diffScan(r.Store, 1, randomKey(choose)))
					must(t, diffAccounts(r.Store))
				},
			})
		})
	})
}
