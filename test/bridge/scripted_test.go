package bridge_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
	"github.com/weftmq/weft/internal/testcert"
)

func alone(t *testing.T, config string) *weft {
	t.Helper()
	t.Parallel()
	return serve(t, "weft", freeAddress(t), config)
}

func restart(t *testing.T, w *weft) {
	t.Helper()
	w.Kill()
	must(t, w.Start())
}

func TestAMessageSentAgainIsStoredOnceEvenAfterAKill(t *testing.T) {
	w := alone(t, "")
	for range 2 {
		p := dialIn(t, w, "")
		for _, n := range []int{0, 1, 0} {
			p.push(queue("q"), n)
			p.stored()
		}
		restart(t, w)
	}
	connect(t, w.port).subscribe("/queue/q").expectOnce(0, 2)
}

func TestAMessageStaysUntilThePeerAnswers(t *testing.T) {
	w := alone(t, "")
	connect(t, w.port).send("/queue/q", 0, 2)
	p := dialIn(t, w, "")
	p.consume(queue("q"))
	p.accept(p.expect(queue("q"), 0))
	unanswered := p.expect(queue("q"), 1).MessageID
	p.sync()
	must(t, p.socket.Close())
	w.awaitBridges(t, 0)

	p = dialIn(t, w, "")
	p.consume(queue("q"))
	again := p.expect(queue("q"), 1)
	if again.MessageID != unanswered {
		t.Errorf("it was sent as %s, and again as %s", unanswered, again.MessageID)
	}
	p.send(&wire.ExceptionResponse{CorrelationID: again.CommandID, Exception: &wire.Throwable{Class: "java.lang.SecurityException"}})
	connect(t, w.port).subscribe("/queue/q").expectOnce(1, 1)
}

func TestThePeerHearsOfNeitherItsOwnDemandNorItsOwnMessages(t *testing.T) {
	w := alone(t, "")
	p := dialIn(t, w, "messageTTL=-1\nconsumerTTL=-1\n")
	p.consume(queue("theirs"))
	p.consume(topic("news.>"))
	p.sync()
	c := connect(t, w.port).subscribe("/queue/ours")
	if info := nextAdvisory[*wire.ConsumerInfo](p); info.Destination != queue("ours") || len(info.BrokerPath) > 0 {
		t.Fatalf("advertised %+v", info)
	}
	p.push(topic("news.a"), 1)
	p.stored()
	c.send("/topic/news.a", 2, 1)
	own := p.expect(topic("news.a"), 2).BrokerPath[0]

	c.subscribe("/topic/news.a")
	p.push(topic("news.a"), 3, own)
	p.push(topic("news.a"), 4)
	c.expectOnce(4, 1)
	c.leave()
	nextAdvisory[*wire.RemoveInfo](p)
}

func TestDemandFromTooFarIsIgnored(t *testing.T) {
	w := alone(t, "")
	p := dialIn(t, w, "consumerTTL=1\n")
	p.consume(topic("far"), wire.BrokerID{Value: "ID:third"})
	p.consume(topic("near"))
	p.sync()
	connect(t, w.port).send("/topic/far", 1, 1)
	connect(t, w.port).send("/topic/near", 2, 1)
	p.expect(topic("near"), 2)
}

func TestThePeersTemporaryQueuesAreNeverAnnouncedToIt(t *testing.T) {
	w := alone(t, "")
	p := dialIn(t, w, "")
	for n := range 20 {
		replies := wire.Destination{Kind: wire.TempQueue, Name: fmt.Sprint("ID:app:", n)}
		for _, operation := range []byte{wire.AddDestination, wire.RemoveDestination} {
			p.advise(&wire.DestinationInfo{Destination: replies, Operation: operation})
			p.send(&wire.FlushCommand{Header: wire.Header{ResponseRequired: true}})
			if m, ok := next(p, func(c wire.Command) bool { return c.Type() == wire.TypeResponse || c.Type().IsMessage() }).(*wire.Message); ok {
				t.Fatalf("advertised %+v", m.DataStructure)
			}
		}
	}
}

func TestAdvisoriesAreAcknowledged(t *testing.T) {
	p := dialIn(t, alone(t, ""), "")
	listener := next[*wire.ConsumerInfo](p, nil)
	for range listener.PrefetchSize {
		p.advise(&wire.RemoveInfo{ObjectID: wire.ConsumerID{ConnectionID: "app"}})
	}
	for acknowledged := int32(0); acknowledged < listener.PrefetchSize; {
		acknowledged += next(p, func(a *wire.MessageAck) bool { return a.ConsumerID == listener.ConsumerID }).MessageCount
	}
}

