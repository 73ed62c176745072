package amqp091

import (
	"crypto/rand"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// replyTo is the name that stands for a channel's own reply queue.
const replyTo = "amq.rabbitmq.reply-to"

func (ch *channel) basicMethod(method wire.Method) (wire.Method, error) {
	switch m := method.(type) {
	case *wire.BasicQos:
		if m.PrefetchSize != 0 {
			return nil, fail(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
		}
		ch.session.SetPrefetch(int(m.PrefetchCount), m.Global)
		return &wire.BasicQosOk{}, nil
	case *wire.BasicConsume:
		return nil, ch.consume(m)
	case *wire.BasicCancel:
		if ch.session.Cancel(m.ConsumerTag); m.ConsumerTag == ch.replyTag {
			ch.replyQueue, ch.replyTag = "", ""
		}
		return unless(m.NoWait, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag}), nil
	case *wire.BasicCancelOk: // Some clients answer our cancel, which asks for no answer.
		return nil, nil
	case *wire.BasicGet:
		return ch.get(m)
	case *wire.BasicRecover:
		return &wire.BasicRecoverOk{}, ch.recover(m.Requeue)
	case *wire.BasicRecoverAsync:
		return nil, ch.recover(m.Requeue)
	}
	return nil, unexpected(method)
}

func (ch *channel) recover(requeue bool) error {
	if !requeue {
		return fail(wire.NotImplemented, "requeue=false")
	}
	ch.session.Recover()
	return nil
}

func (ch *channel) consume(m *wire.BasicConsume) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	tag := m.ConsumerTag
	if tag == "" {
		tag = "amq.ctag-" + rand.Text()
	}
	sub := broker.Subscription{Tag: tag, NoAck: m.NoAck, Exclusive: m.Exclusive}
	if m.Arguments[PlacesArgument] == true {
		sub.Data = new(placeTeller)
	}
	if value, given := m.Arguments["x-priority"]; given {
		priority, ok := message.Integer(value)
		if !ok {
			return fail(wire.PreconditionFailed, "invalid arg 'x-priority' for queue '%s': expected integer", name)
		}
		sub.Priority = int(priority)
	}
	if sub.From, err = streamStart(name, m.Arguments); err != nil {
		return err
	}
	if name == replyTo {
		if name, err = ch.openReplyQueue(tag, m.NoAck); err != nil {
			return err
		}
	}
	sub.Queue, sub.Accepted = name, func() {
		if !m.NoWait {
			ch.conn.send(ch.id, &wire.BasicConsumeOk{ConsumerTag: tag})
		}
	}
	_, err = ch.session.Subscribe(sub)
	return err
}

// streamStart returns nil if the arguments say nothing of streams.
func streamStart(queue string, args message.Table) (*broker.StreamStart, error) {
	from := &broker.StreamStart{Offset: args["x-stream-offset"], MatchUnfiltered: args["x-stream-match-unfiltered"] == true}
	values, isList := args["x-stream-filter"].([]any)
	if value := args["x-stream-filter"]; value != nil && !isList {
		values = []any{value}
	}
	for _, value := range values {
		text, isText := value.(string)
		if !isText {
			return nil, fail(wire.PreconditionFailed, "invalid arg 'x-stream-filter' for queue '%s': expected strings", queue)
		}
		from.Filter = append(from.Filter, text)
	}
	if from.Offset == nil && from.Filter == nil {
		return nil, nil
	}
	return from, nil
}

func (ch *channel) openReplyQueue(tag string, noAck bool) (name string, err error) {
	switch {
	case !noAck:
		return "", fail(wire.PreconditionFailed, "reply consumer cannot acknowledge")
	case ch.replyQueue != "":
		return "", fail(wire.PreconditionFailed, "reply consumer already set")
	}
	if name, err = ch.conn.client.DeclareReplyQueue(replyTo + "."); err == nil {
		ch.replyQueue, ch.replyTag = name, tag
	}
	return name, err
}

func (ch *channel) get(m *wire.BasicGet) (wire.Method, error) {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return nil, err
	}
	found, err := ch.session.Get(name, m.NoAck, func(d broker.Delivery, left int) {
		ch.sendContent(&wire.BasicGetOk{
			DeliveryTag: d.Tag, Redelivered: d.Redelivered, Exchange: d.Message.Exchange, RoutingKey: d.Message.Key, MessageCount: uint32(left),
		}, d)
	})
	return unless(found, &wire.BasicGetEmpty{}), err
}
