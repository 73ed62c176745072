package xmpp

import (
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

const defaultPriority = 4

var scratches = sync.Pool{New: func() any { return new([]byte) }}

// newMessage returns a message stanza or a node's item as the broker's message, with no exchange or key yet.
func (c *conn) newMessage(e *wire.Element) (*message.Message, error) {
	m := message.Message{Format: message.XMPP, Time: time.Now().UnixMilli(), Priority: defaultPriority, Durable: true, Replies: true}
	for _, h := range headersOf(e) {
		if h.Get("name") == ttlHeader {
			seconds, err := strconv.ParseFloat(strings.TrimSpace(h.Text()), 64)
			if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds*1000 > broker.MaxMillis {
				return nil, refuse(badRequest, "the header %s is %.40q, not a number of seconds up to ten years", ttlHeader, h.Text())
			}
			m.TTL, m.Expires = int64(math.Round(seconds*1000)), true
		}
	}
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	raw := binenc.AppendString((*scratch)[:0], c.session.address)
	m.BodyAt, *scratch = uint32(len(raw)), e.Append(raw, wire.ClientSpace)
	whole := m.WithRoom(len(*scratch))
	whole.Raw = append(whole.Raw, *scratch...)
	return whole, nil
}

// send serves a message for a queue or a topic.
func (c *conn) send(e *wire.Element, to wire.JID) error {
	name := to.Resource
	if to.Local != "" && to.Domain == c.server.queueDomain {
		name = wire.WrittenLocal(e.Get("to"))
	} else if to.Local != "" || name == "" {
		return refuse(serviceUnavailable, "write to %s/NAME", to.Domain)
	}
	address := message.ParseAddress(name)
	if to.Domain == c.server.pubsubDomain {
		if err := checkNode(name, false); err != nil {
			return err
		}
		address = topic(name)
	}
	if onlyTellsOfTyping(e) { // A chat window does that unasked.
		return nil
	}
	if data := e.Child(binarySpace, "data"); data != nil {
		if _, err := decodeBinary(data); err != nil {
			return refuse(badRequest, "<data> does not hold Base64: %v", err)
		}
	}
	m, err := c.newMessage(e)
	if err != nil {
		return err
	}
	m.Durable = e.Get("type") != "headline" && !shunsStorage(e)
	if err = c.publish(address, m); err == nil {
		c.expect(e, answer{})
	}
	return err
}

// publish must be followed by expect, unless it fails.
func (c *conn) publish(to message.Address, m *message.Message) error {
	if err := c.awaitRoom(m); err != nil {
		return err
	}
	if !c.replies {
		c.replies = c.session.client.EnsureQueue(inboxOf(c.account)) == nil // The message itself does not need it.
	}
	p, err := c.destinations.Producer(to)
	if err == nil {
		err = p.Send(c.publisher, m)
	}
	return refusalOf(err)
}

// addressOf returns where a client must write to reach a message.Standard's ReplyTo.
func (s *Server) addressOf(replyTo string) string {
	forms := []wire.JID{{Local: replyTo, Domain: s.queueDomain}, {Domain: s.queueDomain, Resource: replyTo}}
	if a := message.ParseAddress(replyTo); a.Kind == message.Topic {
		forms[0] = wire.JID{Domain: s.pubsubDomain, Resource: a.Name}
	}
	for _, j := range forms {
		if j.Canonical() && !strings.Contains(j.Local, `\`) {
			return j.String()
		}
	}
	return s.queueDomain
}
