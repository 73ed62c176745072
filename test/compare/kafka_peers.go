package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

// bytesPerSync returns how much the broker wrote for each sync while f ran.
func bytesPerSync(w *harness.Weft, f func() error) (int64, error) {
	const written, syncs = "weft_store_written_bytes_total", "weft_store_syncs_total"
	before, err := readMetrics(w, written, syncs)
	if err = errors.Join(err, f()); err != nil {
		return 0, err
	}
	after, err := readMetrics(w, written, syncs)
	return int64((after[0] - before[0]) / max(after[1]-before[1], 1)), err
}

// awaitReclaimed waits until the broker is idle, since deleting a round's gigabytes would slow the next round.
func awaitReclaimed(ctx context.Context, o bench.Options) error {
	const period = 1200 * time.Millisecond // Longer than the store's own.
	before, err := o.BrokerCPU()
	for err == nil && ctx.Err() == nil {
		time.Sleep(period)
		var after time.Duration
		if after, err = o.BrokerCPU(); after-before < period/20 {
			break
		}
		before = after
	}
	return err
}

// fio returns the bytes a second of sequential writes to a new, preallocated file, each followed by fdatasync.
func fio(ctx context.Context, dir string, writeBytes int64, o bench.Options) (float64, error) {
	const blockBytes, fastestBytesPerSecond = 4 << 10, 3 << 30
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, err
	}
	out, err := exec.CommandContext(ctx, "fio", "--name=journal", "--directory="+dir, "--rw=write", "--ioengine=psync", "--fdatasync=1", "--fallocate=native", "--unlink=1",
		fmt.Sprint("--bs=", max(writeBytes/blockBytes, 1)*blockBytes), fmt.Sprint("--size=", int64((o.Warmup+o.Duration).Seconds()*fastestBytesPerSecond)),
		fmt.Sprintf("--ramp_time=%dms", o.Warmup.Milliseconds()), fmt.Sprintf("--runtime=%dms", o.Duration.Milliseconds()), "--output-format=json").Output()
	var report struct {
		Jobs []struct {
			Write struct {
				BytesPerSecond float64 `json:"bw_bytes"`
			}
		}
	}
	if err = errors.Join(err, json.Unmarshal(out, &report)); err != nil || len(report.Jobs) != 1 {
		return 0, fmt.Errorf("fio, which Debian has in the package of that name: %w", err)
	}
	return report.Jobs[0].Write.BytesPerSecond, nil
}

// singleJetStream is one server, and a producer with no consumer.
func (l *lab) singleJetStream(syncInterval string) (contender, error) {
	s, err := l.startNATS(syncInterval)
	if err != nil {
		return contender{}, err
	}
	return contender{name: "JetStream", cpu: s.CPU, run: func(ctx context.Context, o bench.Options) (result bench.Result, err error) {
		conn, err := nats.Connect(s.URL(), nats.NoReconnect(), nats.Timeout(o.Patience))
		if err != nil {
			return result, err
		}
		defer conn.Close()
		l.notePeer("NATS", conn.ConnectedServerVersion())
		api, err := jetstream.New(conn, jetstream.WithDefaultTimeout(o.Patience))
		if err != nil {
			return result, err
		}
		name := "compare-" + rand.Text()
		if _, err := api.CreateStream(ctx, jetstream.StreamConfig{Name: name, Storage: jetstream.FileStorage, AllowBatchPublish: true}); err != nil {
			return result, err
		}
		result, err = runJetStream(ctx, o, s.URL(), name, false)
		return result, errors.Join(err, api.DeleteStream(ctx, name))
	}}, nil
}
