package broker

import (
	"github.com/weftmq/weft/internal/broker/queue"
	"github.com/weftmq/weft/internal/message"
)

// deadLetter routes what q has given up. One commit adds the dead letters and
// removes the originals.
func (q *Queue) deadLetter(burial []queue.Dead) {
	v, s, now := q.vhost, q.inForce(), queue.Now()
	t := v.broker.NewBatch()
	way := queue.Published
	if s.deadLetterAlways {
		way = queue.Pushed
	}
	var routed uint64
	for i := range burial {
		dead := &burial[i]
		q.Unstore(&t.ops, &dead.Entry)
		exchange, key, wanted := q.graveFor(dead)
		before := len(t.arrivals)
		if wanted {
			m := dead.Message.DeadLetter(q.spec.Name, dead.Reason, exchange, key, now)
			m.Extra.Deaths[0].Cause = dead.Cause
			for _, target := range t.router.route(v, m) {
				if !m.Circles(target.spec.Name) {
					t.add(target, &Arrival{Message: m, Way: way}, noReceipt)
				}
			}
		}
		if len(t.arrivals) > before {
			routed++
		}
		if v.broker.Tapped() {
			q.tellForwarded(queue.StageDeadLettered, &dead.Entry, t, before, string(dead.Reason))
		}
	}
	t.Commit(nil, func(err error) {
		if err == nil {
			v.broker.deadLettered.Add(routed)
			v.broker.env.Dropped.Add(uint64(len(burial)) - routed)
		}
		q.Buried(burial, err)
	})
}

// graveFor returns the queue's own dead-letter exchange, or else the policy's queue.
func (q *Queue) graveFor(dead *queue.Dead) (exchange string, key *string, wanted bool) {
	v, s := q.vhost, q.inForce()
	if s.deadLetterExchange != nil {
		return *s.deadLetterExchange, s.deadLetterKey, true
	} else if v.broker.opts.Policy == nil {
		return "", nil, false
	}
	name := v.broker.opts.Policy.DeadLetterQueue(v.name, q.spec, dead.Message, dead.Reason)
	if name == "" {
		return "", nil, false
	}
	if a := message.ParseAddress(name); a.Kind == message.Topic {
		return message.TopicExchange, &a.Name, true
	}
	if v.Queue(name) == nil {
		if _, err := v.Adopt(QueueSpec{Name: name, Durable: true}); err != nil {
			v.broker.log.Error("cannot create the dead-letter queue", "queue", name, "error", err)
		}
	}
	return "", &name, true
}