func TestADurableSubscriberOnThePeerIsServedUntilItUnsubscribes(t *testing.T) {
	w := alone(t, "")
	p := dialIn(t, w, "")
	p.advise(&wire.ConsumerInfo{ConsumerID: wire.ConsumerID{ConnectionID: "app"}, Destination: topic("a"), ClientID: "c", SubscriptionName: "s"})
	p.sync()
	restart(t, w)
	c := connect(t, w.port)
	c.send("/topic/a", 1, 1)
	p = dialIn(t, w, "")
	p.accept(p.expect(topic("a"), 1))
	p.advise(&wire.RemoveSubscriptionInfo{ClientID: "c", SubscriptionName: "s"})
	p.consume(topic("b"))
	p.sync()
	c.send("/topic/a", 2, 1)
	c.send("/topic/b", 3, 1)
	p.expect(topic("b"), 3)
}

func TestDurableDemandThatEndedWhileTheBridgeWasDownIsWithdrawn(t *testing.T) {
	w := alone(t, "")
	p := dialIn(t, w, "")
	c := connect(t, w.port, "client-id:c").subscribe("/topic/a", "activemq.subscriptionName:s")
	advertised := nextAdvisory[*wire.ConsumerInfo](p)
	must(t, p.socket.Close())
	w.awaitBridges(t, 0)
	c.call("UNSUBSCRIBE", "", "id:/topic/a")
	c.call("UNSUBSCRIBE", "", "id:s", "activemq.subscriptionName:s")
	removed := nextAdvisory[*wire.RemoveSubscriptionInfo](dialIn(t, w, ""))
	if removed.SubscriptionName == "" || removed.SubscriptionName != advertised.SubscriptionName || removed.ClientID != advertised.ClientID {
		t.Errorf("advertised %+v, and removed %+v", advertised, removed)
	}
}

func TestAPeerThatDialsIsBoundByItsUser(t *testing.T) {
	const user = "[[user]]\nname = %q\npassword = %[1]q\ntags = [%s]\npermissions.\"/\" = { configure = %[3]q, write = %[3]q, read = %[3]q }\n"
	w := alone(t, fmt.Sprintf(user, "guest", "", ".*")+fmt.Sprintf(user, "partner", `"link"`, "^public"))
	for password, reason := range map[string]string{"guest": `lacks the tag "link"`, "wrong": ""} {
		refusal := next[*wire.ConnectionError](dialIn(t, w, "", "guest", password), nil).Exception.Message
		if !strings.Contains(refusal, reason) {
			t.Errorf("refused with %q", refusal)
		}
		w.awaitLink(t, "the reason", func(l network.LinkStatus) bool { return l.From == "scripted" && !l.Up && l.Reason == refusal })
	}

	c := connect(t, w.port)
	c.send("/queue/private", 1, 1)
	p := dialIn(t, w, "", "partner", "partner")
	p.consume(queue("private"))
	p.consume(topic(">"))
	p.consume(queue("public"))
	p.push(queue("private"), 2)
	if refusal := next[*wire.ExceptionResponse](p, nil).Exception; refusal.Class != "java.lang.SecurityException" {
		t.Errorf("refused with %v", refusal)
	}
	c.send("/topic/private", 3, 1)
	c.send("/queue/public", 4, 1)
	p.expect(queue("public"), 4)
	c.subscribe("/queue/private").expectOnce(1, 1)
}

func TestThePeersFiltersAndStaticDestinationsApply(t *testing.T) {
	w := alone(t, "")
	c := connect(t, w.port)
	c.send("/queue/secret.a", 1, 1)
	p := dialIn(t, w, "excludedDestinations=[queue\\://secret.>]\nstaticallyIncludedDestinations=[queue\\://always]\n")
	p.consume(queue("secret.a"))
	p.sync()
	c.send("/queue/always", 2, 1)
	p.expect(queue("always"), 2)
}

func TestALinkBridgesToAStandbyOverTLSWithItsFilter(t *testing.T) {
	files := testcert.New(t)
	certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	must(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}})
	must(t, err)
	defer func() { _ = listener.Close() }()
	w := alone(t, linkTo(freeAddress(t))+fmt.Sprintf("standby = [%q]\ninclude = [\"topic:public.#\"]\ntls = { ca = %q }\n", listener.Addr(), files.Cert))
	p := answerDial(t, listener)
	if login := next[*wire.ConnectionInfo](p, nil); login.UserName != "guest" || login.Password != "guest" {
		t.Errorf("logged in as %q", login.UserName)
	}
	w.awaitBridges(t, 1)
	p.consume(topic(">"))
	p.sync()
	connect(t, w.port).send("/topic/private.a", 1, 1)
	connect(t, w.port).send("/topic/public.a", 2, 1)
	p.expect(topic("public.a"), 2)
}

func TestABridgeBecomesALinkWhenWeftTakesThePeersAddress(t *testing.T) {
	address := freeAddress(t)
	listener, err := net.Listen("tcp", address)
	must(t, err)
	w := alone(t, linkTo(address))
	p := answerDial(t, listener)
	w.awaitBridges(t, 1)
	must(t, listener.Close())
	must(t, p.socket.Close())
	serve(t, "scripted", address, "")
	w.awaitLink(t, "a link", func(l network.LinkStatus) bool { return l.Up && !l.Bridge })
	if links := w.links(t); len(links) != 1 {
		t.Errorf("the links are %+v", links)
	}
}
