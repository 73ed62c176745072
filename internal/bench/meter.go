package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// meter follows a run: it times the warm-up and the measured interval, reports
// progress, and notices when nothing moves.
type meter struct {
	tally     *tally
	options   *Options
	result    Result
	warming   bool
	measuring bool

	start     reading // Of the measured interval.
	startCPU  time.Duration
	latencies *hdrhistogram.Histogram
	last      reading
	lastMoved time.Duration
}

func newMeter(t *tally) (*meter, error) {
	o := t.options
	m := &meter{tally: t, options: o, last: t.read(), warming: o.Mode == Flow && o.Warmup > 0}
	m.result = Result{Mode: o.Mode, Client: o.Client, Durable: o.Durable}
	if o.Mode != Drain {
		m.result.BodyBytes = o.BodyBytes
	}
	m.lastMoved = m.last.at
	if m.warming {
		return m, nil
	}
	return m, m.begin()
}

// watch returns when the run is complete, has failed, or has stalled.
func (m *meter) watch(ctx context.Context) (Result, error) {
	var warmed, timeUp <-chan time.Time
	if m.warming {
		warmed = time.After(m.options.Warmup)
	} else if m.options.Mode == Flow {
		timeUp = time.After(m.options.Duration)
	}
	ticker := time.NewTicker(min(time.Second, m.options.Patience))
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-warmed:
			m.sample()
			err, timeUp = m.begin(), time.After(m.options.Duration)
		case <-timeUp:
			m.sample()
			err = m.end()
			m.tally.stop()
		case <-ticker.C:
			if m.sample(); m.last.at-m.lastMoved >= m.options.Patience {
				return m.conclude()
			}
		case <-m.tally.complete:
			m.advance()
			return m.conclude()
		}
		if err != nil {
			return Result{}, err
		}
	}
}

// done returns the count from which the rate is taken.
func (m *meter) done(r reading) int64 {
	if m.options.Mode == Fill {
		return r.confirmed
	}
	return r.received
}

// advance takes a new reading, and returns the one before.
func (m *meter) advance() (before reading) {
	before, m.last = m.last, m.tally.read()
	if m.last.counts != before.counts || m.last.due == 0 {
		m.lastMoved = m.last.at
	}
	if m.measuring {
		m.latencies.Merge(m.last.latencies)
	}
	return before
}

func (m *meter) sample() {
	before := m.advance()
	// A phase often ends just beside a tick, and the sliver between says nothing.
	const shortestSample = 100 * time.Millisecond
	if span := m.last.at - before.at; m.options.Progress != nil && span >= shortestSample {
		m.options.Progress(Sample{
			Elapsed: m.last.at, Warmup: m.warming, Latency: summarize(m.last.latencies),
			Rate: float64(m.done(m.last)-m.done(before)) / span.Seconds(),
		})
	}
}

func (m *meter) brokerCPU() (time.Duration, error) {
	if m.options.BrokerCPU == nil {
		return 0, nil
	}
	return m.options.BrokerCPU()
}

// begin starts the measured interval at the last reading.
func (m *meter) begin() (err error) {
	m.warming, m.measuring, m.start, m.latencies = false, true, m.last, newHistogram()
	m.startCPU, err = m.brokerCPU()
	return err
}

// end closes the measured interval at the last reading.
func (m *meter) end() error {
	cpu, err := m.brokerCPU()
	m.measuring = false
	r := &m.result
	r.Messages, r.Seconds = m.done(m.last)-m.done(m.start), (m.last.at - m.start.at).Seconds()
	if r.Messages > 0 {
		r.Rate = float64(r.Messages) / r.Seconds
		r.BrokerMicros = float64((cpu - m.startCPU).Microseconds()) / float64(r.Messages)
	}
	r.Latency = summarize(m.latencies)
	return err
}

func (m *meter) conclude() (Result, error) {
	if m.measuring {
		if err := m.end(); err != nil {
			return Result{}, err
		}
	}
	r, last := m.result, m.last
	r.Sent, r.Confirmed, r.Received, r.Repeated = last.sent, last.confirmed, last.received, last.repeated
	switch {
	case last.due <= 0:
		return r, nil
	case m.options.confirms() && last.confirmed < last.sent:
		return Result{}, fmt.Errorf("the broker left %d messages unconfirmed for %v; it may be short of memory or disk",
			last.sent-last.confirmed, m.options.Patience)
	default:
		r.Lost = last.due
		return r, fmt.Errorf("%d %w within %v", r.Lost, ErrLost, m.options.Patience)
	}
}
