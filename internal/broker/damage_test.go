package broker_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

func TestADamagedBodyCostsOnlyItself(t *testing.T) {
	r := &rig{t: t, dir: t.TempDir()}
	r.open()
	p := r.connect()
	p.declare("q", nil)
	marked := durable("q", 1, 64)
	marker := []byte("the disk flips this")
	copy(marked.Raw[8:], marker)
	p.send(durable("q", 0, 0), marked, durable("q", 2, 0))
	r.close()

	segments, err := filepath.Glob(filepath.Join(r.dir, "journal", "*.log"))
	must(t, err)
	for _, path := range segments {
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, bytes.ReplaceAll(data, marker, bytes.ToUpper(marker)), 0o600))
	}
	r.open()
	defer r.close()
	wantIDs(t, r.connect().empty("q"), 0, 2)
	want(t, "ready", r.Stats().Ready, 0)
}

func FuzzStoredTopology(f *testing.F) {
	const tables = 6
	open := func(t failer, dir string) *store.Store {
		st, err := store.Open(store.Options{Dir: dir, FS: faultfs.New(), SegmentBytes: 256 << 10})
		must(t, err)
		return st
	}
	seeds := &rig{t: f, dir: f.TempDir(), disk: faultfs.New()}
	seeds.open()
	p := seeds.connect()
	p.declare("q", deadLettersTo("dead", message.Table{"x-max-priority": int64(3)}))
	must(f, p.client.DeclareExchange(broker.ExchangeSpec{Name: "x", Type: "topic", Durable: true}))
	must(f, p.client.Bind(broker.Binding{Source: "x", Target: broker.Target{Name: "q"}, Key: "a.#"}))
	for table := range uint8(tables) {
		must(f, seeds.store.Scan(store.Table(table+1), nil, func(_, value []byte) error {
			f.Add(table, bytes.Clone(value))
			return nil
		}))
	}
	seeds.close()

	f.Fuzz(func(t *testing.T, table uint8, value []byte) {
		dir := t.TempDir()
		st := open(t, dir)
		defer func() { must(t, st.Close()) }()
		var ops store.Batch
		ops.Put(store.Table(table%tables+1), []byte("key"), value)
		saved := make(chan error)
		st.Commit(&ops, func(err error) { saved <- err })
		must(t, <-saved)
		b, err := broker.Open(broker.Options{Store: st, SpillDir: filepath.Join(dir, "spill"), VHosts: []string{"/"}})
		if err == nil {
			want(t, "messages out of nowhere", b.Stats().Ready, 0)
			b.Close()
		}
	})
}
