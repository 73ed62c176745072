package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/insight"
)

func newExplainCommand() *cobra.Command {
	var flags remote
	var vhost string
	cmd := &cobra.Command{
		Use:   "explain QUEUE",
		Short: "Say where a queue's messages are, and why they wait",
		Long:  "Have one broker ask every other about a queue, and say in plain words what holds its messages up.",
		Example: `  weft explain orders
  weft explain invoices --vhost shop --url http://hub1:15672`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one QUEUE to explain")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := flags.client()
			if err != nil {
				return err
			}
			e, err := fetchInsight[insight.Explanation](cmd.Context(), client, nil, "queues", vhost, args[0], "explain")
			if refused, ok := errors.AsType[*admin.RefusedError](err); ok && refused.Status == http.StatusServiceUnavailable {
				if e, ok = insight.Leaderless(vhost, args[0], refused.Reason); ok {
					err = nil
				}
			}
			if err != nil {
				return reworded(err, vhost)
			} else if flags.format == "json" {
				return writeIndented(cmd.OutOrStdout(), e)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), explanationText(e, time.Now()))
			return err
		},
	}
	flags.addFlags(cmd, "text", "json")
	cmd.Flags().StringVar(&vhost, "vhost", "/", "the queue's virtual `HOST`")
	return cmd
}

func explanationText(e insight.Explanation, now time.Time) string {
	var text strings.Builder
	fmt.Fprintln(&text, harmless(e.Summary))
	if len(e.Parts) > 0 {
		rows := [][]string{{"BROKER", "READY", "UNACKED", "DELAYED", "OUTBOX", "IN TRANSIT", "OLDEST", "CONSUMERS"}}
		for _, p := range e.Parts {
			row := []string{p.Broker}
			for _, n := range [...]int{p.Ready, p.Unacknowledged, p.Delayed, p.Outboxed, p.InTransit} {
				row = append(row, strconv.Itoa(n))
			}
			rows = append(rows, append(row, ageOf(p.Oldest, now), strconv.Itoa(p.ConsumerCount)))
		}
		text.WriteString("\n" + alignColumns(rows))
	}
	for _, c := range e.Causes {
		fmt.Fprintf(&text, "\n%s: %s\n", harmless(strings.ReplaceAll(c.Cause, "_", " ")), harmless(c.Text))
		if c.Advice != "" {
			fmt.Fprintf(&text, "  %s\n", harmless(c.Advice))
		}
	}
	if len(e.Missing) > 0 {
		text.WriteString("\n" + missingText(e.Missing))
	}
	return text.String()
}

// missingText has a line for each reason.
func missingText(missing []insight.Missing) string {
	var reasons []string
	brokers := map[string][]string{}
	for _, m := range missing {
		if brokers[m.Reason] == nil {
			reasons = append(reasons, m.Reason)
		}
		brokers[m.Reason] = append(brokers[m.Reason], m.Broker)
	}
	var text strings.Builder
	for _, reason := range reasons {
		fmt.Fprintln(&text, harmless(fmt.Sprintf("No answer from %s: %s.", strings.Join(brokers[reason], ", "), reason)))
	}
	return text.String()
}
