package ledger

import (
	"log/slog"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/store"
)

type fixture struct {
	t     *testing.T
	store *store.Store
}

func newFixture(t *testing.T) fixture {
	st, err := store.Open(store.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = st.Close() })
	return fixture{t, st}
}

func (f fixture) open(id ID) *Ledger {
	l, err := Open(f.store, id, 1)
	if err != nil {
		f.t.Fatal(err)
	}
	return l
}

// reopen is the end of a connection and the start of the next.
func (f fixture) reopen(l *Ledger) *Ledger {
	var ops store.Batch
	l.Save(&ops)
	stored := make(chan error)
	f.store.Commit(&ops, func(err error) { stored <- err })
	if err := <-stored; err != nil {
		f.t.Fatal(err)
	}
	return f.open(l.id)
}

func TestItHadExactlyWhatEarlierConnectionsAdded(t *testing.T) {
	const series, seqs = 3, 40
	f, runs := newFixture(t), 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		l, had := f.open(ID{byte(runs), byte(runs >> 8)}), map[broker.Place]bool{}
		for range 2 {
			added := map[broker.Place]bool{}
			for _, n := range rapid.SliceOfN(rapid.Uint64Range(0, series*seqs-1), 0, 300).Draw(t, "places") {
				p := broker.Place{Series: n % series, Seq: n / series}
				if added[p] = !added[p]; added[p] {
					l.Add(p)
				} else {
					l.Remove(p)
				}
			}
			l = f.reopen(l)
			for n := range uint64(series * seqs) {
				p := broker.Place{Series: n % series, Seq: n / series}
				if had[p] = had[p] || added[p]; l.Had(p) != had[p] {
					t.Fatalf("Had(%v) = %v", p, !had[p])
				}
			}
		}
	})
}

func TestABusyConnectionIsBoundedAndKeepsWhatWasInDoubtBefore(t *testing.T) {
	const scattered = 3 * minPages * pageRuns
	f := newFixture(t)
	l := f.open(ID{1})
	l.Add(broker.Place{Series: 1, Seq: 1})
	l = f.reopen(l)
	for n := range uint64(scattered) {
		l.Add(broker.Place{Series: 2, Seq: 2 * n})
	}
	l = f.reopen(l)
	if !l.Had(broker.Place{Series: 1, Seq: 1}) || !l.Had(broker.Place{Series: 2, Seq: 2 * (scattered - 1)}) || len(l.earlier) > 1+minPages*pageRuns {
		t.Errorf("it keeps %d runs, or not the right ones", len(l.earlier))
	}
}

func TestSweepDropsOnlyWhatIsNotWanted(t *testing.T) {
	f, place := newFixture(t), broker.Place{Series: 1, Seq: 1}
	for _, id := range []ID{{1}, {2}} {
		l := f.open(id)
		l.Add(place)
		f.reopen(l)
	}
	if err := Sweep(f.store, func(id ID) bool { return id == ID{2} }); err != nil {
		t.Fatal(err)
	}
	if kept := f.reopen(f.open(ID{2})); !kept.Had(place) || f.open(ID{1}).Had(place) {
		t.Error("the wrong ledger went")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode([]run{{1, 2, 3}, {4, 5, 5}}))
	f.Fuzz(func(t *testing.T, value []byte) {
		if runs, err := decode(value); err == nil {
			if again, err := decode(encode(runs)); err != nil || len(again) != len(runs) {
				t.Fatalf("%v came back as %v, %v", runs, again, err)
			}
		}
	})
}
