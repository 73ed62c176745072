package ctl

import "errors"

var permissionVerbs = []verb{
	{usage: "set_permissions USER CONFIGURE WRITE READ", summary: "Set a user's patterns in a virtual host", run: setPermissions},
	{usage: "set_permissions_globally USER CONFIGURE WRITE READ", summary: "Set them in every virtual host there is", run: setPermissionsGlobally},
	{usage: "clear_permissions USER", summary: "Shut a user out of a virtual host", run: clearPermissions},
	{usage: "list_permissions", summary: "List the permissions in a virtual host", run: func(c *call) error {
		c.say(`Listing permissions for vhost "%s" ...`, c.vhost)
		return c.inVHost(c.list(fields("user configure write read"), "vhosts", c.vhost, "permissions"))
	}},
	{usage: "list_user_permissions USER", summary: "List a user's permissions", run: func(c *call) error {
		c.say(`Listing permissions for user "%s" ...`, c.args[0])
		return c.ofUser(c.args[0], c.list(fields("vhost configure write read"), "users", c.args[0], "permissions"))
	}},
	{usage: "set_topic_permissions USER EXCHANGE WRITE READ", summary: "Set a user's routing keys on a topic exchange", run: setTopicPermissions},
	{usage: "clear_topic_permissions USER [EXCHANGE]", summary: "Remove a user's topic permissions", run: clearTopicPermissions},
	{usage: "list_topic_permissions", summary: "List the topic permissions in a virtual host", run: func(c *call) error {
		c.say(`Listing topic permissions for vhost "%s" ...`, c.vhost)
		return c.inVHost(c.list(fields("user exchange write read"), "vhosts", c.vhost, "topic-permissions"))
	}},
	{usage: "list_user_topic_permissions USER", summary: "List a user's topic permissions", run: func(c *call) error {
		c.say(`Listing topic permissions for user "%s" ...`, c.args[0])
		c.headers = c.forPeople() || c.flags.Changed("table-headers") // rabbitmqctl gives this list none.
		return c.ofUser(c.args[0], c.list(fields("vhost exchange write read"), "users", c.args[0], "topic-permissions"))
	}},
}

// permissionError names what was wrong with a change to the permissions of the first argument's user.
func (c *call) permissionError(err error) error {
	return c.inVHost(c.ofUser(c.args[0], err))
}

func (c *call) permit() error {
	patterns := object{"configure": c.args[1], "write": c.args[2], "read": c.args[3]}
	err := c.permissionError(c.put(patterns, "permissions", c.vhost, c.args[0]))
	if known, ok := errors.AsType[*Error](err); ok && known.missing && known.Status == exitData {
		known.Status = exitUnavailable // This verb alone has it for a missing virtual host.
	}
	return err
}

func setPermissions(c *call) error {
	c.say(`Setting permissions for user "%s" in vhost "%s" ...`, c.args[0], c.vhost)
	return c.permit()
}

func setPermissionsGlobally(c *call) error {
	c.say(`Setting permissions for user "%s" in all virtual hosts ...`, c.args[0])
	vhosts, err := c.rows(fields("name"), "vhosts")
	if err != nil {
		return err
	}
	for _, vhost := range vhosts {
		c.vhost = plain(vhost["name"])
		if err := c.permit(); err != nil {
			return err
		}
	}
	return nil
}

func clearPermissions(c *call) error {
	c.say(`Clearing permissions for user "%s" in vhost "%s" ...`, c.args[0], c.vhost)
	return c.orWarning(c.permissionError(c.delete("permissions", c.vhost, c.args[0])))
}

func setTopicPermissions(c *call) error {
	c.say(`Setting topic permissions on "%s" for user "%s" in vhost "%s" ...`, c.args[1], c.args[0], c.vhost)
	patterns := object{"exchange": c.args[1], "write": c.args[2], "read": c.args[3]}
	return c.permissionError(c.put(patterns, "topic-permissions", c.vhost, c.args[0]))
}

func clearTopicPermissions(c *call) error {
	if len(c.args) == 1 {
		c.say(`Clearing topic permissions for user "%s" in vhost "%s" ...`, c.args[0], c.vhost)
	} else {
		c.say(`Clearing topic permissions on "%s" for user "%s" in vhost "%s" ...`, c.args[1], c.args[0], c.vhost)
	}
	return orNothing(c.permissionError(c.delete(append([]string{"topic-permissions", c.vhost}, c.args...)...)))
}
