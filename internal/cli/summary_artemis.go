package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// artemisSummary is the summary of a broker.xml. Its lists are never null.
type artemisSummary struct {
	summary
	Broker        *string `json:"broker"`
	Announces     *string `json:"announces"`
	LoadBalancing *string `json:"load_balancing"`
	Addresses     int     `json:"addresses"`
	Diverts       int     `json:"diverts"`
}

// withArtemis returns s in the terms of a broker.xml.
func (s summary) withArtemis(report *config.Report) artemisSummary {
	orNull := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	facts := report.Artemis
	a := artemisSummary{summary: s, Broker: orNull(facts.Name), Announces: orNull(facts.Announces), LoadBalancing: orNull(facts.LoadBalancing)}
	if model := report.Config.Destinations.Addressing; model != nil {
		a.Addresses, a.Diverts = len(model.Addresses), len(model.Diverts)
	}
	for i, l := range report.Config.AllListeners() {
		if l.Protocol == config.Auto {
			a.Listeners[i] = cmp.Or(strings.ReplaceAll(l.Only, ",", "+"), "any") + strings.TrimPrefix(a.Listeners[i], string(config.Auto))
		}
	}
	return a
}

func addressQueues(c config.Config) (count int) {
	if model := c.Destinations.Addressing; model != nil {
		for _, a := range model.Addresses {
			count += len(a.Queues)
		}
	}
	return count
}

// addressRows describes Artemis's address model, and how a cluster shares it.
func addressRows(c config.Config) (rows [][]string) {
	for _, b := range c.Balances {
		rows = append(rows, []string{"balance", b.Mode.String(), cmp.Or(strings.Join(b.Addresses, " "), "every address")})
	}
	if m := c.Destinations.Addressing; m != nil {
		rows = append(rows, []string{
			"addresses", fmt.Sprint("declared: ", len(m.Addresses)), fmt.Sprint("queues: ", addressQueues(c)),
			fmt.Sprint("settings: ", len(m.Settings)), fmt.Sprint("diverts: ", len(m.Diverts)), when(c.Destinations.NoAdvisories, "advisories off"),
		})
	}
	return rows
}
