package xmpp

import (
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

const addressesSpace = "http://jabber.org/protocol/address" // XEP-0033.

// stanzaOf returns a queue's message as a stanza: an event if it was published to a topic, and otherwise chat.
func (s *Server) stanzaOf(m *message.Message, to wire.JID, now int64) *wire.Element {
	var native *wire.Element
	if m.Format == message.XMPP {
		native, _ = wire.Parse(m.Body(), wire.ClientSpace) // Another broker's bytes are not taken on trust.
	}
	isEvent := m.Exchange == message.TopicExchange
	switch {
	case isEvent && native.Is(eventSpace, "item"):
		return s.event(to, wire.New(eventSpace, "items", "node", m.Key).Add(native))
	case !isEvent && native.Is(wire.ClientSpace, "message"):
		if wire.SplitJID(native.Get("to")).Bare() != to {
			native.Set("to", to.String())
		}
		return native
	}
	n, _ := m.Neutral() // What could be read is better than a stuck queue.
	replyTo := s.addressOf(n.ReplyTo)
	if native != nil {
		replyTo = senderOf(m)
	}
	var e *wire.Element
	if isEvent {
		item := wire.New(eventSpace, "item", "id", cmp.Or(n.ID, rand.Text())).Add(itemPayload(&n))
		if e = s.event(to, wire.New(eventSpace, "items", "node", m.Key).Add(item)); n.ReplyTo != "" {
			e.Add(wire.New(addressesSpace, "addresses").Add(wire.New(addressesSpace, "address", "type", "replyto", "jid", replyTo)))
		}
	} else {
		e = wire.New(wire.ClientSpace, "message", "type", "chat", "id", n.ID, "from", replyTo, "to", to.String()).Add(plainPayload(&n))
	}
	return e.Add(optional("subject", n.Type), optional("thread", n.CorrelationID), headersFor(m, &n, now))
}

func (s *Server) event(to wire.JID, content *wire.Element) *wire.Element {
	e := wire.New(wire.ClientSpace, "message", "type", "headline", "id", rand.Text(), "from", s.pubsubDomain, "to", to.String())
	return e.Add(wire.New(eventSpace, "event").Add(content))
}

func optional(name, text string) *wire.Element {
	if text == "" {
		return nil
	}
	return wire.New(wire.ClientSpace, name).AddText(text)
}

func mediaType(n *message.Neutral) string {
	kind, _, _ := strings.Cut(strings.ToLower(n.ContentType), ";")
	return strings.TrimSpace(kind)
}

// plainPayload makes text of bytes that XML can hold, since many publishers never say what theirs are.
func plainPayload(n *message.Neutral) *wire.Element {
	if n.Kind != message.ObjectBody && mediaType(n) != bytesType && wire.IsText(n.Body) {
		return wire.New(wire.ClientSpace, "body").AddText(string(n.Body))
	}
	name := fmt.Sprintf("sha1+%x@bob.xmpp.org", sha1.Sum(n.Body))
	return wire.New(binarySpace, "data", "cid", name, "type", cmp.Or(n.ContentType, bytesType)).AddText(base64.StdEncoding.EncodeToString(n.Body))
}

func itemPayload(n *message.Neutral) *wire.Element {
	const maxXMLBytes = 1 << 20 // A tree takes many times the memory of its text.
	switch kind := mediaType(n); {
	case n.Kind == message.NoBody:
		return nil
	case strings.HasSuffix(kind, "xml") && len(n.Body) <= maxXMLBytes:
		if e, err := wire.ParseDocument(n.Body); err == nil {
			return e
		}
	case (strings.HasSuffix(kind, "json") || n.Value != nil) && wire.IsText(n.Body):
		return wire.New(jsonSpace, "json").AddText(string(n.Body))
	}
	return plainPayload(n)
}

func headersFor(m *message.Message, n *message.Neutral, now int64) *wire.Element {
	headers := wire.New(headersSpace, "headers")
	add := func(name, text string) { headers.Add(wire.New(headersSpace, "header", "name", name).AddText(text)) }
	if n.ContentType != "" {
		add(typeHeader, n.ContentType)
	}
	if n.ContentEncoding != "" {
		add(encodingHeader, n.ContentEncoding)
	}
	if m.Expires {
		add(ttlHeader, strconv.FormatInt((max(m.Start()+m.TTL-now, 0)+999)/1000, 10))
	}
	for _, name := range slices.Sorted(maps.Keys(n.Headers)) {
		if value := n.Headers[name]; value != nil && name != "" && name != ttlHeader && (name != typeHeader || n.ContentType == "") {
			add(name, message.HeaderText(value))
		}
	}
	if len(headers.Children) == 0 {
		return nil
	}
	return headers
}
