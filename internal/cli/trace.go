package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/insight"
)

func newTraceCommand() *cobra.Command {
	var flags remote
	var vhost, header string
	var duration time.Duration
	var request struct {
		insight.Filter
		Seconds int `json:"seconds"`
		Limit   int `json:"limit"`
	}
	cmd := &cobra.Command{
		Use:   "trace [DESTINATION]",
		Short: "Follow messages across brokers and protocols",
		Long: "Print each step that the chosen messages take from now on, on every broker of the network.\n" +
			"DESTINATION is a queue, an exchange, or topic:// and a pattern. With nothing to choose by, all messages are followed.",
		Example: `  weft trace orders
  weft trace 'topic://prices.#' --for 10s
  weft trace --id order-1742
  weft trace --header 'traceparent=00-4bf92f3577b34da6a3ce929d0e0e4736-*'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if duration < time.Second || duration > insight.MaxTraceTime {
				return fmt.Errorf("--for must be from 1s to %v", insight.MaxTraceTime)
			} else if request.Limit < 1 || request.Limit > insight.MaxTraceEvents {
				return fmt.Errorf("--limit must be from 1 to %d", insight.MaxTraceEvents)
			}
			client, err := flags.client()
			if err != nil {
				return err
			}
			request.Destination, request.Seconds = strings.Join(args, ""), int((duration+time.Second-1)/time.Second)
			request.Header, request.Value, _ = strings.Cut(header, "=")
			body, _ := json.Marshal(request) // It holds nothing that can fail.
			events, err := client.Do(cmd.Context(), admin.Request{Method: http.MethodPost, Path: insightPath("trace", vhost), Body: body})
			if err != nil {
				return reworded(err, vhost)
			}
			defer func() { _ = events.Close() }()
			return printTrace(events, cmd.OutOrStdout(), cmd.ErrOrStderr(), flags.format == "json")
		},
	}
	flags.addFlags(cmd, "text", "json")
	cmd.Flags().StringVar(&vhost, "vhost", "/", "the messages' virtual `HOST`")
	cmd.Flags().StringVar(&request.ID, "id", "", "follow the messages with this `ID` or correlation id")
	cmd.Flags().StringVar(&header, "header", "", "follow the messages with this header, as `NAME` or NAME=VALUE; a final * matches any rest")
	cmd.Flags().DurationVar(&duration, "for", time.Minute, "stop after this `DURATION`")
	cmd.Flags().IntVar(&request.Limit, "limit", 1000, "stop after `N` steps")
	return cmd
}

// printTrace writes the steps to out, and unless it is asked for JSON, the news of the trace itself to notes.
func printTrace(events io.Reader, out, notes io.Writer, asJSON bool) error {
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 4<<20) // The first line names every broker.
	for lines.Scan() {
		var e insight.Event
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil {
			return fmt.Errorf("the broker's answer cannot be read: %w", err)
		}
		var err error
		switch {
		case e.Event == insight.TraceWaiting:
		case asJSON:
			_, err = fmt.Fprintln(out, harmlessJSON(lines.Text()))
		case e.Message == "":
			_, err = io.WriteString(notes, traceNews(e))
		default:
			_, err = fmt.Fprintln(out, harmless(strings.TrimSpace(fmt.Sprintf("%s  %-10s %-13s %-13s %-12s %s",
				e.Time.Local().Format("15:04:05.000000"), e.Broker, e.Message, strings.ReplaceAll(e.Event, "_", " "), cmp.Or(e.Queue, "-"), e.Detail))))
		}
		if err != nil || e.Event == insight.TraceEnded {
			return err
		}
	}
	return errors.Join(errors.New("the broker broke the trace off"), lines.Err())
}

func traceNews(e insight.Event) string {
	switch {
	case e.Event == insight.TraceStarted:
		return harmless("Tracing on "+strings.Join(e.Brokers, ", ")+".") + "\n" + missingText(e.Missing)
	case e.Event == insight.TraceUnheard:
		return missingText([]insight.Missing{{Broker: e.Broker, Reason: e.Detail}})
	case e.Lost != nil && *e.Lost > 0:
		return fmt.Sprintf("The trace has ended %s. %d steps came too fast, and were left out; choose fewer messages.\n", harmless(e.Detail), *e.Lost)
	case e.Event == insight.TraceEnded:
		return fmt.Sprintf("The trace has ended %s.\n", harmless(e.Detail))
	}
	return ""
}
