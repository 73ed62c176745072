package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/bench/endpoint"
)

var (
	// ErrLost reports messages that were due and never came.
	ErrLost = errors.New("messages did not arrive")

	errRefused = errors.New("the broker refused a message (basic.nack)")
	errEnded   = errors.New("the broker cancelled the consumer; was the queue deleted?")
)

// run is one call of Run.
type run struct {
	*tally
	queue    string
	from, to *endpoint.Endpoint // The producers' broker and the consumers'.
	fail     func(error)        // Ends the run; the first cause is kept.
	workers  sync.WaitGroup
}

// Run does the work that o describes. The Result is valid if the error is nil
// or wraps ErrLost.
func Run(ctx context.Context, o Options) (result Result, err error) {
	if err := o.validate(); err != nil {
		return Result{}, err
	}
	r := &run{tally: newTally(&o, rand.Uint32())}
	r.queue = cmp.Or(o.Queue, fmt.Sprintf("weft.bench.%08x", r.run))
	if r.from, err = endpoint.Parse(o.URL); err != nil {
		return Result{}, err
	}
	if r.to, err = endpoint.Parse(cmp.Or(o.ConsumerURL, o.URL)); err != nil {
		return Result{}, fmt.Errorf("for consumers, %w", err)
	}
	if err := r.prepareQueue(ctx); err != nil {
		return Result{}, err
	}
	if o.Queue == "" {
		defer func() { err = cmp.Or(err, r.deleteQueue(context.WithoutCancel(ctx))) }()
	}
	if o.Mode == Flow && o.ConsumerURL != "" {
		if err := r.awaitRoute(ctx); err != nil {
			return Result{}, err
		}
	}
	return r.work(ctx)
}

func (r *run) work(ctx context.Context) (Result, error) {
	ctx, r.fail = context.WithCancelCause(ctx)
	defer func() {
		r.fail(nil) // Closes every socket.
		r.stop()
		r.workers.Wait()
	}()

	var peers []peer
	var publishers []publisher
	for i := 0; i < r.options.Producers && r.options.Mode != Drain; i++ {
		p, err := r.openPublisher(ctx)
		if err != nil {
			return Result{}, err
		}
		peers, publishers = append(peers, p), append(publishers, p)
	}
	m, err := newMeter(r.tally) // Before the consumers, which start a drain.
	if err != nil {
		return Result{}, err
	}
	for i := 0; i < r.options.Consumers && r.options.Mode != Fill; i++ {
		c, err := r.openConsumer(ctx)
		if err != nil {
			return Result{}, cmp.Or(context.Cause(ctx), err)
		}
		peers = append(peers, c)
	}
	for i, p := range publishers {
		r.spawn(func() error { return produce(ctx, r.tally, i, p) })
	}

	result, err := m.watch(ctx)
	if err != nil {
		return result, err
	}
	timeout := time.AfterFunc(r.options.Patience, func() { r.fail(errors.New("the broker did not answer a request to close")) })
	defer timeout.Stop()
	for _, p := range peers {
		if err := p.finish(); err != nil {
			return result, cmp.Or(context.Cause(ctx), err)
		}
	}
	return result, nil
}

// spawn runs f, whose failure ends the run.
func (r *run) spawn(f func() error) {
	r.workers.Go(func() {
		if err := f(); err != nil {
			r.fail(err)
		}
	})
}

// connect opens a socket that closes when the run ends, which frees whoever waits on it.
func connect(ctx context.Context, e *endpoint.Endpoint) (net.Conn, error) {
	socket, err := e.Connect(ctx)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = socket.Close() })
	}
	return socket, err
}

func (r *run) openPublisher(ctx context.Context) (publisher, error) {
	socket, err := connect(ctx, r.from)
	if err != nil {
		return nil, err
	}
	if r.options.Client == Stock {
		return r.newStockPublisher(socket)
	}
	return r.newLeanPublisher(socket)
}

func (r *run) openConsumer(ctx context.Context) (peer, error) {
	socket, err := connect(ctx, r.to)
	if err != nil {
		return nil, err
	}
	if r.options.Client == Stock {
		return r.newStockConsumer(socket)
	}
	return r.newLeanConsumer(socket)
}
