package xmpp

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	goxmpp "github.com/xmppo/go-xmpp"

	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/test/harness"
)

// survives checks all that must outlast a failure. fail returns where to connect afterwards.
func survives(t *testing.T, s site, fail func() site) {
	alice, bob, carol := s.user(), s.user(), s.user()
	a, b := s.appear(alice, 0), s.appear(bob, 0)
	a.tell(bob, "subscribe")
	a.tell(carol, "subscribe")
	a.sync()
	b.tell(alice, "subscribed")
	b.sync()
	a.sync()
	a.do("<create node='news'/>")
	b.do("<subscribe node='news' jid='%s'/>", bob)
	id := b.manage()
	a.manage()
	a.chat(bob, "acknowledged")
	b.awaits("acknowledged")
	b.acknowledge()
	b.sync()
	a.publish("news", "one")
	var unacknowledged []string
	for i := range 50 {
		unacknowledged = append(unacknowledged, strconv.Itoa(i))
		a.chat(bob, unacknowledged[i])
	}
	a.chat(carol, "offline")
	a.chat("orders@queue.localhost", "order")
	same(t, "the count", a.ask("<r %s/>", sm).attr("h"), "54")
	certificate := a.certificate()

	s = fail()

	b = s.authenticate(bob)
	if !bytes.Equal(b.certificate(), certificate) {
		t.Error("the certificate has changed")
	}
	same(t, "resumption", b.ask("<resume %s h='0' previd='%s'/>", sm, id).condition(), "item-not-found")
	b.bind("")
	same(t, "the roster", b.roster(), []string{alice + " from"})
	b.drains(append([]string{"items news one"}, unacknowledged...)...)
	c := s.connect(carol)
	c.send("<presence/>")
	c.awaits("available "+c.jid, "subscribe "+alice, "offline")
	same(t, "the queue's message", string(take(t, s.Channel(t), "orders").Body), "order")
	c.publish("news", "two")
	b.awaits("items news two")
	same(t, "the items", c.items("news"), []string{"one", "two"})
}

func TestWhatWasAcknowledgedSurvivesAKill(t *testing.T) {
	s := own(t, "")
	survives(t, s, func() site {
		s.crash()
		return s
	})
}

func TestWhatWasAcknowledgedSurvivesAFailover(t *testing.T) {
	t.Parallel()
	cell := harness.ServeCell(t, 3, options(""))
	leader := cell.Leader()
	followers := cell.Others(leader)
	survives(t, site{followers[0].Weft, t}, func() site {
		leader.Kill()
		cell.AwaitVoters(followers...)
		return site{followers[1].Weft, t}
	})

	leader = cell.Leader()
	s := site{leader.Weft, t}
	c := s.connect(s.user())
	cell.Others(leader, cell.Others(followers...)[0])[0].Kill() // And with it the majority.
	c.endsWith("system-shutdown")
	c = s.dial()
	c.send(header)
	c.endsWith("system-shutdown")
}

func TestStoppingKeepsWhatASessionHadNotAcknowledged(t *testing.T) {
	s := own(t, "")
	bob := s.user()
	a, b := s.connect(s.user()), s.appear(bob, 0)
	b.manage()
	must(t, b.socket.Close())
	a.chat(bob, "while away")
	a.got()
	must(t, s.Signal(syscall.SIGTERM))
	a.endsWith("system-shutdown")
	must(t, a.socket.Close())
	must(t, s.Wait())
	must(t, s.Start())
	s.connect(bob).drains("while away")
}

func TestChatAndEventsCrossALink(t *testing.T) {
	near := own(t, "")
	o := options(harness.LinkTo(near.Weft))
	o.Name = "far"
	far := site{harness.Serve(t, o), t}
	alice, bob := near.user(), far.user()
	a, b := near.appear(alice, 0), far.appear(bob, 0)
	b.do("<subscribe node='news' jid='%s'/>", bob)
	harness.Eventually(t, "the inbox to be known", func() bool {
		a.chat(bob, "hello")
		return len(a.sync()) == 0
	})
	same(t, "the sender", b.awaits("hello").attr("from"), a.jid)
	b.chat(a.jid, "hello yourself")
	b.got()
	a.awaits("hello yourself")
	a.publish("news", "one")
	b.awaits("items news one")
}

