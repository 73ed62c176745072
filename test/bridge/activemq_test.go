//go:build interop

package bridge_test

import (
	"bufio"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/test/harness"
)

const authentication = `<plugins><simpleAuthenticationPlugin><users>
<authenticationUser username="guest" password="guest" groups="all"/></users></simpleAuthenticationPlugin></plugins>`

// lab is one ActiveMQ, since a JVM is slow to start, bridged in every way to
// Wefts that know nothing of each other. Each has destinations of its own.
type lab struct {
	activemq *harness.ActiveMQ
	wefts    []*weft
	bridges  map[*weft]int
}

func openLab(t *testing.T) *lab {
	a, err := harness.NewActiveMQ(t.TempDir(), harness.ActiveMQOptions{})
	must(t, err)
	l, auto := &lab{activemq: a, bridges: map[*weft]int{}}, freeAddress(t)
	var connectors strings.Builder
	for _, way := range []struct{ name, dials, dialled string }{
		{name: "hub", dials: linkTo(a.OpenWire)},
		{name: "hub-to-auto", dials: linkTo(auto)},
		{name: "spoke", dialled: `duplex="true"`},
		{name: "one-way", dials: linkTo(a.OpenWire) + "direction = \"out\"\n", dialled: `duplex="false"`},
		{name: "duplex-twice", dials: linkTo(a.OpenWire), dialled: `duplex="true"`},
	} {
		w := serve(t, way.name, freeAddress(t), way.dials)
		if l.wefts = append(l.wefts, w); way.dials != "" {
			l.bridges[w]++
		}
		if way.dialled != "" {
			l.bridges[w]++
			one := harness.NetworkConnector(fmt.Sprintf(`name=%q userName="guest" password="guest" %s`, way.name, way.dialled), w.port)
			connectors.WriteString(strings.TrimSuffix(strings.TrimPrefix(one, "<networkConnectors>"), "</networkConnectors>"))
		}
	}
	must(t, a.Configure(harness.ActiveMQOptions{
		Elements:   "<networkConnectors>" + connectors.String() + "</networkConnectors>" + authentication,
		Connectors: fmt.Sprintf(`<transportConnector name="auto" uri="auto://%s"/>`, auto),
	}))
	must(t, a.Start())
	t.Cleanup(func() {
		if a.Kill(); t.Failed() {
			t.Logf("ActiveMQ's log ends:\n%s", a.LogTail())
		}
	})
	return l
}

// onEach runs a test on every Weft at once, whatever the limit on parallel tests.
func (l *lab) onEach(t *testing.T, name string, test func(t *testing.T, w *weft)) {
	t.Run(name, func(t *testing.T) {
		var all sync.WaitGroup
		for _, w := range l.wefts {
			all.Go(func() {
				t.Run(w.name, func(t *testing.T) {
					w.awaitBridges(t, l.bridges[w])
					test(t, w)
				})
			})
		}
		all.Wait()
	})
}

// bothWays gives a test two brokers' addresses, and a name for its destinations.
func (l *lab) bothWays(t *testing.T, name string, test func(t *testing.T, from, to, name string)) {
	l.onEach(t, name, func(t *testing.T, w *weft) {
		t.Run("to ActiveMQ", func(t *testing.T) { test(t, w.port, l.activemq.STOMP, name+"."+w.name+".out") })
		t.Run("from ActiveMQ", func(t *testing.T) { test(t, l.activemq.STOMP, w.port, name+"."+w.name+".in") })
	})
}

