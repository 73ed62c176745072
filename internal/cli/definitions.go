package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/definitions"
	"github.com/weftmq/weft/internal/node"
)

// definedSummary is the summary of a configuration that is RabbitMQ's, or has definitions.
type definedSummary struct {
	summary
	Broker    *string `json:"broker"` // The cluster's name.
	VHosts    int     `json:"vhosts"`
	Exchanges int     `json:"exchanges"`
	Bindings  int     `json:"bindings"`
	Policies  int     `json:"policies"`
	Upstreams int     `json:"upstreams"`
	Shovels   int     `json:"shovels"`
}

func isDefined(report *config.Report) bool {
	return report.Format != "" || len(report.Config.Catalog.Definitions) > 0
}

// checkDefined adds what the definitions hold against them to the report, and prints a summary of both.
func checkDefined(out io.Writer, file string, report *config.Report, asJSON bool) error {
	found, withUsers := node.CheckDefinitions(report)
	effective := *report
	effective.Config = withUsers
	s := summariseDefined(summarise(file, &effective), report, found)
	if asJSON {
		return printJSON(out, s)
	}
	var text strings.Builder
	if len(s.Refuse) == 0 {
		describeDefined(&text, &effective, s)
	}
	return printFindings(out, &text, s.summary)
}

func summariseDefined(base summary, report *config.Report, found definitions.Summary) definedSummary {
	c := report.Config
	s := definedSummary{
		summary: base, VHosts: found.VHosts, Exchanges: found.Exchanges, Bindings: found.Bindings,
		Policies: found.Policies, Upstreams: found.Upstreams, Shovels: found.Shovels,
	}
	s.Queues, s.Peers = s.Queues+found.Queues, append(s.Peers, found.Peers...)
	if name := cmp.Or(found.ClusterName, c.Catalog.ClusterName, c.Name); name != "" {
		s.Broker = &name
	}
	switch report.Format {
	case config.Definitions:
		s.Listeners, s.Users = nil, found.Users
	case config.RabbitMQ:
		s.Listeners = listenersByScheme(c)
	}
	if len(c.Catalog.Definitions) == 0 {
		s.VHosts = len(c.VHosts)
	}
	return s
}

// listenersByScheme names listeners as RabbitMQ's URIs do, HTTP among them.
func listenersByScheme(c config.Config) []string {
	all, names := c.AllListeners(), []string{}
	if c.Listen.HTTP != "" {
		all = append(all, config.Listener{Protocol: config.HTTP, Address: c.Listen.HTTP})
	}
	for _, l := range all {
		_, port, _ := config.SplitAddress(l.Address)
		names = append(names, fmt.Sprintf("%s%s:%d", cmp.Or(shortProtocols[l.Protocol], l.Protocol), when(l.TLS != nil, "s"), port))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func describeDefined(out *strings.Builder, report *config.Report, s definedSummary) {
	rows := [][]string{}
	if s.Broker != nil {
		rows = append(rows, []string{"cluster", *s.Broker})
	}
	for _, path := range report.Config.Catalog.Definitions {
		rows = append(rows, []string{"definitions", path})
	}
	rows = append(rows, []string{"defined", fmt.Sprintf("virtual hosts: %d, exchanges: %d, queues: %d, bindings: %d, policies: %d, upstreams: %d, shovels: %d",
		s.VHosts, s.Exchanges, s.Queues, s.Bindings, s.Policies, s.Upstreams, s.Shovels)})
	for _, peer := range s.Peers {
		rows = append(rows, []string{"peer", peer})
	}
	describeBroker(out, report.Config, s.summary, rows...)
}