func TestSettings(t *testing.T) {
	address, err := harness.FreeAddress()
	must(t, err)
	files := testcert.New(t)
	pair := fmt.Sprintf("{ cert = %q, key = %q }", files.Cert, files.Key)
	s := own(t, fmt.Sprintf(`
		[xmpp]
		require_tls = false
		mechanisms = ["PLAIN"]
		stanza_size = "16KiB"
		resume_timeout = "100ms"
		tls = %s
		[[listener]]
		name = "direct"
		protocol = "xmpp"
		address = %q
		tls = %[1]s`, pair, address))
	user := s.user()

	c := s.dial()
	features := c.ask(header)
	same(t, "the features", fmt.Sprint(features.has("starttls"), features.has("required"), len(features.all("mechanism"))), "true false 1")
	same(t, "a login in the clear", c.plain("", local(user), password).name(), "success")
	same(t, "the limit", c.ask(header).find("max-bytes").Text, "16384")
	c.bind("")
	c.send("<presence/>")
	c.sync()

	lost := s.appear(user, 5)
	configured, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	must(t, err)
	same(t, "the certificate", lost.certificate(), configured.Certificate[0])
	lost.manage()
	c.chat(user, "for the lost one")
	lost.awaits("for the lost one")
	must(t, lost.socket.Close())
	c.awaits("available "+lost.jid, "unavailable "+lost.jid, "for the lost one")

	roots := x509.NewCertPool()
	roots.AddCert(configured.Leaf)
	socket, err := net.Dial("tcp", address)
	must(t, err)
	defer func() { _ = socket.Close() }()
	c = &stream{t: t}
	c.use(tls.Client(socket, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}))
	same(t, "STARTTLS inside TLS", c.ask(header).has("starttls"), false)
	same(t, "the login", c.plain("", local(user), password).name(), "success")
}

func TestAnotherDomain(t *testing.T) {
	s := own(t, "[xmpp]\ndomain = 'Chat.Example'")
	c := s.dial()
	c.send(header)
	c.endsWith("host-unknown")
	client, err := s.client("guest@chat.example", "guest", "")
	must(t, err)
	_, err = client.DiscoverServerItems()
	must(t, err)
	same(t, "the first service", receive[goxmpp.DiscoItems](t, client).Items[0].Jid, "pubsub.chat.example")
	must(t, client.Close())
}

func TestShortMemoryStopsASenderUntilThereIsRoom(t *testing.T) {
	s := own(t, "[limits]\nmemory = '4MiB'")
	ch := s.Channel(t)
	_, err := ch.QueueDeclare("work", true, false, false, false, nil)
	must(t, err)
	deliveries, err := ch.Consume("work", "", false, false, false, false, nil) // What it does not acknowledge stays in memory.
	must(t, err)
	const count = 80
	c, filler := s.connect(s.user()), strings.Repeat("x", 200<<10)
	go func() {
		for range count {
			_, _ = fmt.Fprintf(c.socket, "<message to='work@queue.localhost' type='headline'><body>%s</body></message>", filler)
		}
	}()
	harness.Eventually(t, "the sender to be blocked", func() bool {
		var list []struct{ Protocol, State string }
		s.API(t, "GET", "connections", "", &list)
		return slices.Contains(list, struct{ Protocol, State string }{"XMPP", "blocked"})
	})
	for range count {
		select {
		case d := <-deliveries:
			must(t, d.Ack(false))
		case <-time.After(harness.Patience):
			t.Fatal("the sender did not go on")
		}
	}
}
