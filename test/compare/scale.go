package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/test/harness"
)

// scaleRows do the same work at a usual size and at ten times it.
var scaleRows = []row{
	{"scale-queues", dimension{"queues", 1000, (*trial).queues}.measurement()},
	{"scale-connections", dimension{"connections", 1000, (*trial).connections}.measurement()},
	{"scale-consumers", dimension{"consumers on a queue", 100, (*trial).consumers}.measurement()},
	{"scale-bindings", dimension{"bindings", 10_000, (*trial).bindings}.measurement()},
	{"scale-delayed", dimension{"delayed messages", 100_000, (*trial).delayed}.measurement()},
	{"scale-selectors", dimension{"messages behind selectors", 100_000, (*trial).selectors}.measurement()},
	{"scale-brokers", dimension{"brokers", 10, (*trial).network}.measurement()},
}

// dimension is one way in which a broker's load can be large.
type dimension struct {
	noun  string
	usual int
	run   func(*trial)
}

func (d dimension) measurement() func(*lab, context.Context) ([]line, error) {
	return func(l *lab, ctx context.Context) ([]line, error) { return d.measure(ctx, l) }
}

func (d dimension) measure(ctx context.Context, l *lab) ([]line, error) {
	usual, err := d.try(ctx, l, d.usual)
	if err != nil {
		return nil, err
	}
	tenfold, err := d.try(ctx, l, 10*d.usual)
	if err != nil {
		return nil, err
	}
	var lines []line
	for i, c := range usual {
		lines = append(lines, line{
			work: d.show(10*d.usual) + ": " + c.work, figure: "CPU per " + c.unit, unit: "µs",
			weft: tenfold[i].micros, other: c.micros, peer: "At a tenth of the size", target: ratioAtMost(2, 1),
		})
	}
	return lines, nil
}

func (d dimension) show(size int) string { return humanize.Comma(int64(size)) + " " + d.noun }

func (d dimension) try(ctx context.Context, l *lab, size int) ([]cost, error) {
	log.Print(d.show(size))
	t := &trial{lab: l, size: size, inFlight: l.workload.InFlight, progress: chans.NewSignal()}
	t.failed, t.fail = context.WithCancelCause(ctx)
	defer t.fail(nil)
	d.run(t)
	t.disconnect()
	if err := errors.Join(context.Cause(t.failed), l.clear()); err != nil {
		return nil, fmt.Errorf("%s: %w", d.show(size), err)
	}
	return t.costs, nil
}

type cost struct {
	work, unit string
	micros     float64
}

// step measures work that has so many units. After a failure it does nothing.
func (t *trial) step(work, unit string, units int, do func()) {
	if t.failed.Err() != nil {
		return
	}
	before, began := t.settle(), time.Now()
	do()
	took := time.Since(began)
	c := cost{work, unit, (t.settle() - before).Seconds() * 1e6 / float64(units)}
	if t.failed.Err() == nil {
		log.Printf("%s: %s µs for each %s, in %v", work, number(c.micros), unit, took.Round(time.Millisecond))
		t.costs = append(t.costs, c)
	}
}

// settle waits for what the brokers do after they have answered, and returns their CPU time.
func (t *trial) settle() time.Duration {
	const pause, mostPauses, idleShare = 30 * time.Millisecond, 200, 0.01
	used := t.cpu()
	for range mostPauses {
		before, began := used, time.Now()
		time.Sleep(pause)
		if used = t.cpu(); (used - before).Seconds() <= idleShare*time.Since(began).Seconds()*float64(len(t.brokers)) {
			break
		}
	}
	return used
}

func (t *trial) cpu() time.Duration {
	total := t.cpuOfKilled
	for _, w := range t.brokers {
		total += t.cpuOf(w)
	}
	return total
}

// cpuOf adds up the scheduler's figures for each thread. Process.CPU counts in
// steps of 10 ms, which is more than some of this work takes.
func (t *trial) cpuOf(w *harness.Weft) (total time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", w.PID())) // The pattern is well formed.
	for _, file := range files {
		var used time.Duration
		if text, err := os.ReadFile(file); err == nil { // Or else the thread has just ended.
			_, err = fmt.Sscan(string(text), &used)
			t.check(err)
		}
		total += used
	}
	if total == 0 {
		t.fail(fmt.Errorf("/proc has no schedstat for process %d; its log ends:\n%s", w.PID(), w.LogTail()))
	}
	return total
}

// serve starts a broker, and returns nil if that fails.
func (t *trial) serve(config string) *harness.Weft {
	name := fmt.Sprint("broker-", len(t.brokers))
	w, err := harness.NewWeft(t.lab.binary, t.lab.brokerDir(name), harness.Options{Name: name, Config: config, Listen: []string{"stomp", "mqtt"}})
	if err == nil {
		t.lab.closers = append(t.lab.closers, w.Kill)
		err = w.Start()
	}
	if !t.check(err) {
		return nil
	}
	t.brokers = append(t.brokers, w)
	return w
}

// restart ends every connection, and measures from a kill -9 until the broker is idle again.
func (t *trial) restart(work, unit string, units int, w *harness.Weft) {
	t.disconnect()
	t.step(work, unit, units, func() {
		t.cpuOfKilled += t.cpuOf(w)
		w.Kill()
		t.check(w.Start())
	})
}
