package main

import (
	"context"
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/test/harness"
)

// longestTraffic outlasts every wait for a cell.
const longestTraffic = 4 * clusterPatience

// traffic is the durable workload at full speed, in the background until it is stopped.
type traffic struct {
	rates  chan float64 // One for each second after the warm-up.
	cancel func()
	ended  chan struct{}
	err    error // Valid once ended is closed.
}

// startTraffic returns when the warm-up is over and messages flow.
func (l *lab) startTraffic(ctx context.Context, through *harness.Node) (*traffic, error) {
	t := &traffic{rates: make(chan float64, 2*longestTraffic/time.Second), ended: make(chan struct{})}
	ctx, t.cancel = context.WithCancel(ctx)
	o := l.durableWorkload()
	o.URL, o.Queue, o.Duration = through.URL(), trafficQueue, longestTraffic
	o.Progress = func(s bench.Sample) {
		if !s.Warmup {
			t.rates <- s.Rate
		}
	}
	go func() {
		defer close(t.ended)
		_, t.err = bench.Run(ctx, o)
	}()
	for {
		if rate, err := t.rate(); err != nil || rate > 0 {
			return t, err
		}
	}
}

// rate waits for the current second to end, and returns the mean since the last call.
func (t *traffic) rate() (float64, error) {
	var sum float64
	seconds := len(t.rates) + 1
	for range seconds {
		select {
		case rate := <-t.rates:
			sum += rate
		case <-t.ended:
			return 0, t.failure()
		}
	}
	return sum / float64(seconds), nil
}

// failure is nil while the traffic runs.
func (t *traffic) failure() error {
	select {
	case <-t.ended:
		if t.err == nil {
			return fmt.Errorf("the traffic ran out after %v", longestTraffic)
		}
		return fmt.Errorf("the traffic ended: %w", t.err)
	default:
		return nil
	}
}

func (t *traffic) stop() {
	t.cancel()
	<-t.ended
}
