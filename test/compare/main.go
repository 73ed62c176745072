// Command compare measures Weft beside RabbitMQ, ActiveMQ, NATS, Mosquitto and the
// bare disk on this machine, and prints Markdown tables of the results and of
// Weft's targets. It needs Linux, and the peers that test/compare/run installs.
//
//	test/compare/run -write docs/performance.md   # Everything, into that page and its chart.
//	test/compare/run durable latency cell         # Two rows and a section, to standard output.
//	test/compare/run -train cmd/weft/default.pgo  # The profile by which the compiler optimises.
//
// Each round is reported on standard error. The exit status is 1 if a
// measurement failed, and 3 if all worked but a target was missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

const statusMissed = 3

func main() {
	log.SetFlags(log.Ltime)
	l := &lab{workload: bench.Defaults()}
	l.workload.Patience = time.Minute
	flag.IntVar(&l.rounds, "rounds", 3, "alternate the brokers `N` times, and report the median")
	flag.DurationVar(&l.workload.Warmup, "warmup", l.workload.Warmup, "run for this long before measuring")
	flag.DurationVar(&l.workload.Duration, "duration", l.workload.Duration, "measure for this long")
	flag.DurationVar(&l.jvmWarmup, "jvm-warmup", 20*time.Second, "load ActiveMQ for this long before the first round, and five of them for four times as long")
	flag.Int64Var(&l.backlogMessages, "backlog", 1_000_000, "the backlog's size in `messages` of 1 KiB")
	flag.IntVar(&l.idleConnections, "connections", 5000, "open `N` idle connections")
	flag.IntVar(&l.kills, "kills", 7, "kill a cell's leader `N` times for each figure of failover")
	flag.BoolVar(&l.alone, "alone", false, "leave RabbitMQ out of the idle and backlog rows, whose targets do not depend on it")
	flag.StringVar(&l.binary, "weft", "", "measure this `program`, instead of building one")
	flag.StringVar(&l.page, "write", "", "replace the tables of each whole section in this `page`, and draw its chart")
	profile := flag.String("train", "", "measure nothing, and write a CPU profile of every protocol to `file`")
	parent := flag.String("dir", os.TempDir(), "keep the brokers' data under `directory`, which should be on a real disk")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: test/compare/run [flags] [section or row...]\n%s", listSections())
		flag.PrintDefaults()
	}
	flag.Parse()

	chosen, err := choose(flag.Args())
	if err == nil && (l.rounds < 1 || l.idleConnections < 1 || l.kills < 1) {
		err = errors.New("-rounds, -connections and -kills must be at least 1")
	} else if err == nil && l.page != "" {
		err = checkPage(l.page, chosen)
	}
	if err == nil {
		err = l.open(*parent, func(ctx context.Context) error {
			if *profile != "" {
				return l.train(ctx, *profile)
			}
			return l.measure(ctx, chosen)
		})
	}
	if err != nil {
		log.Fatal(err)
	}
	if l.missed {
		os.Exit(statusMissed)
	}
}

// open gives the lab a directory and a broker's program for as long as work runs.
func (l *lab) open(parent string, work func(context.Context) error) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if l.dir, err = os.MkdirTemp(parent, "weft-compare-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.clear(), os.RemoveAll(l.dir)) }()
	if l.binary == "" {
		if l.binary, err = harness.Build(l.dir); err != nil {
			return err
		}
	}
	return errors.Join(work(ctx), context.Cause(ctx))
}

// measure reports each section as it ends. A row that fails does not stop the
// others, but its section on the page stays as it was.
func (l *lab) measure(ctx context.Context, chosen []section) (err error) {
	for _, s := range chosen {
		var lines []line
		var failed error
		l.peers = nil
		for _, r := range s.rows {
			if ctx.Err() != nil {
				return errors.Join(err, failed)
			}
			log.Printf("== %s", r.name)
			measured, rowErr := r.measure(l, ctx)
			if rowErr = errors.Join(rowErr, l.clear()); rowErr != nil {
				log.Print(rowErr)
				failed = errors.Join(failed, fmt.Errorf("%s: %w", r.name, rowErr))
			}
			lines = append(lines, measured...)
		}
		l.missed = l.missed || slices.ContainsFunc(lines, line.missed)
		report := table(lines) + "\n" + l.describe() + "\n"
		fmt.Printf("## %s\n\n%s\n", s.name, report)
		if failed == nil && l.page != "" {
			failed = writeSection(l.page, s.name, report)
		}
		err = errors.Join(err, failed)
	}
	return err
}
