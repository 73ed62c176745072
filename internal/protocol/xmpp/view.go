package xmpp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

// A message.XMPP message's raw bytes are its sender's full address, after a varint
// length, and then as the body its <message>, or the <item> that was published.

const (
	headersSpace = "http://jabber.org/protocol/shim" // XEP-0131.
	binarySpace  = "urn:xmpp:bob"                    // XEP-0231.
	jsonSpace    = "urn:xmpp:json:0"                 // XEP-0335.

	ttlHeader      = "TTL"
	typeHeader     = "Content-Type"
	encodingHeader = "Content-Encoding"
	// senderHeader tells other protocols the sender's full address.
	senderHeader = "xmpp-from"

	bytesType, jsonType, xmlType = "application/octet-stream", "application/json", "application/xml"
)

func init() { message.Register(message.XMPP, view{}) }

// view reads XMPP messages for the rest of the broker.
type view struct{}

func senderOf(m *message.Message) string {
	r := binenc.NewReader(m.Properties())
	return r.Text()
}

func headersOf(e *wire.Element) []*wire.Element {
	return e.Child(headersSpace, "headers").All(headersSpace, "header")
}

func decodeBinary(data *wire.Element) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(data.Text()), ""))
}

// Header is asked once for each term of each selector, so it parses only a stanza that has headers.
func (view) Header(m *message.Message, name string) (any, bool) {
	if name == senderHeader {
		return senderOf(m), true
	} else if !bytes.Contains(m.Body(), []byte(headersSpace)) {
		return nil, false
	}
	n, _, _ := readProperties(m)
	value, ok := n.Headers[name]
	return value, ok
}

func (v view) Standard(m *message.Message) message.Standard {
	n, _ := v.Read(m)
	return n.Standard
}

func (view) Read(m *message.Message) (message.Neutral, error) {
	n, e, err := readProperties(m)
	if err != nil {
		return message.Neutral{Body: m.Body()}, err
	}
	readPayload(&n, payloadOf(e))
	return n, nil
}

func readProperties(m *message.Message) (message.Neutral, *wire.Element, error) {
	e, err := wire.Parse(m.Body(), wire.ClientSpace)
	if err != nil {
		return message.Neutral{}, nil, err
	}
	sender := senderOf(m)
	from := wire.SplitJID(sender)
	n := message.Neutral{Headers: message.Table{}, Standard: message.Standard{
		ID: e.Get("id"), CorrelationID: e.Child(wire.ClientSpace, "thread").Text(), Type: e.Child(wire.ClientSpace, "subject").Text(),
		UserID: from.Local, ReplyTo: inboxOf(from), Timestamp: m.Time,
	}}
	for _, h := range headersOf(e) {
		switch name := h.Get("name"); {
		case name == typeHeader:
			n.ContentType = h.Text()
		case name == encodingHeader:
			n.ContentEncoding = h.Text()
		case name != ttlHeader && name != "" && n.Headers[name] == nil:
			n.Headers[name] = h.Text()
		}
	}
	n.Headers[senderHeader] = sender
	return n, e, nil
}

// payloadOf returns the element that other protocols take for the body. Failing a better one, it is the whole stanza.
func payloadOf(e *wire.Element) *wire.Element {
	if e.Name != "item" {
		return cmp.Or(e.Child(binarySpace, "data"), e.Child(jsonSpace, "json"), e.Child(wire.ClientSpace, "body"), e)
	} else if inside := e.Elements(); len(inside) > 0 {
		return inside[0]
	}
	return nil
}

func readPayload(n *message.Neutral, payload *wire.Element) {
	if payload.Is(binarySpace, "data") {
		if data, err := decodeBinary(payload); err == nil {
			n.Body, n.ContentType = data, cmp.Or(n.ContentType, payload.Get("type"))
			return
		}
	}
	switch n.Kind = message.TextBody; {
	case payload == nil:
		n.Kind = message.NoBody
	case payload.Is(wire.ClientSpace, "body"):
		n.Body = []byte(payload.Text())
	case payload.Is(jsonSpace, "json"):
		n.Body, n.ContentType = []byte(payload.Text()), cmp.Or(n.ContentType, jsonType)
	default:
		n.Body, n.ContentType = payload.Append(nil, ""), xmlType
	}
}
