package stomp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

func TestHeadersOfAMessage(t *testing.T) {
	run(t, func(r *rig) {
		now := time.Now().UnixMilli()
		c := r.connect("login:ann", "passcode:secret").subscribe("/queue/q", "receipt:r")
		c.expect(receiptFor("r"))
		c.write("SEND", "destination:/queue/q", "|plain").expect(frame{
			"destination": "/queue/q", "subscription": "s", "priority": "4", "expires": "0", "timestamp": fmt.Sprint(now),
			"ack": "", "content-length": "", "persistent": "", "redelivered": "", "original-destination": "",
		})
		c.write("SEND", "destination:q", "content-length:3", "|a\x00b", "persistent:true", "priority:7", "expiration:50", "timestamp:5",
			"reply-to:/topic/t", "user-id:ann", "JMSXGroupID:g", `odd\c:\n\r\\`, "subscription:forged", "redelivered:true", "JMSXUserID:root",
			" user-id:root", "Content-Length:1",
		).expect(frame{
			"body": "a\x00b", "content-length": "3", "persistent": "true", "priority": "7", "expiration": "50", "expires": fmt.Sprint(now + 50),
			"timestamp": "5", "reply-to": "/topic/t", "user-id": "ann", "JMSXGroupID": "g", "JMSXGroupFirstForConsumer": "true", "odd:": "\n\r\\",
			"subscription": "s", "redelivered": "", "JMSXUserID": "", " " + userIDHeader: "", "Content-Length": "",
		})
	})
}

func TestAHeaderCannotForgeAFrameForAnOlderClient(t *testing.T) {
	run(t, func(r *rig) {
		old := r.connectIn(wire.V10).write("SUBSCRIBE", "destination: /topic/t")
		r.connect().write("SEND", "destination:/topic/t", `a:1\nb\c2\n\nbody`, `\nc:3`, " content-length:0", "|real")
		old.expect(frame{"a": `1\nb:2\n\nbody`, "b": "", "c": "", "content-length": "", "subscription": "", "body": "real"})
		old.write("UNSUBSCRIBE", "destination:/topic/t").send("/topic/t", "late").gets()
	})
}

// naming returns the headers by which a version names a delivery.
func naming(v wire.Version, m frame) []string {
	return [...][]string{{"message-id:" + m["message-id"]}, {"message-id:" + m["message-id"], "subscription:s"}, {"id:" + m["ack"]}}[v]
}

func TestWhatIsNotAcknowledgedComesAgainInOrder(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		v := rapid.SampledFrom([]wire.Version{wire.V10, wire.V11, wire.V12}).Draw(rt, "version")
		mode := rapid.SampledFrom([]string{"client", "client-individual"}).Draw(rt, "mode")
		picks := rapid.SliceOfN(rapid.IntRange(0, 7), 0, 6).Draw(rt, "picks")
		ends := rapid.SliceOfN(rapid.SampledFrom([]string{"", "COMMIT", "ABORT"}), 6, 6).Draw(rt, "ends")
		run(t, func(r *rig) {
			left := strings.Split("01234567", "")
			c := r.connectIn(v).send("q", left...).subscribe("q", "ack:"+mode)
			messages := c.gets(left...)
			for n, pick := range picks {
				i, ack := slices.Index(left, fmt.Sprint(pick)), naming(v, messages[pick])
				if ends[n] == "" {
					c.write("ACK", ack...)
				} else {
					c.write("BEGIN", "transaction:t").write("ACK", append(ack, "transaction:t")...).write(ends[n], "transaction:t")
				}
				switch {
				case i < 0:
					c.expect(frame{"": "ERROR"})
				case ends[n] == "ABORT":
				case mode == "client":
					left = left[i+1:]
				default:
					left = slices.Delete(left, i, i+1)
				}
			}
			c.write("DISCONNECT", "receipt:bye").expect(receiptFor("bye"))
			r.holds("q", left...)
		})
	})
}

