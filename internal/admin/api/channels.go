package api

import (
	"fmt"

	"github.com/weftmq/weft/internal/broker"
)

type channel struct {
	broker.SessionReport
	connection *broker.Connection
}

func channelName(c *broker.Connection, number int) string {
	return fmt.Sprintf("%s (%d)", c.Name, number)
}

func (ch channel) name() string { return channelName(ch.connection, ch.Number) }

func channelsOf(connections ...*broker.Connection) (all []channel) {
	for _, c := range connections {
		for _, session := range c.Sessions() {
			all = append(all, channel{session, c})
		}
	}
	return all
}

func (a *API) channelRow(r *request, ch channel) object {
	c := ch.connection
	row := object{
		{"name", ch.name()}, {"number", ch.Number}, {"vhost", c.VHost}, {"user", c.User}, {"node", a.node}, {"state", "running"},
		{"connection_details", connectionDetails(c)}, {"confirm", ch.Confirming}, {"transactional", ch.Transactional},
		{"prefetch_count", ch.Prefetch}, {"global_prefetch_count", ch.SharedPrefetch},
		{"consumer_count", ch.Consumers}, {"messages_unacknowledged", ch.Unacknowledged}, {"messages_unconfirmed", ch.Unconfirmed},
		{"messages_uncommitted", ch.UncommittedPublishes}, {"acks_uncommitted", ch.UncommittedAcks},
	}
	if !r.wantsStats() {
		return row
	}
	t := a.meter.trend(channelKey{c, ch.Number}, channelReading(ch))
	return channelTraffic.showUsed(row, r, &t)
}

func (a *API) listChannelsOf(r *request, connections ...*broker.Connection) error {
	return list(r, channelsOf(connections...), channel.name, func(ch channel) object { return a.channelRow(r, ch) })
}

func (a *API) listChannels(r *request) error {
	return a.listChannelsOf(r, a.connections(r)...)
}

func (a *API) listChannelsOfConnection(r *request) error {
	c := a.connectionNamed(r)
	if c == nil {
		return errNotFound
	}
	return a.listChannelsOf(r, c)
}

func (a *API) getChannel(r *request) error {
	c := a.connectionNamed(r)
	if c == nil {
		return errNotFound
	}
	for _, ch := range channelsOf(c) {
		if ch.name() == r.named("channel") {
			return r.reply(a.channelRow(r, ch).with("consumer_details", mapped(a.consumersOn(ch), a.consumerRow)))
		}
	}
	return errNotFound
}

func (a *API) consumersOn(ch channel) (all []consumer) {
	v := a.Broker.VHost(ch.connection.VHost)
	if v == nil {
		return nil
	}
	for _, report := range ch.connection.Consumers() {
		if q := v.Queue(report.Queue); report.Session == ch.Number && q != nil && !isPrivate(q) {
			all = append(all, consumer{report, v.Name(), q.SingleActive()})
		}
	}
	return all
}

type consumer struct {
	broker.ConsumerReport
	vhost        string
	singleActive bool
}

func consumersOf(q listedQueue) []consumer {
	return mapped(q.ConsumerReports(), func(report broker.ConsumerReport) consumer { return consumer{report, q.vhost, q.SingleActive()} })
}

func (a *API) consumerRow(c consumer) object {
	activity := "up"
	if !c.Active {
		activity = "waiting"
	} else if c.singleActive {
		activity = "single_active"
	}
	var arguments, details object
	if c.Priority != 0 {
		arguments = arguments.with("x-priority", c.Priority)
	}
	if on := c.Connection; on != nil {
		host, port := hostAndPort(on.Socket.RemoteAddr())
		details = object{
			{"name", channelName(on, c.Session)}, {"number", c.Session}, {"connection_name", on.Name},
			{"node", a.node}, {"user", on.User}, {"peer_host", host}, {"peer_port", port},
		}
	}
	return object{
		{"consumer_tag", c.Tag}, {"queue", object{{"name", c.Queue}, {"vhost", c.vhost}}}, {"channel_details", details},
		{"ack_required", !c.NoAck}, {"exclusive", c.Exclusive}, {"active", c.Active}, {"activity_status", activity},
		{"prefetch_count", c.Prefetch}, {"arguments", arguments}, {"consumer_timeout", max(c.TimeoutMillis, 0)},
	}.withText("selector", c.Selector)
}

func (a *API) listConsumers(r *request) error {
	var all []consumer
	for _, q := range queuesIn(filtered(a.Broker.VHosts(), func(v *broker.VHost) bool { return r.selects("vhost", v.Name()) && r.sees(v.Name()) })) {
		for _, c := range consumersOf(q) {
			if r.mayActOnAll() || c.Connection != nil && r.mayActOn(c.Connection.User) {
				all = append(all, c)
			}
		}
	}
	return list(r, all, func(c consumer) string { return c.Tag }, a.consumerRow)
}
