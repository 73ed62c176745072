package ctl

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

var linkVerbs = []verb{
	{usage: "federation_status", summary: "List federation links, with why each is down or idle", run: federationStatus, flags: func(f *pflag.FlagSet) {
		f.Bool("only-down", false, "list only those that are down")
	}},
	{usage: "restart_federation_link ID", summary: "Restart a link, which keeps its backlog", run: restartLink},
	{usage: "shovel_status", summary: "List shovels", run: shovelStatus},
	{usage: "restart_shovel NAME", summary: "Restart a shovel", run: func(c *call) error {
		node, err := c.nodeName()
		if err != nil {
			return err
		}
		c.say("Restarting dynamic Shovel %s in virtual host %s on node %s", c.args[0], c.vhost, node)
		return c.orNoShovel(c.delete("shovels", "vhost", c.vhost, c.args[0], "restart"))
	}},
	{usage: "delete_shovel NAME", summary: "Delete a shovel", run: func(c *call) error {
		c.say("Deleting shovel %s in vhost %s", c.args[0], c.vhost)
		return c.orNoShovel(c.delete("parameters", "shovel", c.vhost, c.args[0]))
	}},
}

// The columns for programs are rabbitmqctl's, and then Weft's own.
var (
	trafficColumns = fields("rate backlog waiting last_error")
	lastChanged    = []column{{name: "last_changed", field: "timestamp"}}
	linkColumns    = slices.Concat(
		fields("error id status type exchange queue uri vhost"), lastChanged,
		fields("local_connection upstream_exchange upstream_queue upstream consumer_tag forwarded exactly_once"), trafficColumns,
	)
	shovelColumns = slices.Concat(
		fields("name pending type state"), []column{{name: "source", field: "src_uri"}, {name: "destination", field: "dest_uri"}},
		fields("vhost"), lastChanged,
		[]column{
			{name: "termination_reason", field: "reason"},
			{name: "destination_protocol", field: "dest_protocol"}, {name: "source_protocol", field: "src_protocol"},
			{name: "source_queue", field: "src_queue"}, {name: "destination_queue", field: "dest_queue"},
		},
		fields("remaining remaining_unacked forwarded"),
		[]column{
			{name: "source_exchange", field: "src_exchange"}, {name: "source_exchange_key", field: "src_exchange_key"},
			{name: "destination_exchange", field: "dest_exchange"}, {name: "destination_exchange_key", field: "dest_exchange_key"},
		},
		trafficColumns,
	)
)

// briefTraffic ends the short tables for people.
var briefTraffic = append([]column{{"rate", "rate", rounded}}, fields("backlog note")...)

func rounded(value any) any {
	number, _ := value.(json.Number)
	rate, _ := number.Float64()
	return fmt.Sprintf("%.1f/s", rate)
}

// statusRows fetches links or shovels, of all virtual hosts unless -p is given, and says the banner with the node's name.
func (c *call) statusRows(banner string, segments ...string) (rows []object, err error) {
	node, err := c.nodeName()
	if err != nil {
		return nil, err
	}
	c.say(banner, node)
	if err := c.get(&rows, segments...); err != nil {
		return nil, err
	}
	if c.flags.Changed("vhost") {
		rows = slices.DeleteFunc(rows, c.elsewhere)
	}
	return rows, nil
}

func federationStatus(c *call) error {
	banner, path := "Listing federation links on node %s...", "federation-links"
	if c.on("only-down") {
		banner, path = "Listing federation links which are down on node %s...", "federation-links/state/down"
	}
	links, err := c.statusRows(banner, strings.Split(path, "/")...)
	switch {
	case err != nil:
		return err
	case c.forPeople():
		for _, link := range links {
			link["name"], link["note"] = plain(link["exchange"])+plain(link["queue"]), note(link, "error")
		}
		c.table(append(fields("id vhost type name upstream status"), briefTraffic...), links)
	case c.formatter == "":
		c.write("[" + joinEach(links, ",\n ", linkTerm) + "]\n")
	default:
		c.table(linkColumns, links)
	}
	return nil
}

// note says why a link or a shovel is down or idle.
func note(row object, errorField string) string {
	return cmp.Or(plain(row[errorField]), plain(row["waiting"]))
}

// linkTerm writes a link as an Erlang map, in which scripts look for "status => running".
func linkTerm(link object) string {
	return printable("#{" + joinEach(linkColumns, ",", func(col column) string {
		if text, ok := col.of(link).(string); ok && col.name != "status" && col.name != "type" {
			return col.name + " => " + binary(text)
		}
		return col.name + " => " + plain(col.of(link))
	}) + "}")
}

func restartLink(c *call) error {
	var links []object
	if err := c.get(&links, "federation-links"); err != nil {
		return err
	}
	i := slices.IndexFunc(links, func(link object) bool { return link["id"] == c.args[0] })
	if i < 0 {
		return fail(exitUnavailable, "there is no link with the id %q; see federation_status", c.args[0])
	}
	node := plain(links[i]["node"])
	c.say("Restarting federation link %s on node %s", c.args[0], node)
	return c.delete("federation-links", "vhost", plain(links[i]["vhost"]), c.args[0], node, "restart")
}

func shovelStatus(c *call) error {
	shovels, err := c.statusRows("Shovel status on node %s", "shovels")
	if err != nil {
		return err
	}
	if !c.forPeople() {
		c.table(shovelColumns, shovels)
		return nil
	}
	for _, shovel := range shovels {
		shovel["note"] = note(shovel, "reason")
	}
	c.table(append(fields("vhost name state forwarded"), briefTraffic...), shovels)
	return nil
}

func (c *call) orNoShovel(err error) error {
	return orMissing(c.inVHost(err), exitUnavailable, "there is no shovel %q in virtual host %q", c.args[0], c.vhost)
}