func TestNack(t *testing.T) {
	for _, in := range [][]string{nil, {"transaction:t"}} {
		run(t, func(r *rig) {
			c := r.connect().send("/queue/q", "1").subscribe("/queue/q", "ack:client-individual")
			nack := func(m frame, headers ...string) *client {
				return c.write("BEGIN", "transaction:t").write("NACK", slices.Concat(in, headers, naming(wire.V12, m))...).write("COMMIT", "transaction:t")
			}
			again := nack(c.gets("1")[0]).expect(frame{"body": "1", "redelivered": "true"})
			nack(again[0], "requeue:false").gets()
			r.connect().subscribe("/queue/ActiveMQ.DLQ").expect(frame{"body": "1", "original-destination": "/queue/q", "dlqDeliveryFailureCause": nackCause})
		})
	}
}

func TestTransactionsOfSends(t *testing.T) {
	run(t, func(r *rig) {
		p, c := r.connect(), r.connect().subscribe("/topic/t")
		for _, name := range []string{"kept", "aborted", "open"} {
			p.write("BEGIN", "transaction:"+name)
			for _, to := range []string{"/topic/t", "/exchange/amq.topic/t"} {
				p.write("SEND", "destination:"+to, "transaction:"+name, "|"+name)
			}
		}
		c.gets()
		p.write("ABORT", "transaction:aborted").write("COMMIT", "transaction:kept").drop()
		c.gets("kept", "kept")
	})
}

func TestUnsubscribingRequeuesForActiveMQAndNotForRabbitMQ(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect().send("q", "1", "2").subscribe("q", "ack:client", "activemq.prefetchSize:1")
		late := c.gets("1")[0]
		c.write("UNSUBSCRIBE", "id:s").write("ACK", "id:"+late["ack"], "receipt:r").expect(frame{"": "ERROR", "receipt-id": "r"})
		late = c.subscribe("q", "ack:client", "prefetch-count:1").gets("1")[0]
		c.write("UNSUBSCRIBE", "id:s").write("ACK", "id:"+late["ack"], "receipt:r").expect(receiptFor("r"))
		c.drop()
		r.holds("q", "2")
	})
}

func TestDestinationForms(t *testing.T) {
	for _, tc := range []struct{ subscribe, send, arrives string }{
		{"/queue/a", "a", "/queue/a"},
		{"/queue/a/b", "/amq/queue/a%2Fb", "/queue/a/b"},
		{"/queue/a.*", "queue://a.b", "/queue/a.b"},
		{"/queue/a,/topic/t", "/queue/b,/topic/t", "/topic/t"},
		{"/topic/a.>", "topic://a.b.c", "/topic/a.b.c"},
		{"/topic/#", "/exchange/amq.topic/a", "/topic/a"},
		{"/topic/#.z", "/topic/a.b.z", "/topic/a.b.z"},
		{"/exchange/amq.direct/a%2Fb", "/exchange/amq.direct/a%2Fb", "/exchange/amq.direct/a%2Fb"},
		{"/exchange/amq.fanout", "/exchange/amq.fanout", "/exchange/amq.fanout"},
		{"/queue/Consumer.A.VirtualTopic.T", "/topic/VirtualTopic.T", "/queue/Consumer.A.VirtualTopic.T"},
		{"/temp-topic/mine", "/temp-topic/mine", "/temp-topic/mine"},
	} {
		run(t, func(r *rig) {
			r.connect().subscribe(tc.subscribe).send(tc.send, "m").expect(frame{"destination": tc.arrives, "body": "m"})
		})
	}
}

func TestSubscriptionHeaders(t *testing.T) {
	run(t, func(r *rig) {
		picky := r.connect().subscribe("/topic/t", "selector:n > 9 AND JMSPriority = 4")
		bound := r.connect().subscribe("/exchange/amq.topic/t", "selector:n < 10")
		own := r.connect().subscribe("/topic/t", "activemq.noLocal:true")
		own.write("SEND", "destination:/topic/t", "n:10", "|ten").write("SEND", "destination:/topic/t", "n:9", "|nine").gets()
		picky.gets("ten")
		bound.gets("nine")

		for queue, header := range map[string]string{"a": "activemq.exclusive:true", "b": "activemq.priority:5", "c": "x-priority:5"} {
			usual := r.connect().subscribe(queue)
			r.connect().subscribe(queue, header).send(queue, "1", "2").gets("1", "2")
			usual.gets()
		}
	})
}

