package rocketmq

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// MaxBatchMessages keeps the list of a batch's ids within what a response's header can hold.
const MaxBatchMessages = 100_000

// sending is the header of a send. It is valid as long as the request.
type sending struct {
	receipt
	wire.Sent
	group, topic        string
	queue, wantedQueues int64
	sysFlag, bornAt     int64
	retries, maxRetries int64
	batch               bool
}

func readSending(r *wire.Command) (sending, error) {
	short := r.Code != wire.Send && r.Code != wire.SendReply
	name := func(long, letter string) string {
		if short {
			return letter
		}
		return long
	}
	h := sending{
		receipt: receiptOf(r), Sent: wire.Sent{Flag: int32(r.IntOr(name("flag", "h"), 0)), Body: r.Body},
		group: r.TextOr(name("producerGroup", "a"), ""), topic: r.Text(name("topic", "b")),
		queue: r.Int(name("queueId", "e")), wantedQueues: r.IntOr(name("defaultTopicQueueNums", "d"), 1),
		sysFlag: r.IntOr(name("sysFlag", "f"), 0), bornAt: r.IntOr(name("bornTimestamp", "g"), 0),
		retries: r.IntOr(name("reconsumeTimes", "j"), 0), maxRetries: r.IntOr(name("maxReconsumeTimes", "l"), defaultMaxRetries),
	}
	h.Properties, _ = r.Field(name("properties", "i"))
	batch, _ := r.Field(name("batch", "m"))
	h.batch = isTrue(batch) || r.Code == wire.SendBatch
	return h, r.Err()
}

func (s *session) send(r *wire.Command) error {
	h, err := readSending(r)
	if err != nil {
		return err
	}
	group, isRetry := strings.CutPrefix(h.topic, retryPrefix)
	if err := s.may(auth.Write, h.topic); err != nil && (!isRetry || !s.givesBack(group, &h)) { // Java's consumers send there too.
		return err
	} else if err := s.awaitRoom(r); err != nil {
		return err
	}
	var p *stream.Partition
	if isRetry {
		p, err = s.retryQueue(group, &h)
	} else {
		p, err = s.destination(&h)
	}
	if err != nil {
		return err
	}
	rules := p.Stream().Rules()
	if h.Body, err = expand(h.Body, h.sysFlag, min(rules.MaxBytes, s.server.opts.MaxMessageBytes)); err != nil {
		return err
	}
	born := s.peer.AppendTo(append(decimal(h.bornAt), '@'))
	if h.batch {
		return s.sendBatch(&h, p, born, rules.NeedsKeys)
	}
	a, err := arrive(h.Sent, born, h.retries, &s.gather().headers)
	switch {
	case err != nil:
		return err
	case a.Key == nil && rules.NeedsKeys:
		return errNoKeys
	case a.replyTo != nil:
		s.server.clients.presume(s, string(a.replyTo))
	}
	if isRetry && !isRetryTopicOf(group, p.Stream().Name()) { // Its retries are used up.
		a.level = 0
	}
	return s.sendOne(&h, p, &a, a.half && !isRetry)
}

var errNoKeys = refuse(wire.IllegalMessage, "a message has no keys, which a compacted topic needs")

// awaitRoom refuses during an alarm, since waiting would also hold up the consumers that share
// the connection. Only a producer that would not hear of a refusal, and has none, is made to wait.
func (s *session) awaitRoom(r *wire.Command) error {
	for block := s.client.Blocked(); block != nil; block = s.client.Blocked() {
		if r.Flag&wire.OneWay == 0 || s.server.clients.consumes(s) {
			return refuse(wire.Unavailable, "nothing was stored, as the broker is %s", block.Reason)
		} else if err := s.catchUp(); err != nil {
			return err
		}
		select {
		case <-block.Lifted:
		case <-s.Ctx.Done():
			return s.Ctx.Err()
		}
	}
	return nil
}

