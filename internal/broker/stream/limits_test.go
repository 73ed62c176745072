package stream

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/message"
)

// inTransactions changes the transactional ids behind the store's back.
func (r *rig) inTransactions(change func(*transactions)) {
	r.must(r.logs.Do(func(w *Write) error {
		all, err := w.transactions(r.space)
		if err == nil {
			change(all)
		}
		return err
	}))
}

func TestTransactionsAreBoundedInNumberAndSize(t *testing.T) {
	inBubble(t, 1, nil, func(r *rig) {
		h, err := r.initProducer("t", 10_000)
		r.must(err)
		r.must(r.begin(h))
		r.inTransactions(func(all *transactions) {
			t := all.byName["t"]
			t.offsetsLen = MaxTransactionItems - 1
			for i := range MaxTransactionItems - 2 {
				t.offsets[GroupID{"test", strconv.Itoa(i)}] = nil
			}
			for i := range MaxTransactionalIDs - 2 {
				all.byName[strconv.Itoa(i)] = t
			}
		})
		for name, add := range map[string]func(w *Write, name string) error{
			"ids": func(w *Write, name string) error {
				_, err := w.InitProducer(r.space, Holder{name, -1, -1}, 1)
				return err
			},
			"groups":  func(w *Write, name string) error { return w.AddGroup(r.space, h, GroupID{"test", name}) },
			"offsets": func(w *Write, _ string) error { return w.AddOffset(h, readers, r.Partition(0), Offset{}) },
		} {
			r.must(r.logs.Do(func(w *Write) error { return add(w, "the last of the "+name) }))
			r.refused(r.logs.Do(func(w *Write) error { return add(w, "one more") }), ErrLimit)
		}
		r.refused(r.logs.Do(func(w *Write) error {
			return w.AddPartitions(r.space, h, slices.Repeat(r.Partitions(), MaxTransactionItems+1))
		}), ErrLimit)
	})
}

func TestAnIdleTransactionalIDIsForgotten(t *testing.T) {
	inBubble(t, 1, nil, func(r *rig) {
		h, err := r.initProducer("idle", 10_000)
		r.must(err)
		began := now()
		for _, tc := range []struct {
			idle time.Duration
			want string
		}{{transactionalIDLife, "true"}, {transactionalIDLife + time.Millisecond, "false"}} {
			r.inTransactions(func(all *transactions) { all.sweptAt = 0 })
			r.must(r.logs.Do(func(w *Write) error { return w.expireTransactions(r.space, began+tc.idle.Milliseconds()) }))
			var known bool
			r.inTransactions(func(all *transactions) { known = all.byName[h.Name] != nil })
			r.want(known, tc.want)
		}
		r.refused(r.begin(h), ErrProducer)
	})
}

func TestASettingsValueIsBounded(t *testing.T) {
	for bytes, want := range map[int]error{100: nil, 101: ErrConfig} {
		if _, err := (Config{"retention.ms": strings.Repeat(" ", bytes-1) + "1"}).under(nil); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", bytes, err, want)
		}
	}
}

func TestARecordPassesThroughOnlySoManyStreams(t *testing.T) {
	inBubble(t, 1, nil, func(r *rig) {
		r.put(record("k", "v", now()))
		for visits, batches := range map[int]string{maxVisits - 1: "1", maxVisits: "0"} {
			m := r.message(&r.entries(0)[0], appendVisits(nil, slices.Repeat([]uint64{r.id + 1}, visits)))
			r.want(len(r.Load([]*message.Message{m})), batches)
		}
	})
}

func TestAnIdleProducerIsForgotten(t *testing.T) {
	inBubble(t, 1, nil, func(r *rig) {
		const week = 7 * 24 * time.Hour
		id, p := r.logs.NewProducer(), r.Partition(0)
		send := func(sequence int32) error {
			_, err := r.append(0, batchOf(records.Producer{ID: id, Sequence: sequence}, false, record("k", "v", now())))
			return err
		}
		r.must(send(0))
		r.must(r.logs.Do(func(w *Write) error { // A week of ticks would take long even on this clock.
			k := p.staged.producers[id]
			k.at -= (week - producerSweep - time.Minute).Milliseconds()
			p.saveProducer(w.ops, id, k)
			return nil
		}))
		time.Sleep(producerSweep + time.Second)
		r.refused(send(7), ErrSequence)
		time.Sleep(producerSweep)
		r.must(send(7))
	})
}
