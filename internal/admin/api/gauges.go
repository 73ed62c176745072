package api

// gauge is a figure under one of RabbitMQ's names.
type gauge struct {
	figure       figure
	key, details string
}

func gaugeOf(f figure, key string) gauge { return gauge{f, key, key + "_details"} }

// panel is the gauges that appear together, and the query's key that asks for their samples.
type panel struct {
	ageKey string
	gauges []gauge
}

var (
	lengths = panel{"lengths_age", []gauge{
		gaugeOf(messages, "messages"), gaugeOf(ready, "messages_ready"), gaugeOf(unacknowledged, "messages_unacknowledged"),
	}}
	queueTraffic = panel{"msg_rates_age", []gauge{
		gaugeOf(published, "publish"), gaugeOf(delivered, "deliver"), gaugeOf(deliveredNoAck, "deliver_no_ack"), gaugeOf(got, "get"),
		gaugeOf(gotNoAck, "get_no_ack"), gaugeOf(deliveredOrGot, "deliver_get"), gaugeOf(redelivered, "redeliver"), gaugeOf(acknowledged, "ack"),
	}}
	vhostTraffic = panel{"msg_rates_age", append([]gauge{
		gaugeOf(confirmed, "confirm"), gaugeOf(dropped, "drop_unroutable"), gaugeOf(returned, "return_unroutable"),
	}, queueTraffic.gauges...)}
	channelTraffic = panel{"msg_rates_age", []gauge{
		gaugeOf(published, "publish"), gaugeOf(confirmed, "confirm"), gaugeOf(deliveredOrGot, "deliver_get"), gaugeOf(acknowledged, "ack"),
	}}
	exchangeTraffic = panel{"msg_rates_age", []gauge{gaugeOf(published, "publish_in"), gaugeOf(routed, "publish_out")}}
	churn           = panel{"node_stats_age", []gauge{
		gaugeOf(connectionsCreated, "connection_created"), gaugeOf(connectionsClosed, "connection_closed"),
		gaugeOf(channelsCreated, "channel_created"), gaugeOf(channelsClosed, "channel_closed"),
		gaugeOf(queuesDeclared, "queue_declared"), gaugeOf(queuesCreated, "queue_created"), gaugeOf(queuesDeleted, "queue_deleted"),
	}}
	byteTraffic = panel{"data_rates_age", []gauge{gaugeOf(bytesReceived, "recv_oct"), gaugeOf(bytesSent, "send_oct")}}
)

var steady any = object{{"rate", perSecond(0)}}

// show adds each of the panel's figures to row, with its rate.
func (p panel) show(row object, r *request, t *trend) object {
	charted := r.query.Has(p.ageKey)
	for _, g := range p.gauges {
		details := steady
		if charted {
			details = t.history(g.figure)
		} else if rate := t.rate(g.figure); rate != 0 {
			details = object{{"rate", rate}}
		}
		row = row.with(g.key, t.readings[0][g.figure]).with(g.details, details)
	}
	return row
}

// showUsed adds message_stats, which RabbitMQ leaves out until something has moved.
func (p panel) showUsed(row object, r *request, t *trend) object {
	for _, g := range p.gauges {
		if t.readings[0][g.figure] != 0 {
			return row.with("message_stats", p.show(make(object, 0, 2*len(p.gauges)), r, t))
		}
	}
	return row
}

func (r *request) wantsStats() bool { return !r.flag("disable_stats") }
