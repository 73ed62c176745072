package broker

import "github.com/weftmq/weft/internal/broker/queue"

// deadLetter routes what q has given up. One commit adds the dead letters and
// removes the originals.
func (q *Queue) deadLetter(burial []queue.Dead) {
	v, s, now := q.vhost, &q.settings, queue.Now()
	t := v.broker.NewBatch()
	way := queue.Published
	if s.deadLetterAlways {
		way = queue.Pushed
	}
	var routed uint64
	for i := range burial {
		dead := &burial[i]
		m := dead.Message.DeadLetter(q.spec.Name, dead.Reason, *s.deadLetterExchange, s.deadLetterKey, now)
		before := len(t.arrivals)
		for _, target := range t.router.route(v, m) {
			if !m.Circles(target.spec.Name) {
				t.add(target, &Arrival{Message: m, Way: way}, noReceipt)
			}
		}
		if len(t.arrivals) > before {
			routed++
		}
		q.Unstore(&t.ops, &dead.Entry)
	}
	t.Commit(nil, func(err error) {
		if err == nil {
			v.broker.deadLettered.Add(routed)
			v.broker.env.Dropped.Add(uint64(len(burial)) - routed)
		}
		q.Buried(burial, err)
	})
}
