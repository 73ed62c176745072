package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/bench"
	"github.com/weftmq/weft/internal/complete"
)

func newBenchCommand() *cobra.Command {
	o := bench.Defaults()
	var format string
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the rate and latency of any AMQP 0-9-1 broker",
		Long: `Send messages through one queue, and report their rate and their latency from send to receipt.
Progress goes to standard error each second. The exit status is nonzero if any message did not arrive.`,
		Example: `  weft bench
  weft bench --durable --queue-type quorum --url amqp://rabbit.example.net
  weft bench --rate 5000 --format json
  weft bench --queue backlog --size 1024 --fill 1000000
  weft bench --queue backlog --drain 1000000`,
		Args: cobra.NoArgs,
	}
	url := addAMQPURLFlag(cmd)
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.ConsumerURL, "consumer-url", "", "declare the queue and consume at another broker's `URL`")
	flags.StringVar(&o.Queue, "queue", "", "use the queue `NAME` and keep it (default: a new queue, deleted afterwards)")
	flags.StringVar(&o.QueueType, "queue-type", o.QueueType, "declare the queue with this x-queue-type `TYPE`")
	flags.BoolVar(&o.Durable, "durable", false, "send persistent messages, wait for confirms, and acknowledge every 100")
	flags.IntVar(&o.BodyBytes, "size", o.BodyBytes, "each body's size in `BYTES`")
	flags.IntVar(&o.Producers, "producers", o.Producers, "send on `N` connections")
	flags.IntVar(&o.Consumers, "consumers", o.Consumers, "receive on `N` connections")
	flags.IntVar(&o.InFlight, "in-flight", o.InFlight, "keep at most `N` messages sent but not yet received or confirmed")
	flags.IntVar(&o.Rate, "rate", 0, "send `N` messages a second in all (default: as many as possible)")
	flags.DurationVar(&o.Warmup, "warmup", o.Warmup, "run for this `DURATION` before measuring")
	flags.DurationVar(&o.Duration, "duration", o.Duration, "measure for this `DURATION`")
	flags.Int64Var(&o.Count, "fill", 0, "only send: leave `N` confirmed messages in --queue")
	flags.Int64Var(&o.Count, "drain", 0, "only receive: take `N` messages that --fill left in --queue")
	flags.DurationVar(&o.Patience, "patience", o.Patience, "give up when no message moves for this `DURATION`")
	flags.StringVar((*string)(&o.Client), "client", string(o.Client), "the `CLIENT`: lean, which joins its writes, or stock, which is amqp091-go")
	flags.StringVar(&format, "format", "text", "print the result as `FORMAT`: text or json")
	complete.Choices(cmd, "format", "text", "json")
	complete.Choices(cmd, "client", "lean", "stock")
	complete.Choices(cmd, "queue-type", "classic", "quorum")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if format != "text" && format != "json" {
			return fmt.Errorf("--format %q is neither text nor json", format)
		}
		var err error
		if o.Mode, err = benchMode(flags.Changed); err != nil {
			return err
		}
		o.URL = url()
		o.Progress = func(s bench.Sample) { cmd.PrintErrln(describeSample(s)) }
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		result, err := bench.Run(ctx, o)
		if err != nil && !errors.Is(err, bench.ErrLost) {
			return err
		}
		return errors.Join(err, writeBenchResult(cmd.OutOrStdout(), result, format))
	}
	return cmd
}

// benchMode picks the mode from the flags given, and refuses those that it would ignore.
func benchMode(given func(flag string) bool) (bench.Mode, error) {
	mode, unused := bench.Flow, []string(nil)
	if given("fill") {
		mode, unused = bench.Fill, []string{"drain", "warmup", "duration", "consumers", "consumer-url"}
	} else if given("drain") {
		mode, unused = bench.Drain, []string{"warmup", "duration", "producers", "consumer-url", "rate", "size", "durable", "queue-type"}
	}
	for _, flag := range unused {
		if given(flag) {
			return "", fmt.Errorf("--%s has no meaning with --%s", flag, mode)
		}
	}
	return mode, nil
}

func describeSample(s bench.Sample) string {
	text := fmt.Sprintf("%5.0fs %11s msg/s", s.Elapsed.Seconds(), humanize.Comma(int64(s.Rate)))
	if s.Latency != nil {
		text += "   " + describeLatency(s.Latency)
	}
	if s.Warmup {
		text += "   (warm-up)"
	}
	return text
}

func describeLatency(l *bench.Latency) string {
	ms := func(micros int64) float64 { return float64(micros) / float64(time.Millisecond/time.Microsecond) }
	return fmt.Sprintf("p50 %.2f  p90 %.2f  p99 %.2f  p99.9 %.2f  max %.2f ms", ms(l.P50), ms(l.P90), ms(l.P99), ms(l.P999), ms(l.Max))
}

func writeBenchResult(out io.Writer, r bench.Result, format string) error {
	if format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	n := humanize.Comma
	lines := []string{fmt.Sprintf("rate      %s msg/s (%s messages in %.1f s)", n(int64(r.Rate)), n(r.Messages), r.Seconds)}
	if r.Latency != nil {
		lines = append(lines, "latency   "+describeLatency(r.Latency))
	}
	var totals []string
	if r.Mode != bench.Drain {
		totals = append(totals, n(r.Sent)+" sent")
	}
	if r.Confirmed > 0 {
		totals = append(totals, n(r.Confirmed)+" confirmed")
	}
	if r.Mode != bench.Fill {
		totals = append(totals, n(r.Received)+" received", n(r.Lost)+" lost", n(r.Repeated)+" repeated")
	}
	_, err := fmt.Fprintf(out, "%s\nin all    %s\n", strings.Join(lines, "\n"), strings.Join(totals, ", "))
	return err
}
