package bench

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Result is what one run measured.
type Result struct {
	Mode      Mode   `json:"mode"`
	Client    Client `json:"client"`
	Durable   bool   `json:"durable"`
	BodyBytes int    `json:"body_bytes,omitempty"` // Not for Drain.

	// These cover the measured interval, which leaves out the warm-up. Messages
	// are those received, or for Fill those confirmed.
	Messages int64    `json:"messages"`
	Seconds  float64  `json:"seconds"`
	Rate     float64  `json:"messages_per_second"`
	Latency  *Latency `json:"latency,omitempty"` // Only for Flow.
	// BrokerMicros is the broker's processor time for each message, if Options.BrokerCPU was set.
	BrokerMicros float64 `json:"broker_cpu_us_per_message,omitempty"`

	// These cover the whole run.
	Sent      int64 `json:"sent"`
	Confirmed int64 `json:"confirmed"`
	Received  int64 `json:"received"` // Repeats are not counted.
	Repeated  int64 `json:"repeated"`
	Lost      int64 `json:"lost"`
}

// Sample describes the last second of a run.
type Sample struct {
	Elapsed time.Duration
	Warmup  bool
	Rate    float64
	Latency *Latency // Nil if there was none to measure.
}

// Latency is the time from send to receipt, in microseconds.
type Latency struct {
	P50  int64 `json:"p50_us"`
	P90  int64 `json:"p90_us"`
	P99  int64 `json:"p99_us"`
	P999 int64 `json:"p99_9_us"`
	Max  int64 `json:"max_us"`
}

// maxLatencyMicros is the top of the histogram; a longer wait is recorded as this.
const maxLatencyMicros = int64(time.Hour / time.Microsecond)

func newHistogram() *hdrhistogram.Histogram {
	const significantDigits = 3
	return hdrhistogram.New(1, maxLatencyMicros, significantDigits)
}

func summarize(h *hdrhistogram.Histogram) *Latency {
	if h.TotalCount() == 0 {
		return nil
	}
	at := h.ValueAtPercentile
	return &Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: h.Max()}
}
