//go:build interop

package jms

import (
	"fmt"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// hubsAndSpokes starts two hubs and three spokes.
func hubsAndSpokes(t *testing.T) (hubs, spokes []broker) {
	t.Helper()
	brokers := serveNetwork(t, 7, harness.HubsAndSpokes()...)
	return brokers[3:], brokers[:3]
}

func TestAGroupSentThroughBothHubsGoesToOneConsumer(t *testing.T) {
	t.Parallel()
	const groups, each = 12, 10
	hubs, spokes := hubsAndSpokes(t)
	var consumers []consumer
	for _, spoke := range spokes {
		consumers = append(consumers, spoke.connect(autoAck).consume("work"), spoke.connect(autoAck).consume("work"))
		spread(spoke, hubs...)
	}
	producers := []session{hubs[0].connect(autoAck), hubs[1].connect(autoAck)}
	for i := range each {
		for g := range groups {
			producers[i%2].sendWith("work", properties{"JMSXGroupID": fmt.Sprint(g)}, fmt.Sprint(g))
		}
	}
	owners, received := map[string]int{}, 0
	harness.Eventually(t, "every message", func() bool {
		for i, c := range consumers {
			for m, ok := c.poll(time.Millisecond); ok; m, ok = c.poll(time.Millisecond) {
				group := textOf(m)
				if owner, known := owners[group]; known && owner != i {
					t.Fatalf("group %s went to consumers %d and %d", group, owner, i)
				}
				owners[group] = i
				received++
			}
		}
		return received == groups*each
	})
}

func TestSpokesKeepTalkingWhenEitherHubIsKilled(t *testing.T) {
	t.Parallel()
	hubs, spokes := hubsAndSpokes(t)
	s, reader := spokes[0].connect(autoAck), spokes[2].connect(autoAck, "jms.clientID=reader")
	consumers := []consumer{reader.consume("work"), reader.subscribe("topic://news", "")}
	spread(spokes[2], spokes[0])
	bodies := numbered("m", 300)
	for i, body := range bodies {
		switch i {
		case 100:
			hubs[0].Kill()
		case 200:
			hubs[0].start()
			hubs[1].Kill()
		}
		s.send("work,topic://news", body)
	}
	for _, c := range consumers {
		c.expectOnly(bodies...)
	}
	awaitEmpty(spokes...)
}

func TestAPreparedBranchHoldsWhatItTookFromAnotherBrokerAcrossAKill(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	s := a.connect(autoAck)
	results := s.consume("out")
	s.send("in", "taken")
	spread(a, b)
	x, xid := connectXA(t, b.url), newXid(t)
	x.inBranch(xid, noFlags, func() {
		x.consume("in").expect("taken")
		x.send("out", "result")
	})
	x.resource.is(int32(0), "prepare", xid)
	b.crash()
	awaitLinks(1, a, b)
	s.consume("in").expectOnly()
	results.expectOnly()
	connectXA(t, b.url).resource.call("commit", xid, false)
	results.expectOnly("result")
	awaitEmpty(a, b)
}

func TestAFailoverConsumerLosesNothingWithItsSpoke(t *testing.T) {
	t.Parallel()
	hubs, spokes := hubsAndSpokes(t)
	s := connect(t, failover(spokes[0].url, spokes[1].url), clientAck, "randomize=false")
	c, bodies := s.consume("work"), numbered("m", 100)
	spread(spokes[0], hubs...)
	hubs[0].connect(autoAck).send("work", bodies...)
	c.expect(bodies...)
	awaitEmpty(hubs...)
	spokes[0].Kill()
	hubs[1].connect(autoAck).send("work", "while it is down")
	c.expectOnly("while it is down")
	spokes[0].start()
	c.expectSet(bodies...) // None was acknowledged.
}

func TestATopicMessageCrossesOnlyIfASelectorThereMatches(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	reader, s := b.connect(autoAck, "jms.clientID=reader"), a.connect(autoAck)
	plain, durable := reader.choose("topic://news", "size = 1"), reader.subscribe("topic://news", "size = 2")
	spread(b, a)
	before := b.metric("weft_network_received_messages_total")
	s.sendWith("topic://news", properties{"size": 3}, numbered("unwanted", 50)...)
	s.sendWith("topic://news", properties{"size": 1}, "one")
	s.sendWith("topic://news", properties{"size": 2}, "two")
	plain.expectOnly("one")
	durable.expectOnly("two")
	if crossed := b.metric("weft_network_received_messages_total") - before; crossed >= 50 { // A late marker may have, too.
		t.Errorf("%d messages crossed for the two that match", crossed)
	}
}

func TestEveryKindOfConsumerReachesAnotherSpoke(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	s := a.connect(autoAck)
	s.send("browsed,wild.early,poisoned", "waiting")
	spread(a, b)
	reader := b.connect(autoAck)
	same(t, "what a browser sees", reader.browse("browsed", ""), []string{"waiting"})

	wild := reader.consume("wild.>")
	s.send("wild.late", "later")
	wild.expectSet("waiting", "later")

	poison(t, b.url, "poisoned", "waiting")
	s.consume("ActiveMQ.DLQ").expectOnly("waiting")

	temporary, request := s.get("createTemporaryTopic"), s.text("question", nil)
	answers, questions := s.consume(temporary), reader.consume("questions")
	request.call("setJMSReplyTo", temporary)
	s.post("questions", request)
	reader.send(questions.expect("question").get("getJMSReplyTo"), "answer")
	answers.expectOnly("answer")
}

func TestOneExclusiveConsumerIsActiveAcrossSpokes(t *testing.T) {
	t.Parallel()
	const queue = "work?consumer.exclusive=true"
	a, hub, b := chain(t)
	first, s := a.connect(autoAck), hub.connect(autoAck)
	active := first.consume(queue)
	s.send("work", "first")
	active.expect("first")
	standby := b.connect(autoAck).consume(queue)
	spread(b, a, hub)
	spread(a, b, hub)
	bodies := numbered("m", 50)
	s.send("work", bodies...)
	active.expectOnly(bodies...)
	first.disconnect()
	s.send("work", bodies...)
	standby.expectOnly(bodies...)
}

func TestAPullThatDoesNotWaitFindsWhatAnyBrokerHolds(t *testing.T) {
	t.Parallel()
	a, _, b := chain(t)
	for name, tc := range map[string]struct {
		mode int
		at   broker
	}{
		"persistent, here": {persistent, a}, "persistent, on another spoke": {persistent, b}, "transient, on another spoke": {transient, b},
	} {
		t.Run(name, func(t *testing.T) {
			s, queue, bodies := connect(t, a.url, transacted), unique("q"), numbered("m", 100)
			s.producer.call("setDeliveryMode", tc.mode)
			s.send(queue, bodies...)
			s.call("commit")
			spread(a, b)
			c := connect(t, tc.at.url, autoAck, "jms.prefetchPolicy.all=0").consume(queue)
			for i, body := range bodies {
				m, ok := c.call("receiveNoWait").(object)
				if !ok {
					t.Fatalf("pull %d of %d found nothing", i+1, len(bodies))
				}
				m.is(body, "getText")
			}
			c.is(nil, "receiveNoWait")
		})
	}
}
