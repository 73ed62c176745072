package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/federation/ledger"
	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/federation/site"
)

const (
	minReconnectDelay = 20 * time.Millisecond
	// The source's queue is looked at this often while there is traffic or someone
	// reads the status, and otherwise only to notice its deletion.
	busyPoll, idlePoll = time.Second, 10 * time.Second
	timestampLayout    = "2006-01-02 15:04:05"
)

var (
	errRestart  = errors.New("restarting")
	errRemoved  = errors.New("removed")
	errStopping = errors.New("the broker is stopping")
)

// job is a link or a shovel.
type job interface {
	// attempt connects, and works until the attempt ends or it fails.
	attempt(*attempt) error
	// retry says what is to follow a failure.
	retry(err error) (after time.Duration, again bool)
}

// worker runs a job again and again, and keeps its status.
type worker struct {
	f      *Federation
	id     ledger.ID
	logger *slog.Logger
	ctx    context.Context
	stop   context.CancelCauseFunc
	ended  chan struct{} // Closed once its last attempt is over.

	nudge, restart, asked chans.Signal
	gauge                 gauge

	mu          sync.Mutex
	state       string
	since       time.Time
	uris        [2]params.URI // The source's and the destination's, as last tried.
	lastError   string
	lastErrorAt time.Time
	failures    uint64
	interrupt   context.CancelCauseFunc
}

func (f *Federation) newWorker(id ledger.ID, source, destination []params.URI, attrs ...any) *worker {
	w := &worker{
		f: f, id: id, logger: f.opts.Logger.With(attrs...), ended: make(chan struct{}),
		nudge: chans.NewSignal(), restart: chans.NewSignal(), asked: chans.NewSignal(), state: Starting, since: time.Now(),
	}
	if w.uris[sourceEnd] = source[0]; len(destination) > 0 {
		w.uris[destinationEnd] = destination[0]
	}
	w.ctx, w.stop = context.WithCancelCause(f.ctx)
	return w
}

func (w *worker) run(j job) {
	for w.ctx.Err() == nil {
		err := w.try(j)
		if w.ctx.Err() != nil {
			return
		}
		if errors.Is(err, errRestart) {
			w.enter(Starting)
			continue
		}
		after, again := j.retry(err)
		if !errors.Is(err, errLimitReached) {
			w.failed(err)
		}
		var due <-chan time.Time
		if again {
			due = time.After(max(after, minReconnectDelay))
		}
		select {
		case <-due:
		case <-w.restart:
			w.enter(Starting)
		case <-w.ctx.Done():
		}
	}
}

func (w *worker) try(j job) error {
	a := &attempt{worker: w}
	a.ctx, a.fail = context.WithCancelCause(w.ctx)
	w.mu.Lock()
	w.interrupt = a.fail
	select {
	case <-w.restart: // This attempt is what it asked for.
	default:
	}
	w.mu.Unlock()
	a.fail(j.attempt(a))
	a.moving.Wait()
	for _, s := range a.sites {
		s.Close()
	}
	return context.Cause(a.ctx)
}

// again ends the attempt, or the wait for the next.
func (w *worker) again() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.restart.Raise(); w.interrupt != nil {
		w.interrupt(errRestart)
	}
}

func (w *worker) enter(state string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state, w.since = state, time.Now()
}

// failed logs a failure unless it only repeats the last.
func (w *worker) failed(err error) {
	w.mu.Lock()
	news := w.state != Failed || w.lastError != err.Error()
	w.state, w.since, w.lastError, w.lastErrorAt = Failed, time.Now(), err.Error(), time.Now()
	w.failures++
	w.mu.Unlock()
	if news && w.f.warnings.Allow() {
		w.logger.Warn("link is down", "reason", err.Error())
	}
}

// report is a worker's status, in the terms that links and shovels share.
type report struct {
	Traffic
	state, timestamp string
	uris             [2]params.URI
	blocked          bool
	remaining        int64
}

func (w *worker) report() (r report) {
	w.asked.Raise()
	r.Traffic, r.blocked, r.remaining = w.gauge.read()
	w.mu.Lock()
	defer w.mu.Unlock()
	r.state, r.timestamp, r.uris = w.state, w.since.Format(timestampLayout), w.uris
	if r.Failures = w.failures; w.failures > 0 {
		r.LastError, r.LastErrorAt = w.lastError, w.lastErrorAt.Format(timestampLayout)
	}
	return r
}

// The two ends of a job.
const (
	sourceEnd = iota
	destinationEnd
)

// attempt is the life of one connection.
type attempt struct {
	worker *worker
	ctx    context.Context
	fail   context.CancelCauseFunc
	sites  []site.Site
	moving sync.WaitGroup
}

// open connects to one of uris, which it tries in a random order.
func (a *attempt) open(end int, uris []params.URI, r site.Request) (site.Site, params.URI, error) {
	var first error
	for _, i := range rand.Perm(len(uris)) {
		r.URI = uris[i]
		s, err := a.openOne(r)
		if err == nil || first == nil {
			a.worker.mu.Lock()
			a.worker.uris[end] = r.URI
			a.worker.mu.Unlock()
		}
		if err == nil {
			return s, r.URI, nil
		}
		if first = cmp.Or(first, err); a.ctx.Err() != nil {
			break
		}
	}
	return nil, params.URI{}, first
}

func (a *attempt) openOne(r site.Request) (site.Site, error) {
	r.Fail = a.fail
	s, err := a.worker.f.pool.Open(a.ctx, r)
	if err == nil {
		a.sites = append(a.sites, s)
	}
	return s, err
}

func (a *attempt) running() {
	w := a.worker
	if w.enter(Running); w.f.notices.Allow() {
		w.logger.Info("link is up", "source", w.uris[sourceEnd].String()) // Only this goroutine changes it.
	}
}

// watch measures the backlog in the source's queue until the attempt ends. It
// calls polled after each measurement, and changed at each signal of changes.
func (a *attempt) watch(source site.Site, queue string, changes chans.Signal, changed, polled func() error) error {
	w := a.worker
	timer := time.NewTimer(0)
	defer timer.Stop()
	var last time.Time
	for {
		select {
		case <-a.ctx.Done():
			return nil
		case <-changes:
			if err := changed(); err != nil {
				return err
			}
		case <-w.asked:
			timer.Reset(time.Until(last.Add(busyPoll)))
		case <-timer.C:
			if err := a.poll(source, queue); err != nil {
				return err
			}
			if polled != nil {
				if err := polled(); err != nil {
					return err
				}
			}
			last = time.Now()
			if t, _, _ := w.gauge.read(); t.Rate > 0 || w.gauge.onTheWay.Load() > 0 {
				timer.Reset(busyPoll)
			} else {
				timer.Reset(idlePoll)
			}
		}
	}
}

func (a *attempt) poll(source site.Site, queue string) error {
	info, found, err := source.InspectQueue(queue)
	if err != nil {
		return err
	}
	if a.worker.gauge.ready.Store(int64(info.Ready)); !found {
		return fmt.Errorf("queue %q was deleted at the source", queue)
	}
	return nil
}
