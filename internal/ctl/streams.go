package ctl

import (
	"net/http"
	"net/url"

	"github.com/spf13/pflag"
)

var (
	streamItems = append(fields("name messages bytes"), column{name: "partitions", field: "partition_count"}, column{"config", "effective_config", asPropertyList})
	groupItems  = append(fields("name protocol state lag"), column{name: "members", field: "member_count"})
)

var streamVerbs = []verb{
	{usage: "list_streams [ITEM...]", summary: "List streams", items: streamItems, run: func(c *call) error {
		return c.listInVHost(streamItems, "name partitions messages bytes", "Listing streams for vhost "+c.vhost+" ...", "streams")
	}},
	{usage: "stream_status STREAM", summary: "Show the offsets of a stream's partitions", run: streamStatus},
	{usage: "set_stream STREAM [CONFIG]", summary: "Create a stream, or change its partitions or its settings, given as JSON", run: setStream, flags: func(f *pflag.FlagSet) {
		f.Int("partitions", 1, "the `number` of partitions, which can only grow")
	}},
	{usage: "list_groups [ITEM...]", summary: "List the groups that read streams, with their lag", items: groupItems, run: func(c *call) error {
		return c.listInVHost(groupItems, "name protocol state members lag", "Listing groups for vhost "+c.vhost+" ...", "stream-groups")
	}},
	{usage: "group_status GROUP", summary: "Show a group's offset and lag in each partition", flags: protocolFlag, run: func(c *call) error {
		var group struct{ Offsets []object }
		if err := c.onGroup(http.MethodGet, &group); err != nil {
			return err
		}
		c.say("Offsets of group '%s' in vhost '%s' ...", c.args[0], c.vhost)
		c.table(fields("stream partition offset next_offset lag"), group.Offsets)
		return nil
	}},
	{usage: "delete_group GROUP", summary: "Delete a group that has no members, with its offsets", flags: protocolFlag, run: func(c *call) error {
		c.say("Deleting group '%s' in vhost '%s' ...", c.args[0], c.vhost)
		return c.onGroup(http.MethodDelete, nil)
	}},
}

func protocolFlag(f *pflag.FlagSet) {
	f.String("protocol", "", "kafka, rocketmq or policy, if several have a group of that `NAME`")
}

func (c *call) onGroup(method string, reply any) error {
	r := route(method, "stream-groups", c.vhost, c.args[0])
	r.Query = url.Values{"protocol": {c.flags.Lookup("protocol").Value.String()}}
	return orMissing(c.inVHost(c.send(r, reply)), exitData, "there is no group %q in virtual host %q", c.args[0], c.vhost)
}

func streamStatus(c *call) error {
	var stream struct{ Partitions []object }
	if err := c.get(&stream, "streams", c.vhost, c.args[0]); err != nil {
		return orMissing(c.inVHost(err), exitData, "there is no stream %q in virtual host %q", c.args[0], c.vhost)
	}
	c.say("Partitions of stream '%s' in vhost '%s' ...", c.args[0], c.vhost)
	c.table(fields("partition first_offset stable_offset next_offset bytes"), stream.Partitions)
	return nil
}

func setStream(c *call) (err error) {
	body := object{}
	if c.flags.Changed("partitions") {
		body["partitions"], _ = c.flags.GetInt("partitions") // It is one.
	}
	if len(c.args) > 1 {
		if body["config"], err = jsonArgument("the settings", c.args[1]); err != nil {
			return err
		}
	}
	c.say("Setting stream '%s' in vhost '%s' ...", c.args[0], c.vhost)
	return c.inVHost(c.put(body, "streams", c.vhost, c.args[0]))
}
