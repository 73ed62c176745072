package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"
)

const (
	// ConnectTimeout bounds resolving an address and connecting to it.
	ConnectTimeout = 5 * time.Second
	// FirstRedialPause starts the back-off. Pauses are jittered by a quarter either way.
	FirstRedialPause = 50 * time.Millisecond
	// MaxRedialPause is the longest pause, jitter included.
	MaxRedialPause = 2 * time.Second

	redialJitter = 0.25
	// steadyAfter is how long a link must last for the back-off to start over.
	steadyAfter = time.Second
	// A dialler logs changes only: logBurst at once, then one each logInterval.
	logBurst    = 10
	logInterval = 30 * time.Second
)

// ErrReconfigured is the reason why a link closes when its target is changed or removed.
var ErrReconfigured = errors.New("the link's configuration was changed or removed, or another link has taken its place")

// dialler keeps one target linked.
type dialler struct {
	endpoint *Endpoint
	target   Target
	ctx      context.Context
	stop     context.CancelCauseFunc
	ended    chan struct{}
	silent   string // The address of the last link, if that ended in silence.

	log      *slog.Logger
	logLimit *rate.Limiter
	logged   string // The reason last logged; empty if that was the link coming up.
}

// SetTargets replaces the set of addresses to dial, without waiting for anything.
// Links to unchanged targets stay up. The link of a changed target is Closed
// before its successor is opened. Of several targets with one key, the first counts.
func (e *Endpoint) SetTargets(targets []Target) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return
	}
	wanted := make(map[string]bool, len(targets))
	for _, target := range targets {
		key := target.key()
		if wanted[key] {
			continue
		}
		wanted[key] = true
		if old := e.diallers[key]; old == nil || old.ctx.Err() != nil || !old.target.equal(target) {
			e.diallers[key] = e.startDialler(target, old)
		}
	}
	for key, d := range e.diallers {
		if !wanted[key] {
			d.stop(ErrReconfigured)
		}
	}
}

func (e *Endpoint) startDialler(target Target, old *dialler) *dialler {
	d := &dialler{
		endpoint: e, target: target, ended: make(chan struct{}),
		log:      e.opts.Logger.With("address", target.Address),
		logLimit: rate.NewLimiter(rate.Every(logInterval), logBurst),
	}
	d.ctx, d.stop = context.WithCancelCause(e.ctx)
	if old != nil {
		old.stop(ErrReconfigured)
	}
	e.running.Go(func() {
		if old != nil {
			<-old.ended
		}
		d.run()
		close(d.ended)
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.diallers[target.key()] == d {
			delete(e.diallers, target.key())
		}
	})
	return d
}

func (d *dialler) run() {
	pauses := backoff.ExponentialBackOff{
		InitialInterval:     FirstRedialPause,
		RandomizationFactor: redialJitter,
		Multiplier:          1.5,
		MaxInterval:         time.Duration(float64(MaxRedialPause) / (1 + redialJitter)),
	}
	for d.ctx.Err() == nil {
		serve, err := d.connect()
		if err == nil {
			began := time.Now()
			err = serve()
			if time.Since(began) >= steadyAfter {
				pauses.Reset()
			}
		} else if failed := d.endpoint.opts.DialFailed; failed != nil && d.ctx.Err() == nil {
			failed(d.target.key(), err.Error())
		}
		if d.ctx.Err() != nil {
			return
		}
		if !errors.Is(err, ErrSelf) || d.target.Trust.Login != ProveCluster { // A cluster's list may name each of its brokers.
			d.logDown(err.Error())
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-d.ctx.Done():
		}
	}
}

// connect links to the first of the target's addresses that accepts, and returns
// what serves that link until it closes. An address that has just fallen silent
// comes last, since it would use up a timeout.
func (d *dialler) connect() (serve func() error, failure error) {
	addresses := append([]string{d.target.Address}, d.target.Standby...)
	if i := slices.Index(addresses, d.silent); i >= 0 {
		addresses = append(slices.Delete(addresses, i, i+1), d.silent)
	}
	failures := map[string]error{}
	for _, address := range addresses {
		target := d.target
		target.Key, target.Address = d.target.key(), address
		if serve, failures[address] = d.connectTo(target); failures[address] == nil {
			return serve, nil
		} else if d.ctx.Err() != nil {
			return nil, failures[address]
		}
	}
	failure = failures[d.target.Address]
	for _, address := range d.target.Standby {
		failure = fmt.Errorf("%w; standby %s: %w", failure, address, failures[address])
	}
	return nil, failure
}

func (d *dialler) connectTo(target Target) (serve func() error, err error) {
	e := d.endpoint
	socket, err := e.dial(d.ctx, target)
	if err != nil {
		return nil, err
	}
	c, err := handshake(d.ctx, socket, func() (*Conn, error) { return e.greet(socket, target, false) })
	if err != nil {
		abort(socket)
		return d.connectForeign(target, err)
	}
	handler, err := c.open(d.ctx)
	if err != nil {
		return nil, err
	}
	return func() error {
		d.logUp(c)
		n := &Neighbour{Peer: c.Peer, Address: d.target.Address, Terms: c.terms, conn: c}
		reason := e.while(n, func() error { return c.run(d.ctx, handler) })
		if d.silent = ""; errors.Is(reason, ErrSilent) || errors.Is(reason, errDeposed) {
			d.silent = target.Address
		}
		return reason
	}, nil
}

func (d *dialler) logUp(c *Conn) {
	if d.logLimit.Allow() {
		d.logged = ""
		d.log.Info("link up", "peer", c.PeerName)
	}
}

func (d *dialler) logDown(reason string) {
	if reason != d.logged && d.logLimit.Allow() {
		d.logged = reason
		d.log.Warn("link down; dialling again until it is up", "reason", reason)
	}
}
