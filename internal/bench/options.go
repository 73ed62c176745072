// Package bench measures an AMQP 0-9-1 broker from the outside: rate, latency,
// and whether every message arrived.
//
// Each body begins with a stamp that names its producer, its number and when it
// was sent. Each producer and consumer has a connection of its own.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// Mode says which side of a queue a run works.
type Mode string

// The modes.
const (
	Flow  Mode = "flow"  // Produce and consume together, for a time.
	Fill  Mode = "fill"  // Produce a number of confirmed messages, and leave them.
	Drain Mode = "drain" // Consume and acknowledge a number of messages that Fill left.
)

// Client names the AMQP implementation that drives the broker.
type Client string

// The clients.
const (
	Lean  Client = "lean"  // Joins its writes, and allocates nothing for a message.
	Stock Client = "stock" // amqp091-go, which makes a system call for each message.
)

// The limits on Options.
const (
	MinBodyBytes   = stampBytes
	MaxBodyBytes   = 128 << 20
	MaxConnections = 1000 // Of producers, and of consumers.
	MaxInFlight    = math.MaxUint16 - ackEvery
	MaxRate        = 100_000_000
)

// ackEvery is how many deliveries one acknowledgement covers.
const ackEvery = 100

// Options describes one run. Start from Defaults.
type Options struct {
	URL         string
	ConsumerURL string // Empty: URL. The queue is declared here, except by Fill.
	Mode        Mode
	Client      Client

	Queue     string // Empty: a new queue, deleted afterwards. Fill and Drain need a name.
	QueueType string // The x-queue-type of a queue that the run declares.
	Exchange  string // Publish through this one, which must exist. The queue is bound to it by its name.
	Durable   bool   // Persistent, confirmed and acknowledged.
	BodyBytes int

	Producers, Consumers int
	InFlight             int // The most messages sent but not yet received, or not yet confirmed.
	Rate                 int // Messages a second from all producers together. 0: no limit.

	Warmup, Duration time.Duration // For Flow.
	Count            int64         // For Fill and Drain.
	// Patience is how long the run waits when messages are due and none moves.
	Patience time.Duration

	// Progress, if set, is called once a second.
	Progress func(Sample)
	// BrokerCPU, if set, reads the broker's processor time. It is called as the
	// measured interval begins and ends.
	BrokerCPU func() (time.Duration, error)
}

// Defaults returns the standard workload, lacking only a URL.
func Defaults() Options {
	return Options{
		Mode: Flow, Client: Lean, QueueType: "classic", BodyBytes: 256, Producers: 1, Consumers: 1, InFlight: 1000,
		Warmup: 2 * time.Second, Duration: 5 * time.Second, Patience: 10 * time.Second,
	}
}

func (o *Options) validate() error {
	switch {
	case o.Mode != Flow && o.Mode != Fill && o.Mode != Drain:
		return fmt.Errorf("mode %q is not %s, %s or %s", o.Mode, Flow, Fill, Drain)
	case o.Client != Lean && o.Client != Stock:
		return fmt.Errorf("client %q is not %s or %s", o.Client, Lean, Stock)
	case o.Mode != Flow && o.Queue == "":
		return fmt.Errorf("to %s a queue, name it", o.Mode)
	case o.Mode != Flow && o.Count < 1:
		return fmt.Errorf("the number of messages to %s must be at least 1", o.Mode)
	case o.Mode == Flow && o.Duration <= 0:
		return errors.New("the duration must be above zero")
	case o.Warmup < 0:
		return errors.New("the warm-up cannot be negative")
	case o.Patience <= 0:
		return errors.New("the patience must be above zero")
	}
	return cmp.Or(
		within("the queue name's length", len(o.Queue), 0, wire.MaxShortStringBytes),
		within("the size", o.BodyBytes, MinBodyBytes, MaxBodyBytes),
		within("the number of producers", o.Producers, 1, MaxConnections),
		within("the number of consumers", o.Consumers, 1, MaxConnections),
		within("the number in flight", o.InFlight, 1, MaxInFlight),
		within("the rate", o.Rate, 0, MaxRate),
	)
}

func within(what string, n, least, most int) error {
	if n < least || n > most {
		return fmt.Errorf("%s is %d, outside %d to %d", what, n, least, most)
	}
	return nil
}

// A backlog is always confirmed and acknowledged, or its count would mean nothing.
func (o *Options) confirms() bool     { return o.Durable || o.Mode == Fill }
func (o *Options) acknowledges() bool { return o.Durable || o.Mode == Drain }

// prefetch leaves room for a whole window beyond what awaits the next acknowledgement.
func (o *Options) prefetch() int { return o.InFlight + ackEvery }
