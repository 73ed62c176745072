//go:build interop

package jms

import (
	"fmt"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

func TestAPreparedBranchSurvivesKills(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		finish  func(resource, xid object)
		in, out []string
	}{
		"and commits":    {func(r, xid object) { r.call("commit", xid, false) }, []string{"untouched"}, []string{"result"}},
		"and rolls back": {func(r, xid object) { r.call("rollback", xid) }, []string{"taken", "untouched"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := serve(t, "")
			s := b.connect(autoAck, "jms.clientID=reader")
			s.subscribe("topic://news", "").call("close")
			s.send("in", "taken", "untouched")
			x, prepared, unprepared := connectXA(t, b.url), newXid(t), newXid(t)
			x.inBranch(prepared, noFlags, func() {
				x.consume("in").expect("taken")
				x.send("out", "result")
				x.send("topic://news", "result")
			})
			x.resource.is(int32(0), "prepare", prepared)
			x.inBranch(unprepared, noFlags, func() { x.send("out", "never prepared") })

			for range 2 {
				b.crash()
				x, s = connectXA(t, b.url), b.connect(clientAck)
				same(t, "whether the prepared branch is listed", x.inDoubt(prepared), true)
				same(t, "whether the other is", x.inDoubt(unprepared), false)
				s.consume("in").expectOnly("untouched")
				s.consume("out").expectOnly()
				s.disconnect()
			}
			tc.finish(x.resource, prepared)
			for range 2 { // Nothing is acknowledged, so another kill must change nothing.
				same(t, "whether the finished branch is listed", connectXA(t, b.url).inDoubt(prepared), false)
				s = b.connect(clientAck, "jms.clientID=reader")
				s.consume("in").expectOnly(tc.in...)
				s.consume("out").expectOnly(tc.out...)
				s.subscribe("topic://news", "").expectOnly(tc.out...)
				b.crash()
			}
		})
	}
}

func TestOneConsumerWorksInSeveralOpenBranches(t *testing.T) {
	t.Parallel()
	b := serve(t, "")
	s, x := b.connect(clientAck), connectXA(t, b.url)
	s.send("in", "1a", "1b", "2a", "2b", "3a", "3b", "left")
	in := x.consume("in")
	xids := []object{newXid(t), newXid(t), newXid(t)}
	for i, xid := range xids {
		x.inBranch(xid, noFlags, func() { in.expect(fmt.Sprint(i+1, "a"), fmt.Sprint(i+1, "b")) })
		x.resource.is(int32(0), "prepare", xid)
	}
	for _, xid := range xids {
		x.resource.call("commit", xid, false)
	}
	x.disconnect()
	s.consume("in").expectOnly("left")
}

func TestASendReplayedAfterAKillIsStoredOnce(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		destination string
		consumed    bool
	}{
		"while the first copy waits":        {"work", false},
		"after the first copy was consumed": {"work", true},
		"for a durable subscriber":          {"topic://news", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := serve(t, "")
			read := func() (session, consumer) {
				s := b.connect(transacted, "jms.clientID=reader")
				if tc.destination == "work" {
					return s, s.consume(tc.destination)
				}
				return s, s.subscribe(tc.destination, "")
			}
			reader, c := read()
			wire := harness.NewProxy(t, b.url[len("tcp://"):], harness.Forward)
			s := connect(t, failover("tcp://"+wire.Address()), autoAck, "maxReconnectDelay=100")
			wire.DropAnswers.Store(true)
			unanswered := s.producer.begin("send", s.destination(tc.destination), s.text("replayed", nil))
			c.expect("replayed")
			want := []string{"replayed", "next"}
			if tc.consumed {
				reader.call("commit")
				want = want[1:]
			}
			b.Kill()
			wire.Cut()
			wire.DropAnswers.Store(false)
			b.start()
			unanswered.wait()
			s.send(tc.destination, "next")
			_, c = read()
			c.expectOnly(want...)
		})
	}
}

