package rocketmq

import (
	"cmp"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// sendReply passes an answer to the producer that waits for it, and stores nothing.
func (s *session) sendReply(r *wire.Command) error {
	h, err := readSending(r)
	if err = cmp.Or(err, s.may(auth.Write, s.server.opts.ClusterName+replySuffix)); err != nil {
		return err
	}
	a, err := arrive(h.Sent, nil, 0, &s.gather().headers)
	if err != nil {
		return err
	}
	asker := s.server.clients.named(string(a.replyTo))
	if asker == nil {
		return refuse(wire.Failed, "the reply is for the client %.255q, which is not connected", a.replyTo)
	} else if asker.Out.Full() {
		return refuse(wire.Busy, "the reply is for the client %.255q, which is not reading", a.replyTo)
	}
	asker.tell(wire.PushReply, h.Body, func(w *wire.Writer) {
		w.Text("producerGroup", h.group)
		w.Text("topic", h.topic)
		w.Text("defaultTopic", templateTopic)
		w.Int("defaultTopicQueueNums", h.wantedQueues)
		w.Int("queueId", h.queue)
		w.Int("sysFlag", h.sysFlag)
		w.Int("bornTimestamp", h.bornAt)
		w.Int("flag", int64(h.Sent.Flag))
		w.Text("properties", string(h.Properties))
		w.Text("bornHost", s.peer.String())
		w.Text("storeHost", asker.local.String())
		w.Int("storeTimestamp", time.Now().UnixMilli())
	})
	s.confirm(h.receipt, h.queue, newHeldID(), 0, 1)
	return nil
}
