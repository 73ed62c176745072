//go:build interop

package faults

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/xml"
	"sync/atomic"

	"mellium.im/sasl"
	"mellium.im/xmlstream"
	"mellium.im/xmpp"
	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/ping"
	"mellium.im/xmpp/stanza"
)

const xmppDomain = "localhost"

func xmppInbox(user string) string { return "xmpp." + user + "@" + xmppDomain }

type chat struct {
	XMLName xml.Name `xml:"jabber:client message"`
	To      string   `xml:"to,attr"`
	Type    string   `xml:"type,attr"`
	Body    string   `xml:"body"`
	// Delay is XMPP's only flag. What another session gave back has it, and so has what merely waited.
	Delay *struct{} `xml:"urn:xmpp:delay delay"`
}

func dialXMPP(ctx context.Context, c *connection, name string, handle xmpp.HandlerFunc) (*xmpp.Session, error) {
	socket, err := dial(ctx, c.node.listener("xmpp"))
	if err != nil {
		return nil, err
	}
	session, err := xmpp.NewClientSession(ctx, jid.MustParse(name+"@"+xmppDomain), socket,
		xmpp.StartTLS(&tls.Config{InsecureSkipVerify: true}), xmpp.SASL("", password, sasl.Plain), xmpp.BindResource())
	if err == nil {
		go func() { c.hangUp(session.Serve(handle)) }()
	}
	return session, err
}

// publishXMPP chats to the flow's user. The answer to a ping confirms, unless an error came first.
func publishXMPP(ctx context.Context, c *connection) error {
	var bounced atomic.Bool
	session, err := dialXMPP(ctx, c, user, func(_ xmlstream.TokenReadEncoder, start *xml.StartElement) error {
		if start.Name.Local == "message" {
			bounced.Store(true)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.sendAll(ctx, func(body []byte) error {
		if err := session.Encode(ctx, chat{To: c.name + "@" + xmppDomain, Type: "chat", Body: base64.StdEncoding.EncodeToString(body)}); err != nil {
			return err
		}
		// Not ping.Send, which takes an error for an answer too.
		if err := session.UnmarshalIQ(ctx, ping.IQ{IQ: stanza.IQ{To: jid.MustParse(xmppDomain), Type: stanza.GetIQ}}.TokenReader(), nil); err != nil {
			return err
		} else if bounced.Load() {
			return errRefused
		}
		return nil
	})
}

// consumeXMPP adds stream management, which the library lacks. Without it a message would count as delivered once written.
func consumeXMPP(ctx context.Context, c *connection) error {
	var ack struct {
		XMLName xml.Name `xml:"urn:xmpp:sm:3 a"`
		Handled int      `xml:"h,attr"`
	}
	session, err := dialXMPP(ctx, c, c.name, func(stream xmlstream.TokenReadEncoder, start *xml.StartElement) error {
		switch start.Name.Local {
		case "enabled":
			c.watchdog.Stop()
		case "r":
			return stream.Encode(ack)
		case "presence", "iq":
			ack.Handled++
		case "message":
			var m chat
			if err := xml.NewTokenDecoder(xmlstream.MultiReader(xmlstream.Token(*start), stream)).Decode(&m); err != nil {
				return err
			}
			body, _ := base64.StdEncoding.DecodeString(m.Body) // What does not decode counts as altered.
			c.receive(body, m.Delay != nil)
			ack.Handled++
		}
		return nil
	})
	if err != nil {
		return err
	}
	enable := xml.StartElement{Name: xml.Name{Space: "urn:xmpp:sm:3", Local: "enable"}}
	for _, element := range []xml.TokenReader{xmlstream.Wrap(nil, enable), stanza.Presence{}.Wrap(nil)} {
		if err := session.Send(ctx, element); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}