func TestAnOpenTransactionIsReplayedAfterAKill(t *testing.T) {
	t.Parallel()
	b := serve(t, "")
	s := connect(t, failover(b.url), transacted, "maxReconnectDelay=100")
	s.send("work", "committed")
	s.call("commit")
	s.send("work", "before")
	b.crash()
	s.send("work", "after")
	s.call("commit")
	b.connect(autoAck).consume("work").expectOnly("committed", "before", "after")
}

func TestADurableSubscriptionSurvivesAKillWithItsSelectorAndPlace(t *testing.T) {
	t.Parallel()
	b, wanted := serve(t, ""), properties{"wanted": true}
	s := b.connect(transacted, "jms.clientID=reader")
	c := s.subscribe("topic://news.>", "wanted")
	s.sendWith("topic://news.a", wanted, "consumed", "waiting")
	s.call("commit")
	c.expect("consumed")
	s.call("commit")

	b.crash()
	s = b.connect(autoAck, "jms.clientID=reader")
	s.send("topic://news.b", "unwanted")
	s.sendWith("topic://news.b", wanted, "sent while it was away")
	c = s.subscribe("topic://news.>", "wanted")
	c.expectOnly("waiting", "sent while it was away")
	c.call("close")
	s.call("unsubscribe", "kept")

	b.crash()
	s = b.connect(autoAck, "jms.clientID=reader")
	s.sendWith("topic://news.c", wanted, "sent to nobody")
	s.subscribe("topic://news.>", "wanted").expectOnly()
}

func TestAScheduleSurvivesAKill(t *testing.T) {
	t.Parallel()
	const delay = 3 * time.Second
	b, began := serve(t, ""), time.Now()
	s := b.connect(transacted)
	s.sendWith("late", properties{"AMQ_SCHEDULED_DELAY": delay}, "once")
	s.sendWith("repeated", properties{"AMQ_SCHEDULED_PERIOD": time.Second, "AMQ_SCHEDULED_REPEAT": 2}, "thrice")
	s.call("commit")
	s.consume("repeated").expect("thrice")
	s.call("commit")

	b.crash()
	s = b.connect(autoAck)
	s.consume("late").expectOnly("once")
	if waited := time.Since(began); waited < delay {
		t.Errorf("it came after %v, with a delay of %v", waited, delay)
	}
	s.consume("repeated").expectOnly("thrice", "thrice")
	awaitEmpty(b)
}

func TestACronEntrySurvivesAKill(t *testing.T) {
	t.Parallel()
	b := serve(t, "")
	s := b.connect(autoAck)
	refusal := dialSTOMP(t, b.stomp).ask("SEND", "bad", "destination", "/queue/minutes", "AMQ_SCHEDULED_CRON", "61 * * * *")
	same(t, "the answer to a bad entry", refusal.command, "ERROR")
	first := time.Now().Truncate(time.Minute).Add(time.Minute)
	s.sendWith("minutes", properties{"AMQ_SCHEDULED_CRON": "* * * * *"}, "tick")
	b.crash()
	c := b.connect(autoAck).consume("minutes")
	m, came := c.poll(time.Minute + harness.Patience)
	if !came || time.Now().Before(first) {
		t.Fatalf("at %v it has come: %t; it is due at %v", time.Now(), came, first)
	}
	m.is("tick", "getText")
	c.expectOnly()
}

func TestDeadLettersSurviveAKill(t *testing.T) {
	t.Parallel()
	b := serve(t, "")
	s := b.connect(autoAck)
	s.send("work", "poisoned")
	poison(t, b.url, "work", "poisoned")
	b.connect(clientAck).consume("ActiveMQ.DLQ").expect("poisoned")
	s.producer.call("send", s.destination("idle"), s.text("expired", nil), persistent, defaultPriority, time.Second)

	b.crash()
	s = b.connect(autoAck)
	dead := s.consume("ActiveMQ.DLQ")
	m := dead.expect("poisoned")
	m.get("getOriginalDestination").is("work", "getPhysicalName")
	m.is(true, "propertyExists", "dlqDeliveryFailureCause")
	dead.expect("expired").get("getOriginalDestination").is("idle", "getPhysicalName")
	dead.expectOnly()
	awaitEmpty(b)
}
