//go:build interop

package jms

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// Each test here is a way in which networks of ActiveMQ brokers are known to fail.

func TestMessagesAreNotStrandedWhereTheirConsumerWas(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	bodies, there := numbered("m", 200), b.connect(clientAck)
	c := there.consume("work")
	a.connect(autoAck).send("work", bodies...)
	c.expect(bodies...)
	there.disconnect()
	a.connect(autoAck).consume("work").expectSet(bodies...)
	awaitEmpty(a, b)
}

func TestReturningMessagesAreNotTakenForDuplicates(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	bodies := numbered("m", 50)
	a.connect(autoAck).send("work", bodies...)
	for _, visited := range []broker{b, a, b, a} {
		s := visited.connect(clientAck)
		s.consume("work").expectSet(bodies...)
		s.disconnect()
		harness.Eventually(t, "the depths to add up", func() bool { return a.held()+b.held() == len(bodies) })
		for _, browsed := range []broker{a, b} {
			same(t, "what a browser sees", slices.Sorted(slices.Values(browsed.connect(autoAck).browse("work", ""))), bodies)
		}
	}
	a.connect(autoAck).consume("work").expectSet(bodies...)
	awaitEmpty(a, b)
}

func TestADurableSubscriberThatMovesGetsItsBacklogOnceAndLeavesNothing(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	queues := func() int { return a.metric("weft_queues") + b.metric("weft_queues") }
	idle := queues()
	s, publisher := b.connect(autoAck, "jms.clientID=rover"), hub.connect(autoAck)
	s.subscribe("topic://news", "")
	spread(b, a, hub)
	for i, home := range []broker{a, b} {
		s.disconnect()
		missed, later := numbered(fmt.Sprint("missed", i), 100), numbered(fmt.Sprint("later", i), 10)
		publisher.send("topic://news", missed...)
		s = home.connect(autoAck, "jms.clientID=rover")
		c := s.subscribe("topic://news", "")
		publisher.send("topic://news", later...)
		c.expectSet(append(missed, later...)...)
		awaitEmpty(a, hub, b)
		harness.Eventually(t, "the old home to drop the subscription", func() bool { return queues() == idle+1 })
	}
}

func TestNoBrokerCollectsForASubscriberThatHasUnsubscribed(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"at its home", "at the other end"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			a, hub, b := chain(t)
			all := []broker{a, hub, b}
			restartAll := func() {
				for _, each := range all {
					each.crash()
				}
				awaitLinks(2, all...)
			}
			s := b.connect(autoAck, "jms.clientID=leaver")
			s.subscribe("topic://news", "")
			spread(b, a, hub)
			s.disconnect()
			restartAll()
			spread(b, a)
			a.connect(autoAck).send("topic://news", "collected")
			harness.Eventually(t, "the home to collect", func() bool { return b.held() == 1 })

			origin := map[string]broker{"at its home": b, "at the other end": a}[place]
			origin.connect(autoAck, "jms.clientID=leaver").call("unsubscribe", "kept")
			for range 2 {
				spread(origin, all...)
				for _, each := range all {
					each.connect(autoAck).send("topic://news", "for nobody")
				}
				awaitEmpty(all...)
				restartAll()
			}
		})
	}
}

func TestSelectorsGetTheirHalvesAndABacklogFollowsASwap(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	producer, red, blue := a.connect(autoAck), numbered("red", 50), numbered("blue", 50)
	send := func() {
		for i := range red {
			producer.sendWith("work", properties{"colour": "red"}, red[i])
			producer.sendWith("work", properties{"colour": "blue"}, blue[i])
		}
	}
	here, there := a.connect(clientAck), b.connect(clientAck)
	reds, blues := here.choose("work", "colour = 'red'"), there.choose("work", "colour = 'blue'")
	producer.sendWith("work", properties{"colour": "green"}, "unwanted")
	send()
	reds.expectOnly(red...)
	blues.expectOnly(blue...)
	same(t, "the count of messages that crossed", b.metric("weft_network_received_messages_total"), len(blue))

	here.disconnect() // Each half is now a backlog on the wrong broker.
	there.disconnect()
	blues, reds = a.connect(autoAck).choose("work", "colour = 'blue'"), b.connect(autoAck).choose("work", "colour = 'red'")
	reds.expectSet(red...)
	blues.expectSet(blue...)
	b.connect(autoAck).consume("work").expectOnly("unwanted")
	awaitEmpty(a, b)
}

