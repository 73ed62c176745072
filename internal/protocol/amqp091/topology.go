package amqp091

import (
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// withoutLineEnds treats a name as RabbitMQ does.
var withoutLineEnds = strings.NewReplacer("\n", "", "\r", "").Replace

func binding(source string, kind broker.TargetKind, target, key string, args message.Table) broker.Binding {
	return broker.Binding{
		Source: withoutLineEnds(source), Target: broker.Target{Kind: kind, Name: withoutLineEnds(target)}, Key: key, Args: args,
	}
}

func (ch *channel) exchangeMethod(method wire.Method) (wire.Method, error) {
	client := ch.conn.client
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		reply, name := unless(m.NoWait, &wire.ExchangeDeclareOk{}), withoutLineEnds(m.Exchange)
		if m.Passive {
			return reply, probed(client.CheckExchange(name))
		}
		return reply, client.DeclareExchange(broker.ExchangeSpec{
			Name: name, Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Args: m.Arguments,
		})
	case *wire.ExchangeDelete:
		return unless(m.NoWait, &wire.ExchangeDeleteOk{}), client.DeleteExchange(withoutLineEnds(m.Exchange), m.IfUnused)
	case *wire.ExchangeBind:
		return unless(m.NoWait, &wire.ExchangeBindOk{}), client.Bind(binding(m.Source, broker.ToExchange, m.Destination, m.RoutingKey, m.Arguments))
	case *wire.ExchangeUnbind:
		return unless(m.NoWait, &wire.ExchangeUnbindOk{}), client.Unbind(binding(m.Source, broker.ToExchange, m.Destination, m.RoutingKey, m.Arguments))
	}
	return nil, unexpected(method)
}

func (ch *channel) queueMethod(method wire.Method) (wire.Method, error) {
	client := ch.conn.client
	switch m := method.(type) {
	case *wire.QueueDeclare:
		info, err := ch.declareQueue(m)
		if err != nil {
			return nil, err
		}
		ch.lastQueue = info.Name
		return unless(m.NoWait, &wire.QueueDeclareOk{Queue: info.Name, MessageCount: uint32(info.Ready), ConsumerCount: uint32(info.Consumers)}), nil
	case *wire.QueueBind:
		return unless(m.NoWait, &wire.QueueBindOk{}), ch.bindQueue(client.Bind, m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	case *wire.QueueUnbind:
		return &wire.QueueUnbindOk{}, ch.bindQueue(client.Unbind, m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	case *wire.QueuePurge:
		name, err := ch.queueName(m.Queue)
		if err != nil {
			return nil, err
		}
		n, err := client.PurgeQueue(name)
		return unless(m.NoWait, &wire.QueuePurgeOk{MessageCount: uint32(n)}), err
	case *wire.QueueDelete:
		name, err := ch.queueName(m.Queue)
		if err != nil {
			return nil, err
		}
		n, err := client.DeleteQueue(name, m.IfUnused, m.IfEmpty)
		return unless(m.NoWait, &wire.QueueDeleteOk{MessageCount: uint32(n)}), err
	}
	return nil, unexpected(method)
}

func (ch *channel) queueName(name string) (string, error) {
	switch {
	case name != "":
		return withoutLineEnds(name), nil
	case ch.lastQueue == "":
		return "", fail(wire.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

func (ch *channel) declareQueue(m *wire.QueueDeclare) (broker.QueueInfo, error) {
	client, name := ch.conn.client, withoutLineEnds(m.Queue)
	switch {
	// A server may ask whether the client that it is about to answer is still there.
	case name == replyTo, strings.HasPrefix(name, replyTo+".") && client.QueueExists(name):
		return broker.QueueInfo{Name: name, Consumers: 1}, nil
	case m.Passive, strings.HasPrefix(name, replyTo+"."):
		name, err := ch.queueName(name)
		if err != nil {
			return broker.QueueInfo{}, err
		}
		info, err := client.CheckQueue(name)
		return info, probed(err)
	}
	return client.DeclareQueue(broker.QueueSpec{
		Name: name, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Args: m.Arguments,
	})
}

func (ch *channel) bindQueue(act func(broker.Binding) error, exchange, queue, key string, args message.Table) error {
	name, err := ch.queueName(queue)
	if err != nil {
		return err
	}
	if strings.HasPrefix(name, replyTo) {
		return fail(wire.AccessRefused, "cannot bind or unbind to a volatile (direct reply-to) queue")
	}
	if queue == "" && key == "" {
		key = name
	}
	return act(binding(exchange, broker.ToQueue, name, key, args))
}
