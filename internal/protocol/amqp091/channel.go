package amqp091

import (
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/amqp091/wire"
)

// channel is one channel of a connection.
type channel struct {
	conn *conn
	id   uint16
	// session is nil once we have sent channel.close, until the client answers.
	session *broker.Session

	incoming  incoming
	lastQueue string // What an empty queue name stands for.

	replyQueue, replyTag string // Of the direct reply-to consumer.
}

func (ch *channel) serveFrame(f wire.Frame) error {
	switch {
	case ch.session == nil:
		return ch.serveWhileClosing(f)
	case f.Type == wire.FrameHeader && ch.incoming.expects == wire.FrameHeader:
		return ch.contentHeader(f.Payload)
	case f.Type == wire.FrameBody && ch.incoming.expects == wire.FrameBody:
		return ch.contentBody(f.Payload)
	case f.Type != wire.FrameMethod || ch.incoming.expects != 0:
		return fail(wire.UnexpectedFrame, "expected %s, got %s instead", frameNames[ch.incoming.expects], frameNames[f.Type])
	}
	if err := ch.conn.awaitReading(); err != nil {
		return err
	}
	switch wire.PeekMethod(f.Payload) {
	case wire.IDBasicPublish:
		return ch.publish(f.Payload)
	case wire.IDBasicAck:
		ack, err := wire.ParseAck(f.Payload)
		if err != nil {
			return err
		}
		return ch.session.Ack(ack.DeliveryTag, ack.Multiple)
	}
	method, err := wire.DecodeMethod(f.Payload)
	if err != nil {
		return err
	}
	switch m := method.(type) {
	case *wire.BasicNack:
		return ch.session.Reject(m.DeliveryTag, m.Multiple, m.Requeue)
	case *wire.BasicReject:
		return ch.session.Reject(m.DeliveryTag, false, m.Requeue)
	}
	return ch.request(method)
}

var frameNames = map[wire.FrameType]string{
	0: "method frame", wire.FrameMethod: "method frame", wire.FrameHeader: "content header",
	wire.FrameBody: "content body", wire.FrameHeartbeat: "heartbeat frame",
}

// request serves a method that is not on the hot path, once the connection's
// earlier publishes are in their queues.
func (ch *channel) request(method wire.Method) (err error) {
	c := ch.conn
	c.client.Drain()
	var reply wire.Method
	switch method.ID().Class() {
	case wire.ClassChannel:
		reply, err = ch.channelMethod(method)
	case wire.ClassExchange:
		reply, err = ch.exchangeMethod(method)
	case wire.ClassQueue:
		reply, err = ch.queueMethod(method)
	case wire.ClassBasic:
		reply, err = ch.basicMethod(method)
	default:
		reply, err = ch.modeMethod(method)
	}
	if c.now = 0; err == nil && reply != nil {
		c.send(ch.id, reply)
	}
	return err
}

// unless returns the reply to a method, or nil if the client does not wait for one.
func unless(noWait bool, reply wire.Method) wire.Method {
	if noWait {
		return nil
	}
	return reply
}

func unexpected(method wire.Method) error {
	return fail(wire.CommandInvalid, "unexpected method %s", method.ID())
}

func (ch *channel) channelMethod(method wire.Method) (wire.Method, error) {
	switch m := method.(type) {
	case *wire.ChannelOpen:
		return nil, fail(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelFlow:
		if !m.Active {
			return nil, fail(wire.NotImplemented, "active=false")
		}
		return &wire.ChannelFlowOk{Active: true}, nil
	case *wire.ChannelClose:
		ch.release()
		ch.forget()
		return &wire.ChannelCloseOk{}, nil
	}
	return nil, unexpected(method)
}

func (ch *channel) modeMethod(method wire.Method) (wire.Method, error) {
	switch m := method.(type) {
	case *wire.ConfirmSelect:
		return unless(m.NoWait, &wire.ConfirmSelectOk{}), ch.session.SelectConfirms()
	case *wire.TxSelect:
		return &wire.TxSelectOk{}, ch.session.SelectTransactions()
	case *wire.TxCommit:
		return &wire.TxCommitOk{}, ch.session.Commit()
	case *wire.TxRollback:
		return &wire.TxRollbackOk{}, ch.session.Rollback()
	case *wire.AccessRequest: // Older clients send it, and the ticket means nothing.
		return &wire.AccessRequestOk{Ticket: 1}, nil
	}
	return nil, unexpected(method)
}

func (ch *channel) serveWhileClosing(f wire.Frame) error {
	if f.Type != wire.FrameMethod {
		return nil
	}
	switch wire.PeekMethod(f.Payload) {
	case wire.IDChannelClose: // It crossed ours, which the client still answers.
		ch.conn.send(ch.id, &wire.ChannelCloseOk{})
		return ch.conn.awaitReading()
	case wire.IDChannelCloseOk:
		ch.forget()
	}
	return nil
}

func (ch *channel) closeFor(reported *fault) {
	if reported.routine {
		ch.conn.server.opts.Logger.Debug("channel closed", "channel", ch.id, "reason", reported.Error(), "client", ch.conn.Socket.RemoteAddr().String())
	} else {
		ch.conn.Warn("channel closed", "channel", ch.id, "reason", reported.Error())
	}
	ch.release()
	ch.conn.send(ch.id, &wire.ChannelClose{ReplyCode: reported.code, ReplyText: reported.Error(), Cause: reported.cause})
}

func (ch *channel) release() {
	ch.dropIncoming()
	ch.session.Close()
	ch.session = nil
}

func (ch *channel) forget() {
	delete(ch.conn.channels, ch.id)
	ch.conn.recent = nil
}