func TestWithActiveMQ(t *testing.T) {
	l := openLab(t)
	l.bothWays(t, "queue", func(t *testing.T, from, to, name string) {
		connect(t, from).send("/queue/"+name, 0, 100)
		consumer := connect(t, to).subscribe("/queue/"+name, "ack:client-individual")
		connect(t, from).send("/queue/"+name, 100, 100)
		consumer.expectOnce(0, 200)
	})
	l.bothWays(t, "topic", func(t *testing.T, from, to, name string) {
		topic, producer := "/topic/"+name+".a", connect(t, from)
		exact, near := connect(t, to).subscribe(topic), connect(t, from).subscribe(topic)
		wildcard := connect(t, to).subscribe("/topic/" + name + ".>")
		producer.reach(wildcard, "/topic/"+name+".b")
		connect(t, to).reach(near, topic)
		producer.send(topic, 0, 100)
		for _, c := range []*client{exact, wildcard, near} {
			c.expectOnce(0, 100)
		}
	})
	l.bothWays(t, "selector", func(t *testing.T, from, to, name string) {
		even := connect(t, to).subscribe("/queue/"+name, "selector:parity = 'even'")
		odd := connect(t, from).subscribe("/queue/"+name, "selector:parity = 'odd'")
		connect(t, from).send("/queue/"+name, 0, 40)
		for range 20 {
			if a, b := even.next().headers["parity"], odd.next().headers["parity"]; a != "even" || b != "odd" {
				t.Fatalf("the consumers got %s and %s", a, b)
			}
		}
	})
	l.bothWays(t, "virtual", func(t *testing.T, from, to, name string) {
		consumer := connect(t, to).subscribe("/queue/Consumer.A.VirtualTopic." + name)
		connect(t, from).reach(consumer, "/topic/VirtualTopic."+name)
		connect(t, from).send("/topic/VirtualTopic."+name, 0, 20)
		consumer.expectOnce(0, 20)
	})
	l.bothWays(t, "request", func(t *testing.T, from, to, name string) {
		server, caller := connect(t, to).subscribe("/queue/"+name), connect(t, from)
		for n := range 10 {
			replies := "/temp-queue/" + strconv.Itoa(n)
			caller.subscribe(replies).send("/queue/"+name, n, 1, "reply-to:"+replies)
			server.send(server.next().headers["reply-to"], n, 1)
			caller.expect(n, 1)
		}
	})
	l.bothWays(t, "durable", func(t *testing.T, from, to, name string) {
		subscriber := subscribeDurably(t, to, name)
		connect(t, from).reach(subscriber, "/topic/"+name)
		subscriber.leave()
		connect(t, from).send("/topic/"+name, 0, 50)
		subscribeDurably(t, to, name).expectOnce(0, 50)
	})
	l.onEach(t, "a wildcard on ActiveMQ reads Weft's queues", func(t *testing.T, w *weft) {
		consumer := connect(t, l.activemq.STOMP).subscribe("/queue/any." + w.name + ".>")
		connect(t, w.port).send("/queue/any."+w.name+".a", 0, 10)
		connect(t, w.port).send("/queue/any."+w.name+".b.c", 10, 10)
		consumer.expectOnce(0, 20)
	})
	l.onEach(t, "messages follow a consumer back to ActiveMQ", func(t *testing.T, w *weft) {
		queue := "/queue/back." + w.name
		stalled := connect(t, w.port).subscribe(queue, "ack:client-individual")
		connect(t, l.activemq.STOMP).send(queue, 0, 30)
		for range 30 {
			stalled.next()
		}
		stalled.leave()
		connect(t, l.activemq.STOMP).subscribe(queue, "ack:client-individual").expectOnce(0, 30)
	})
	t.Run("the Java client gets its replies", l.javaRequests)
	t.Run("two hubs", l.twoHubs)
	t.Run("a wrong password is reported", func(t *testing.T) {
		wrong := strings.Replace(linkTo(l.activemq.OpenWire), `password = "guest"`, `password = "wrong"`, 1)
		for direction, reason := range map[string]string{"both": "check the user and password", "out": "password is invalid"} {
			w := serve(t, "stranger-"+direction, freeAddress(t), wrong+fmt.Sprintf("direction = %q\n", direction))
			w.awaitLink(t, "the reason", func(l network.LinkStatus) bool { return !l.Up && strings.Contains(l.Reason, reason) })
		}
	})
	t.Run("kill -9", l.kills)
	t.Run("Weft takes ActiveMQ's place", func(t *testing.T) {
		l.activemq.Kill()
		successor, hub := serve(t, "activemq", l.activemq.OpenWire, ""), l.wefts[0]
		hub.awaitLink(t, "a link", func(l network.LinkStatus) bool { return l.Up && !l.Bridge })
		connect(t, hub.port).send("/queue/moved", 0, 10)
		connect(t, successor.port).subscribe("/queue/moved").expectOnce(0, 10)
	})
}

//go:embed testdata/Requests.java
var requestsSource string

func (l *lab) javaRequests(t *testing.T) {
	java, err := harness.StartJava(t.TempDir(), "Requests", requestsSource, "-XX:TieredStopAtLevel=1")
	must(t, err)
	defer java.Kill()
	results := bufio.NewScanner(java.Out)
	for _, w := range l.wefts {
		w.awaitBridges(t, l.bridges[w])
		for direction, ends := range map[string][2]string{"out": {w.port, l.activemq.OpenWire}, "in": {l.activemq.OpenWire, w.port}} {
			_, err := fmt.Fprintln(java.In, ends[0], ends[1], "java."+w.name+"."+direction)
			must(t, err)
			if results.Scan(); results.Text() != "ok" {
				t.Fatalf("%s, %s: %s", w.name, direction, results.Text())
			}
		}
	}
}

