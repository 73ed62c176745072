package ctl

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/weftmq/weft/internal/admin"
)

var networkVerbs = []verb{
	{usage: "forget BROKER", summary: "Remove a broker that is gone for good, by name or id, and re-route what waits for it", run: func(c *call) error {
		c.say("Forgetting broker %s ...", c.args[0])
		err := c.delete("network", "brokers", c.args[0])
		return orMissing(err, exitData, "no broker %q is known; see weft network", c.args[0])
	}},
	{usage: "drain", summary: "Hand this broker's messages to the rest of its network, and stop it", run: drain, timeout: noTimeout},
}

func drain(c *call) error {
	c.say("Draining the broker at %s ...", c.client)
	body, err := c.client.Do(c.ctx, route(http.MethodPost, "network", "drain"))
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	var told admin.DrainStatus
	for lines := json.NewDecoder(body); !told.Done; {
		var now admin.DrainStatus
		if err := lines.Decode(&now); err != nil {
			return fmt.Errorf("the drain was not seen to finish; run the command again to follow it: %w", err)
		}
		switch {
		case now == told:
		case c.formatter == "json":
			c.write(compact(now) + "\n")
		case now.Done:
			c.say("Drained. The broker is stopping.")
		case now.Waiting != "":
			c.say("%d messages are left in %d queues: %s", now.Messages, now.Queues, now.Waiting)
		default:
			c.say("%d messages are left in %d queues", now.Messages, now.Queues)
		}
		told = now
	}
	return nil
}
