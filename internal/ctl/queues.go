package ctl

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

var (
	argumentsItem = column{"arguments", "arguments", asFieldTable}

	queueItems = slices.Concat(
		fields(`name durable auto_delete exclusive type state policy operator_policy consumers messages messages_ready
			messages_unacknowledged message_bytes message_bytes_ready message_bytes_unacknowledged message_bytes_ram
			leader members online`),
		[]column{
			argumentsItem, {"effective_policy_definition", "effective_policy_definition", asPropertyList},
			{"owner_pid", "owner_pid_details.name", asPID},
		},
		unmeasured(`pid exclusive_consumer_pid exclusive_consumer_tag messages_ready_ram messages_unacknowledged_ram messages_ram
			messages_persistent message_bytes_persistent head_message_timestamp disk_reads disk_writes consumer_utilisation
			consumer_capacity memory`),
	)
	exchangeItems = append(fields("name type durable auto_delete internal policy"), argumentsItem)
	bindingItems  = []column{
		{name: "source_name", field: "source"}, {"source_kind", "source", func(any) any { return "exchange" }},
		{name: "destination_name", field: "destination"}, {name: "destination_kind", field: "destination_type"},
		{name: "routing_key", field: "routing_key"}, argumentsItem,
	}
	consumerItems = slices.Concat(
		[]column{{name: "queue_name", field: "queue.name"}, {"channel_pid", "channel_details.name", asPID}},
		fields("consumer_tag ack_required prefetch_count active activity_status"), []column{argumentsItem},
	)
)

var queueVerbs = []verb{
	{usage: "list_queues [ITEM...]", summary: "List queues", items: queueItems, run: listQueues, flags: func(f *pflag.FlagSet) {
		f.Bool("online", false, "list those that run, as all do")
		f.Bool("local", false, "list those on this broker, as is the default")
		f.Bool("offline", false, "list those that do not run, which are none")
	}},
	{usage: "list_exchanges [ITEM...]", summary: "List exchanges", items: exchangeItems, run: func(c *call) error {
		return c.listInVHost(exchangeItems, "name type", "Listing exchanges for vhost "+c.vhost+" ...", "exchanges")
	}},
	{usage: "list_bindings [ITEM...]", summary: "List bindings", items: bindingItems, run: func(c *call) error {
		all := strings.Join(names(bindingItems), " ")
		return c.listInVHost(bindingItems, all, "Listing bindings for vhost "+c.vhost+"...", "bindings")
	}},
	{usage: "list_consumers [ITEM...]", summary: "List consumers", items: consumerItems, run: func(c *call) error {
		const defaults = "queue_name channel_pid consumer_tag ack_required prefetch_count active arguments"
		return c.listInVHost(consumerItems, defaults, "Listing consumers in vhost "+c.vhost+" ...", "consumers")
	}},
	{usage: "purge_queue QUEUE", summary: "Drop a queue's ready messages", run: func(c *call) error {
		c.say("Purging queue '%s' in vhost '%s' ...", c.args[0], c.vhost)
		return c.orNoQueue(c.delete("queues", c.vhost, c.args[0], "contents"), exitData)
	}},
	{usage: "delete_queue QUEUE", summary: "Delete a queue", run: deleteQueue, flags: func(f *pflag.FlagSet) {
		f.BoolP("if-empty", "e", false, "only if it has no messages")
		f.BoolP("if-unused", "u", false, "only if it has no consumers")
	}},
}

func listQueues(c *call) error {
	columns, err := c.choose(queueItems, "name messages")
	if err != nil {
		return err
	}
	if !c.forPeople() { // Scripts skip this line by counting.
		c.say("Timeout: %.1f seconds ...", c.timeout.Seconds())
	}
	c.say("Listing queues for vhost %s ...", c.vhost)
	return c.listVHost(columns, "queues", c.on("offline") && !c.on("online") && !c.on("local"))
}

func (c *call) listInVHost(all []column, defaults, banner, kind string) error {
	columns, err := c.choose(all, defaults)
	if err != nil {
		return err
	}
	c.say("%s", banner)
	return c.listVHost(columns, kind, false)
}

// listVHost lists nothing for a missing virtual host, as rabbitmqctl does.
func (c *call) listVHost(columns []column, kind string, none bool) error {
	rows, err := c.rows(columns, kind, c.vhost)
	err = c.orWarning(c.inVHost(err))
	if none {
		rows = nil
	}
	if err == nil {
		c.table(columns, rows)
	}
	return err
}

func (c *call) orNoQueue(err error, status int) error {
	return orMissing(c.inVHost(err), status, "there is no queue %q in virtual host %q", c.args[0], c.vhost)
}

func deleteQueue(c *call) error {
	var conditions []string
	query := url.Values{}
	for _, state := range []string{"empty", "unused"} {
		if query.Set("if-"+state, strconv.FormatBool(c.on("if-"+state))); c.on("if-" + state) {
			conditions = append(conditions, fmt.Sprintf("if queue is %s ", state))
		}
	}
	c.say("Deleting queue '%s' on vhost '%s' %s...", c.args[0], c.vhost, strings.Join(conditions, "and "))
	// In a network, the queue may have no part on this broker.
	var queue struct {
		Ready int64 `json:"messages_ready"`
	}
	if err := orNothing(c.get(&queue, "queues", c.vhost, c.args[0])); err != nil {
		return err
	}
	r := route(http.MethodDelete, "queues", c.vhost, c.args[0])
	r.Query = query
	if err := c.orNoQueue(c.send(r, nil), exitUsage); refused(err, http.StatusBadRequest) {
		return fail(exitUsage, "%v", err)
	} else if err != nil {
		return err
	}
	c.result("Queue was successfully deleted with %d ready messages", queue.Ready)
	return nil
}