func TestDuplexAtBothEndsAndALoopGiveEachSubscriberOneCopy(t *testing.T) {
	t.Parallel()
	const topic, queue = "topic://VirtualTopic.orders", "Consumer.A.VirtualTopic.orders"
	brokers := serveNetwork(t, 4,
		harness.XML{Name: "a", Elements: harness.Dials("b", "c")},
		harness.XML{Name: "b", Elements: harness.Dials("a", "c")},
		harness.XML{Name: "c"})
	var consumers []consumer
	for i, b := range brokers {
		s := b.connect(autoAck, fmt.Sprint("jms.clientID=reader", i))
		consumers = append(consumers, s.consume(topic), s.subscribe(topic, ""), s.consume(fmt.Sprintf("Consumer.%d.VirtualTopic.orders", i)))
		s.consume(queue).call("close") // Every broker has a part of this one.
		spread(b, brokers...)
	}
	var bodies []string
	for i, b := range brokers {
		bodies = append(bodies, numbered(fmt.Sprint(i), 20)...)
		b.connect(autoAck).send(topic, numbered(fmt.Sprint(i), 20)...)
	}
	for _, c := range append(consumers, brokers[2].connect(autoAck).consume(queue)) {
		c.expectSet(bodies...)
	}
	awaitEmpty(brokers...)
}

// linkedThrough returns two brokers, of which the first dials the second through a proxy.
func linkedThrough(t *testing.T, m harness.Manner) (a, b broker, wire *harness.Proxy) {
	t.Helper()
	addresses := harness.Addresses{}
	b = configure(t, t.TempDir(), harness.XML{Name: "b"}, addresses).start()
	wire = harness.NewProxy(t, addresses["b"], m)
	addresses["proxy"] = wire.Address()
	return configure(t, t.TempDir(), harness.XML{Name: "a", Elements: harness.Dials("proxy")}, addresses).start(), b, wire
}

func TestALostAcknowledgementNeitherRepeatsNorDeadLetters(t *testing.T) {
	t.Parallel()
	a, b, wire := linkedThrough(t, harness.Forward)
	awaitLinks(1, a, b)
	s, reader := a.connect(autoAck), b.connect(autoAck)
	c := reader.consume("work")
	spread(b, a)
	s.send("work", "first")
	c.expect("first")
	wire.DropAnswers.Store(true)
	s.send("work", "unacknowledged")
	c.expect("unacknowledged")
	wire.Cut()
	wire.DropAnswers.Store(false)
	s.send("work", "last")
	c.expectOnly("last")
	awaitEmpty(a, b)
}

func TestAStormOfConsumersLeavesNothingBehindAndAStalledWatcherDelaysNobody(t *testing.T) {
	t.Parallel()
	const times, batch, heapSlackBytes = 5000, 500, 32 << 20 // Each time opens two consumers and a temporary queue.
	a, b, wire := linkedThrough(t, harness.Forward)
	awaitLinks(1, a, b)
	echoes(cachingFactory(t, failover(b.url)), "questions")
	stalled := b.connect(clientAck, "jms.prefetchPolicy.all=1")
	stalled.consume("topic://ActiveMQ.Advisory.>")
	s, jms := a.connect(autoAck), template(cachingFactory(t, failover(a.url)))
	ask(jms, "there?")
	s.consume("stormy").call("close")
	spread(a, b)
	queues, heap := a.metric("weft_queues"), map[broker]int{}
	for _, each := range []broker{a, b} {
		heap[each] = each.metric("go_memstats_heap_alloc_bytes")
	}

	for range times / batch {
		agent(t).call("churn", s, "stormy", batch)
	}
	ask(jms, "still there?")
	harness.Eventually(t, "the queues to go", func() bool { return a.metric("weft_queues") <= queues })
	harness.Eventually(t, "the link to fall quiet", func() bool {
		const heartbeatBytes = 100
		before := wire.Bytes.Load()
		time.Sleep(time.Second)
		return wire.Bytes.Load()-before < heartbeatBytes
	})
	for each, before := range heap {
		harness.Eventually(t, "the memory to return", func() bool { return each.metric("go_memstats_heap_alloc_bytes") < before+heapSlackBytes })
	}
}

