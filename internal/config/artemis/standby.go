package artemis

import (
	"slices"

	"github.com/weftmq/weft/internal/config"
)

// mirrorParts is all that an amqp-connection holds if it only mirrors.
var mirrorParts = []string{"mirror", "name", "uri", "user", "password", "auto-start", "retry-interval", "reconnect-attempts"}

// readStandby judges the settings that keep another broker ready to take over,
// and reports whether the two would share their store.
func (t *translator) readStandby(core *node) (shared bool) {
	cell := t.Config.Cell
	for _, n := range slices.Concat(core.all("ha-policy", "replication"), core.all("ha-policy", "shared-store")) {
		verdict, reason := cell.Replaces("remove ha-policy, and run no backup")
		n.dismiss(verdict, "%s", reason)
		shared = shared || n.name == "shared-store"
	}
	for _, n := range core.children {
		if n.name == "store" && n.one("database-store") != nil {
			verdict, reason := cell.Replaces("remove this, for Weft's own store on the local disk")
			n.dismiss(verdict, "%s; Weft does not read the database: drain it first", reason)
		}
	}
	for _, connections := range core.all("broker-connections") {
		for _, n := range connections.children {
			if n.name != "amqp-connection" || n.all("mirror") == nil ||
				slices.ContainsFunc(n.children, func(part *node) bool { return !slices.Contains(mirrorParts, part.name) }) {
				continue
			}
			verdict, reason := cell.Replaces("remove this")
			if cell.Enabled() {
				verdict = config.Unsupported // Whoever counts on that broker must hear of it.
			}
			n.dismiss(verdict, "Weft sends this mirror nothing; %s", reason)
		}
	}
	return shared
}