func subscribeDurably(t *testing.T, address, name string) *client {
	t.Helper()
	return connect(t, address, "client-id:"+name).subscribe("/topic/"+name, "activemq.subscriptionName:s")
}

func (l *lab) twoHubs(t *testing.T) {
	const topic = "/topic/hubs"
	first := serve(t, "hub1", freeAddress(t), linkTo(l.activemq.OpenWire))
	first.awaitBridges(t, 1)
	second := serve(t, "hub2", freeAddress(t), linkTo(l.activemq.OpenWire)+linkTo(first.port))
	second.awaitBridges(t, 1)
	sent := 0
	everyoneGetsOneCopy := func(addresses ...string) {
		var subscribers []*client
		for _, address := range addresses {
			subscribers = append(subscribers, connect(t, address).subscribe(topic+".>"))
		}
		for _, address := range addresses {
			producer := connect(t, address)
			for _, s := range subscribers {
				s.expectNothing() // That drops old probes.
				producer.reach(s, topic+".a")
			}
			producer.send(topic+".a", sent, 100)
			for _, s := range subscribers {
				s.expectOnce(sent, 100)
			}
			sent += 100
		}
		for _, s := range subscribers {
			s.leave()
		}
	}
	everyoneGetsOneCopy(l.activemq.STOMP, first.port, second.port)
	first.Kill()
	everyoneGetsOneCopy(l.activemq.STOMP, second.port)
	must(t, first.Start())
	first.awaitBridges(t, 1)
	second.Kill()
	everyoneGetsOneCopy(l.activemq.STOMP, first.port)
}

// kills ends each broker while backlogs are crossing both ways. The consumers
// that draw them acknowledge nothing, so what was lost or repeated is the bridge's doing.
func (l *lab) kills(t *testing.T) {
	const count = 300
	amq := l.activemq.STOMP
	load := func(t *testing.T, w *weft, name string) {
		for direction, ends := range map[string][2]string{".out": {w.port, amq}, ".in": {amq, w.port}} {
			subscriber := subscribeDurably(t, ends[1], name+direction)
			connect(t, ends[0]).reach(subscriber, "/topic/"+name+direction)
			subscriber.leave()
			connect(t, ends[0]).send("/queue/"+name+direction, 0, count)
		}
	}
	draw := func(t *testing.T, w *weft, name string) (first func()) {
		out := connect(t, amq).subscribe("/queue/"+name+".out", "ack:client-individual", "activemq.prefetchSize:1")
		in := connect(t, w.port).subscribe("/queue/"+name+".in", "ack:client-individual", "activemq.prefetchSize:1")
		return func() { out.next(); in.next() }
	}
	check := func(t *testing.T, w *weft, name string) {
		connect(t, w.port).subscribe("/queue/"+name+".in").expectOnce(0, count)
		// Whether ActiveMQ drops a message that is sent again is its own affair.
		t.Logf("%d repeats on ActiveMQ", connect(t, amq).subscribe("/queue/"+name+".out").expect(0, count))
	}
	l.onEach(t, "of Weft", func(t *testing.T, w *weft) {
		name := "weft-killed." + w.name
		t.Run("under load", func(t *testing.T) {
			load(t, w, name)
			draw(t, w, name)()
			w.Kill()
			connect(t, amq).send("/topic/"+name+".in", 0, 20)
		})
		must(t, w.Start())
		check(t, w, name)
		subscribeDurably(t, w.port, name+".in").expectOnce(0, 20)
	})

	l.onEach(t, "loading", func(t *testing.T, w *weft) { load(t, w, "activemq-killed."+w.name) })
	t.Run("ActiveMQ under load", func(t *testing.T) {
		var first func()
		for _, w := range l.wefts {
			first = draw(t, w, "activemq-killed."+w.name)
		}
		first()
		l.activemq.Kill()
		for _, w := range l.wefts {
			connect(t, w.port).send("/topic/activemq-killed."+w.name+".out", 0, 20)
		}
	})
	must(t, l.activemq.Start())
	l.onEach(t, "of ActiveMQ", func(t *testing.T, w *weft) {
		check(t, w, "activemq-killed."+w.name)
		subscribeDurably(t, amq, "activemq-killed."+w.name+".out").expectOnce(0, 20)
	})
}
