package queue_test

import (
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/broker/spill"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
	"github.com/weftmq/weft/internal/testkit"
)

var must = testkit.Must

func commit(t *testing.T, st *store.Store, ops *store.Batch) {
	t.Helper()
	done := make(chan error)
	st.Commit(ops, func(err error) { done <- err })
	must(t, <-done)
}

// newQueue returns a durable queue whose window holds one message.
func newQueue(t *testing.T, tweak func(*queue.Config)) (*queue.Queue, *store.Store) {
	st, err := store.Open(store.Options{Dir: t.TempDir(), FS: faultfs.New(), SegmentBytes: 256 << 10})
	must(t, err)
	dir, err := spill.Open(filepath.Join(t.TempDir(), "spill"))
	must(t, err)
	cfg := queue.Config{
		Limits:          queue.Limits{TTLMillis: queue.None, MaxLength: queue.None, MaxBytes: queue.None, DeliveryLimit: queue.None},
		DuplicateMillis: 60_000, DuplicateKeys: 100,
	}
	tweak(&cfg)
	cfg.FirstList = st.NewLists(cfg.Lists())
	memory := &queue.Memory{Limit: 1, Changed: func() {}}
	q := queue.New(&queue.Env{Store: st, Spill: dir, Memory: memory, Logger: slog.New(slog.DiscardHandler)}, cfg)
	var ops store.Batch
	q.Create(&ops)
	commit(t, st, &ops)
	t.Cleanup(func() {
		q.Close()
		must(t, st.Close())
	})
	return q, st
}

func TestARefusedMessageIsNotPagedInAmongTheAccepted(t *testing.T) {
	q, st := newQueue(t, func(cfg *queue.Config) {
		cfg.MaxBytes, cfg.Overflow = 6, queue.RejectPublishDeadLetter
		cfg.DeadLetter = func([]queue.Dead) {} // A burial that lasts, so the refused stay in the store.
	})
	var ops store.Batch
	var staged []queue.Staged
	for _, body := range []string{"a", "b", "refused", "c", "refused", "refused", "d", "e"} {
		m := &message.Message{Raw: []byte(body), Durable: true}
		ops.Body(m.AppendEnvelope(nil), m.Raw, uint32(len(body)))
		s := queue.Staged{Arrival: queue.Arrival{Message: m}}
		q.Stage(&ops, &s)
		staged = append(staged, s)
	}
	commit(t, st, &ops)
	q.Push(&ops, staged)

	var got []string
	for e, _, ok := q.Get(true); ok; e, _, ok = q.Get(true) {
		got = append(got, string(e.Message.Body()))
	}
	if want := []string{"a", "b", "c", "d", "e"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
