package ctl

import (
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

var vhostItems = slices.Concat(
	fields("name description tags default_queue_type protected_from_deletion tracing metadata"),
	[]column{{"cluster_state", "cluster_state", asNodeStates}},
)

var vhostVerbs = []verb{
	{usage: "add_vhost VHOST", summary: "Add a virtual host, if it is missing", run: addVHost, flags: metadataFlags},
	{usage: "update_vhost_metadata VHOST", summary: "Change what the flags name", run: updateVHost, flags: metadataFlags},
	{usage: "set_vhost_tags VHOST [TAG...]", summary: "Replace a virtual host's tags", run: func(c *call) error {
		c.say(`Setting tags for virtual host "%s" to [%s] ...`, c.args[0], strings.Join(c.args[1:], ", "))
		return c.changeVHost(object{"tags": strings.Join(c.args[1:], ",")}, false)
	}},
	{usage: "delete_vhost VHOST", summary: "Delete a virtual host with all that it holds", run: func(c *call) error {
		c.vhost = c.args[0]
		c.say(`Deleting vhost "%s" ...`, c.vhost)
		return c.inVHost(c.delete("vhosts", c.vhost))
	}},
	{usage: "enable_vhost_deletion_protection VHOST", summary: "Make delete_vhost refuse a virtual host", run: func(c *call) error {
		c.say(`Enabling deletion protection for virtual host "%s" ...`, c.args[0])
		return c.protectVHost(true)
	}},
	{usage: "disable_vhost_deletion_protection VHOST", summary: "Let it be deleted again", run: func(c *call) error {
		c.say(`Disabling deletion protection for virtual host "%s" ...`, c.args[0])
		return c.protectVHost(false)
	}},
	{usage: "list_vhosts [ITEM...]", summary: "List virtual hosts", items: vhostItems, run: func(c *call) error {
		return c.listChosen(vhostItems, "name", "Listing vhosts ...", "vhosts")
	}},
	{usage: "set_vhost_limits JSON", summary: "Replace a virtual host's max-connections and max-queues", run: setVHostLimits},
	{usage: "clear_vhost_limits", summary: "Remove a virtual host's limits", run: clearVHostLimits},
	{usage: "list_vhost_limits", summary: "List a virtual host's limits", run: listVHostLimits, flags: func(f *pflag.FlagSet) {
		f.Bool("global", false, "list those of every virtual host")
	}},
}

func metadataFlags(f *pflag.FlagSet) {
	f.String("description", "", "a `TEXT` about it")
	f.String("tags", "", "its `TAGS`, with commas between them")
	f.String("default-queue-type", "", "the `TYPE` of a queue that is declared with none: classic or quorum")
	f.Bool("protected-from-deletion", false, "make delete_vhost refuse it")
}

func addVHost(c *call) error {
	c.say(`Adding vhost "%s" ...`, c.args[0])
	return c.applyMetadata(true)
}

func updateVHost(c *call) error {
	c.say(`Updating metadata of vhost "%s" ...`, c.args[0])
	return c.applyMetadata(false)
}

func (c *call) applyMetadata(create bool) error {
	changes := object{}
	for _, flag := range []string{"description", "tags", "default-queue-type"} {
		if c.flags.Changed(flag) {
			changes[strings.ReplaceAll(flag, "-", "_")] = c.text(flag)
		}
	}
	if err := c.changeVHost(changes, create); err != nil || !c.flags.Changed("protected-from-deletion") {
		return err
	}
	return c.protectVHost(c.on("protected-from-deletion"))
}

// changeVHost keeps the description and the tags unless they are among the changes.
func (c *call) changeVHost(changes object, create bool) error {
	c.vhost = c.args[0]
	var old object
	if err := c.get(&old, "vhosts", c.vhost); err != nil && (!create || !notFound(err)) {
		return c.inVHost(err)
	}
	for _, key := range []string{"description", "tags"} {
		if changes[key] == nil && old[key] != nil {
			changes[key] = old[key]
		}
	}
	return c.put(changes, "vhosts", c.vhost)
}

func (c *call) protectVHost(protect bool) error {
	method := http.MethodDelete
	if c.vhost = c.args[0]; protect {
		method = http.MethodPost
	}
	return c.inVHost(c.send(route(method, "vhosts", c.vhost, "deletion", "protection"), nil))
}

// nodeStates is [{node, running}] as text, and an object in JSON.
type nodeStates object

func asNodeStates(value any) any {
	states, _ := value.(object)
	return nodeStates(states)
}

func (s nodeStates) String() string {
	return "[" + joinPairs(s, ", ", func(node string, state any) string { return "{" + node + ", " + plain(state) + "}" }) + "]"
}
