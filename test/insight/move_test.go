package insight_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/internal/insight"
	"github.com/weftmq/weft/test/harness"
)

type browsed struct {
	More     bool
	Messages []struct {
		Broker, ID, Payload string
		Origin              struct{ Queue, Reason string }
	}
}

func (s site) browse(queue, query string) browsed {
	s.t.Helper()
	return read[browsed](s, "GET "+queuePath(queue)+"/messages?"+query)
}

func (b browsed) String() (text string) {
	for _, m := range b.Messages {
		text += m.Broker + m.Payload + " "
	}
	return fmt.Sprint(text, b.More)
}

func (s site) expectMessages(queue, query, want string) {
	s.t.Helper()
	await(s, "GET "+queuePath(queue)+"/messages?"+query, func(b browsed) bool { return b.String() == want })
}

func (s site) expectOutcome(call string, moved, left int, note string) {
	s.t.Helper()
	if o := read[insight.Outcome](s, call); o.Moved != moved || o.Left != left || !strings.Contains(o.Note, note) || len(o.Missing) > 0 {
		s.t.Errorf("%s gave %+v, want %d moved and %d left: %s", call, o, moved, left, note)
	}
}

func TestBrowseMoveAndReplay(t *testing.T) {
	t.Parallel()
	a, hub, b := chain(t)
	fill := func(t *testing.T, queue string, onA, onB int) site {
		a.in(t).connect().declare(queue, nil).send(queue, onA)
		b.in(t).connect().declare(queue, nil).send(queue, onB)
		await(hub.in(t), "GET insight/destinations?name="+queue, func(l insight.List[insight.Destination]) bool { return l.Total > 0 && len(l.Items[0].Brokers) == 2 })
		return hub.in(t)
	}
	declare := func(t *testing.T, on site, queue string, args amqp.Table) {
		on.in(t).connect().declare(queue, args)
		for _, s := range []site{a, hub, b} {
			s.in(t).awaitQueue(queue, func(insight.Queue) bool { return true })
		}
	}

	t.Run("browsing takes nothing", func(t *testing.T) {
		t.Parallel()
		fill(t, "shelf", 600, 2)
		b := b.in(t)
		b.expectMessages("shelf", "count=3", "b0 b1 a0 true")
		b.expectMessages("shelf", "skip=599", "a597 a598 a599 false")
		b.expectMessages("shelf", "broker=b&count=2", "b0 b1 false")
		b.expectMessages("shelf", "broker=a&skip=123&count=1&truncate=2", "a12 true")
		if d := next(t, a.in(t).connect().consume("shelf", 1)); string(d.Body) != "0" || d.Redelivered {
			t.Errorf("after browsing, the first message is %q, redelivered: %t", d.Body, d.Redelivered)
		}
	})

	t.Run("by selector, id and count", func(t *testing.T) {
		t.Parallel()
		hub := fill(t, "source", 4, 4)
		declare(t, a, "target", nil)
		move := "POST " + queuePath("source") + "/move "
		hub.expectOutcome(move+`{"to":"target","selector":"n = 2"}`, 2, 0, "")
		hub.expectMessages("target", "", "a2 a2 false")
		hub.expectOutcome(move+`{"to":"target","ids":["`+hub.browse("source", "broker=b").Messages[2].ID+`"]}`, 1, 0, "")
		hub.expectOutcome(move+`{"to":"target","ids":[]}`, 0, 0, "")
		hub.expectMessages("source", "broker=b", "b0 b1 false")
		hub.expectOutcome(move+`{"to":"target","count":4}`, 4, 0, "")
		hub.expectOutcome(move+`{"to":"target"}`, 1, 0, "")
		hub.awaitQueue("target", func(q insight.Queue) bool { return q.Totals.Ready == 8 })
		hub.expectMessages("source", "", "false")
	})

	t.Run("a target's limits and duplicate keys drop nothing", func(t *testing.T) {
		t.Parallel()
		declare(t, a, "small", amqp.Table{"x-max-length": int32(3)})
		declare(t, a, "large", nil)
		keyed := amqp.Publishing{Body: []byte("k"), Headers: amqp.Table{"x-deduplication-id": "same"}}
		c := a.in(t).connect()
		c.publish("", "small", keyed)
		c.publish("", "large", keyed)
		c.send("large", 4)
		hub.in(t).expectOutcome("POST "+queuePath("large")+`/move {"to":"small"}`, 2, 3, `"small" is at its limit`)
		hub.in(t).expectMessages("small", "", "ak ak a0 false")
		hub.in(t).expectMessages("large", "", "a1 a2 a3 false")
	})

	t.Run("dead letters go back to where they died", func(t *testing.T) {
		t.Parallel()
		declare(t, b, "morgue", nil)
		hub, c := hub.in(t), a.in(t).connect()
		for _, queue := range []string{"first", "second", "deleted"} {
			declare(t, a, queue, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "morgue"})
			must(t, c.QueueBind(queue, "key-"+queue, "amq.direct", false, nil))
			c.publish("amq.direct", "key-"+queue, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(queue), Expiration: "1"})
		}
		c.send("morgue", 1)
		hub.awaitQueue("morgue", func(q insight.Queue) bool { return q.Totals.Ready == 4 })
		hub.do("DELETE queues/%2F/deleted")
		for _, m := range hub.browse("morgue", "").Messages {
			if m.Payload != "0" && (m.Origin.Queue != m.Payload || m.Origin.Reason != "expired") {
				t.Errorf("a dead letter is shown as %+v", m)
			}
		}
		hub.do(`PUT users/reader {"password":"reader","tags":"management"}`, `PUT permissions/%2F/reader {"configure":"","write":"","read":".*"}`)
		hub.as("reader").expectOutcome("POST "+queuePath("morgue")+"/replay", 0, 4, `may not write to "first"`)

		harness.Eventually(t, "b to hear of the delete", func() bool { return !strings.Contains(b.in(t).do("GET insight/destinations"), "deleted") })
		hub.expectOutcome("POST "+queuePath("morgue")+"/replay", 2, 2, `1 message stays: not a dead letter; 1 message stays: the queue "deleted" is gone`)
		for _, queue := range []string{"first", "second"} {
			if d := next(t, c.consume(queue, 1)); string(d.Body) != queue || d.Exchange != "amq.direct" || d.RoutingKey != "key-"+queue {
				t.Errorf("%s got %q from %q with key %q", queue, d.Body, d.Exchange, d.RoutingKey)
			}
		}
	})

	t.Run("a moved dead letter is no cycle", func(t *testing.T) {
		t.Parallel()
		expiresInto := func(queue string) amqp.Table {
			return amqp.Table{"x-message-ttl": int32(1), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
		}
		declare(t, a, "failed", nil)
		declare(t, a, "work", expiresInto("failed"))
		declare(t, b, "retry", expiresInto("work")) // So the mark has to cross links.
		a.in(t).connect().send("work", 1)
		for range 2 {
			hub.in(t).expectMessages("failed", "", "a0 false")
			hub.in(t).expectOutcome("POST "+queuePath("failed")+`/move {"to":"retry"}`, 1, 0, "")
		}
		hub.in(t).expectMessages("failed", "", "a0 false")
	})

	t.Run("nothing goes where it would not last", func(t *testing.T) {
		t.Parallel()
		hub, c := fill(t, "precious", 1, 1), a.in(t).connect()
		_, err := c.QueueDeclare("fleeting", false, false, false, false, nil)
		must(t, err)
		declare(t, a, "instant", amqp.Table{"x-message-ttl": int32(0)})
		hub.expectOutcome("POST "+queuePath("precious")+`/move {"to":"fleeting"}`, 0, 2, "is not durable")
		hub.expectOutcome("POST "+queuePath("precious")+`/move {"to":"instant"}`, 0, 2, "time to live of 0")

		declare(t, a, "orphans", nil)
		_, err = c.QueueDeclare("owned", false, false, true, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orphans"})
		must(t, err)
		c.publish("", "owned", amqp.Publishing{Expiration: "1"})
		hub.expectMessages("orphans", "", "a false")
		hub.expectOutcome("POST "+queuePath("orphans")+"/replay", 0, 1, "is exclusive")
	})

	t.Run("mistakes move nothing", func(t *testing.T) {
		t.Parallel()
		hub := fill(t, "kept", 1, 1)
		declare(t, a, "other", nil)
		owned, err := a.in(t).connect().QueueDeclare("", false, true, true, false, nil)
		must(t, err)
		hub.awaitQueue(owned.Name, func(insight.Queue) bool { return true })
		move := "POST " + queuePath("kept") + "/move "
		for call, reason := range map[string]string{
			move + `{}`:                                     "key_missing",
			move + `{"to":"absent"}`:                        "no broker has this queue",
			move + `{"to":"kept"}`:                          "in that queue already",
			move + `{"to":"other","cuont":1}`:               "cuont",
			move + `{"to":"other","ids":null}`:              "leave it out",
			move + `{"to":"other","count":null}`:            "leave it out",
			move + `{"to":"other","selector":null}`:         "leave it out",
			move + `{"to":"other","selector":""}`:           "leave it out",
			move + `{"to":"other","count":0}`:               "at least 1",
			move + `{"to":"other","selector":"n ="}`:        "nothing was moved",
			move + `{"to":"` + owned.Name + `"}`:            "exclusive",
			"GET " + queuePath(owned.Name) + "/messages":    "exclusive",
			"GET " + queuePath("kept") + "/messages?skip=x": "whole number",
			`POST insight/trace/%2F {"seconds":601}`:        "from 1 to 600",
		} {
			if status, body := hub.try(call); status != http.StatusBadRequest || !strings.Contains(body, reason) {
				t.Errorf("%s: %d %s, want %q", call, status, body, reason)
			}
		}
		hub.awaitQueue("kept", func(q insight.Queue) bool { return q.Totals.Ready == 2 })
	})
}

func TestKillingABrokerWhileItMovesLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const count = 20_000
	b := serve(t, "b", "")
	a := serve(t, "a", linkTo(b))
	watcher := b.connect().declare("from", nil).declare("to", nil)
	watcher.send("from", count)
	a.awaitQueue("to", func(insight.Queue) bool { return true })
	a.awaitQueue("from", func(insight.Queue) bool { return true })

	killed := make(chan struct{})
	go func() {
		defer close(killed)
		for q := (amqp.Queue{}); q.Messages == 0 && t.Context().Err() == nil; {
			q, _ = watcher.QueueDeclarePassive("to", true, false, false, false, nil) // After a failure the test times out below.
		}
		b.Kill()
	}()
	a.do("POST " + queuePath("from") + `/move {"to":"to"}`)
	next(t, killed)
	must(t, b.Start())
	awaitBrokers(2, a)
	await(a, "POST "+queuePath("from")+`/move {"to":"to"}`, func(o insight.Outcome) bool { return len(o.Missing) == 0 })

	a.awaitQueue("from", func(q insight.Queue) bool { return len(q.Parts) == 1 && q.Totals == insight.Totals{} })
	a.awaitQueue("to", func(q insight.Queue) bool { return q.Totals.Ready == count })
	deliveries := b.connect().consume("to", 0)
	for i := range count {
		if d := next(t, deliveries); string(d.Body) != fmt.Sprint(i) {
			t.Fatalf("message %d is %q", i, d.Body)
		}
	}
}
