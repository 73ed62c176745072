package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/network"
)

func newNetworkCommand() *cobra.Command {
	var url, caFile, format string
	cmd := &cobra.Command{
		Use:   "network",
		Short: "Show the network's brokers and links",
		Long:  "Ask one broker for every broker and link in its network, and why each broken link is down.",
		Example: `  weft network
  weft network --url http://127.0.0.1:15701 --format json
  WEFT_URL=http://ops:secret@hub1:15672 weft network`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if format != "table" && format != "json" {
				return fmt.Errorf("--format %q is neither table nor json", format)
			}
			client, err := admin.ClientFor(url, caFile)
			if err != nil {
				return err
			}
			status, err := client.Network(cmd.Context())
			if err != nil {
				return err
			}
			if format == "table" {
				return writeNetworkTable(cmd.OutOrStdout(), status, time.Now())
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(status)
		},
	}
	cmd.Flags().StringVar(&url, "url", "", admin.URLUsage)
	cmd.Flags().StringVar(&caFile, "cacert", "", admin.CAFileUsage)
	cmd.Flags().StringVar(&format, "format", "table", "print as `FORMAT`: table or json")
	return cmd
}

func writeNetworkTable(out io.Writer, status network.Status, now time.Time) error {
	brokers := [][]string{{"BROKER", "STATE", "HOPS", "ID"}}
	for _, b := range status.Brokers {
		state, hops := "unreachable", ""
		if b.Reachable {
			state, hops = "reachable", strconv.Itoa(b.Hops)
		}
		if b.Reachable && b.Hops == 0 {
			state = "this broker"
		}
		brokers = append(brokers, []string{b.Name, state, hops, b.ID})
	}
	links := [][]string{{"FROM", "TO", "ADDRESS", "STATE", "FOR", "REASON"}}
	for _, l := range status.Links {
		state, age := "down", ""
		if l.Up {
			state = "up"
		}
		if l.Bridge {
			state += " (bridge)"
		}
		if !l.Since.IsZero() {
			age = max(0, now.Sub(l.Since)).Truncate(time.Second).String()
		}
		links = append(links, []string{l.From, l.To, l.Address, state, age, l.Reason})
	}
	text := alignColumns(brokers) + "\n" + alignColumns(links)
	if len(status.Links) == 0 {
		text = alignColumns(brokers) + "\nNo links.\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

func alignColumns(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(strings.Map(blankUnprintable, cell), "-")
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // A Builder cannot fail.
	}
	_ = columns.Flush()
	return text.String()
}

// blankUnprintable keeps other brokers' names and reasons from steering the terminal.
func blankUnprintable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}
