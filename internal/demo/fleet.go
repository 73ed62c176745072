package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/admin"
)

// fleet is the demo's brokers. Each hub dials the spokes, and the second dials the first.
type fleet struct {
	binary, dir  string
	hubs, spokes []*process
}

// process is one broker. It keeps its ports when it is restarted.
type process struct {
	name       string
	dials      []*process
	amqp, http string
	admin      *admin.Client
	cmd        *exec.Cmd
	exited     chan struct{}
}

func newFleet(binary, dir string) *fleet {
	broker := func(name string, dials ...*process) *process {
		return &process{name: name, dials: dials, amqp: "127.0.0.1:0", http: "127.0.0.1:0"}
	}
	spokes := []*process{broker("spoke1"), broker("spoke2"), broker("spoke3")}
	hub1 := broker("hub1", spokes...)
	hub2 := broker("hub2", append([]*process{hub1}, spokes...)...)
	return &fleet{binary: binary, dir: dir, hubs: []*process{hub1, hub2}, spokes: spokes}
}

// all returns the brokers, each after those that it dials.
func (f *fleet) all() []*process { return slices.Concat(f.spokes, f.hubs) }

func (f *fleet) startAll(ctx context.Context) error {
	for _, p := range f.all() {
		if err := f.start(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) killAll() {
	for _, p := range f.all() {
		p.kill()
	}
}

func (f *fleet) linkCount() (links int) {
	for _, p := range f.hubs {
		links += len(p.dials)
	}
	return links
}

// linked reports whether every broker sees every link as up.
func (f *fleet) linked(ctx context.Context) bool {
	for _, p := range f.all() {
		status, err := p.admin.Network(ctx)
		up := 0
		for _, link := range status.Links {
			if link.Up {
				up++
			}
		}
		if err != nil || up != f.linkCount() {
			return false
		}
	}
	return true
}

// start runs p, and returns when it is ready.
func (f *fleet) start(ctx context.Context, p *process) error {
	base := filepath.Join(f.dir, p.name)
	if err := os.WriteFile(base+".toml", []byte(p.configuration()), 0o600); err != nil {
		return err
	}
	log, err := os.Create(base + ".log")
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // The process has its own copy.
	cmd := exec.Command(f.binary, "serve", "--config", base+".toml", "--data", base)
	cmd.Stderr = log
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", p.name, err)
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Its log says more than its status.
		close(exited)
	}()
	return p.awaitReady(ctx, log.Name())
}

func (p *process) configuration() string {
	text := fmt.Sprintf("name = %q\n[log]\nformat = 'json'\n[listen]\namqp = %q\nhttp = %q\n", p.name, p.amqp, p.http)
	for _, peer := range p.dials {
		text += fmt.Sprintf("[[link]]\nto = %q\nuser = 'guest'\npassword = 'guest'\n", peer.amqp)
	}
	return text
}

// awaitReady learns from the broker's log which ports it took.
func (p *process) awaitReady(ctx context.Context, logPath string) error {
	for exited := false; ; {
		log, err := os.ReadFile(logPath)
		if err != nil {
			return err
		}
		if exited {
			return fmt.Errorf("%s did not start: %s", p.name, strings.TrimSpace(string(log)))
		}
		for line := range bytes.Lines(log) {
			var entry struct{ Msg, AMQP, HTTP string }
			if json.Unmarshal(line, &entry) == nil && entry.Msg == "ready" {
				p.amqp, p.http = entry.AMQP, entry.HTTP
				p.admin, err = admin.NewClient(p.http)
				return err
			}
		}
		select {
		case <-time.After(pollInterval):
		case <-p.exited:
			exited = true
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", p.name, context.Cause(ctx))
		}
	}
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// kill is kill -9, and returns when the process is gone.
func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // It may be gone already.
		<-p.exited
	}
}

func (p *process) relayedFrames(ctx context.Context) (int, error) {
	frames, err := p.admin.Metric(ctx, admin.RelayedFramesMetric)
	return int(frames), err
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// busiestHub returns the hub that relays more frames just now.
func (f *fleet) busiestHub(ctx context.Context) (*process, error) {
	const span = 200 * time.Millisecond
	lead := func() (int, error) {
		first, errFirst := f.hubs[0].relayedFrames(ctx)
		second, errSecond := f.hubs[1].relayedFrames(ctx)
		return first - second, errors.Join(errFirst, errSecond)
	}
	before, errBefore := lead()
	time.Sleep(span)
	after, errAfter := lead()
	if after < before {
		return f.hubs[1], errors.Join(errBefore, errAfter)
	}
	return f.hubs[0], errors.Join(errBefore, errAfter)
}
