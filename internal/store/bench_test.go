//go:build linux

package store

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftmq/weft/internal/store/vfs"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func peakResidentMiB(b *testing.B) float64 {
	status, err := os.ReadFile("/proc/self/status")
	must(b, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(line, &kib)
	must(b, err)
	return kib / 1024
}

// benchRig is a store as a broker has it: real files of the usual size.
func benchRig(b *testing.B, dir string) *rig {
	r := &rig{t: b, opts: Options{Dir: dir}}
	r.open()
	b.Cleanup(r.discard)
	return r
}

// pump commits count batches with a few in flight, and reuses them.
func pump(b *testing.B, s *Store, count, inFlight int, fill func(*Batch)) {
	free := make(chan *Batch, inFlight)
	for range inFlight {
		free <- new(Batch)
	}
	for range count {
		batch := <-free
		batch.Reset()
		fill(batch)
		s.Commit(batch, func(err error) {
			if err != nil {
				b.Error(err)
			}
			free <- batch
		})
	}
	for range inFlight {
		<-free
	}
}

// BenchmarkDurable appends 256 B messages, and removes them lazily in runs of
// 100. The CPU time is the whole process's, the kernel's part included.
func BenchmarkDurable(b *testing.B) {
	for _, tc := range []struct {
		perBatch, inFlight int
		move               bool
	}{{1, 1, false}, {100, 4, false}, {500, 4, false}, {100, 4, true}, {500, 4, true}} {
		b.Run(fmt.Sprintf("batch=%d/inflight=%d/move=%v", tc.perBatch, tc.inFlight, tc.move), func(b *testing.B) {
			r := benchRig(b, b.TempDir())
			queue, body := r.newList(), bodyFor(1, 256)
			last := queue
			if tc.move {
				last = r.newList()
			}
			var appended, moved, removed uint64
			var acks Batch
			start := cpuTime(b)
			b.ResetTimer()
			pump(b, r.Store, b.N/tc.perBatch+1, tc.inFlight, func(batch *Batch) {
				for ; removed+100+uint64(tc.perBatch*tc.inFlight) <= moved; removed += 100 {
					acks.Reset()
					for seq := removed + 1; seq <= removed+100; seq++ {
						acks.Remove(last, seq)
					}
					r.CommitLazy(&acks)
				}
				for ; moved < appended; moved++ {
					if tc.move {
						batch.Move(queue, moved+1, last, moved)
					}
				}
				for range tc.perBatch {
					batch.Body(body[:32], body[32:], 256)
					batch.Append(queue, 0)
					appended++
				}
			})
			b.ReportMetric(float64(cpuTime(b)-start)/float64(appended), "cpu-ns/msg")
			b.ReportMetric(float64(appended)/b.Elapsed().Seconds(), "msg/s")
			b.ReportMetric(float64(r.Stats().Syncs)/b.Elapsed().Seconds(), "syncs/s")
		})
	}
}

const backlogDirVariable = "WEFT_BENCH_BACKLOG_DIR"