func TestAReplyTwoHopsAwayNeverOutrunsItsTemporaryQueue(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	echoes(cachingFactory(t, failover(b.url)), "questions")
	jms := template(cachingFactory(t, failover(a.url)))
	jms.call("setExplicitQosEnabled", true)
	jms.call("setDeliveryPersistent", false)
	for _, body := range numbered("q", 1000) {
		ask(jms, body)
	}
	same(t, "the count of redeliveries", b.metric("weft_messages_redelivered_total"), 0)
}

func TestAFullQueueOnTheFarSideHoldsUpOnlyItsOwnMessages(t *testing.T) {
	t.Parallel()
	brokers := serveNetwork(t, 1, harness.XML{Name: "b", Elements: featurePolicies}, harness.XML{Name: "a", Elements: harness.Dials("b")})
	a, b := brokers[1], brokers[0]
	s, reader := a.connect(autoAck), b.connect(autoAck)
	stalled, other := b.connect(clientAck, "jms.prefetchPolicy.all=1"), reader.consume("other")
	stalled.consume("small.work")
	spread(b, a)
	large := numbered(strings.Repeat("x", 32<<10), 400)
	s.send("small.work", large...)
	s.send("other", numbered("m", 100)...)
	other.expect(numbered("m", 100)...)
	if waiting := a.held(); waiting < len(large)/2 {
		t.Errorf("only %d of %d messages wait at the source, though the far queue holds 8", waiting, len(large))
	}
	stalled.disconnect()
	reader.consume("small.work").expectSet(large...)
	awaitEmpty(a, b)
}

func TestALinkThatDiesInItsHandshakeIsReportedAndDialledAgain(t *testing.T) {
	t.Parallel()
	a, b, wire := linkedThrough(t, harness.HangUp)
	reason := func() string {
		if links := a.links(); len(links) == 1 && !links[0].Up {
			return links[0].Reason
		}
		return ""
	}
	harness.Eventually(t, "three attempts and a reason", func() bool { return wire.Accepted.Load() >= 3 && reason() != "" })
	hungUp := reason()
	wire.Behave(harness.StaySilent)
	silent := wire.Accepted.Load() + 1
	harness.Eventually(t, "a timeout and another attempt", func() bool { return wire.Accepted.Load() > silent && reason() != hungUp })
	wire.Behave(harness.Forward)
	awaitLinks(1, a, b)
}

func TestALinkThatIsUpWorksBothWaysAndBothBrokersListIt(t *testing.T) {
	t.Parallel()
	a, b, wire := linkedThrough(t, harness.HangUp)
	wire.DropAnswers.Store(true)
	wire.Behave(harness.Forward)
	halves := wire.Accepted.Load()
	harness.Eventually(t, "half a link", func() bool { return wire.Accepted.Load() > halves })
	here, there := a.connect(autoAck), b.connect(autoAck)
	toA, toB := here.consume("to.a"), there.consume("to.b")
	here.send("to.b", "there")
	there.send("to.a", "back")
	toB.expectOnly()
	same(t, "the count of links up while one way is dead", a.linksUp()+b.linksUp(), 0)

	wire.DropAnswers.Store(false)
	wire.Cut()
	awaitLinks(1, a, b)
	toB.expect("there")
	toA.expect("back")
}