// destination returns the queue of a send, and creates its topic if need be.
func (s *session) destination(h *sending) (*stream.Partition, error) {
	topic, err := s.topic(h.topic, nil)
	if o := &s.server.opts; err != nil && !o.NoAutoCreate {
		topic, err = s.server.create(s.client, h.topic, cmp.Or(o.Queues, int(min(max(h.wantedQueues, h.queue+1, 1), templateQueues))))
	}
	if err != nil {
		return nil, err
	} else if h.queue < 0 {
		h.queue = rand.Int64N(int64(len(topic.Partitions())))
	}
	return queueOf(topic, h.queue)
}

func (s *session) sendOne(h *sending, p *stream.Partition, a *arrival, half bool) error {
	g, to, delay := s.gather(), h.receipt, s.server.delay(a.level)
	if half {
		return s.prepare(h, p, a)
	} else if delay > 0 {
		if err := g.place(p, a.Record, delay); err != nil {
			return err
		}
		g.then(func(err error) { s.sent(to, p, newHeldID(), 0, 1, err) })
		return nil
	}
	number, err := s.server.places.number(p)
	if err != nil {
		return err
	}
	into := g.runFor(p, len(h.Body)+len(h.Properties))
	a.Timestamp = time.Now().UnixMilli()
	into.Add(a.Record)
	s.answerWithPlace(to, into, number, 1)
	return nil
}

// sendBatch stores all of a batch or none.
func (s *session) sendBatch(h *sending, p *stream.Partition, born []byte, needsKeys bool) error {
	number, err := s.server.places.number(p)
	if err != nil {
		return err
	}
	g, now := s.gather(), time.Now().UnixMilli()
	into := g.runFor(p, len(h.Body))
	grown := into.Builder // A copy, so that a refusal leaves nothing behind.
	for rest := h.Body; len(rest) > 0; {
		var m wire.Sent
		if m, rest, err = wire.CutSent(rest); err != nil {
			return refuse(wire.IllegalMessage, "%v", err)
		}
		a, err := arrive(m, born, 0, &g.headers)
		switch {
		case err != nil:
			return err
		case a.level > 0 || a.half:
			return refuse(wire.IllegalMessage, "a batch cannot hold a delayed or transactional message")
		case a.Key == nil && needsKeys:
			return errNoKeys
		case grown.Count()-into.Count() == MaxBatchMessages:
			return refuse(wire.IllegalMessage, "a batch has at most %d messages", MaxBatchMessages)
		}
		a.Timestamp = now
		grown.Add(a.Record)
	}
	count := grown.Count() - into.Count()
	if count == 0 {
		return refuse(wire.IllegalMessage, "the batch is empty")
	}
	into.Builder = grown
	s.answerWithPlace(h.receipt, into, number, count)
	return nil
}

// answerWithPlace answers for the last messages of a run, once they have their offsets.
func (c *conn) answerWithPlace(to receipt, in *run, number uint32, count int) {
	index := int64(in.Count() - count)
	c.gather().then(func(err error) {
		offset := in.first + index
		c.sent(to, in.partition, physicalOffset(number, offset), offset, count, err)
	})
}

// sent answers a send.
func (c *conn) sent(to receipt, p *stream.Partition, physical, offset int64, count int, err error) {
	if err = fate(p, err); err != nil {
		c.finish(to, err)
	} else {
		c.confirm(to, int64(p.Index()), physical, offset, count)
	}
}

func (c *conn) confirm(to receipt, queue, physical, offset int64, count int) {
	c.respond(to.Header, wire.Success, "", nil, func(w *wire.Writer) {
		w.IDs("msgId", c.local, physical, count)
		w.Int("queueId", queue)
		w.Int("queueOffset", offset)
		w.Text("MSG_REGION", "DefaultRegion") // Go's client traces a message only if it gets these two.
		w.Text("TRACE_ON", "true")
	})
}
