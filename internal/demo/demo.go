// Package demo shows a network of brokers surviving the death of a hub.
//
// The brokers are real processes of the weft binary. The demo sees them only as
// a user would: through AMQP, their HTTP ports and their logs.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	messageCount = 30_000
	// runTimeout bounds everything up to the last confirm, and drainTimeout the
	// wait for deliveries after it. A message that takes longer counts as lost.
	runTimeout   = 60 * time.Second
	drainTimeout = 10 * time.Second
	// repeatWait is how long the demo listens for repeats once all has arrived.
	repeatWait   = 500 * time.Millisecond
	pollInterval = 20 * time.Millisecond
)

// Options configures a run.
type Options struct {
	Binary string // The weft program.
	Out    io.Writer
	Styled bool // Out is a terminal that takes colours and a live progress line.
	// Watch keeps the brokers running with light traffic after the account, until
	// the context ends. Each line of In then kills a hub, or restarts it.
	Watch bool
	In    io.Reader
}

type run struct {
	screen *screen
	fleet  *fleet
	ledger *ledger
}

// Run plays the demo, and fails if a message was lost or repeated. However it
// ends, its processes and files are gone when it returns.
func Run(ctx context.Context, opts Options) (err error) {
	dir, err := os.MkdirTemp("", "weft-demo-")
	if err != nil {
		return err
	}
	r := &run{screen: newScreen(opts.Out, opts.Styled), fleet: newFleet(opts.Binary, dir), ledger: newLedger(messageCount)}
	defer func() {
		r.screen.clearProgress()
		r.fleet.killAll()
		err = errors.Join(err, os.RemoveAll(dir))
	}()
	if err := r.play(ctx); err != nil || !opts.Watch {
		return err
	}
	return r.watch(ctx, opts.In)
}

func (r *run) play(parent context.Context) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	timer := time.AfterFunc(runTimeout, func() { fail(fmt.Errorf("no end after %v", runTimeout)) })
	defer timer.Stop()

	r.screen.introduce()
	if err := r.startNetwork(ctx); err != nil {
		return err
	}
	spokes := r.fleet.spokes
	traffic, err := startTraffic(ctx, r.ledger, fail, spokes[0], spokes[1:])
	if err != nil {
		return err
	}
	defer traffic.stop()
	r.screen.step(plain, "spoke1 is sending %s persistent messages to consumers on spoke2 and spoke3", number(messageCount))
	if err := r.killAndRestartAHub(ctx); err != nil {
		return err
	}
	if err := r.await(ctx, "the last confirm", func(t tally) bool { return t.confirmed == messageCount }); err != nil {
		return err
	}
	timer.Stop()
	if err := r.drain(ctx); err != nil {
		return err
	}
	total := r.ledger.tally()
	r.screen.account(total)
	return total.verdict()
}

func (r *run) startNetwork(ctx context.Context) error {
	if err := r.fleet.startAll(ctx); err != nil {
		return err
	}
	for _, b := range r.fleet.all() {
		r.screen.detail("%-6s  amqp://%s  pid %d", b.name, b.amqp, b.pid())
	}
	if err := r.awaitLinks(ctx); err != nil {
		return err
	}
	r.screen.step(good, "five brokers are up, joined by %d links", r.fleet.linkCount())
	return nil
}

func (r *run) killAndRestartAHub(ctx context.Context) error {
	if err := r.await(ctx, "the first messages", func(t tally) bool { return t.received >= messageCount/4 }); err != nil {
		return err
	}
	busy, spare := r.fleet.hubs[0], r.fleet.hubs[1]
	busyFrames, errBusy := busy.relayedFrames(ctx)
	spareFrames, errSpare := spare.relayedFrames(ctx)
	if err := errors.Join(errBusy, errSpare); err != nil {
		return err
	}
	if spareFrames > busyFrames {
		busy, spare, busyFrames, spareFrames = spare, busy, spareFrames, busyFrames
	}
	r.screen.step(plain, "%s carries the traffic: it has relayed %s frames, and %s %s", busy.name, number(busyFrames), spare.name, number(spareFrames))

	busy.kill()
	atKill := r.ledger.tally()
	r.screen.step(bad, "kill -9 %s, with %s of %s messages received", busy.name, number(atKill.received), number(messageCount))
	goal := min(messageCount, atKill.received+messageCount/3)
	if err := r.await(ctx, "messages to go round the dead hub", func(t tally) bool { return t.received >= goal }); err != nil {
		return err
	}
	frames, err := spare.relayedFrames(ctx)
	if err != nil {
		return err
	}
	r.screen.step(good, "%s has taken over: %s more messages have arrived, in %s relayed frames",
		spare.name, number(r.ledger.tally().received-atKill.received), number(frames-spareFrames))

	if err := r.fleet.start(ctx, busy); err != nil {
		return err
	}
	if err := r.awaitLinks(ctx); err != nil {
		return err
	}
	r.screen.step(good, "%s has restarted as pid %d, and all %d links are up again", busy.name, busy.pid(), r.fleet.linkCount())
	return nil
}

// drain waits for stragglers and repeats. Running out of time is no error here:
// the account names what is missing.
func (r *run) drain(ctx context.Context) error {
	deadline := time.Now().Add(drainTimeout)
	err := r.await(ctx, "the last messages", func(t tally) bool { return t.lost == 0 || time.Now().After(deadline) })
	if err != nil {
		return err
	}
	deadline = time.Now().Add(repeatWait)
	return r.await(ctx, "repeats", func(tally) bool { return time.Now().After(deadline) })
}

func (r *run) awaitLinks(ctx context.Context) error {
	return r.await(ctx, "the links", func(tally) bool { return r.fleet.linked(ctx) })
}

// await keeps the progress line fresh until done is true.
func (r *run) await(ctx context.Context, what string, done func(tally) bool) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		now := r.ledger.tally()
		r.screen.progress(now)
		if done(now) {
			return nil
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s, with %d messages confirmed and %d received: %w", what, now.confirmed, now.received, context.Cause(ctx))
		}
	}
}
