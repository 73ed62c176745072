package mqtt

import (
	"cmp"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/retained"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/mqtt/wire"
)

const (
	// copiesPerLimit bounds the copies that wait for a session, in multiples of the limit of retained messages.
	copiesPerLimit = 4
	// fewCopyBytes of them are made even in an alarm, whose end may wait for this very client.
	fewCopyBytes = 1 << 20
)

// copies estimates the copies of retained messages that wait in a session's queue.
type copies struct{ count, bytes int64 }

// roomForCopies keeps a client from having much stored by small packets, and reading none of it.
func (c *conn) roomForCopies() error {
	waiting := &c.session.copies
	if q := c.client.VHost().Queue(c.queue); q != nil && waiting.count > 0 {
		left := min(int64(q.Counts().Ready), waiting.count)
		*waiting = copies{left, waiting.bytes / waiting.count * left}
	}
	if limit := c.server.opts.Retained.Limit(); waiting.bytes/copiesPerLimit >= limit {
		return wire.Fail(wire.QuotaExceeded, "the session has yet to take %d bytes of retained messages, and the limit is %d", waiting.bytes, copiesPerLimit*limit)
	}
	return nil
}

// sendRetained puts a copy of each retained message that a subscription matches into
// the session's queue. There they keep their order with live ones, and wait on disk.
func (c *conn) sendRetained(sub *subscription) error {
	return c.server.opts.Retained.Match(c.session.name.vhost, sub.filter, func(found []*retained.Record) func() error {
		q := c.client.VHost().Queue(c.queue)
		if q == nil { // The connection is being told so.
			return nil
		}
		t, now, done := c.server.opts.Broker.NewBatch(), time.Now().UnixMilli(), make(chan error, 1)
		for _, r := range found {
			if sub.options&wire.NoLocal == 0 || headOf(r.Message).origin != c.session.origin {
				t.Arrive(q, broker.Arrival{Message: copyFor(sub, r.Message, now)})
				c.session.copies.count++
				c.session.copies.bytes += r.Size()
			}
		}
		t.Commit(nil, func(err error) { done <- err })
		return func() error {
			if err := <-done; err != nil {
				return err
			}
			if err := cmp.Or(c.aborted(), c.roomForCopies()); err != nil || c.session.copies.bytes <= fewCopyBytes {
				return err
			}
			return c.awaitRoom()
		}
	})
}

// copyFor returns a retained message as one subscription gets it.
func copyFor(sub *subscription, m *message.Message, now int64) *message.Message {
	h := headOf(m)
	h.stored, h.qos, h.subscription = true, min(h.qos, sub.options.QoS()), sub.id
	envelope := *m
	envelope.Time, envelope.TTL, envelope.Durable = now, m.TTL-(now-m.Time), h.qos > 0
	return h.onto(&envelope)
}

// catchUp takes a retained message that has come from another broker. Whoever has
// subscribed since it was published was too late for it live, and too early to find it.
func (s *Server) catchUp(r *retained.Record) {
	v, now := s.opts.Broker.VHost(r.VHost()), time.Now().UnixMilli()
	if v == nil || !r.Live(now) {
		return
	}
	for _, q := range v.LocalQueues(r.Message) {
		id, ours := strings.CutPrefix(q.Spec().Name, sessionPrefix)
		ses := s.find(name{vhost: v.Name(), id: id})
		if !ours || ses == nil {
			continue
		}
		for _, sub := range ses.conn.Load().askedSince(r) {
			t := s.opts.Broker.NewBatch()
			t.Arrive(q, broker.Arrival{Message: copyFor(&sub, r.Message, now)})
			t.Commit(nil, func(error) {}) // The store logs a failure, and nobody waits.
		}
	}
}

// askedSince returns the subscriptions that missed a record. c may be nil.
func (c *conn) askedSince(r *retained.Record) (late []subscription) {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	published := max(r.Stamp, time.UnixMilli(r.Message.Time).UnixNano()) // A will's stamp is older.
	for _, sub := range c.match(nil, []byte(r.Topic())) {
		if sub.askedAt >= published {
			late = append(late, *sub)
		}
	}
	return late
}
