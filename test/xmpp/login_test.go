package xmpp

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	goxmpp "github.com/xmppo/go-xmpp"

	"github.com/weftmq/weft/test/harness"
)

func (s site) client(user, password, mechanism string) (*goxmpp.Client, error) {
	c, err := goxmpp.Options{
		Host: s.Address("xmpp"), User: user, Password: password, Mechanism: mechanism, Session: true,
		NoTLS: true, StartTLS: true, TLSConfig: &tls.Config{InsecureSkipVerify: true}, DialTimeout: harness.Patience,
	}.NewClient()
	return c, err
}

// receive returns the next stanza of a type.
func receive[T any](t *testing.T, c *goxmpp.Client) T {
	t.Helper()
	found := make(chan any, 1)
	go func() {
		for {
			stanza, err := c.Recv()
			if err != nil {
				found <- err
				return
			} else if _, ok := stanza.(T); ok {
				found <- stanza
				return
			}
		}
	}()
	select {
	case stanza := <-found:
		wanted, ok := stanza.(T)
		if !ok {
			t.Fatal(stanza)
		}
		return wanted
	case <-time.After(harness.Patience):
		t.Fatalf("no %T came", *new(T))
		panic("unreachable")
	}
}

func TestALibraryLogsInByEachMechanismAndChats(t *testing.T) {
	s := shared(t)
	alice, bob := s.user(), s.user()
	receiver, err := s.client(bob, password, "")
	must(t, err)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-1", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		if _, err := s.client(alice, "wrong", mechanism); err == nil || !strings.Contains(err.Error(), "login refused") {
			t.Fatalf("%s with a wrong password: %v", mechanism, err)
		}
		c, err := s.client(alice, password, mechanism)
		must(t, err)
		text := mechanism + " <&> 溫度\r\n"
		_, _, err = c.Send(goxmpp.Chat{Remote: bob, Type: "chat", Text: text, Thread: "t"})
		must(t, err)
		got := receive[goxmpp.Chat](t, receiver)
		same(t, "the chat", []string{got.Remote, got.Text, got.Thread}, []string{c.JID(), text, "t"})
		must(t, c.Close())
	}

	topic := unique("news.")
	must(t, receiver.PubsubSubscribeNode(topic, "pubsub.localhost"))
	same(t, "the subscription", receive[goxmpp.PubsubSubscription](t, receiver).Node, topic)
	s.connect(alice).publish(topic, "one")
	event := receive[goxmpp.PubsubEvent](t, receiver)
	same(t, "the item", event.Items[0].ID+string(event.Items[0].InnerXML), "one<n xmlns='urn:x'>one</n>")
	must(t, receiver.Close())
}

func TestStreamErrors(t *testing.T) {
	s := shared(t)
	changed := func(from, to string) string { return strings.Replace(header, from, to, 1) }
	for _, tc := range []struct{ in, want string }{
		{"GET / HTTP/1.1\r\n\r\n", "not-well-formed"},
		{changed("?>", "?><!DOCTYPE s [<!ENTITY e 'x'>]>"), "restricted-xml"},
		{changed("?>", " encoding='UTF-16'?>"), "unsupported-encoding"},
		{changed("localhost", "example.org"), "host-unknown"},
		{changed("jabber:client", "jabber:server"), "invalid-namespace"},
		{changed("etherx", "other"), "invalid-namespace"},
		{changed(" version='1.0' ", " "), "unsupported-version"},
	} {
		c := s.dial()
		c.send("%s", tc.in)
		c.endsWith(tc.want)
	}
	for _, tc := range []struct{ in, want string }{
		{"<message to='a@localhost'/>", "not-authorized"},
		{"<auth>" + strings.Repeat("x", 10_000), "policy-violation"},
	} {
		c := s.dial()
		c.ask(header)
		c.send("%s", tc.in)
		c.endsWith(tc.want)
	}
	user := s.user()
	bystander := s.connect(user)
	for _, tc := range []struct{ in, want string }{
		{"<message><body>&e;</body></message>", "restricted-xml"},
		{"<message><body></message>", "not-well-formed"},
		{"<message><body>" + strings.Repeat("x", 256<<10), "policy-violation"},
		{"<message>" + strings.Repeat("<a>", 64), "policy-violation"},
		{"<letter/>", "unsupported-stanza-type"},
		{"<r " + sm + "/>", "unsupported-stanza-type"},
	} {
		c := s.connect(user)
		c.chat(bystander.jid, "before") // What precedes the fault is served.
		c.send("%s", tc.in)
		c.endsWith(tc.want)
		bystander.got("before")
	}
}