// BenchmarkBacklog has a child process store b.N messages of about 1 KiB and
// kill itself. It then opens the directory and drains it. Run it by itself, with
// a count such as -benchtime 10000000x.
func BenchmarkBacklog(b *testing.B) {
	const perBatch = 500
	batches := b.N/perBatch + 1
	if dir := os.Getenv(backlogDirVariable); dir != "" {
		if b.N > 1 { // The framework tries one first.
			fillBacklogAndDie(b, dir, batches, perBatch)
		}
		return
	}
	dir := b.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkBacklog$", fmt.Sprintf("-test.benchtime=%dx", max(b.N, 2)))
	child.Env = append(os.Environ(), backlogDirVariable+"="+dir)
	output, killed := child.Output()
	_, report, _ := strings.Cut(string(output), "filled ")
	var fillMiB float64
	if _, err := fmt.Sscan(report, &fillMiB); err != nil {
		b.Fatalf("the child ended with %v: %s", killed, output)
	}

	start := time.Now()
	r := benchRig(b, dir)
	r.do(func(batch *Batch) { batch.Delete(1, nil) })
	b.ReportMetric(time.Since(start).Seconds()*1000, "open-ms")
	b.ReportMetric(float64(r.index.db.usedBytes.Load())/(1<<20), "checkpoint-MiB")

	cpu := cpuTime(b)
	var acks Batch
	for seq := uint64(1); seq <= uint64(batches*perBatch); {
		entries, err := r.Read(1, seq, math.MaxUint64, 256, 1<<20)
		if len(entries) == 0 {
			b.Fatalf("entry %d is missing: %v", seq, err)
		}
		acks.Reset()
		acks.RemoveRange(1, seq, entries[len(entries)-1].Seq)
		r.CommitLazy(&acks)
		seq += uint64(len(entries))
	}
	b.ReportMetric(float64(cpuTime(b)-cpu)/float64(batches*perBatch), "drain-cpu-ns/msg")
	b.ReportMetric(fillMiB, "fill-MiB")
	b.ReportMetric(peakResidentMiB(b), "drain-MiB")
}

func fillBacklogAndDie(b *testing.B, dir string, batches, perBatch int) {
	r := benchRig(b, dir)
	l, body, n := r.newList(), bodyFor(1, 1100), uint64(0)
	pump(b, r.Store, batches, 4, func(batch *Batch) {
		for range perBatch {
			n = n*6364136223846793005 + 1 // Uneven sizes and tags keep pages from shrinking to nothing.
			batch.Body(nil, body[:1000+n>>32%48], 1024)
			batch.Append(l, n>>56)
		}
	})
	fmt.Println("filled", peakResidentMiB(b))
	must(b, syscall.Kill(os.Getpid(), syscall.SIGKILL))
}

// BenchmarkOpenManyLists opens a store with 100,000 empty lists.
func BenchmarkOpenManyLists(b *testing.B) {
	r := benchRig(b, b.TempDir())
	r.do(func(batch *Batch) {
		for id := range ListID(100_000) {
			batch.CreateList(id + 1)
		}
	})
	must(b, r.Close())
	b.ReportAllocs()
	for b.Loop() {
		r.open()
		must(b, r.Close())
	}
}

// BenchmarkPurge removes b.N checkpointed entries with one operation.
func BenchmarkPurge(b *testing.B) {
	r := benchRig(b, b.TempDir())
	l, body := r.newList(), bodyFor(1, 16)
	pump(b, r.Store, b.N/1000+1, 4, func(batch *Batch) {
		for n := range 1000 {
			batch.Body(nil, body[:n*n%13], 1)
			batch.Append(l, 0)
		}
	})
	r.reopen()
	b.ResetTimer()
	r.do(func(batch *Batch) { batch.RemoveRange(l, 1, math.MaxUint64) })
	b.StopTimer()
	must(b, r.Close())
	b.ReportMetric(peakResidentMiB(b), "peak-MiB")
}

// BenchmarkSync shows why segments are recycled. It writes and syncs 30 KB at a
// time, into blocks that are only allocated and into blocks written before.
func BenchmarkSync(b *testing.B) {
	for _, recycled := range []bool{false, true} {
		b.Run(fmt.Sprint("recycled=", recycled), func(b *testing.B) {
			f, err := vfs.OS{}.Create(filepath.Join(b.TempDir(), "segment"))
			must(b, err)
			data := bodyFor(1, 30_000)
			must(b, f.Allocate(int64(b.N*len(data))))
			for i := 0; recycled && i < b.N; i++ {
				_, err := f.WriteAt(data, int64(i*len(data)))
				must(b, err)
			}
			must(b, f.Sync())
			start := cpuTime(b)
			b.ResetTimer()
			for i := range b.N {
				_, err := f.WriteAt(data, int64(i*len(data)))
				must(b, errors.Join(err, f.Sync()))
			}
			b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N), "cpu-ns/op")
			must(b, f.Close())
		})
	}
}
