package xmpp

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

const (
	header   = "<?xml version='1.0'?><stream:stream to='localhost' version='1.0' xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams'>"
	starttls = "<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>"
	sasl     = "xmlns='urn:ietf:params:xml:ns:xmpp-sasl'"
	sm       = "xmlns='urn:xmpp:sm:3'"
)

// node is an element that the broker wrote.
type node struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Children []node     `xml:",any"`
	Text     string     `xml:",chardata"`
}

func (n node) name() string { return n.XMLName.Local }

func (n node) attr(name string) string {
	if i := slices.IndexFunc(n.Attrs, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return n.Attrs[i].Value
	}
	return ""
}

// all returns the descendants of a name.
func (n node) all(name string) (found []node) {
	for _, child := range n.Children {
		if child.name() == name {
			found = append(found, child)
		}
		found = append(found, child.all(name)...)
	}
	return found
}

func (n node) find(name string) node { return append(n.all(name), node{})[0] }

func (n node) has(name string) bool { return len(n.all(name)) > 0 }

func (n node) each(name, attr string) (values []string) {
	for _, found := range n.all(name) {
		values = append(values, found.attr(attr))
	}
	return values
}

// condition returns the names in an error or a failure, but for its text.
func (n node) condition() string {
	if n.has("error") {
		n = n.find("error")
	} else if !slices.Contains([]string{"error", "failure", "failed"}, n.name()) {
		return "no error but " + n.gist()
	}
	var names []string
	for _, child := range n.Children {
		if child.name() != "text" {
			names = append(names, child.name())
		}
	}
	return strings.Join(names, " ")
}

// gist is what most tests compare of a stanza.
func (n node) gist() string {
	item := n.find("item")
	switch {
	case n.attr("type") == "error":
		return n.name() + " " + n.condition()
	case n.has("event"):
		news := n.find("event").Children[0]
		return strings.Join(strings.Fields(strings.Join([]string{news.name(), news.attr("node"), item.attr("id"), n.find("retract").attr("id")}, " ")), " ")
	case n.name() == "message":
		return n.find("body").Text
	case n.name() == "presence":
		return cmp.Or(n.attr("type"), "available") + " " + n.attr("from")
	case n.attr("type") == "set":
		return "push " + item.contact()
	}
	return n.name() + " " + n.attr("type")
}

func (n node) contact() string {
	text := n.attr("jid") + " " + n.attr("subscription")
	for _, flag := range []string{"ask", "approved"} {
		if n.attr(flag) != "" {
			text += " " + flag
		}
	}
	return text
}

// stream is a client that is written by hand.
type stream struct {
	t        *testing.T
	socket   net.Conn
	decoder  *xml.Decoder
	jid      string
	received int // Stanzas since stream management was enabled.
}

func (s site) dial() *stream {
	socket, err := net.Dial("tcp", s.Address("xmpp"))
	must(s.t, err)
	s.t.Cleanup(func() { _ = socket.Close() })
	c := &stream{t: s.t}
	c.use(socket)
	return c
}

func (c *stream) use(socket net.Conn) {
	c.socket, c.decoder = socket, xml.NewDecoder(bufio.NewReader(socket))
}

func (c *stream) send(format string, args ...any) {
	c.t.Helper()
	_, err := fmt.Fprintf(c.socket, format, args...)
	must(c.t, err)
}

