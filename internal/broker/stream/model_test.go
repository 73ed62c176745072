package stream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/broker/stream/records"
)

// modelled is a record as the model has it.
type modelled struct {
	offset, timestamp int64
	key, value        string
	pending           *writer // Whose open transaction holds it.
}

// writer is a transactional producer.
type writer struct {
	Holder
	open      bool
	sequences [2]int32
	offset    int64 // That its transaction holds for the group, or 0.
}

// model is what two partitions must hold, whatever restarts, failures and compaction do.
type model struct {
	*rig
	rand       *rand.Rand
	compacts   bool
	logs       [2][]modelled
	start, end [2]int64
	writers    [2]writer
	committed  int64
	values     int
}

func TestRandomHistories(t *testing.T) {
	seeds := uint64(12)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			config, compacts := Config{RetentionMillis: "-1"}, seed%2 == 1
			if compacts {
				config = Config{CleanupPolicy: "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "1000"}
			}
			inBubble(t, 2, config, func(r *rig) {
				m := &model{rig: r, rand: rand.New(rand.NewPCG(seed, 0)), compacts: compacts}
				for i := range m.writers {
					m.replace(&m.writers[i], fmt.Sprint("writer", i))
				}
				for range 120 {
					m.step()
					m.compare()
				}
			})
		})
	}
}

func (m *model) step() {
	w, partition := &m.writers[m.rand.IntN(2)], m.rand.Int32N(2)
	switch n := m.rand.IntN(100); {
	case n < 25:
		m.produce(partition, nil)
	case n < 55:
		m.open(w)
		m.produce(partition, w)
	case n < 62:
		m.open(w)
		offset := 1 + m.rand.Int64N(1000)
		m.despiteFailure(func() error {
			return m.rig.logs.Do(func(write *Write) error {
				return write.AddOffset(w.Holder, readers, m.Partition(0), Offset{Offset: offset})
			})
		})
		w.offset = offset
	case n < 80 && w.open:
		commit := m.rand.IntN(2) == 0
		m.despiteFailure(func() error { return m.rig.end(w.Holder, commit) })
		m.finish(w, commit)
	case n < 84:
		m.replace(w, w.Name)
	case n < 87:
		m.start[partition] += m.rand.Int64N(1 + m.end[partition] - m.start[partition])
		m.despiteFailure(func() error { return m.Partition(partition).DeleteBefore(m.start[partition]) })
	case n < 90:
		m.cutPower()
	default:
		time.Sleep(1500 * time.Millisecond)
		synctest.Wait()
	}
}

// despiteFailure sometimes has the first try meet a broken disk, after which nothing may have changed.
func (m *model) despiteFailure(try func() error) {
	m.t.Helper()
	if m.rand.IntN(8) == 0 {
		before := [...]Bounds{m.Partition(0).Bounds(), m.Partition(1).Bounds()}
		m.failing.Store(true)
		err := try()
		if m.failing.Store(false); err == nil { // It had nothing to write.
			return
		}
		m.refused(err, errDisk)
		m.want([...]Bounds{m.Partition(0).Bounds(), m.Partition(1).Bounds()}, fmt.Sprint(before))
		time.Sleep(2 * time.Second) // The store tries the disk again.
		synctest.Wait()
	}
	m.must(try())
}

func (m *model) replace(w *writer, name string) {
	old := w.Holder
	m.despiteFailure(func() (err error) {
		w.Holder, err = m.initProducer(name, MaxTransactionTimeout.Milliseconds())
		return err
	})
	if w.sequences = [2]int32{}; w.open {
		m.finish(w, false)
	}
	if old.Name != "" {
		m.refused(m.begin(old), ErrFenced)
	}
}

func (m *model) open(w *writer) {
	m.despiteFailure(func() error { return m.begin(w.Holder) })
	w.open = true
}

func (m *model) finish(w *writer, commit bool) {
	for i := range m.logs {
		m.end[i]++ // The marker.
		m.logs[i] = slices.DeleteFunc(m.logs[i], func(r modelled) bool { return r.pending == w && !commit })
		for j := range m.logs[i] {
			if m.logs[i][j].pending == w {
				m.logs[i][j].pending = nil
			}
		}
	}
	if commit && w.offset != 0 {
		m.committed = w.offset
	}
	w.open, w.offset = false, 0
}

func (m *model) produce(partition int32, w *writer) {
	var sent []records.Record
	first := m.end[partition]
	for range 1 + m.rand.IntN(3) {
		m.values++
		r := modelled{m.end[partition], 10*int64(m.values) + m.rand.Int64N(100), fmt.Sprint("k", m.rand.IntN(6)), fmt.Sprint("v", m.values), w}
		sent, m.logs[partition] = append(sent, record(r.key, r.value, r.timestamp)), append(m.logs[partition], r)
		m.end[partition]++
	}
	by := records.Nobody
	if w != nil {
		by = w.at(w.sequences[partition])
		w.sequences[partition] += int32(len(sent))
	}
	send := func() error {
		offset, err := m.append(partition, batchOf(by, w != nil, sent...))
		if err == nil && offset != first {
			return fmt.Errorf("the batch got offset %d, want %d", offset, first)
		}
		return err
	}
	if m.despiteFailure(send); w != nil && m.rand.IntN(3) == 0 {
		if m.rand.IntN(8) == 0 {
			m.cutPower()
		}
		m.must(send()) // As if the answer had been lost.
	}
}

func (m *model) compare() {
	m.t.Helper()
	offset, _ := m.Partition(0).Committed(readers)
	m.want(offset.Offset, fmt.Sprint(m.committed))
	for i, log := range m.logs {
		p, bounds := m.Partition(int32(i)), Bounds{m.start[i], m.end[i], m.end[i]}
		if at := slices.IndexFunc(log, func(r modelled) bool { return r.pending != nil }); at >= 0 {
			bounds.Stable, log = max(log[at].offset, bounds.Start), log[:at]
		}
		m.want(p.Bounds(), fmt.Sprint(bounds))
		got := m.entries(int32(i))
		for at, r := range log {
			if len(got) > 0 && got[0].Offset == r.offset {
				m.want([]any{got[0].Timestamp, string(got[0].Key), string(got[0].Value)}, fmt.Sprint([]any{r.timestamp, r.key, r.value}))
				got = got[1:]
			} else if replaced := slices.ContainsFunc(log[at+1:], func(later modelled) bool { return later.key == r.key }); r.offset >= bounds.Start && !(m.compacts && replaced) {
				m.t.Fatalf("partition %d has lost %+v", i, r)
			}
		}
		if len(got) > 0 {
			m.t.Fatalf("partition %d has a record at %d that it should not", i, got[0].Offset)
		}
	}
}
