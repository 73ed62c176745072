package broker

import (
	"errors"
	"time"

	"github.com/weftmq/weft/internal/broker/queue"
)

// This file deletes queues that are no longer used. Consumers on other brokers count.

func (q *Queue) consumersChanged(demand Consumers) {
	q.consumed.Store(true)
	q.vhost.emit(Event{Kind: ConsumersChanged, Queue: q, Consumers: demand})
}

// consumerLeft deletes an auto-delete queue whose last consumer has gone.
func (q *Queue) consumerLeft() {
	q.touch()
	if q.spec.AutoDelete && q.consumed.Load() {
		q.deleteIfUnused(false)
	}
}

func (q *Queue) deleteIfUnused(ifEmpty bool) {
	v := q.vhost
	v.apply(func(ch *change) {
		if r := v.remoteQueues[q.spec.Name]; !v.closed && (r == nil || r.Consumers.Count == 0) {
			if _, err := v.removeQueueIf(ch, q, queue.Only{IfUnused: true, IfEmpty: ifEmpty}); errors.Is(err, queue.ErrNotEmpty) {
				q.touch()
			}
		}
	})
}

// touch restarts the time after which a queue with x-expires is deleted. While
// it has consumers the timer lapses, and the last to leave starts it again.
func (q *Queue) touch() {
	if q.settings.expiresMillis == 0 {
		return
	}
	idle, x := time.Duration(q.settings.expiresMillis)*time.Millisecond, &q.expiry
	x.Lock()
	defer x.Unlock()
	if x.at = time.Now().Add(idle); x.timer == nil {
		x.timer = time.AfterFunc(idle, q.expire)
	} else {
		x.timer.Reset(idle)
	}
}

func (q *Queue) expire() {
	q.expiry.Lock()
	due := !time.Now().Before(q.expiry.at)
	q.expiry.Unlock()
	if due {
		q.deleteIfUnused(q.settings.expiresIfEmpty)
	}
}

func (q *Queue) stopExpiry() {
	q.expiry.Lock()
	defer q.expiry.Unlock()
	if q.expiry.timer != nil {
		q.expiry.timer.Stop()
	}
}