// read returns the next element, passing over headers and requests for acknowledgement. The stream's end has no name.
func (c *stream) read() (n node, err error) {
	_ = c.socket.SetDeadline(time.Now().Add(harness.Patience))
	for {
		token, err := c.decoder.Token()
		if _, ended := token.(xml.EndElement); ended || err != nil {
			return n, err
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local != "stream" {
			if err := c.decoder.DecodeElement(&n, &start); err != nil || n.name() != "r" {
				if n.XMLName.Space == "jabber:client" {
					c.received++
				}
				return n, err
			}
			n = node{}
		}
	}
}

func (c *stream) next() node {
	c.t.Helper()
	n, err := c.read()
	must(c.t, err)
	return n
}

func (c *stream) ask(format string, args ...any) node {
	c.t.Helper()
	c.send(format, args...)
	return c.next()
}

// endsWith expects a stream error, the end of the stream, and then that of the connection.
func (c *stream) endsWith(condition string) node {
	c.t.Helper()
	n := c.next()
	same(c.t, "the stream error", n.XMLName.Space+" "+n.condition(), "http://etherx.jabber.org/streams "+condition)
	same(c.t, "what follows it", c.next().name(), "")
	if rest, err := io.ReadAll(c.socket); err != nil || len(rest) > 0 {
		c.t.Fatalf("after the stream: %q, %v", rest, err)
	}
	return n
}

// secure returns the features after STARTTLS.
func (c *stream) secure(more string) node {
	c.t.Helper()
	c.ask(header)
	same(c.t, "the answer to STARTTLS", c.ask("%s", starttls+more).name(), "proceed")
	c.use(tls.Client(c.socket, &tls.Config{InsecureSkipVerify: true}))
	return c.ask(header)
}

func (c *stream) certificate() []byte {
	return c.socket.(*tls.Conn).ConnectionState().PeerCertificates[0].Raw
}

func (c *stream) plain(actsAs, name, password string) node {
	c.t.Helper()
	return c.ask("<auth %s mechanism='PLAIN'>%s</auth>", sasl, base64.StdEncoding.EncodeToString([]byte(actsAs+"\x00"+name+"\x00"+password)))
}

// authenticate stops short of binding.
func (s site) authenticate(user string) *stream {
	s.t.Helper()
	c := s.dial()
	c.secure("")
	same(s.t, "the login", c.plain("", local(user), password).name(), "success")
	c.ask(header)
	return c
}

func (c *stream) bind(resource string) node {
	c.t.Helper()
	answer := c.ask("<iq type='set' id='b'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'><resource>%s</resource></bind></iq>", resource)
	c.jid = answer.find("jid").Text
	return answer
}

// connect takes an address with or without a resource, and sends no presence.
func (s site) connect(address string) *stream {
	s.t.Helper()
	_, resource, _ := strings.Cut(address, "/")
	c := s.authenticate(address)
	same(s.t, "the binding", c.bind(resource).attr("type"), "result")
	return c
}

// appear connects, asks for the roster, sends presence, and drops what that brings.
func (s site) appear(address string, priority int) *stream {
	s.t.Helper()
	c := s.connect(address)
	c.roster()
	c.send("<presence><priority>%d</priority></presence>", priority)
	c.sync()
	return c
}

// drains sends presence, and checks all that the inbox held.
func (c *stream) drains(want ...string) {
	c.t.Helper()
	c.send("<presence/><message><body>the end</body></message>")
	c.awaits(slices.Concat([]string{"available " + c.jid}, want, []string{"the end"})...)
}

// sync returns what arrives before the answer to a ping.
func (c *stream) sync() (before []node) {
	c.t.Helper()
	for n := c.ask("<iq type='get' id='sync' to='localhost'><ping xmlns='urn:xmpp:ping'/></iq>"); n.attr("id") != "sync"; n = c.next() {
		before = append(before, n)
	}
	return before
}

// got checks all that has arrived. Whoever caused it must have synced.
func (c *stream) got(want ...string) {
	c.t.Helper()
	var gists []string
	for _, n := range c.sync() {
		gists = append(gists, n.gist())
	}
	same(c.t, "what "+c.jid+" got", gists, want)
}

// awaits checks the next stanzas.
func (c *stream) awaits(want ...string) (last node) {
	c.t.Helper()
	for _, gist := range want {
		last = c.next()
		same(c.t, "what "+c.jid+" got", last.gist(), gist)
	}
	return last
}

func (c *stream) chat(to, text string) {
	c.t.Helper()
	c.send("<message to='%s' type='chat'><body>%s</body></message>", to, text)
}

func (c *stream) roster() (contacts []string) {
	c.t.Helper()
	for _, item := range c.ask("<iq type='get' id='r'><query xmlns='jabber:iq:roster'/></iq>").all("item") {
		contacts = append(contacts, item.contact())
	}
	return contacts
}

// manage enables stream management, and returns the id by which to resume.
func (c *stream) manage() string {
	c.t.Helper()
	enabled := c.ask("<enable %s resume='true'/>", sm)
	same(c.t, "the answer", enabled.name(), "enabled")
	c.received = 0
	return enabled.attr("id")
}

func (c *stream) acknowledge() { c.send("<a %s h='%d'/>", sm, c.received) }

// close returns when the broker has ended the session.
func (c *stream) close() {
	c.t.Helper()
	for n := c.ask("</stream:stream>"); n.name() != ""; {
		n = c.next()
	}
}
