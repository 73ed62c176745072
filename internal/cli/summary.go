package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/node"
)

// summary is what "weft config check --json" prints. Its lists are never null.
type summary struct {
	File      string            `json:"file"`
	Variables map[string]string `json:"variables"`
	Broker    string            `json:"broker"`
	Listeners []string          `json:"listeners"`
	Peers     []string          `json:"peers"`
	Discovery *string           `json:"discovery"`
	Users     int               `json:"users"`
	Queues    int               `json:"queues"`
	Cell      *cellSummary      `json:"cell,omitempty"`
	Findings  []string          `json:"findings"`
	Refuse    []string          `json:"refuse"`

	notes []config.Finding // The findings that are not refusals.
}

// cellSummary is a cell without its secret.
type cellSummary struct {
	Node         string            `json:"node"`
	Nodes        map[string]string `json:"nodes"`
	Listen       string            `json:"listen"`
	Certificates bool              `json:"certificates"`
}

// shortProtocols holds the names that a summary shares with other brokers' files.
var shortProtocols = map[config.Protocol]config.Protocol{config.AMQP10: "amqp", config.WebSocket: "ws"}

func summarise(file string, report *config.Report) summary {
	c := report.Config
	s := summary{File: file, Variables: report.Variables, Broker: c.Name, Listeners: []string{}, Peers: []string{}, Findings: []string{}, Refuse: []string{}}
	if s.Variables == nil {
		s.Variables = map[string]string{}
	}
	if c.Cell.Enabled() {
		s.Cell = &cellSummary{Node: c.Cell.Node, Nodes: c.Cell.Addresses(), Listen: c.Cell.BindAddress(), Certificates: c.Cell.TLS != nil}
	}
	for _, l := range c.AllListeners() {
		_, port, _ := config.SplitAddress(l.Address)
		s.Listeners = append(s.Listeners, fmt.Sprintf("%s:%d", cmp.Or(shortProtocols[l.Protocol], l.Protocol), port))
	}
	for _, link := range c.Links {
		for _, address := range append([]string{link.Address}, link.Standby...) {
			if address != "" && !slices.Contains(s.Peers, address) {
				s.Peers = append(s.Peers, address)
			}
		}
		if link.Discover != "" && s.Discovery == nil {
			s.Discovery = new(strings.TrimPrefix(link.Discover, config.GroupURI("")))
		}
	}
	for _, user := range c.Users {
		if user.Login == auth.WithPassword && !user.Locked {
			s.Users++
		}
	}
	s.Queues = addressQueues(c)
	for _, declared := range c.Destinations.Declared {
		if declared.Kind == message.Queue {
			s.Queues++
		}
	}
	for _, f := range report.Findings {
		if s.Findings = append(s.Findings, f.String()); f.Verdict == config.Refused {
			s.Refuse = append(s.Refuse, f.String())
		} else {
			s.notes = append(s.notes, f)
		}
	}
	if len(s.Refuse) == 0 {
		for _, text := range node.Warnings(c) {
			warning := config.Finding{File: file, Verdict: config.Risky, Reason: text}
			s.Findings, s.notes = append(s.Findings, warning.String()), append(s.notes, warning)
		}
	}
	return s
}

func printSummaryJSON(out io.Writer, file string, report *config.Report) error {
	if report.Artemis != nil {
		return printJSON(out, summarise(file, report).withArtemis(report))
	}
	return printJSON(out, summarise(file, report))
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printSummary leaves the refusals to the command's error.
func printSummary(out io.Writer, file string, report *config.Report) error {
	var text strings.Builder
	s := summarise(file, report)
	if len(s.Refuse) == 0 {
		describeBroker(&text, report.Config, s)
	}
	return printFindings(out, &text, s)
}

// byWeight orders findings so that the gravest are printed last, where a terminal leaves them in view.
var byWeight = []config.Verdict{config.Meaningless, config.Translated, config.Inactive, config.Unsupported, config.Risky}

func printFindings(out io.Writer, text *strings.Builder, s summary) error {
	slices.SortStableFunc(s.notes, func(a, b config.Finding) int {
		return slices.Index(byWeight, a.Verdict) - slices.Index(byWeight, b.Verdict)
	})
	var previous config.Verdict
	for _, f := range s.notes {
		if f.Verdict != previous && text.Len() > 0 {
			text.WriteString("\n")
		}
		text.WriteString(printable(f.String()) + "\n")
		previous = f.Verdict
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func describeBroker(out *strings.Builder, c config.Config, s summary, moreRows ...[]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(what string, facts ...string) {
		facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
		_, _ = fmt.Fprintf(table, "%s\t%s\n", what, printable(strings.Join(facts, ", ")))
	}
	row("broker", cmp.Or(c.Name, "named after the host"))
	row("data", c.DataDir)
	for _, member := range c.Cell.Nodes {
		own := member.Name == c.Cell.Node
		row("cell node", member.Name+" at "+member.Address, when(own, "this one"), when(own && c.Cell.Listen != "", "listening on "+c.Cell.Listen), when(own && c.Cell.TLS != nil, "with certificates"))
	}
	for _, l := range c.AllListeners() {
		row("listener", fmt.Sprintf("%s on %s", l.Protocol, l.Address), when(l.Only != "", "only "+strings.ReplaceAll(l.Only, ",", " ")), when(l.TLS != nil, "TLS"),
			when(l.TLS != nil && l.TLS.CAPEM != "", "client certificates"), when(l.Announce != "", "announced on "+l.Announce), when(l.Optional, "if the port is free"))
	}
	row("http", cmp.Or(c.Listen.HTTP, "off"), when(c.Listen.OptionalHTTP, "if the port is free"))
	for _, link := range c.Links {
		row("link", cmp.Or(strings.Join(append([]string{link.Address}, link.Standby...), " or "), link.Discover),
			when(link.Cluster, "with the cluster login"), cmp.Or(when(link.OneWay, "one way"), "both ways"), when(link.TLS != nil, "TLS"),
			when(link.User != "", "as "+link.User), when(link.MaxHops > 0, fmt.Sprintf("hop limit %d", link.MaxHops)),
			when(link.Include != nil, "only "+strings.Join(link.Include, " ")), when(link.Exclude != nil, "not "+strings.Join(link.Exclude, " ")))
	}
	for _, b := range c.Broadcasts {
		row("broadcast", cmp.Or(b.Address, "the first listener")+" to "+b.Group, when(b.LocalAddress != "", "from "+b.LocalAddress))
	}
	for _, user := range c.Users {
		row("user", user.Name, when(user.Login == auth.WithNothing, "with no name or password"), when(user.Login == auth.WithAnything, "with any name and password"),
			when(user.Locked, "cannot log in"), when(user.LoopbackOnly, "from loopback only"), when(user.Rights != nil, "groups: "+cmp.Or(strings.Join(user.Groups, " "), "none")),
			when(user.MayLink(), "may open links"))
	}
	if rules := c.Destinations; rules.Addressing == nil {
		row("destinations", fmt.Sprint("queues declared: ", s.Queues), fmt.Sprint("policies: ", len(rules.Policies)),
			fmt.Sprint("virtual: ", len(rules.VirtualTopics)+len(rules.Composites)), when(!rules.NoDefaultVirtualTopic, "VirtualTopic.>"),
			when(rules.NoScheduler, "scheduler off"), when(rules.NoAdvisories, "advisories off"))
	}
	for _, facts := range append(addressRows(c), moreRows...) {
		row(facts[0], facts[1:]...)
	}
	_ = table.Flush() // A strings.Builder cannot fail.
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// printable keeps a file's text from moving a terminal's cursor or ending a comment.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
