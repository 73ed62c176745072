package ctl

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

var (
	connectionItems = slices.Concat(
		[]column{{"pid", "name", asPID}, {"protocol", "protocol", asProtocol}, {"client_properties", "client_properties", asFieldTable}},
		fields(`name port host peer_port peer_host ssl ssl_protocol ssl_cipher peer_cert_subject peer_cert_issuer state channels
			auth_mechanism user vhost timeout frame_max channel_max recv_oct send_oct connected_at`),
		unmeasured("ssl_key_exchange ssl_hash peer_cert_validity container_id recv_cnt send_cnt send_pend"),
	)
	channelItems = slices.Concat(
		[]column{{"pid", "name", asPID}, {"connection", "connection_details.name", asPID}},
		fields("name number user vhost transactional confirm consumer_count messages_unacknowledged prefetch_count"),
		fields("messages_uncommitted acks_uncommitted messages_unconfirmed"),
	)
)

var connectionVerbs = []verb{
	{usage: "list_connections [ITEM...]", summary: "List connections, of every protocol", items: connectionItems, run: func(c *call) error {
		return c.listChosen(connectionItems, "user peer_host peer_port state", "Listing connections ...", "connections")
	}},
	{usage: "list_channels [ITEM...]", summary: "List channels", items: channelItems, run: func(c *call) error {
		return c.listChosen(channelItems, "pid user consumer_count messages_unacknowledged", "Listing channels ...", "channels")
	}},
	{usage: "close_connection PID REASON", summary: "Close the connection with this pid or name", run: func(c *call) error {
		c.say("Closing connection %s, reason: %s...", c.args[0], c.args[1])
		name := c.args[0]
		if strings.HasPrefix(name, "<") {
			name = strings.Replace(strings.Trim(name, "<>"), "->", " -> ", 1)
		}
		return orMissing(c.close(c.args[1], name), exitData, "there is no connection %q; see list_connections pid", c.args[0])
	}},
	{usage: "close_all_user_connections USER REASON", summary: "Close a user's connections", run: func(c *call) error {
		c.say("Closing connections of user %s, reason: %s...", c.args[0], c.args[1])
		return c.close(c.args[1], "username", c.args[0])
	}},
	{usage: "close_all_connections REASON", summary: "Close a virtual host's connections", run: closeAllConnections, flags: func(f *pflag.FlagSet) {
		f.Bool("global", false, "close those of every virtual host")
		f.Int("limit", 0, "close at most this `NUMBER`")
		f.Int("per-connection-delay", 0, "wait this many `MILLISECONDS` between two")
	}, timeout: noTimeout},
}

var pidForm = strings.NewReplacer(" -> ", "->", " (", ".", ")", "")

// asPID makes one word of a connection's or a channel's name, to stand where scripts expect an Erlang process.
func asPID(name any) any { return "<" + pidForm.Replace(plain(name)) + ">" }

func asProtocol(name any) any {
	switch name {
	case "AMQP 0-9-1":
		return version{0, 9, 1}
	case "AMQP 1-0", "AMQP 1.0":
		return version{1, 0}
	}
	return name
}

// version is {0,9,1} as text, and a list in JSON.
type version []any

func (v version) String() string { return "{" + joinEach(v, ",", plain) + "}" }

func (c *call) close(reason string, segments ...string) error {
	r := route(http.MethodDelete, append([]string{"connections"}, segments...)...)
	r.Header = http.Header{"X-Reason": {printable(reason)}}
	return c.send(r, nil)
}

func closeAllConnections(c *call) error {
	reason, limit := c.args[0], c.number("limit")
	segments := []string{"vhosts", c.vhost, "connections"}
	switch {
	case limit < 0:
		return fail(exitUsage, "--limit must not be negative")
	case c.on("global"):
		c.say("Closing all connections to %s (across all vhosts), reason: %s...", c.client, reason)
		segments = []string{"connections"}
	case limit > 0:
		c.say("Closing %d connections in vhost %s, reason: %s...", limit, c.vhost, reason)
	default:
		c.say("Closing all connections in vhost %s, reason: %s...", c.vhost, reason)
	}
	connections, err := c.rows(fields("name"), segments...)
	if err != nil {
		return c.inVHost(err)
	}
	if limit > 0 {
		connections = connections[:min(limit, len(connections))]
	}
	for i, connection := range connections {
		if i > 0 {
			c.pause(time.Duration(c.number("per-connection-delay")) * time.Millisecond)
		}
		if err := orNothing(c.close(reason, plain(connection["name"]))); err != nil { // It may have left meanwhile.
			return err
		}
	}
	c.result("Closed %d connections", len(connections))
	return nil
}

// pause waits, but not past the timeout.
func (c *call) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
}
