package api

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/insight"
)

// listedQueue is a queue with what orders it in a list.
type listedQueue struct {
	*broker.Queue
	vhost, name string
}

func queuesIn(vhosts []*broker.VHost) (all []listedQueue) {
	for _, v := range vhosts {
		queues, start := v.Queues(), len(all)
		all = slices.Grow(all, len(queues))
		for _, q := range queues {
			if !isPrivate(q) {
				all = append(all, listedQueue{q, v.Name(), q.Spec().Name})
			}
		}
		slices.SortFunc(all[start:], func(x, y listedQueue) int { return strings.Compare(x.name, y.name) })
	}
	return all
}

// isPrivate reports whether q serves direct reply-to. Whoever knows such a name can forge replies.
func isPrivate(q *broker.Queue) bool { return q.Spec().Exclusive && q.Report().Private }

func (a *API) queue(r *request) (listedQueue, error) {
	if v := a.Broker.VHost(r.named("vhost")); v != nil {
		if q := v.Queue(r.named("queue")); q != nil {
			return listedQueue{q, v.Name(), r.named("queue")}, nil
		}
	}
	return listedQueue{}, errNotFound
}

// queueRow fills row, which a list uses again for each queue.
func (a *API) queueRow(row object, r *request, q listedQueue) object {
	spec, report, governed := q.Spec(), q.Report(), q.Effective()
	row = append(row, object{
		{"name", q.name}, {"vhost", q.vhost}, {"type", report.Type}, {"node", a.node}, {"state", "running"},
		{"durable", spec.Durable}, {"auto_delete", spec.AutoDelete}, {"exclusive", spec.Exclusive},
		{"arguments", queueArguments(spec, report.Type)}, {"effective_policy_definition", objectOf(governed.Definition)},
	}...).withText("policy", governed.Policy).withText("operator_policy", governed.OperatorPolicy)
	if report.Owner != nil {
		row = row.with("owner_pid_details", connectionDetails(report.Owner))
	}
	if report.Type == quorumType {
		members, online := a.replicas(r)
		row = row.with("leader", a.node).with("members", members).with("online", online)
	}
	if report.DeliveryLimit >= 0 {
		row = row.with("delivery_limit", report.DeliveryLimit)
	}
	now := queueReading(&report)
	if !r.wantsStats() {
		if r.flag("enable_queue_totals") {
			for _, g := range lengths.gauges {
				row = row.with(g.key, now[g.figure])
			}
		}
		return row
	}
	row = append(row, object{
		{"consumers", report.Consumers}, {"message_bytes", report.ReadyBytes + report.UnsettledBytes},
		{"message_bytes_ready", report.ReadyBytes}, {"message_bytes_unacknowledged", report.UnsettledBytes}, {"message_bytes_ram", report.MemoryBytes},
	}...)
	if report.Delayed > 0 {
		row = row.with("messages_delayed", report.Delayed)
	}
	if report.IdleSince != 0 && time.Since(time.UnixMilli(report.IdleSince)) >= sampleInterval {
		row = row.with("idle_since", time.UnixMilli(report.IdleSince).UTC().Format("2006-01-02T15:04:05.000-07:00"))
	}
	t := a.meter.trend(q.Queue, now)
	return queueTraffic.showUsed(lengths.show(row, r, &t), r, &t)
}

// queueArguments always names the type, as RabbitMQ 4 does.
func queueArguments(spec broker.QueueSpec, queueType string) object {
	const typeKey = "x-queue-type"
	if _, given := spec.Args[typeKey]; given {
		return tableRow(spec.Args)
	}
	return tableRow(spec.Args).with(typeKey, queueType)
}

// detailedQueueRow adds what takes a look at each consumer.
func (a *API) detailedQueueRow(r *request, q listedQueue) object {
	row := a.queueRow(nil, r, q)
	if !r.wantsStats() {
		return row
	}
	consumers := consumersOf(q)
	for _, c := range consumers {
		if c.Exclusive {
			row = row.with("exclusive_consumer_tag", c.Tag)
		} else if c.Active && q.SingleActive() {
			row = row.with("single_active_consumer_tag", c.Tag)
		}
	}
	return row.with("consumer_details", mapped(consumers, a.consumerRow)).
		withNulls("policy", "operator_policy", "exclusive_consumer_tag", "single_active_consumer_tag")
}

func (q listedQueue) listedName() string { return q.name }

func (a *API) listDetailedQueues(r *request) error {
	return list(r, queuesIn(a.vhosts(r)), listedQueue.listedName, func(q listedQueue) object { return a.detailedQueueRow(r, q) })
}

func (a *API) listQueues(r *request) error {
	queues := queuesIn(a.vhosts(r))
	if r.flag("hide_internal") {
		queues = slices.DeleteFunc(queues, func(q listedQueue) bool { return insight.IsInternal(q.name) })
	}
	var row object
	return list(r, queues, listedQueue.listedName, func(q listedQueue) object {
		row = a.queueRow(row[:0], r, q)
		return row
	})
}

func (a *API) getQueue(r *request) error {
	q, err := a.queue(r)
	if err != nil {
		return err
	}
	return r.reply(a.detailedQueueRow(r, q))
}

// declaredName returns the name of what a PUT is to declare.
func declaredName(name string) (string, error) {
	if len(name) > maxNameBytes {
		return "", badRequest("the name has %d bytes, and the limit is %d", len(name), maxNameBytes)
	} else if !utf8.ValidString(name) {
		return "", badRequest("the name is not UTF-8")
	}
	return name, nil
}

func (a *API) putQueue(r *request) error {
	return a.act(r, func(client *broker.Client) error {
		name, err := declaredName(r.named("queue"))
		if err != nil {
			return err
		}
		b := r.body()
		spec := broker.QueueSpec{Name: name, Durable: b.boolean("durable"), AutoDelete: b.boolean("auto_delete"), Args: b.table("arguments")}
		if b.boolean("exclusive") {
			b.fail("an exclusive queue ends with its connection, so it cannot be declared over HTTP")
		}
		if b.err != nil {
			return b.err
		}
		existed := client.QueueExists(name)
		_, err = client.DeclareQueue(spec)
		return r.stored(!existed, err)
	})
}

// changeQueue runs f if the path's queue exists, on this broker or another of its network.
func (a *API) changeQueue(r *request, f func(client *broker.Client, name string) (int, error)) error {
	return r.done(a.act(r, func(client *broker.Client) error {
		if !client.QueueExists(r.named("queue")) {
			return errNotFound
		}
		_, err := f(client, r.named("queue"))
		return err
	}))
}

func (a *API) deleteQueue(r *request) error {
	return a.changeQueue(r, func(client *broker.Client, name string) (int, error) {
		return client.DeleteQueue(name, r.flag("if-unused"), r.flag("if-empty"))
	})
}

func (a *API) purgeQueue(r *request) error { return a.changeQueue(r, (*broker.Client).PurgeQueue) }

// queueAction refuses every action, as RabbitMQ 4 does. The only ones were for mirrored queues.
func (a *API) queueAction(r *request) error {
	if _, err := a.queue(r); err != nil {
		return missing("queue_not_found")
	}
	b := r.body("action")
	b.fail("unknown action %q: no queue has mirrors to synchronise", b.name("action"))
	return b.err
}
