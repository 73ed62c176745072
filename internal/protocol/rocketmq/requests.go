package rocketmq

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
	"github.com/weftmq/weft/internal/store"
)

// A handler answers its request, now or later, or returns why that is refused.
var (
	// lookups need no user. RocketMQ's name server has none, so some clients do not sign them.
	lookups = map[wire.Code]func(*conn, *wire.Command) error{wire.Route: (*conn).route, wire.ClusterInfo: (*conn).clusterInfo}

	handlers = map[wire.Code]func(*session, *wire.Command) error{
		wire.Send: (*session).send, wire.SendShort: (*session).send, wire.SendBatch: (*session).send,
		wire.SendReply: (*session).sendReply, wire.SendReplyShort: (*session).sendReply, wire.EndTransaction: (*session).endTransaction,

		wire.Heartbeat: (*session).heartbeat, wire.Unregister: (*session).unregister, wire.ListConsumers: (*session).listConsumers,
		wire.CheckFilter: (*session).checkFilter, wire.Lock: (*session).lock, wire.Unlock: (*session).unlock,
		wire.Pull: (*session).pull, wire.SendBack: (*session).sendBack, wire.ViewMessage: (*session).viewMessage,

		wire.QueryOffset: (*session).queryOffset, wire.UpdateOffset: (*session).updateOffset, wire.SearchOffset: (*session).findOffset,
		wire.MaxOffset: (*session).findOffset, wire.MinOffset: (*session).findOffset, wire.EarliestTime: (*session).earliestTime,

		wire.UpdateTopic: (*session).updateTopic, wire.DeleteTopic: (*session).deleteTopic, wire.DeleteTopicName: (*session).deleteTopic,
		wire.ListTopics: (*session).listTopics, wire.TopicStats: (*session).topicStats,
		wire.ListGroups: (*session).listGroups, wire.DeleteGroup: (*session).deleteGroup, wire.ConsumeStats: (*session).consumeStats,
	}
)

func (c *conn) serve(r *wire.Command) {
	var err error
	if handle := handlers[r.Code]; handle != nil {
		if err = c.login(r); err == nil {
			err = handle(c.current, r)
		}
	} else if handle := lookups[r.Code]; handle != nil {
		err = handle(c, r)
	} else {
		err = refuse(wire.NotSupported, "request type %d not supported", r.Code)
	}
	if err != nil {
		c.finish(receiptOf(r), err)
	}
}

// receipt is what answering a request needs of it.
type receipt struct {
	wire.Header
	// deaf is set if the client would take a refusal for an answer, and so must get none.
	deaf bool
}

// The Go client lets go of a message that it has sent back at any answer. With none, it tries the message again.
// Java's takes any refusal to tell an offset for there being none, and skips the group's backlog.
func receiptOf(r *wire.Command) receipt {
	return receipt{r.Header, r.Code == wire.SendBack && string(r.Language) == "GO" || r.Code == wire.QueryOffset && string(r.Language) == "JAVA"}
}

// finish answers with nothing but an outcome. Any goroutine may call it, and must then flush.
func (c *conn) finish(to receipt, err error) {
	switch {
	case errors.Is(err, store.ErrClosed): // Nobody knows whether it was stored.
		c.Abort(err)
	case err == nil:
		c.respond(to.Header, wire.Success, "", nil, nil)
	case to.deaf || to.Flag&wire.OneWay != 0:
		c.warn("RocketMQ request refused without an answer", "code", int(to.Code), "reason", err)
	default:
		c.respond(to.Header, codeOf(err), strings.ToValidUTF8(err.Error(), "?"), nil, nil)
	}
}

// succeed answers with a body that is JSON, or with none for nil.
func (c *conn) succeed(r *wire.Command, table any) (err error) {
	var body []byte
	if table != nil {
		body, err = json.Marshal(table)
	}
	if err == nil {
		c.respond(r.Header, wire.Success, "", body, nil)
	}
	return err
}

func (c *conn) succeedWith(r *wire.Command, field string, value int64) {
	c.respond(r.Header, wire.Success, "", nil, func(w *wire.Writer) { w.Int(field, value) })
}

// refusalError is an error with its own response code.
type refusalError struct {
	code   wire.Code
	reason string
}

func (r refusalError) Error() string { return r.reason }

func refuse(code wire.Code, format string, args ...any) error {
	return refusalError{code, fmt.Sprintf(format, args...)}
}

func codeOf(err error) wire.Code {
	if r, ok := errors.AsType[refusalError](err); ok {
		return r.code
	} else if e, ok := errors.AsType[*broker.Error](err); ok && (e.Fault == broker.AccessRefused || e.Fault == broker.NotAllowed) {
		return wire.NoPermission
	}
	switch {
	case errors.Is(err, stream.ErrGone):
		return wire.NoTopic
	case errors.Is(err, store.ErrFull):
		return wire.Unavailable
	}
	return wire.Failed
}
