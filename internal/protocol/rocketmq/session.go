package rocketmq

import (
	"errors"
	"slices"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/broker/stream"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/adapter"
	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

// session is a connection for as long as its requests are one user's. Any goroutine may ask for its rights.
type session struct {
	*conn
	user       *auth.User
	generation uint64 // Of the users, when an anonymous one was last admitted.
	client     *broker.Client
	binary     bool // It is sent binary headers.

	standing // Under the lock of clients.
}

// login finds whose request this is. Each carries its own signature, or is anonymous.
func (c *conn) login(r *wire.Command) (err error) {
	users, s := c.server.opts.Users, c.current
	generation := users.Generation()
	name, signed := r.Field(wire.AccessKey)
	var user *auth.User
	var mechanism string
	switch {
	case signed:
		signature, content := r.Signed()
		if user, err = users.LoginSigned(string(name), signature, content, c.Socket.RemoteAddr()); err != nil {
			c.warn("login refused", "user", adapter.Shortened(string(name)), "mechanism", "RocketMQ ACL", "reason", err)
			return refuse(wire.NoPermission, "the access key or its signature is refused; for details see the broker's log")
		}
		mechanism, generation = "HMAC-SHA1", 0
	case s != nil && s.generation == generation:
		return nil
	default:
		if user, err = users.Login("", "", c.Socket.RemoteAddr()); err != nil {
			c.warn("login refused", "mechanism", "RocketMQ without ACL", "reason", "the request has no access key, and may not be anonymous")
			return refuse(wire.NoPermission, "the request has no access key, and may not be anonymous")
		}
	}
	if s == nil || s.user.Name() != user.Name() || s.user.Anonymous() != user.Anonymous() {
		if err := c.enter(user, mechanism, r); err != nil {
			return err
		}
	}
	c.current.generation = generation
	return nil
}

func (c *conn) enter(user *auth.User, mechanism string, r *wire.Command) error {
	client, err := c.server.opts.Broker.Connect(c.server.opts.VHost, user)
	if err != nil {
		return err
	}
	err = c.Describe(client, broker.ConnectionInfo{
		Protocol: "RocketMQ", Mechanism: mechanism, Properties: message.Table{"platform": adapter.Shortened(string(r.Language))},
		End: func(reason string) { c.Abort(errors.New(reason)) },
	})
	if err != nil {
		client.Close()
		return err
	}
	c.flush()
	c.leave()
	c.current = &session{conn: c, user: user, client: client, binary: r.Binary}
	return nil
}

func (c *conn) leave() {
	if s := c.current; s != nil {
		c.server.clients.remove(s)
		s.client.Close()
	}
}

// tell sends the client a request that needs no answer. Any goroutine may call it.
func (s *session) tell(code wire.Code, body []byte, fields func(*wire.Writer)) {
	s.write(wire.Header{Binary: s.binary, Code: code, Opaque: s.asked.Add(1), Flag: wire.OneWay}, "", body, fields)
	s.Out.Flush()
}

func (s *session) space() *stream.Space { return s.client.VHost().Space() }

func (s *session) may(op auth.Op, topic string) error { return s.client.MayUseStream(op, topic) }

// maySee asks for any right.
func (s *session) maySee(topic string) error {
	if s.may(auth.Write, topic) == nil || s.may(auth.Configure, topic) == nil {
		return nil
	}
	return s.may(auth.Read, topic)
}

// mayUseGroup asks for the right to read every topic of a group, since that has no rights of its own.
// A member was asked at its last heartbeat.
func (s *session) mayUseGroup(group string) error {
	if s.server.clients.isMember(s, group) {
		return nil
	}
	return s.mayJoin(group, nil)
}

func (s *session) mayJoin(group string, subscribed []string) error {
	if err := checkGroupName(group); err != nil {
		return err
	}
	for _, topic := range subscribed {
		if err := s.mayRead(group, topic); err != nil {
			return err
		}
	}
	topics := append(s.space().StreamsOf(groupID(group)), s.server.clients.topicsOf(group)...)
	if slices.ContainsFunc(topics, func(topic string) bool { return s.mayRead(group, topic) != nil }) {
		return refuse(wire.NoPermission, "group %s reads a topic that user '%s' may not", group, s.user.Name())
	}
	return nil
}

// mayRead lets a group into its own retry topic, where mayReadRetry decides for each message.
func (s *session) mayRead(group, topic string) error {
	if isRetryTopicOf(group, topic) {
		return nil
	}
	return s.may(auth.Read, topic)
}

// mayReadRetry asks for the right to read a retry topic, or else the topic that one of its messages came from.
func (s *session) mayReadRetry(retryTopic string, e *stream.Entry) error {
	err := s.may(auth.Read, retryTopic)
	if origin, known := e.Headers.Last(retryTopicProperty); err != nil && known {
		return s.may(auth.Read, string(origin))
	}
	return err
}
