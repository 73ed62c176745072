package ctl

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weftmq/weft/internal/admin"
)

const startupPoll = 100 * time.Millisecond

var statusVerbs = []verb{
	{usage: "status", summary: "Show the broker's version, resources, alarms, totals and listeners", run: status},
	{usage: "cluster_status", summary: "Show the site's name, the cell's nodes and the network's brokers", run: clusterStatus},
	{usage: "ping", summary: "Check that the broker answers; needs no login", run: func(c *call) error {
		c.say("Will ping %s.", c.client)
		if err := c.get(new(string), "version"); err != nil {
			return err
		}
		c.say("Ping succeeded")
		return nil
	}},
	{usage: "await_startup", summary: "Wait until the broker takes clients; needs no login", run: awaitStartup, timeout: longTimeout},
}

func awaitStartup(c *call) error {
	var last error
	for c.ctx.Err() == nil {
		err := c.get(new(object), "health", "checks", "is-in-service")
		if !errors.Is(err, admin.ErrNoAnswer) && !refused(err, http.StatusServiceUnavailable) {
			return err
		}
		if last == nil || c.ctx.Err() == nil {
			last = err
		}
		c.pause(startupPoll)
	}
	return fail(exitTimeout, "the broker has not started within %v: %v", c.timeout, last)
}

// describe fetches the overview and the broker's own entry among the nodes.
func (c *call) describe() (overview, node object, err error) {
	if err := c.get(&overview, "overview"); err != nil {
		return nil, nil, err
	}
	err = c.get(&node, "nodes", plain(overview["node"]))
	return overview, node, err
}

func alarms(node object) []object {
	raised := []object{}
	for _, alarm := range [][2]string{{"mem_alarm", "memory"}, {"disk_free_alarm", "disk"}} {
		if node[alarm[0]] == true {
			raised = append(raised, object{"type": "resource_limit", "resource": alarm[1], "node": node["name"]})
		}
	}
	return raised
}

func alarmLines(node object) []string {
	return each(alarms(node), func(alarm object) string { return fmt.Sprintf("Producers wait for %v", alarm["resource"]) })
}

func listeners(overview object) []object {
	all, _ := overview["listeners"].([]any)
	return each(all, func(item any) object {
		l, _ := item.(object)
		return object{"node": l["node"], "interface": l["ip_address"], "port": l["port"], "protocol": l["protocol"]}
	})
}

func integer(value any) int64 {
	number, _ := value.(json.Number)
	n, _ := number.Int64()
	return n
}

func size(value any) string {
	if value == nil {
		return "unknown"
	}
	return humanize.IBytes(uint64(max(0, integer(value))))
}

func (c *call) section(title string, lines ...string) {
	if len(lines) == 0 {
		lines = []string{"(none)"}
	}
	c.write("\n" + title + "\n\n" + joinEach(lines, "\n", printable) + "\n")
}

func (c *call) refuseCSV() error {
	if c.formatter == "csv" {
		return fail(exitUsage, "this is no table; use --formatter json")
	}
	return nil
}

func status(c *call) error {
	if err := c.refuseCSV(); err != nil {
		return err
	}
	overview, node, err := c.describe()
	if err != nil {
		return err
	}
	vhosts, err := c.rows(fields("name"), "vhosts")
	if err != nil {
		return err
	}
	uptime := integer(node["uptime"]) / time.Second.Milliseconds()
	connections, queues := at(overview, "object_totals.connections"), at(overview, "object_totals.queues")
	if c.formatter == "json" {
		c.write(compact(object{
			"product_name": overview["product_name"], "product_version": overview["product_version"], "rabbitmq_version": overview["rabbitmq_version"],
			"pid": integer(json.Number(plain(node["os_pid"]))), "uptime": uptime, "active_plugins": node["enabled_plugins"],
			"alarms": alarms(node), "listeners": listeners(overview),
			"memory":                         object{"total": object{"rss": node["mem_used"]}, "messages": node["mem_messages"]},
			"vm_memory_high_watermark_limit": node["mem_limit"], "disk_free": node["disk_free"], "disk_free_limit": node["disk_free_limit"],
			"file_descriptors": object{"total_used": node["fd_used"], "total_limit": node["fd_total"]},
			"totals":           object{"connection_count": connections, "queue_count": queues, "virtual_host_count": len(vhosts)},
		}) + "\n")
		return nil
	}
	c.say("Status of node %v ...", node["name"])
	c.section("Runtime", "OS PID: "+plain(node["os_pid"]), fmt.Sprint("Uptime (seconds): ", uptime),
		"Product name: "+plain(overview["product_name"]), "Product version: "+plain(overview["product_version"]), "Node name: "+plain(node["name"]))
	c.section("Alarms", alarmLines(node)...)
	c.section("Memory", "Total memory used: "+size(node["mem_used"]), "Messages in memory: "+size(node["mem_messages"])+" of "+size(node["mem_limit"]))
	c.section("Free Disk Space", "Low free disk space watermark: "+size(node["disk_free_limit"]), "Free disk space: "+size(node["disk_free"]))
	c.section("Totals", "Connection count: "+plain(connections), "Queue count: "+plain(queues), fmt.Sprint("Virtual host count: ", len(vhosts)))
	c.section("Listeners", each(listeners(overview), func(l object) string {
		return fmt.Sprintf("Interface: %v, port: %v, protocol: %v", l["interface"], l["port"], l["protocol"])
	})...)
	return nil
}

func clusterStatus(c *call) error {
	if err := c.refuseCSV(); err != nil {
		return err
	}
	overview, node, err := c.describe()
	if err != nil {
		return err
	}
	network, err := c.client.Network(c.ctx)
	if err != nil {
		return err
	}
	own, err := c.rows(fields("name running"), "nodes") // This broker, or the nodes of its cell.
	if err != nil {
		return err
	}
	all, running, absent := []string{}, []string{}, []string{}
	add := func(name string, reachable bool) {
		if all = append(all, name); reachable {
			running = append(running, name)
		} else {
			absent = append(absent, name)
		}
	}
	for _, broker := range network.Brokers {
		if broker.Name != network.Self || !broker.Reachable || broker.Hops > 0 {
			add("weft@"+broker.Name, broker.Reachable)
			continue
		}
		for _, n := range own {
			add(plain(n["name"]), n["running"] == true)
		}
	}
	if c.formatter == "json" {
		c.write(compact(object{
			"cluster_name": overview["cluster_name"], "disk_nodes": all, "running_nodes": running, "unreachable_nodes": absent,
			"alarms": alarms(node), "listeners": object{plain(node["name"]): listeners(overview)},
		}) + "\n")
		return nil
	}
	c.say("Cluster status of node %v ...", node["name"])
	c.section("Basics", "Cluster name: "+plain(overview["cluster_name"]))
	c.section("Disk Nodes", all...)
	c.section("Running Nodes", running...)
	c.section("Unreachable Nodes", absent...)
	c.section("Alarms", alarmLines(node)...)
	return nil
}
