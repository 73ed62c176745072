package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

//go:embed Load.java
var loadSource string

// manyProducers, each with a connection, give a broker sends to share a sync among.
const manyProducers = 32

// jmsWork is a workload for the real Java client, beside ActiveMQ with its
// defaults: KahaDB answers a persistent send once it is synced or consumed.
type jmsWork struct {
	title      string
	producers  int
	persistent bool
	// stock is the client as it comes: a persistent send waits for its answer, and each
	// message is acknowledged. Otherwise answers come by callback, and every hundredth is.
	stock bool
	// network puts the producers on two hubs, and a consumer on each of three spokes.
	network   bool
	cpu, rate target
}

// fleet is the Weft or ActiveMQ brokers that run one set of activemq.xml files.
type fleet struct {
	name                 string
	processes            []*harness.Process
	cpu                  func() (time.Duration, error)
	producers, consumers []string // HOST:PORT.
}

func (w jmsWork) measurement() func(*lab, context.Context) ([]line, error) {
	return func(l *lab, ctx context.Context) ([]line, error) { return l.besideActiveMQ(ctx, w) }
}

func (l *lab) besideActiveMQ(ctx context.Context, w jmsWork) ([]line, error) {
	weft, err := l.startFleet("Weft", w, func(x harness.XML, dir string, a harness.Addresses) (*harness.Process, error) {
		b, err := x.Weft(l.binary, dir, a)
		if err != nil {
			return nil, err
		}
		return &b.Process, nil
	})
	if err != nil {
		return nil, err
	}
	peer, err := l.startFleet("ActiveMQ", w, func(x harness.XML, dir string, a harness.Addresses) (*harness.Process, error) {
		b, err := x.ActiveMQ(dir, a, true)
		if err != nil {
			return nil, err
		}
		return &b.Process, nil
	})
	if err != nil {
		return nil, err
	}
	l.notePeer("ActiveMQ", strings.TrimPrefix(regexp.MustCompile(`ActiveMQ \d[\d.]*`).FindString(peer.processes[0].Log()), "ActiveMQ "))
	client, err := l.startJavaClient()
	if err != nil {
		return nil, err
	}

	// Many producers bring the JIT compilers more messages in the time. Five JVMs share the cores, and so need longer.
	warm, o := w, l.workload
	warm.producers, o.Warmup, o.Duration = manyProducers, l.jvmWarmup, time.Second
	if w.network {
		o.Warmup *= 4
	}
	if _, err := client.run(peer, warm, o); err != nil {
		return nil, fmt.Errorf("warming ActiveMQ up: %w", err)
	}
	var results [2][]speed
	for round := 1; round <= l.rounds; round++ {
		for i, f := range []fleet{weft, peer} {
			r, err := client.run(f, w, l.workload)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return nil, fmt.Errorf("%s: %w", f.name, err)
			}
			log.Printf("round %d, %s: %.0f msg/s, %.2f µs of CPU each", round, f.name, r.rate, r.cpuMicros)
			results[i] = append(results[i], r)
		}
	}
	lines, err := speedLines(w.title, medians(results[0]), medians(results[1]), w.cpu, w.rate, nil)
	return beside("ActiveMQ", lines), err
}

func (l *lab) startFleet(name string, w jmsWork, configure func(harness.XML, string, harness.Addresses) (*harness.Process, error)) (fleet, error) {
	files := []harness.XML{{Name: "single"}}
	if w.network {
		files = harness.HubsAndSpokes()
	}
	f, addresses := fleet{name: name}, harness.Addresses{}
	for _, x := range files { // Each dials only those before it.
		address, err := harness.FreeAddress()
		if err != nil {
			return f, err
		}
		addresses[x.Name] = address
		p, err := configure(x, l.brokerDir(filepath.Join(name, x.Name)), addresses)
		if err != nil {
			return f, err
		}
		l.closers = append(l.closers, p.Kill)
		if err := p.Start(); err != nil {
			return f, err
		}
		f.processes = append(f.processes, p)
		if !strings.HasPrefix(x.Name, "spoke") {
			f.producers = append(f.producers, address)
		}
		if !strings.HasPrefix(x.Name, "hub") {
			f.consumers = append(f.consumers, address)
		}
	}
	f.cpu = totalCPU(f.processes)
	return f, nil
}

// javaClient is the one JVM that drives both fleets. Load.java is the other end.
type javaClient struct {
	in   io.Writer
	out  *bufio.Reader
	runs int
}

func (l *lab) startJavaClient() (*javaClient, error) {
	java, err := harness.StartJava(l.brokerDir("client"), "Load", loadSource, "-Xms512m", "-Xmx512m", "-XX:+UseParallelGC")
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, java.Kill)
	return &javaClient{in: java.In, out: bufio.NewReader(java.Out)}, nil
}

// reading is the client's count of deliveries and the brokers' CPU time, at one moment.
type reading struct {
	delivered int64
	at        time.Time
	cpu       time.Duration
}

func (c *javaClient) read(f fleet) (r reading, err error) {
	if _, err := fmt.Fscanln(c.out, &r.delivered); err != nil {
		return r, fmt.Errorf("the Java client failed, as it says above: %w", err)
	}
	r.at = time.Now()
	r.cpu, err = f.cpu()
	return r, err
}

// run fails unless every message that was sent arrives exactly once.
func (c *javaClient) run(f fleet, w jmsWork, o bench.Options) (speed, error) {
	c.runs++
	if _, err := fmt.Fprintln(c.in, strings.Join(f.producers, ","), strings.Join(f.consumers, ","), fmt.Sprint("load", c.runs),
		w.producers, w.persistent, w.stock, o.BodyBytes, o.InFlight, o.Warmup.Milliseconds(), o.Duration.Milliseconds()); err != nil {
		return speed{}, err
	}
	var began, ended, drained reading
	for _, r := range []*reading{&began, &ended, &drained} {
		var err error
		if *r, err = c.read(f); err != nil {
			return speed{}, err
		}
	}
	messages := float64(ended.delivered - began.delivered)
	if messages == 0 {
		return speed{}, errors.New("no message was delivered while measuring")
	}
	return speed{
		rate:      messages / ended.at.Sub(began.at).Seconds(),
		cpuMicros: float64((ended.cpu - began.cpu).Microseconds()) / messages,
	}, nil
}
