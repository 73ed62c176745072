package api

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/broker"
)

func hostAndPort(address net.Addr) (string, int) {
	host, digits, _ := net.SplitHostPort(address.String()) // A pipe has neither.
	port, _ := strconv.Atoi(digits)
	return host, port
}

func connectionDetails(c *broker.Connection) object {
	host, port := hostAndPort(c.Socket.RemoteAddr())
	return object{{"name", c.Name}, {"peer_host", host}, {"peer_port", port}}
}

// connections returns those that the path selects and the user may know of.
func (a *API) connections(r *request) []*broker.Connection {
	found := filtered(a.Broker.Connections(), func(c *broker.Connection) bool {
		return r.mayActOn(c.User) && r.selects("vhost", c.VHost) && r.selects("user", c.User)
	})
	slices.SortFunc(found, func(x, y *broker.Connection) int {
		return cmp.Or(strings.Compare(x.VHost, y.VHost), strings.Compare(x.Name, y.Name))
	})
	return found
}

// connectionNamed returns the path's connection, or that of the path's channel.
// It is nil if there is none that the user may act on.
func (a *API) connectionNamed(r *request) *broker.Connection {
	name := r.named("connection")
	if name == "" {
		name, _, _ = strings.Cut(r.named("channel"), " (")
	}
	for _, c := range a.Broker.Connections() {
		if c.Name == name && r.mayActOn(c.User) {
			return c
		}
	}
	return nil
}

func (a *API) connectionRow(r *request, c *broker.Connection) object {
	host, port := hostAndPort(c.Socket.LocalAddr())
	state, secure := c.TLS()
	row := append(connectionDetails(c), object{
		{"vhost", c.VHost}, {"user", c.User}, {"node", a.node}, {"host", host}, {"port", port}, {"type", "network"},
		{"protocol", c.Protocol}, {"state", c.State()}, {"connected_at", c.ConnectedAt.UnixMilli()}, {"channels", len(c.Sessions())},
		{"timeout", int(c.Heartbeat.Seconds())}, {"frame_max", c.FrameMax}, {"channel_max", c.ChannelMax},
		{"client_properties", tableRow(c.ClientProperties())}, {"ssl", secure},
	}...).withText("auth_mechanism", c.Mechanism)
	if name, ok := c.ClientProperties()["connection_name"].(string); ok {
		row = row.withText("user_provided_name", name)
	}
	if secure {
		version := strings.Replace(tls.VersionName(state.Version), "TLS ", "tlsv", 1)
		row = row.with("ssl_protocol", version).with("ssl_cipher", tls.CipherSuiteName(state.CipherSuite))
	}
	if len(state.PeerCertificates) > 0 {
		peer := state.PeerCertificates[0]
		row = row.with("peer_cert_subject", peer.Subject.String()).with("peer_cert_issuer", peer.Issuer.String())
	}
	row = row.withNulls("ssl_protocol", "ssl_cipher", "peer_cert_subject", "peer_cert_issuer")
	if c.Traffic == nil || !r.wantsStats() {
		return row
	}
	t := a.meter.trend(c, connectionReading(c))
	return byteTraffic.show(row, r, &t)
}

func (a *API) listConnections(r *request) error {
	searched := func(c *broker.Connection) string { return c.Name }
	if r.flag("search_clients") {
		searched = clientDescription
	}
	return list(r, a.connections(r), searched, func(c *broker.Connection) object { return a.connectionRow(r, c) })
}

// clientDescription has all by which a person may know a client, whose connection is named only for its addresses.
func clientDescription(c *broker.Connection) string {
	label, _ := c.ClientProperties()["connection_name"].(string)
	return strings.Join([]string{label, c.Name, c.User, c.Protocol}, "\n")
}

func (a *API) getConnection(r *request) error {
	c := a.connectionNamed(r)
	if c == nil {
		return errNotFound
	}
	return r.reply(a.connectionRow(r, c))
}

func (a *API) closeConnection(r *request) error {
	c := a.connectionNamed(r)
	if c == nil {
		return errNotFound
	}
	return a.closeAll(r, c)
}

func (a *API) closeConnectionsOfUser(r *request) error { return a.closeAll(r, a.connections(r)...) }

func (a *API) closeAll(r *request, connections ...*broker.Connection) error {
	const maxReasonChars = 200
	reason := fmt.Sprintf("%.*s", maxReasonChars, cmp.Or(r.Header.Get("X-Reason"), "Closed via management plugin"))
	for _, c := range connections {
		a.Logger.Info("closing a connection on request", "connection", c.Name, "by", r.user.Name(), "reason", reason)
		c.Close(reason)
	}
	return r.done(nil)
}
