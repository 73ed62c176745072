package store

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

const (
	modelLists  = 5
	modelTables = 2
)

// model is the plainest thing that behaves as the store should.
type model struct {
	rows  map[string]string
	lists map[ListID]*modelList
	body  Entry
	tags  uint64
}

type modelList struct {
	next    uint64
	entries []Entry
}

func newModel() *model { return &model{rows: map[string]string{}, lists: map[ListID]*modelList{}} }

func (m *model) clone() *model {
	c := &model{rows: maps.Clone(m.rows), lists: map[ListID]*modelList{}, tags: m.tags}
	for id, l := range m.lists {
		c.lists[id] = &modelList{next: l.next, entries: slices.Clone(l.entries)}
	}
	return c
}

func (m *model) push(id ListID, e Entry, tag uint64) uint64 {
	l := m.lists[id]
	if l == nil {
		return 0
	}
	e.Seq, e.Tag = l.next, tag
	l.entries = append(l.entries, e)
	l.next++
	return e.Seq
}

func (m *model) find(id ListID, seq uint64) *Entry {
	if l := m.lists[id]; l != nil {
		if at := slices.IndexFunc(l.entries, func(e Entry) bool { return e.Seq == seq }); at >= 0 {
			return &l.entries[at]
		}
	}
	return nil
}

func (m *model) remove(id ListID, first, last uint64) {
	if l := m.lists[id]; l != nil {
		l.entries = slices.DeleteFunc(l.entries, func(e Entry) bool { return e.Seq >= first && e.Seq <= last })
	}
}

// chooser returns a number below n, from rapid or from a seed.
type chooser func(n int) int

// scripted is a batch and the numbers that its slots should get.
type scripted struct {
	*Batch
	want map[Slot]uint64
}

// randomBatch draws a batch and applies it to the model.
func (m *model) randomBatch(choose chooser) scripted {
	s := scripted{Batch: new(Batch), want: map[Slot]uint64{}}
	for range 1 + choose(5) {
		if choose(4) == 0 {
			m.randomTableOp(choose, s.Batch)
		} else {
			m.randomListOp(choose, s)
		}
	}
	return s
}

func randomKey(choose chooser) []byte {
	key := make([]byte, choose(4))
	for i := range key {
		key[i] = "\x00a\xff"[choose(3)]
	}
	return key
}

func (m *model) randomTableOp(choose chooser, b *Batch) {
	table, key := Table(1+choose(modelTables)), randomKey(choose)
	name := string(append([]byte{byte(table)}, key...))
	switch choose(8) {
	case 0:
		b.DeletePrefix(table, key)
		maps.DeleteFunc(m.rows, func(k, _ string) bool { return strings.HasPrefix(k, name) })
	case 1, 2:
		b.Delete(table, key)
		delete(m.rows, name)
	default:
		m.tags++
		value := bodyFor(m.tags, choose(20))
		b.Put(table, key, value)
		m.rows[name] = string(value)
	}
}

func (m *model) randomListOp(choose chooser, s scripted) {
	id, other := ListID(1+choose(modelLists)), ListID(1+choose(modelLists))
	seq := uint64(choose(3))
	if l := m.lists[id]; l != nil && len(l.entries) > 0 {
		seq += l.entries[choose(len(l.entries))].Seq - 1
	}
	m.tags++
	switch kind := choose(40); {
	case kind < 4:
		if s.CreateList(id); m.lists[id] == nil {
			m.lists[id] = &modelList{next: 1}
		}
	case kind < 5:
		s.DropList(id)
		delete(m.lists, id)
	case kind < 20:
		m.randomAppends(choose, s, id, other)
	case kind < 25:
		for seq, last := seq, seq+uint64(choose(4)); seq <= last; seq++ {
			slot := s.Move(id, seq, other, m.tags)
			if s.want[slot] = 0; m.find(id, seq) != nil && m.lists[other] != nil {
				moved := *m.find(id, seq)
				m.remove(id, seq, seq)
				s.want[slot] = m.push(other, moved, m.tags)
			}
		}
	case kind < 26:
		body := bodyFor(m.tags, choose(700))
		s.Body(body, nil, uint32(len(body)))
		s.Replace(id, seq)
		if e := m.find(id, seq); e != nil {
			e.Body, e.Weight = body, uint32(len(body))
		}
	case kind < 28:
		s.SetTag(id, seq, math.MaxUint64-m.tags)
		if e := m.find(id, seq); e != nil {
			e.Tag = math.MaxUint64 - m.tags
		}
	case kind < 34:
		for seq, last := seq, seq+uint64(choose(6)); seq <= last; seq++ {
			s.Remove(id, seq)
			m.remove(id, seq, seq)
		}
	default:
		last := []uint64{seq + 30, seq + 200, math.MaxUint64}[choose(3)]
		s.RemoveRange(id, seq, last)
		m.remove(id, seq, last)
	}
}

