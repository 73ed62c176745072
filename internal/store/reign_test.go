package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// reignRig stands in for Raft: it commits a reign's proposals when it is told to.
type reignRig struct {
	*Reign
	replica   *replicaRig
	proposals chan []byte
	yields    bool
}

func newReignRig(t *testing.T) *reignRig {
	g := &reignRig{replica: foundReplica(t, t.TempDir()), proposals: make(chan []byte, maxFlights)}
	g.Reign = g.replica.Lead(1, func(data []byte) { g.proposals <- data }, func(error) bool { return g.yields })
	t.Cleanup(func() {
		g.Abort()
		must(t, g.Close())
		g.replica.discard()
	})
	return g
}

// agree commits proposals until there are none, and returns how many there were.
func (g *reignRig) agree() (count int) {
	for synctest.Wait(); len(g.proposals) > 0; synctest.Wait() {
		_, last := g.replica.Bounds()
		must(g.replica.t, g.replica.Append(context.Background(), []Record{{Term: 1, Index: last + 1, Data: <-g.proposals}}))
		must(g.replica.t, g.replica.Apply(last+1))
		count++
	}
	return count
}

func TestReignJoinsBatchesAndCompletesThemInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, m, random := newReignRig(t), newModel(), rand.New(rand.NewPCG(1, 2))
		var want, got []int
		for n := range 500 {
			s := m.randomBatch(random.IntN)
			if random.IntN(4) == 0 {
				g.CommitLazy(s.Batch)
				s = scripted{Batch: new(Batch)}
			}
			want = append(want, n)
			g.Commit(s.Batch, func(err error) {
				if err := errors.Join(err, s.checkSeqs()); err != nil {
					t.Errorf("batch %d: %v", n, err)
				}
				got = append(got, n)
			})
		}
		if synctest.Wait(); len(got) > 0 {
			t.Fatalf("%d batches completed before any was committed", len(got))
		}
		if records := g.agree(); records > 10 || !slices.Equal(got, want) {
			t.Fatalf("%d records completed %v", records, got)
		}
		must(t, m.diff(g.Store))
	})
}

func TestReignProposesLazyBatchesAfterAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newReignRig(t)
		time.Sleep(time.Second)
		g.CommitLazy(batchOf(func(b *Batch) { b.CreateList(1) }))
		if time.Sleep(lazyProposalDelay - time.Nanosecond); g.agree() != 0 {
			t.Fatal("a lazy batch got a record at once")
		}
		time.Sleep(time.Nanosecond)
		g.agree()
		if _, exists := g.List(1); !exists {
			t.Fatal("a lazy batch was not committed")
		}
	})
}

func TestReignRefusesABadBatchAndTheRestOfItsChain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newReignRig(t)
		var (
			chain Chain
			errs  []error
		)
		for _, list := range []ListID{1, 0, 2} {
			g.Commit(batchOf(func(b *Batch) { b.CreateList(list); b.Follow(&chain) }), func(err error) { errs = append(errs, err) })
		}
		g.agree()
		must(t, errs[0])
		wantError(t, errs[1], ErrInvalid)
		wantError(t, errs[2], ErrInvalid)
		if _, exists := g.List(2); exists {
			t.Error("a batch overtook one that failed")
		}
	})
}

func TestAbortedReignFailsEveryCommitAndRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newReignRig(t)
		results := make(chan error, 5)
		for list := range ListID(4) {
			g.Commit(batchOf(func(b *Batch) { b.CreateList(list + 1) }), func(err error) { results <- err })
			synctest.Wait()
		}
		g.Abort()
		synctest.Wait()
		g.agree() // The cell may commit them all the same.
		g.Commit(new(Batch), func(err error) { results <- err })
		for range 5 {
			wantError(t, <-results, ErrClosed)
		}
		_, err := g.Index(1, 0, 1)
		wantError(t, err, ErrClosed)
	})
}

func TestReignSkipsNoDamagedBodyThatAnotherNodeCanServe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newReignRig(t)
		g.Commit(batchOf(func(b *Batch) { b.CreateList(1); appending(1, 100, 1)(b) }), nil)
		g.agree()
		_, err := g.replica.journal.file.WriteAt([]byte{0xff}, int64(g.replica.journal.end.offset)-20)
		must(t, err)
		_, err = readAll(g.Store, 1)
		if _, ok := errors.AsType[*DamageError](err); !ok {
			t.Fatalf("with no other node, Read gave %v", err)
		}
		g.yields = true
		_, err = readAll(g.Store, 1)
		wantError(t, err, ErrClosed)
	})
}
