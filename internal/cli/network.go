package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/internal/network"
)

func newNetworkCommand() *cobra.Command {
	var flags remote
	cmd := &cobra.Command{
		Use:   "network",
		Short: "Show the network's brokers and links",
		Long:  "Ask one broker for every broker and link in its network, and why each broken link is down.",
		Example: `  weft network
  weft network --url http://127.0.0.1:15701 --format json
  weft network --format dot | dot -Tsvg > network.svg
  WEFT_URL=http://ops:secret@hub1:15672 weft network`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := flags.client()
			if err != nil {
				return err
			}
			if flags.format == "dot" {
				m, err := fetchInsight[insight.Map](cmd.Context(), client, nil, "map")
				if err == nil {
					_, err = io.WriteString(cmd.OutOrStdout(), graphviz(m))
				}
				return reworded(err, "")
			}
			status, err := client.Network(cmd.Context())
			if err != nil {
				return err
			} else if flags.format == "json" {
				return writeIndented(cmd.OutOrStdout(), status)
			}
			return writeNetworkTable(cmd.OutOrStdout(), status, time.Now())
		},
	}
	flags.addFlags(cmd, "table", "json", "dot")
	return cmd
}

// ageOf is empty for a time that is not known.
func ageOf(since, now time.Time) string {
	if since.IsZero() {
		return ""
	}
	return max(0, now.Sub(since)).Truncate(time.Second).String()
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
		state := "down"
		if l.Up {
			state = "up"
		}
		if l.Bridge {
			state += " (bridge)"
		}
		links = append(links, []string{l.From, l.To, l.Address, state, ageOf(l.Since, now), l.Reason})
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
			row[i] = cmp.Or(harmless(cell), "-")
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