func (m *model) randomAppends(choose chooser, s scripted, id, other ListID) {
	size := []int{0, 10, 100, 300, 700, 1500}[choose(6)]
	if choose(100) == 99 {
		size = testSegmentBytes + 100
	}
	m.body = Entry{Weight: uint32(choose(1000)), Body: bodyFor(m.tags, size)}
	s.Body(m.body.Body[:size/3], m.body.Body[size/3:], m.body.Weight)
	for i := range []int{1, 1, 1, 2, 3, 90}[choose(6)] {
		to := []ListID{id, id, other}[i%3]
		s.want[s.Append(to, m.tags+uint64(i))] = m.push(to, m.body, m.tags+uint64(i))
	}
}

func (s scripted) checkSeqs() error {
	for slot, want := range s.want {
		if got := s.Seq(slot); got != want {
			return fmt.Errorf("slot %d got number %d, want %d", slot, got, want)
		}
	}
	return nil
}

func sameEntries(got, want []Entry) bool {
	return slices.EqualFunc(got, want, func(a, b Entry) bool {
		return a.Seq == b.Seq && a.Tag == b.Tag && a.Weight == b.Weight && bytes.Equal(a.Body, b.Body)
	})
}

// diff returns the first way in which the store is not the model.
func (m *model) diff(s *Store) error {
	for id := ListID(1); id <= modelLists; id++ {
		var want ListInfo
		var wantEntries []Entry
		if l := m.lists[id]; l != nil {
			want, wantEntries = ListInfo{Count: int64(len(l.entries)), Next: l.next}, l.entries
		}
		for _, e := range wantEntries {
			want.Weight += int64(e.Weight)
		}
		if got, exists := s.List(id); got != want || exists != (m.lists[id] != nil) {
			return fmt.Errorf("list %d is %+v (exists: %v), want %+v", id, got, exists, want)
		}
		got, err := readAll(s, id)
		if err != nil {
			return err
		}
		if !sameEntries(got, wantEntries) {
			return fmt.Errorf("list %d has the wrong entries", id)
		}
	}
	for table := Table(1); table <= modelTables; table++ {
		if err := m.diffScan(s, table, nil); err != nil {
			return err
		}
	}
	return nil
}

func (m *model) diffScan(s *Store, table Table, prefix []byte) error {
	var got, want []string
	for _, name := range slices.Sorted(maps.Keys(m.rows)) {
		if name[0] == byte(table) && strings.HasPrefix(name[1:], string(prefix)) {
			want = append(want, name[1:], m.rows[name])
		}
	}
	err := s.Scan(table, prefix, func(key, value []byte) error {
		got = append(got, string(key), string(value))
		return nil
	})
	if err == nil && !slices.Equal(got, want) {
		err = fmt.Errorf("table %d under %q is %q, want %q", table, prefix, got, want)
	}
	return err
}

// diffRead tries Read and Index with random bounds.
func (m *model) diffRead(s *Store, choose chooser) error {
	id, first := ListID(1+choose(modelLists)), uint64(choose(400))
	last, maxCount, maxBytes := first+uint64(choose(300)), 1+choose(200), choose(20000)
	var want, wantIndex []Entry
	if l := m.lists[id]; l != nil {
		size := 0
		for _, e := range l.entries {
			if e.Seq < first || len(wantIndex) == maxCount {
				continue
			}
			if size += len(e.Body); e.Seq <= last && (size <= maxBytes || len(want) == 0) {
				want = append(want, e)
			}
			wantIndex = append(wantIndex, Entry{Seq: e.Seq, Tag: e.Tag, Weight: e.Weight})
		}
	}
	if got, err := s.Read(id, first, last, maxCount, maxBytes); err != nil || !sameEntries(got, want) {
		return fmt.Errorf("Read(%d, %d, %d, %d, %d) gave %d entries, want %d: %w", id, first, last, maxCount, maxBytes, len(got), len(want), err)
	}
	if got, err := s.Index(id, first, maxCount); err != nil || !sameEntries(got, wantIndex) {
		return fmt.Errorf("Index(%d, %d, %d) gave %d entries, want %d: %w", id, first, maxCount, len(got), len(wantIndex), err)
	}
	return nil
}

// diffAccounts checks each segment's counters against the entries that point at it.
func diffAccounts(s *Store) error {
	x := s.index
	return x.locked(func() error {
		refs, liveBytes, seen := map[segmentID]int64{}, map[segmentID]int64{}, map[place]bool{}
		for id := range x.lists {
			err := x.eachEntry(id, 0, math.MaxUint64, func(_ uint64, e *entry) bool {
				refs[e.segment]++
				if p := (place{segment: e.segment, offset: e.offset}); !seen[p] {
					seen[p] = true
					liveBytes[e.segment] += int64(e.span)
				}
				return true
			})
			if err != nil {
				return err
			}
		}
		for id, seg := range x.segments {
			if seg.refs != refs[id] || seg.leastLiveBytes > liveBytes[id] {
				return fmt.Errorf("segment %d counts %d entries and at least %d bytes, but has %d and %d",
					id, seg.refs, seg.leastLiveBytes, refs[id], liveBytes[id])
			}
		}
		return nil
	})
}
