package ctl

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

var userLimits = []string{"max-channels", "max-connections"}

func setUserLimits(c *call) error {
	user := c.args[0]
	c.say(`Setting user limits to "%s" for user "%s" ...`, c.args[1], user)
	value, err := jsonArgument("definition", c.args[1])
	if err != nil {
		return err
	}
	// Each limit takes a request, so all are checked before the first.
	var limits map[string]int
	if json.Unmarshal(value, &limits) != nil {
		return fail(exitUnavailable, `the definition must be an object of whole numbers, such as {"max-connections":100}`)
	}
	for name := range limits {
		if !slices.Contains(userLimits, name) {
			return fail(exitUnavailable, "the limit %q is neither max-channels nor max-connections", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		if err := c.put(object{"value": limits[name]}, "user-limits", user, name); err != nil {
			return c.ofUser(user, err)
		}
	}
	return nil
}

func clearUserLimits(c *call) error {
	user, limits := c.args[0], c.args[1:]
	switch {
	case limits[0] == "all":
		c.say(`Clearing all limits for user "%s" ...`, user)
		limits = userLimits
	case slices.Contains(userLimits, limits[0]):
		c.say(`Clearing "%s" limit for user "%s" ...`, limits[0], user)
	default:
		return fail(exitData, "the limit %q is not among max-channels, max-connections and all", limits[0])
	}
	for _, name := range limits {
		if err := c.delete("user-limits", user, name); err != nil {
			return c.ofUser(user, err)
		}
	}
	return nil
}

func listUserLimits(c *call) error {
	user := c.text("user")
	if c.on("global") {
		c.say("Listing limits for all users ...")
		return c.list([]column{{name: "user", field: "user"}, {"limits", "value", asJSONText}}, "user-limits")
	}
	c.say(`Listing limits for user "%s" ...`, user)
	return c.ofUser(user, c.showLimits("{}", "user-limits", user))
}

// setVHostLimits goes by the parameter, which replaces all limits at once, as rabbitmqctl does.
func setVHostLimits(c *call) error {
	c.say(`Setting vhost limits to "%s" for vhost "%s" ...`, c.args[0], c.vhost)
	value, err := jsonArgument("definition", c.args[0])
	if err != nil {
		return err
	}
	return c.inVHost(c.put(object{"value": value}, "parameters", "vhost-limits", c.vhost, "limits"))
}

func clearVHostLimits(c *call) error {
	c.say(`Clearing vhost "%s" limits ...`, c.vhost)
	err := c.inVHost(c.delete("parameters", "vhost-limits", c.vhost, "limits"))
	return orMissing(err, exitUnavailable, "virtual host %q has no limits", c.vhost)
}

func listVHostLimits(c *call) error {
	if c.on("global") {
		c.say("Listing limits for all vhosts ...")
		return c.list([]column{{name: "vhost", field: "vhost"}, {"limits", "value", asJSONText}}, "vhost-limits")
	}
	c.say(`Listing limits for vhost "%s" ...`, c.vhost)
	return c.inVHost(c.showLimits("", "vhost-limits", c.vhost))
}

// showLimits prints the limits of one owner as a JSON object, or else the text for none.
func (c *call) showLimits(none string, segments ...string) error {
	var rows []object
	if err := c.get(&rows, segments...); err != nil {
		return err
	}
	switch isJSON := c.formatter == "json"; {
	case len(rows) == 0 && isJSON:
		c.write(cmp.Or(none, "[]") + "\n")
	case len(rows) == 0:
		c.write(none + "\n")
	case isJSON:
		c.writeOK(object{"value": compact(rows[0]["value"])})
	default:
		c.write(compact(rows[0]["value"]) + "\n")
	}
	return nil
}
