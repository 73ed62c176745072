package xmpp

import (
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

// A subscription to a node is a binding, and nothing else records it. An account's binds its
// inbox. A resource's binds a queue that ends with the session.

// MaxSubscriptions bounds those of an account, and those of a resource.
const MaxSubscriptions = 10_000

func binding(queue, node string) broker.Binding {
	node = destination.WithLastLevel(node, ">", "#")
	return broker.Binding{Source: message.TopicExchange, Key: node, Target: broker.Target{Kind: broker.ToQueue, Name: queue}}
}

// queueOf returns a subscriber's queue, or "", and a client that may change its bindings.
// That keeps no state in the client, so any goroutine may do it.
func (c *conn) queueOf(subscriber wire.JID) (string, *broker.Client) {
	if subscriber.Resource == "" {
		return inboxOf(subscriber), c.session.client
	}
	c.server.mu.RLock()
	defer c.server.mu.RUnlock()
	if s := c.server.connected(subscriber); s != nil {
		return s.events, s.client
	}
	return "", c.session.client
}

func (c *conn) subscriptions(subscriber wire.JID) (nodes []string) {
	queue, owner := c.queueOf(subscriber)
	state, _ := owner.Lookup(queue)
	for _, b := range state.Bindings {
		b.Key = destination.WithLastLevel(b.Key, "#", ">")
		if b.Source == message.TopicExchange {
			nodes = append(nodes, b.Key)
		}
	}
	return nodes
}

func (c *conn) isSubscribed(subscriber wire.JID, node string) (subscribed bool, count int) {
	queue, _ := c.queueOf(subscriber)
	return c.client.VHost().HasBinding(binding(queue, node))
}

func subscriptionOf(node string, jid wire.JID) *wire.Element {
	return wire.New(pubsubSpace, "subscription", "node", node, "jid", jid.String(), "subscription", "subscribed")
}

func (c *conn) subscribe(iq, e *wire.Element) error {
	s, node := c.session, e.Get("node")
	jid, _ := wire.ParseJID(e.Get("jid"))
	if jid != c.account && jid != s.jid {
		return refuse(badRequest, "a subscription is for %s or %s", c.account, s.jid).because("invalid-jid")
	} else if err := checkNode(node, true); err != nil {
		return err
	} else if err := c.client.May(auth.Read, topic(node)); err != nil {
		return refusalOf(err)
	}
	subscribed, count := c.isSubscribed(jid, node)
	var err error
	switch {
	case subscribed:
	case count >= MaxSubscriptions:
		return refuse(policyViolation, "%s has the limit of %d subscriptions", jid, MaxSubscriptions).because("too-many-subscriptions")
	case jid == s.jid:
		err = s.follow(node)
	default:
		if err = s.client.EnsureQueue(inboxOf(jid)); err == nil {
			err = s.client.Bind(binding(inboxOf(jid), node))
		}
	}
	if err == nil {
		c.respond(pubsubResult(iq, subscriptionOf(node, jid)))
	}
	return refusalOf(err)
}

// follow binds the session's own queue, which it makes the first time.
func (s *session) follow(node string) error {
	queue, err := s.client.DeclareSubscription(broker.QueueSpec{Name: s.events, Exclusive: true}, []broker.Binding{binding("", node)})
	if err != nil || s.events != "" {
		return err
	}
	s.server.mu.Lock()
	s.events, s.server.followers[queue] = queue, s
	s.server.mu.Unlock()
	_, err = s.consumer.Subscribe(broker.Subscription{Queue: queue, Tag: queue, NoAck: true})
	return err
}

func (c *conn) unsubscribe(e *wire.Element) error {
	node := e.Get("node")
	jid, err := wire.ParseJID(e.Get("jid"))
	switch {
	case err != nil:
		return refuse(badRequest, "the request names no subscriber").because("invalid-jid")
	case jid.Bare() != c.account:
		return refuse(forbidden, "that subscription is another user's")
	case node == "":
		return checkNode(node, true)
	}
	if subscribed, _ := c.isSubscribed(jid, node); !subscribed {
		return refuse(unexpectedRequest, "%s is not subscribed to %.80q", jid, node).because("not-subscribed")
	}
	queue, owner := c.queueOf(jid)
	return refusalOf(owner.Unbind(binding(queue, node)))
}

func (c *conn) listSubscriptions(only string) *wire.Element {
	list := wire.New(pubsubSpace, "subscriptions", "node", only)
	subscribers := []wire.JID{c.account}
	c.server.mu.RLock()
	for _, s := range c.server.online[c.account].sessions {
		if s.events != "" {
			subscribers = append(subscribers, s.jid)
		}
	}
	c.server.mu.RUnlock()
	for _, jid := range subscribers {
		for _, node := range slices.Sorted(slices.Values(c.subscriptions(jid))) {
			if only == "" || node == only {
				list.Add(subscriptionOf(node, jid))
			}
		}
	}
	return list
}

// subscriber is an account or a resource, with its queue and a client that may change that.
type subscriber struct {
	jid   wire.JID
	queue string
	owner *broker.Client
}

// subscribers returns those who are subscribed to exactly this node, on this broker.
func (c *conn) subscribers(node string) (found []subscriber) {
	s, v := c.server, c.client.VHost()
	for _, q := range v.LocalQueues(&message.Message{Format: message.XMPP, Exchange: message.TopicExchange, Key: node}) {
		queue := q.Spec().Name
		if exact, _ := v.HasBinding(binding(queue, node)); !exact {
			continue
		}
		s.mu.RLock()
		resource := s.followers[queue]
		s.mu.RUnlock()
		name, isInbox := strings.CutPrefix(queue, inboxPrefix)
		if account := wire.SplitJID(inboxUnescaper.Replace(name)); isInbox && s.isUser(account) {
			found = append(found, subscriber{account, queue, c.session.client})
		} else if resource != nil {
			found = append(found, subscriber{resource.jid, queue, resource.client})
		}
	}
	return found
}

// tell sends news of a node itself to its subscribers.
func (c *conn) tell(node string, news *wire.Element) {
	for _, to := range c.subscribers(node) {
		c.server.offerNews(to.jid, news)
	}
}

// offerNews may reach nobody, like any headline.
func (s *Server) offerNews(to wire.JID, news *wire.Element) {
	x := sent{text: s.event(to, news).Bytes()}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if to.Resource == "" {
		_ = offerAll(foremost(s.available(to)), x)
	} else if one := s.connected(to); one != nil {
		one.offer(x)
	}
}

// dismiss ends the subscriptions to a deleted node that the user could also unbind over AMQP. Anyone who may
// publish can create and delete a node, so the others stay subscribed to the topic, and hear only of a purge.
func (c *conn) dismiss(node string, news *wire.Element) error {
	var ended []subscriber
	for _, to := range c.subscribers(node) {
		if to.jid.Bare() != c.account && !c.administers() && c.client.May(auth.Write, message.Address{Name: to.queue}) != nil {
			c.server.offerNews(to.jid, wire.New(eventSpace, "purge", "node", node))
			continue
		}
		if ended = append(ended, to); to.jid.Resource != "" {
			c.server.offerNews(to.jid, news)
			continue
		}
		m, err := c.newMessage(c.server.event(to.jid, news)) // Through the inbox, as the account may be away.
		if err != nil {
			return err
		}
		m.Key = to.queue
		c.publisher.PublishTogether([]*message.Message{m})
		c.batch.published++
	}
	c.client.Drain()
	for _, to := range ended {
		if err := to.owner.Unbind(binding(to.queue, node)); err != nil {
			return refusalOf(err)
		}
	}
	return nil
}
