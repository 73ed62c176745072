package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

// lab holds the settings, and the brokers of the row being measured. Each row
// gets fresh ones, so that none inherits another's memory or data.
type lab struct {
	workload        bench.Options
	rounds          int
	backlogMessages int64
	idleConnections int
	kills           int
	alone           bool
	jvmWarmup       time.Duration
	binary, page    string

	dir     string
	peers   []string // Those of the section being measured, with their versions.
	missed  bool
	closers []func()
}

// broker is a running Weft or RabbitMQ.
type broker struct {
	*harness.Process
	name, url string
}

func (l *lab) brokerDir(name string) string { return filepath.Join(l.dir, "row", name) }

func (l *lab) startWeft(name, config string) (*harness.Weft, error) {
	w, err := harness.NewWeft(l.binary, l.brokerDir(name), harness.Options{Name: name, Config: config})
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, w.Kill)
	return w, w.Start()
}

func (l *lab) weft() (broker, error) {
	w, err := l.startWeft("weft", "")
	if err != nil {
		return broker{}, err
	}
	return broker{&w.Process, "Weft", w.URL()}, nil
}

func (l *lab) rabbitMQ() (broker, error) {
	r, err := harness.StartRabbitMQ(l.brokerDir("rabbitmq"))
	if err != nil {
		return broker{}, err
	}
	l.closers = append(l.closers, r.Close)
	return broker{&r.Process, "RabbitMQ", r.URL()}, l.noteRabbitMQVersion(r.URL())
}

func (l *lab) startNATS(syncInterval string) (*harness.NATS, error) {
	servers, err := harness.NewNATSCluster(l.brokerDir("nats-"+syncInterval), 1, syncInterval)
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, servers[0].Kill)
	return servers[0], servers[0].Start()
}

func (l *lab) noteRabbitMQVersion(url string) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	l.notePeer("RabbitMQ", conn.Properties["version"])
	return conn.Close()
}

// clear kills the row's brokers and removes their data.
func (l *lab) clear() error {
	for _, closeBroker := range l.closers {
		closeBroker()
	}
	l.closers = nil
	return os.RemoveAll(l.brokerDir(""))
}

// inTurn measures Weft, and then RabbitMQ unless it is left out, each with
// the machine to itself. RabbitMQ's result is the zero value if it is left out.
func inTurn[T any](l *lab, alone bool, measure func(broker) (T, error)) (weft, rabbitMQ T, err error) {
	one := func(start func() (broker, error)) (result T, err error) {
		b, err := start()
		if err != nil {
			return result, err
		}
		if result, err = measure(b); err != nil {
			err = fmt.Errorf("%s: %w", b.name, err)
		}
		return result, errors.Join(err, l.clear())
	}
	if weft, err = one(l.weft); err == nil && !alone {
		rabbitMQ, err = one(l.rabbitMQ)
	}
	return weft, rabbitMQ, err
}

func (l *lab) notePeer(name string, version any) {
	if peer := fmt.Sprint(name, " ", version); !slices.Contains(l.peers, peer) {
		l.peers = append(l.peers, peer)
	}
}

// describe says where and how a section was measured.
func (l *lab) describe() string {
	with := append([]string{fmt.Sprintf("%d × %s", runtime.NumCPU(), processorName()), runtime.Version()}, l.peers...)
	return fmt.Sprintf("*%s; -rounds %d -warmup %v -duration %v*", strings.Join(with, ", "), l.rounds, l.workload.Warmup, l.workload.Duration)
}

func processorName() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Without it the architecture will do.
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return runtime.GOARCH
}
