// Package ledger remembers which entries of another Weft's queue a link has
// already taken in, so that it can drop one that is delivered again.
//
// The highest number would not do: an entry that another consumer, or a dead
// connection, gives back arrives after later ones. So the places are kept
// exactly, as runs, which for a queue's only consumer is one run. Runs fill
// pages, and a commit stores only the pages that have changed.
package ledger

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/store"
)

// table maps an ID and a page number to a format byte and the page's runs.
const table store.Table = 144

const (
	format   = 1
	pageRuns = 64
	// minPages bounds one connection's pages, unless its window needs more. Earlier
	// connections keep twice as many, which a busy successor cannot push out.
	minPages = 256
)

// ID names the ledger of one link.
type ID [16]byte

type run struct{ series, first, last uint64 }

type page struct {
	number uint64
	runs   []run
	dirty  bool
	saved  bool
}

// Ledger serves one connection of a link, on one goroutine.
type Ledger struct {
	id       ID
	maxPages int
	earlier  []run // Of earlier connections, sorted and merged.
	pages    []*page
	next     uint64
	dirty    []*page
	dropped  []uint64
}

// Open reads what earlier connections stored. window is the most deliveries that may be unacknowledged.
func Open(st *store.Store, id ID, window int) (*Ledger, error) {
	const windows = 4
	l := &Ledger{id: id, maxPages: max(minPages, windows*window/pageRuns)}
	var stored []page
	err := st.Scan(table, id[:], func(key, value []byte) error {
		runs, err := decode(value)
		if err != nil || len(key) != len(id)+8 {
			return fmt.Errorf("the stored position %x is malformed", key)
		}
		stored = append(stored, page{number: binary.BigEndian.Uint64(key[len(id):]), runs: runs})
		return nil
	})
	for i, p := range stored {
		if l.next = p.number + 1; len(stored)-i > 2*l.maxPages {
			l.dropped = append(l.dropped, p.number)
		} else {
			l.earlier = append(l.earlier, p.runs...)
		}
	}
	l.earlier = merge(l.earlier)
	return l, err
}

func byStart(a, b run) int {
	return cmp.Or(cmp.Compare(a.series, b.series), cmp.Compare(a.first, b.first))
}

func merge(runs []run) (merged []run) {
	slices.SortFunc(runs, byStart)
	for _, r := range runs {
		if n := len(merged) - 1; n >= 0 && merged[n].series == r.series && r.first <= merged[n].last {
			merged[n].last = max(merged[n].last, r.last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func (r run) holds(p broker.Place) bool {
	return r.series == p.Series && r.first <= p.Seq && p.Seq <= r.last
}

// Had reports whether an earlier connection took the entry in.
func (l *Ledger) Had(p broker.Place) bool {
	i, found := slices.BinarySearchFunc(l.earlier, run{series: p.Series, first: p.Seq}, byStart)
	return found || i > 0 && l.earlier[i-1].holds(p)
}

// Add notes an entry, for the next Save.
func (l *Ledger) Add(p broker.Place) {
	if len(l.pages) == 0 || len(l.pages[len(l.pages)-1].runs) >= pageRuns {
		l.turnPage()
	}
	last := l.pages[len(l.pages)-1]
	l.touch(last)
	for i := len(last.runs) - 1; i >= 0; i-- {
		if r := &last.runs[i]; r.series == p.Series {
			if r.last+1 != p.Seq || p.Seq == 0 {
				break
			}
			r.last++
			return
		}
	}
	last.runs = append(last.runs, run{p.Series, p.Seq, p.Seq})
}

func (l *Ledger) turnPage() {
	if len(l.pages) == l.maxPages {
		oldest := l.pages[0]
		l.pages = l.pages[1:]
		if i := slices.Index(l.dirty, oldest); i >= 0 {
			l.dirty = slices.Delete(l.dirty, i, i+1)
		}
		if oldest.saved {
			l.dropped = append(l.dropped, oldest.number)
		}
	}
	l.pages = append(l.pages, &page{number: l.next})
	l.next++
}

func (l *Ledger) touch(p *page) {
	if !p.dirty {
		p.dirty, l.dirty = true, append(l.dirty, p)
	}
}

// Remove undoes Add, for an entry that no queue took after all.
func (l *Ledger) Remove(p broker.Place) {
	for _, in := range slices.Backward(l.pages) {
		i := slices.IndexFunc(in.runs, func(r run) bool { return r.holds(p) })
		if i < 0 {
			continue
		}
		var rest []run
		if r := in.runs[i]; r.first < p.Seq {
			rest = append(rest, run{r.series, r.first, p.Seq - 1})
		}
		if r := in.runs[i]; r.last > p.Seq {
			rest = append(rest, run{r.series, p.Seq + 1, r.last})
		}
		in.runs = slices.Replace(in.runs, i, i+1, rest...)
		l.touch(in)
		return
	}
}

// Save adds to ops what has changed since the last Save.
func (l *Ledger) Save(ops *store.Batch) {
	for _, number := range l.dropped {
		ops.Delete(table, l.key(number))
	}
	for _, p := range l.dirty {
		ops.Put(table, l.key(p.number), encode(p.runs))
		p.dirty, p.saved = false, true
	}
	l.dropped, l.dirty = l.dropped[:0], l.dirty[:0]
}

func (l *Ledger) key(number uint64) []byte { return binary.BigEndian.AppendUint64(l.id[:], number) }

func encode(runs []run) []byte {
	b := binary.AppendUvarint([]byte{format}, uint64(len(runs)))
	for _, r := range runs {
		b = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(b, r.series), r.first), r.last-r.first)
	}
	return b
}

func decode(value []byte) (runs []run, err error) {
	r := binenc.NewReader(value)
	if r.Byte() != format {
		return nil, binenc.ErrMalformed
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		series, first := r.Uvarint(), r.Uvarint()
		runs = append(runs, run{series, first, first + r.Uvarint()})
	}
	return runs, r.End()
}

// Drop deletes the ledger of a link that has been removed.
func Drop(st *store.Store, id ID) {
	var ops store.Batch
	ops.DeletePrefix(table, id[:])
	st.CommitLazy(&ops)
}

// Sweep drops every ledger but the wanted ones.
func Sweep(st *store.Store, wanted func(ID) bool) error {
	var previous ID
	return st.Scan(table, nil, func(key, _ []byte) error {
		var id ID
		if copy(id[:], key); id != previous && !wanted(id) {
			Drop(st, id)
		}
		previous = id
		return nil
	})
}
