package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/weftmq/weft/internal/broker/stream/records"
	"github.com/weftmq/weft/internal/store"
	"github.com/weftmq/weft/internal/store/vfs/faultfs"
)

var (
	readers = GroupID{"test", "readers"}
	errDisk = errors.New("the disk has failed")
)

// rig is one stream on a real store, whose journal is on a disk in memory.
type rig struct {
	*Stream
	t       *testing.T
	dir     string
	disk    *faultfs.FS
	failing atomic.Bool
	store   *store.Store
	logs    *Logs
}

// inBubble runs a test on a fake clock.
func inBubble(t *testing.T, partitions int, config Config, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: t.TempDir(), disk: faultfs.New()}
		space := r.open()
		defer r.close()
		r.must(config.Check())
		var ops store.Batch
		r.Stream = space.Create(&ops, 1, "log", partitions, config)
		r.commit(&ops)
		r.must(space.RestoreReaders())
		r.logs.Start()
		synctest.Wait()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refused(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got %v, want %v", err, want)
	}
}

func (r *rig) want(got any, want string) {
	r.t.Helper()
	if fmt.Sprint(got) != want {
		r.t.Fatalf("got %v, want %s", got, want)
	}
}

func (r *rig) commit(ops *store.Batch) {
	done := make(chan error, 1)
	r.store.Commit(ops, func(err error) { done <- err })
	r.must(<-done)
}

func (r *rig) open() *Space {
	const segmentBytes = 256 << 10
	r.disk.SetHook(func(op faultfs.Op, _ string) error {
		if op == faultfs.Write && r.failing.Load() {
			return errDisk
		}
		return nil
	})
	var err error
	r.store, err = store.Open(store.Options{Dir: r.dir, FS: r.disk, SegmentBytes: segmentBytes, MinFreeBytes: 3 * segmentBytes})
	r.must(err)
	r.logs = New(r.store, slog.New(slog.DiscardHandler), nil)
	return r.logs.NewSpace("/")
}

func (r *rig) close() {
	r.logs.Close()
	r.must(r.store.Close())
}

// cutPower restarts from what has been synced.
func (r *rig) cutPower() {
	synctest.Wait()
	image, dir := r.disk.CutPower(func() bool { return false }), r.t.TempDir()
	r.close()
	var err error
	r.disk, err = image.Mount(r.dir, dir)
	r.must(err)
	r.dir = dir
	space := r.open()
	r.Stream, err = space.Restore(1, "log")
	r.must(errors.Join(err, space.RestoreReaders()))
	r.logs.Start()
	synctest.Wait()
}

func record(key, value string, timestamp int64) records.Record {
	r := records.Record{Timestamp: timestamp, Key: []byte(key)}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

// batchOf returns a batch as a client would send it.
func batchOf(by records.Producer, transactional bool, all ...records.Record) records.Batch {
	var w records.Builder
	for _, r := range all {
		w.Add(r)
	}
	b, be := w.Finish(records.None), binary.BigEndian
	if transactional {
		b[22] |= 1 << 4
	}
	be.PutUint64(b[43:], uint64(by.ID))
	be.PutUint16(b[51:], uint16(by.Epoch))
	be.PutUint32(b[53:], uint32(by.Sequence))
	be.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

func (r *rig) append(partition int32, b records.Batch) (offset int64, err error) {
	err = r.logs.Do(func(w *Write) (err error) {
		offset, err = w.Append(r.Partition(partition), b)
		return err
	})
	return offset, err
}

// put adds one batch to the first partition.
func (r *rig) put(all ...records.Record) {
	r.t.Helper()
	_, err := r.append(0, batchOf(records.Nobody, false, all...))
	r.must(err)
}

// entries reads all that is committed, a few batches at a time.
func (r *rig) entries(partition int32) (all []Entry) {
	r.t.Helper()
	p := r.Partition(partition)
	for offset := p.Bounds().Start; offset < p.Bounds().Stable; {
		some, next, err := p.Entries(offset, 500)
		if r.must(err); next <= offset {
			r.t.Fatalf("reading makes no progress from %d in %+v", offset, p.Bounds())
		}
		all, offset = append(all, some...), next
	}
	return all
}

// listing returns the first partition's committed records as OFFSET:KEY=VALUE.
func (r *rig) listing() (lines []string) {
	r.t.Helper()
	for _, e := range r.entries(0) {
		lines = append(lines, fmt.Sprintf("%d:%s=%s", e.Offset, e.Key, e.Value))
	}
	return lines
}

func (r *rig) initProducer(name string, timeoutMillis int64) (h Holder, err error) {
	err = r.logs.Do(func(w *Write) (err error) {
		h, err = w.InitProducer(r.space, Holder{name, -1, -1}, timeoutMillis)
		return err
	})
	return h, err
}

func (r *rig) begin(h Holder) error {
	return r.logs.Do(func(w *Write) error {
		return errors.Join(w.AddPartitions(r.space, h, slices.Clone(r.Partitions())), w.AddGroup(r.space, h, readers))
	})
}

func (r *rig) end(h Holder, commit bool) error {
	return r.logs.Do(func(w *Write) error { return w.End(r.space, h, commit) })
}

func (h Holder) at(sequence int32) records.Producer {
	return records.Producer{ID: h.ID, Epoch: h.Epoch, Sequence: sequence}
}