func TestRequestAndReply(t *testing.T) {
	run(t, func(r *rig) {
		server := r.connect().subscribe("q")
		for subscription, asker := range map[string]*client{"s": r.connect().subscribe("/temp-queue/r"), "/temp-queue/r": r.connect()} {
			asker.write("SEND", "destination:q", "reply-to:/temp-queue/r", "|question")
			replyTo := server.gets("question")[0]["reply-to"]
			server.send(replyTo, "answer")
			asker.expect(frame{"body": "answer", "subscription": subscription, "destination": "/temp-queue/r"})
			asker.drop()
			server.send(replyTo, "too late").write("SEND", "destination:"+replyTo, "receipt:r").expect(frame{"": "ERROR", "receipt-id": "r"})
		}
		server.send("q", "still here").gets("still here")
	})
}

func TestSubscribingTakesOverFromAnImplicitReplySubscription(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect().write("SEND", "destination:q", "reply-to:/temp-queue/r").subscribe("/temp-queue/r")
		c.send("/temp-queue/r", "1", "2").expect(frame{"subscription": "s"}, frame{"subscription": "s"})
	})
}

func TestDurableSubscriptions(t *testing.T) {
	for _, headers := range [][]string{{"activemq.subscriptionName:d"}, {"durable:true", "auto-delete:false"}, {"durable:true", "auto-delete:false", "x-queue-name:named"}} {
		for _, resumed := range []bool{true, false} {
			run(t, func(r *rig) {
				r.connect("client-id:c").subscribe("/topic/t", headers...).drop()
				c := r.connect("client-id:c").send("/topic/t", "kept")
				if resumed {
					c.subscribe("/topic/t", headers...).gets("kept")
				}
				c.write("UNSUBSCRIBE", append(headers, "id:s", "destination:/topic/t", "receipt:r")...).expect(receiptFor("r"))
				if n := r.broker.Stats().Queues; n != 0 {
					r.Errorf("%q left %d queues", headers, n)
				}
			})
		}
	}
}

func TestADeletedQueueEndsItsSubscribersConnection(t *testing.T) {
	run(t, func(r *rig) {
		c, wildcard, v := r.connect().subscribe("q"), r.connect().subscribe("*"), r.broker.VHost("/")
		v.RemoveQueue(v.Queue("q"))
		c.fails("has been deleted")
		wildcard.send("q", "again").gets("again")
	})
}

func TestBrowsing(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect().write("SEND", "destination:q", "n:1", "|1").write("SEND", "destination:q", "n:2", "|2")
		got := c.subscribe("/queue/q", "browser:true", "selector:n > 1", "ack:client").expect(frame{"body": "2"}, frame{"browser": "end", "subscription": "s"})
		c.write("ACK", "id:"+got[0]["ack"]).write("UNSUBSCRIBE", "id:s").gets()
		r.holds("q", "1", "2")
	})
}

func TestTime(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect().write("SEND", "destination:q", "expires:1", "|long ago")
		for _, header := range []string{"expiration:500", fmt.Sprint("expires:", time.Now().UnixMilli()+500), "x-delay:2000", "AMQ_SCHEDULED_DELAY:3000"} {
			c.write("SEND", "destination:q", header, "|"+header[:7])
		}
		c.write("SEND", "destination:q", "AMQ_SCHEDULED_PERIOD:4000", "AMQ_SCHEDULED_REPEAT:1", "|twice")
		time.Sleep(time.Second)
		c.subscribe("q").gets()
		time.Sleep(time.Minute)
		if got := c.gets("x-delay", "AMQ_SCH", "twice", "twice"); got[2]["message-id"] == got[3]["message-id"] {
			r.Error("repeats share an id")
		}
	})
}

func TestADuplicateIsDropped(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().raw(strings.Repeat(text("SEND", "destination:q", "x-deduplication-id:k", "|once"), 2))
		r.holds("q", "once")
	})
}

// RabbitMQ gives ack and message-id one value, so its clients send either.
func TestVersion12AlsoTakesAMessageIDAsTheIDOfAnAck(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect().send("q", "1", "2").subscribe("q", "ack:client-individual")
		c.write("ACK", "id:"+c.gets("1", "2")[1]["message-id"], "receipt:r").expect(receiptFor("r"))
		c.drop()
		r.holds("q", "1")
	})
}