func TestTLSComesFirstAndDropsWhatWasSentAhead(t *testing.T) {
	s := shared(t)
	user, c := s.user(), s.dial()
	features := c.ask(header)
	same(t, "required, and mechanisms", []bool{features.has("required"), features.has("mechanisms")}, []bool{true, false})
	same(t, "a login in the clear", c.plain("", local(user), password).condition(), "encryption-required")

	c = s.dial()
	features = c.secure(fmt.Sprintf("<auth %s mechanism='PLAIN'/>", sasl))
	same(t, "STARTTLS, and mechanisms", []bool{features.has("starttls"), features.has("mechanisms")}, []bool{false, true})
	same(t, "a response to what was sent ahead", c.ask("<response %s/>", sasl).condition(), "malformed-request")
	same(t, "a second STARTTLS", c.ask(starttls).name(), "failure")
}

func TestSASLFailures(t *testing.T) {
	s := shared(t)
	user, c := s.user(), s.dial()
	c.secure("")
	same(t, "an unknown mechanism", c.ask("<auth %s mechanism='ANONYMOUS'/>", sasl).condition(), "invalid-mechanism")
	same(t, "bad Base64", c.ask("<auth %s mechanism='PLAIN'>*</auth>", sasl).condition(), "incorrect-encoding")
	same(t, "acting as another", c.plain("guest@localhost", local(user), password).condition(), "invalid-authzid")
	same(t, "an abort", c.ask("<abort %s/>", sasl).condition(), "aborted")
	same(t, "a wrong password", c.plain("", local(user), "wrong").condition(), "not-authorized")
	c.endsWith("policy-violation")

	c = s.dial()
	c.secure("")
	capital := local(s.addUser(strings.ToUpper(local(user))))
	same(t, "a name that would share another's address", c.plain("", capital, password).condition(), "not-authorized")
	same(t, "no initial response", c.ask("<auth %s mechanism='PLAIN'/>", sasl).name(), "challenge")
	response := base64.StdEncoding.EncodeToString([]byte(user + "\x00" + user + "\x00" + password))
	same(t, "the whole address as a name", c.ask("<response %s>%s</response>", sasl, response).name(), "success")
}

func TestBinding(t *testing.T) {
	s := shared(t)
	user := s.user()
	c := s.authenticate(user)
	same(t, "a request before binding", c.ask("<iq type='get' id='1'><query xmlns='jabber:iq:roster'/></iq>").condition(), "not-authorized")
	same(t, "a resource that is too long", c.bind(strings.Repeat("x", 1024)).condition(), "bad-request")
	c.bind("desk")
	same(t, "the address", c.jid, user+"/desk")
	same(t, "a second binding", c.bind("other").condition(), "not-allowed")

	second := s.connect(user + "/desk")
	c.endsWith("conflict")
	second.chat(second.jid, "mine now")
	second.got("mine now")

	c = s.authenticate(user)
	c.chat(second.jid, "unbound")
	c.endsWith("not-authorized")
	second.got()
}

func TestOperatorsSeeAndCloseConnections(t *testing.T) {
	s := shared(t)
	user := s.user()
	c := s.connect(user)
	var list []struct {
		Name, User, Protocol string
		SSL                  bool
	}
	s.API(t, "GET", "connections", "", &list)
	for _, one := range list {
		if one.User == local(user) {
			same(t, "the connection", fmt.Sprint(one.Protocol, " ", one.SSL), "XMPP true")
			s.API(t, "DELETE", "connections/"+url.PathEscape(one.Name), "", nil)
		}
	}
	c.endsWith("policy-violation")

	c = s.connect(user)
	s.API(t, "DELETE", "permissions/%2F/"+local(user), "", nil)
	_, _ = fmt.Fprint(c.socket, "<presence/>")
	if n := c.next(); n.name() != "error" {
		t.Fatalf("a user without the virtual host got %s", n.gist())
	}
}

func TestEveryMechanismTakesANameAsItWasTyped(t *testing.T) {
	s := shared(t)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256"} {
		c, err := s.client(strings.ToUpper(local(s.user()))+"@localhost", password, mechanism)
		must(t, err)
		must(t, c.Close())
	}
}
