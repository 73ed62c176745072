package protocols

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/xml"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"

	"mellium.im/sasl"
	"mellium.im/xmlstream"
	"mellium.im/xmpp"
	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/ping"
	"mellium.im/xmpp/stanza"

	"github.com/weftmq/weft/test/harness"
)

type xmppPayload struct {
	Body *string   `xml:"jabber:client body"`
	JSON *string   `xml:"urn:xmpp:json:0 json"`
	Data *xmppData `xml:"urn:xmpp:bob data"`
}

type xmppData struct {
	Type   string `xml:"type,attr,omitempty"`
	Base64 string `xml:",chardata"`
}

type xmppHeader struct {
	Name  string `xml:"name,attr"`
	Value string `xml:",chardata"`
}

type xmppHeaders struct {
	List []xmppHeader `xml:"header"`
}

type xmppMessage struct {
	XMLName xml.Name `xml:"jabber:client message"`
	To      string   `xml:"to,attr"`
	From    string   `xml:"from,attr,omitempty"`
	Type    string   `xml:"type,attr"`
	Thread  string   `xml:"thread,omitempty"`
	xmppPayload
	Headers xmppHeaders `xml:"http://jabber.org/protocol/shim headers"`
	Event   *struct {
		Item *xmppPayload `xml:"items>item"`
	} `xml:"event"`
	Addresses *struct {
		ReplyTo struct {
			JID string `xml:"jid,attr"`
		} `xml:"address"`
	} `xml:"addresses"`
}

type xmppClient struct {
	ctx     context.Context
	session *xmpp.Session
}

// dialXMPP makes a user for each client, since replies go to a user's inbox.
func dialXMPP(t *testing.T, w *harness.Weft, arrivals chan<- note) (client, error) {
	user := unique("user")
	w.API(t, "PUT", "users/"+user, `{"password":"secret","tags":""}`, nil)
	w.API(t, "PUT", "permissions/%2F/"+user, `{"configure":".*","write":".*","read":".*"}`, nil)
	socket, err := net.Dial("tcp", w.Address("xmpp"))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = socket.Close() })
	ctx, cancel := context.WithCancel(patiently(t))
	session, err := xmpp.NewClientSession(ctx, jid.MustParse(user+"@localhost"), socket,
		xmpp.StartTLS(&tls.Config{InsecureSkipVerify: true}), xmpp.SASL("", "secret", sasl.Plain), xmpp.BindResource())
	if err != nil {
		cancel()
		return nil, err
	}
	go func() {
		defer cancel()
		_ = session.Serve(xmpp.HandlerFunc(func(r xmlstream.TokenReadEncoder, start *xml.StartElement) error {
			if start.Name.Local != "message" {
				return nil
			}
			var m xmppMessage
			err := xml.NewTokenDecoder(xmlstream.MultiReader(xmlstream.Token(*start), r)).Decode(&m)
			arrivals <- m.note()
			return err
		}))
	}()
	return &xmppClient{ctx, session}, session.Send(ctx, stanza.Presence{}.Wrap(nil))
}

func (m *xmppMessage) note() note {
	n, payload := newNote(), &m.xmppPayload
	if n.CorrelationID, n.ReplyTo = m.Thread, m.From; m.Event != nil {
		payload = cmp.Or(m.Event.Item, payload)
	}
	if m.Addresses != nil {
		n.ReplyTo = m.Addresses.ReplyTo.JID
	}
	if text := cmp.Or(payload.Body, payload.JSON); text != nil {
		n.Body, n.Text = []byte(*text), true
	} else if payload.Data != nil {
		n.Body, _ = base64.StdEncoding.DecodeString(payload.Data.Base64) // A wrong body fails the test.
		n.ContentType = payload.Data.Type
	}
	for _, h := range m.Headers.List {
		switch h.Name {
		case "Content-Type":
			n.ContentType = h.Value
		case "TTL":
			seconds, _ := strconv.ParseInt(h.Value, 10, 64)
			n.TTL = seconds * 1000
		default:
			n.Headers[h.Name] = h.Value
		}
	}
	return n
}

func (c *xmppClient) subscribe(topic string) error {
	return c.pubsub(`<subscribe node='` + topic + `' jid='` + c.session.LocalAddr().Bare().String() + `'/>`)
}

func (c *xmppClient) publishItem(topic, payload string) error {
	return c.pubsub(`<publish node='` + topic + `'><item>` + payload + `</item></publish>`)
}

func (c *xmppClient) pubsub(inside string) error {
	request := `<pubsub xmlns='http://jabber.org/protocol/pubsub'>` + inside + `</pubsub>`
	return c.session.UnmarshalIQElement(c.ctx, xml.NewDecoder(strings.NewReader(request)), stanza.IQ{To: jid.MustParse("pubsub.localhost"), Type: stanza.SetIQ}, nil)
}

// listen has nothing to do: the sender of a message is its reply address.
func (c *xmppClient) listen() (string, error) { return "", nil }

func (c *xmppClient) publish(topic string, n note) error {
	return c.reply("pubsub.localhost/"+topic, n)
}

func (c *xmppClient) reply(to string, n note) error {
	m := xmppMessage{To: to, Type: "chat", Thread: n.CorrelationID}
	headers := n.textHeaders()
	if !n.Text {
		m.Data = &xmppData{n.ContentType, base64.StdEncoding.EncodeToString(n.Body)}
	} else if m.Body = new(string(n.Body)); n.ContentType != "" {
		headers["Content-Type"] = n.ContentType
	}
	if n.TTL > 0 {
		headers["TTL"] = strconv.FormatInt(n.TTL/1000, 10)
	}
	for name, value := range headers {
		m.Headers.List = append(m.Headers.List, xmppHeader{name, value})
	}
	text, err := xml.Marshal(m)
	if err == nil { // encoding/xml has replaced any NUL.
		_, err = io.WriteString(c.session.Conn(), strings.ReplaceAll(string(text), "\uFFFD", "&#0;"))
	}
	if err != nil {
		return err
	}
	return ping.Send(c.ctx, c.session, jid.MustParse("localhost"))
}
