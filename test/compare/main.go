// Command compare measures Weft beside RabbitMQ, ActiveMQ and NATS on this machine,
// and prints Markdown tables of the results and of Weft's targets. It needs Linux.
//
//	export WEFT_RABBITMQ_HOME=$(test/install-peers.sh)
//	export WEFT_NATS_SERVER=$(test/install-peers.sh nats)
//	go run ./test/compare                   # Every row.
//	go run ./test/compare durable latency   # Only these.
//	go run ./test/compare activemq          # The rows with a target beside ActiveMQ.
//	go run ./test/compare amqp10            # The rows over AMQP 1.0.
//	go run ./test/compare cell              # The rows of a three-node cell.
//
// Each run is reported on standard error. The exit status is 1 if a
// measurement failed, and 3 if all worked but a target was missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

const statusMissed = 3

// row is one workload, which yields one or more lines of the table.
type row struct {
	name    string
	measure func(*lab, context.Context) ([]line, error)
}

var rows = []row{
	{"transient", (*lab).transient},
	{"transient-stock", (*lab).transientStock},
	{"durable", (*lab).durable},
	{"durable-stock", (*lab).durableStock},
	{"latency", (*lab).latency},
	{"network", (*lab).network},
	{"federation", (*lab).federation},
	{"idle", (*lab).idle},
	{"listing", (*lab).listing},
	{"console", (*lab).console},
	{"backlog", func(l *lab, ctx context.Context) ([]line, error) { return l.backlog(ctx, l.backlogMessages) }},
	{"backlog-10x", func(l *lab, ctx context.Context) ([]line, error) { return l.backlog(ctx, 10*l.backlogMessages) }},
	{"amqp10-transient", amqp10Work{title: "AMQP 1.0, transient", cpu: ratioAtMost(1, 5)}.measurement()},
	{"amqp10-transient-stock", amqp10Work{title: "AMQP 1.0, transient, go-amqp", stock: true, cpu: ratioAtMost(1, 5)}.measurement()},
	{"amqp10-durable", amqp10Work{title: "AMQP 1.0, durable", durable: true, cpu: ratioAtMost(1, 5)}.measurement()},
	{"amqp10-durable-stock", amqp10Work{title: "AMQP 1.0, durable, go-amqp", durable: true, stock: true, cpu: ratioAtMost(1, 5)}.measurement()},
	{"jms-transient", jmsWork{title: "Transient", producers: 1, cpu: ratioAtMost(1, 5)}.measurement()},
	{"jms-transient-stock", jmsWork{title: "Transient, client's defaults", producers: 1, stock: true}.measurement()},
	{"jms-persistent", jmsWork{title: "Persistent", producers: 1, persistent: true, cpu: ratioAtMost(1, 5)}.measurement()},
	{"jms-persistent-stock", jmsWork{title: "Persistent, client's defaults", producers: 1, persistent: true, stock: true}.measurement()},
	{"jms-producers", jmsWork{
		title: "Persistent, 32 producers, client's defaults", producers: manyProducers, persistent: true, stock: true, rate: ratioAtLeast(2, 1),
	}.measurement()},
	{"jms-network", jmsWork{
		title: "Persistent over five brokers, 32 producers, client's defaults", producers: manyProducers, persistent: true, stock: true,
		network: true, rate: ratioAtLeast(3, 1),
	}.measurement()},
	{"jms-network-transient", jmsWork{title: "Transient over five brokers, 2 producers", producers: 2, network: true}.measurement()},
	{"kafka", (*lab).kafka},
	{"kafka-stock", (*lab).kafkaStock},
	{"kafka-wide", (*lab).kafkaWide},
	{"kafka-log", (*lab).kafkaLog},
	{"rocketmq", (*lab).rocketMQ},
	{"cell-leader", (*lab).cellLeader},
	{"cell-follower", (*lab).cellFollower},
	{"cell-failover", (*lab).cellFailover},
	{"cell-catch-up", (*lab).cellCatchUp},
	{"cell-jetstream", (*lab).cellJetStream},
}

// groups are names that stand for several rows.
var groups = map[string][]string{
	"activemq": {"jms-transient", "jms-persistent", "jms-producers", "jms-network"},
	"amqp10":   {"amqp10-transient", "amqp10-transient-stock", "amqp10-durable", "amqp10-durable-stock"},
	"cell":     {"cell-leader", "cell-follower", "cell-failover", "cell-catch-up", "cell-jetstream"},
}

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
	parent := flag.String("dir", os.TempDir(), "keep the brokers' data under `directory`, which should be on a real disk")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: go run ./test/compare [flags] [row...]\nrows: %s\n", strings.Join(rowNames(), " "))
		for _, group := range slices.Sorted(maps.Keys(groups)) {
			fmt.Fprintf(os.Stderr, "%s stands for: %s\n", group, strings.Join(groups[group], " "))
		}
		flag.PrintDefaults()
	}
	flag.Parse()

	lines, err := l.run(*parent, flag.Args())
	if len(lines) > 0 {
		fmt.Print(l.describe(), "\n\n", table(lines))
	}
	if err != nil {
		log.Fatal(err)
	}
	if slices.ContainsFunc(lines, line.missed) {
		os.Exit(statusMissed)
	}
}

func rowNames() (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

// run measures the named rows, or all. A row that fails does not stop the others.
func (l *lab) run(parent string, names []string) (lines []line, err error) {
	for group, members := range groups {
		if i := slices.Index(names, group); i >= 0 {
			names = slices.Concat(names[:i], members, names[i+1:])
		}
	}
	for _, name := range names {
		if !slices.Contains(rowNames(), name) {
			return nil, fmt.Errorf("no row is called %q; the rows are: %s", name, strings.Join(rowNames(), " "))
		}
	}
	if l.rounds < 1 || l.idleConnections < 1 || l.kills < 1 {
		return nil, errors.New("-rounds, -connections and -kills must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if l.dir, err = os.MkdirTemp(parent, "weft-compare-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(l.dir)) }()
	if l.binary, err = harness.Build(l.dir); err != nil {
		return nil, err
	}
	for _, r := range rows {
		if ctx.Err() != nil || (len(names) > 0 && !slices.Contains(names, r.name)) {
			continue
		}
		log.Printf("== %s", r.name)
		measured, rowErr := r.measure(l, ctx)
		if rowErr = errors.Join(rowErr, l.clear()); rowErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", r.name, rowErr))
		}
		lines = append(lines, measured...)
	}
	return lines, errors.Join(err, context.Cause(ctx))
}
