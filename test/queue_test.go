package test

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestServerNamesAQueueAndAnEmptyNameMeansIt(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue, err := c.QueueDeclare("", false, false, true, false, nil)
		c.must(err)
		if !strings.HasPrefix(queue.Name, "amq.gen-") {
			c.t.Errorf("the queue is called %q", queue.Name)
		}
		x := c.exchange("direct", nil)
		c.must(c.QueueBind("", "", x, false, nil)) // The key too is then the queue's name.
		c.publish(x, queue.Name, persistent("m"))
		c.expectQueue("", "m")
	})
}

func TestDeclaringAgainCountsAndIgnoresUnknownArgumentsAndNumberWidths(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue := c.queue(amqp.Table{"x-max-length": int16(9), "x-colour": "red"})
		c.send(queue, "a", "b", "c")
		next(c.t, c.consume(queue, 1, nil))
		got, err := c.QueueDeclare(queue, true, false, false, false, amqp.Table{"x-max-length": int64(9), "x-colour": "blue"})
		if want := (amqp.Queue{Name: queue, Messages: 2, Consumers: 1}); got != want || err != nil {
			c.t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func TestExclusiveQueueOutlivesItsChannelAndNotItsConnection(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue, owner := uniqueName(), c.newConnection()
		c.must(errorOf(owner.QueueDeclare(queue, false, false, true, false, nil)))
		c.must(owner.Close())
		c.send(queue, "anyone may publish")
		owner.newChannel().expectQueue(queue, "anyone may publish")
		c.must(owner.conn.Close())
		c.awaitQueueGone(queue)
	})
}

func TestAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue, first, second := uniqueName(), c.newChannel(), c.newChannel()
		c.must(errorOf(c.QueueDeclare(queue, true, true, false, false, nil)))
		c.expectQueue(queue) // basic.get is no consumer.
		first.consume(queue, 1, nil)
		second.consume(queue, 1, nil)
		c.must(first.Cancel(queue, false))
		c.inspect(queue)
		c.must(second.Close())
		c.awaitQueueGone(queue)
	})
}

func TestQueueExpiresOnlyWhenUnused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		used, unused, ch := uniqueName(), uniqueName(), c.newChannel()
		c.must(errorOf(ch.QueueDeclare(used, true, false, false, true, amqp.Table{"x-expires": 500})))
		ch.consume(used, 1, nil)
		c.must(errorOf(c.QueueDeclare(unused, true, false, false, false, amqp.Table{"x-expires": 700})))
		// Declaring a queue, even passively, counts as using it, so watch an exchange that goes with it.
		x := uniqueName()
		c.must(c.ExchangeDeclare(x, "fanout", true, true, false, false, nil))
		c.must(c.QueueBind(unused, "", x, false, nil))
		c.awaitExchangeGone(x)
		c.awaitQueueGone(unused)
		c.inspect(used)
	})
}

func withPriority(body string, priority uint8) amqp.Publishing {
	m := persistent(body)
	m.Priority = priority
	return m
}

func TestHigherPrioritiesGoFirstUpToTheQueuesMaximum(t *testing.T) {
	onEachBroker(t, func(c *client) {
		ranked, plain := c.queue(amqp.Table{"x-max-priority": 5}), c.queue(nil)
		messages := []amqp.Publishing{persistent("0"), withPriority("2a", 2), withPriority("5", 5), withPriority("9", 9), withPriority("2b", 2)}
		c.publish("", ranked, messages...)
		c.publish("", plain, messages...)
		c.expectQueue(ranked, "5", "9", "2a", "2b", "0")
		c.expectQueue(plain, "0", "2a", "5", "9", "2b")
	})
}

// deadLetteringQueue declares a queue with these arguments, and the queue to which its dead letters go.
func (c *client) deadLetteringQueue(args amqp.Table) (queue, dead string) {
	c.t.Helper()
	dead = c.queue(nil)
	args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"] = "", dead
	return c.queue(args), dead
}

// expectDeath checks the newest entry of a dead letter's history, and returns it.
func (c *client) expectDeath(d amqp.Delivery, queue, reason string, count int64) amqp.Table {
	c.t.Helper()
	deaths, _ := d.Headers["x-death"].([]any)
	if len(deaths) == 0 {
		c.t.Fatalf("no x-death in %v", d.Headers)
	}
	death, _ := deaths[0].(amqp.Table)
	if _, timed := death["time"].(time.Time); !timed || death["queue"] != queue || death["reason"] != reason || death["count"] != count {
		c.t.Errorf("x-death begins %v; want queue %s, reason %s, count %d and a time", death, queue, reason, count)
	}
	return death
}

func TestLengthLimits(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name       string
		args       amqp.Table
		thirdTaken bool
		kept, dead []string
	}{
		{"drop-head", amqp.Table{"x-max-length": 2}, true, []string{"bb", "cc"}, []string{"aa"}},
		{"drop-head by bytes", amqp.Table{"x-max-length-bytes": 5}, true, []string{"bb", "cc"}, []string{"aa"}},
		{"reject-publish", amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"}, false, []string{"aa", "bb"}, nil},
		{"reject-publish-dlx", amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish-dlx"}, false, []string{"aa", "bb"}, []string{"cc"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			onEachBroker(t, func(c *client) {
				queue, dead := c.deadLetteringQueue(maps.Clone(tc.args))
				c.send(queue, "aa", "bb")
				if taken := c.acked(c.start("", queue, persistent("cc"))); taken != tc.thirdTaken {
					c.t.Errorf("the third message's confirm is %v", taken)
				}
				c.expectQueue(queue, tc.kept...)
				for _, d := range c.expectQueue(dead, tc.dead...) {
					c.expectDeath(d, queue, "maxlen", 1)
				}
			})
		})
	}
}

func TestRejectedMessageIsDeadLetteredWithItsHistory(t *testing.T) {
	onEachBroker(t, func(c *client) {
		x, graveyard := c.exchange("direct", nil), c.exchange("direct", nil)
		queue, dead := c.queue(amqp.Table{"x-dead-letter-exchange": graveyard}), c.boundQueue(graveyard, "key", nil)
		c.must(c.QueueBind(queue, "key", x, false, nil))
		c.publish(x, "key", withHeaders("m", amqp.Table{"mine": "kept"}))
		c.must(c.get(queue).Reject(false))
		d := c.expectQueue(dead, "m")[0]
		if death := c.expectDeath(d, queue, "rejected", 1); death["exchange"] != x || !reflect.DeepEqual(death["routing-keys"], []any{"key"}) {
			c.t.Errorf("x-death begins %v", death)
		}
		for name, want := range map[string]string{
			"mine": "kept", "x-first-death-reason": "rejected", "x-first-death-queue": queue, "x-first-death-exchange": x,
			"x-last-death-reason": "rejected", "x-last-death-queue": queue, "x-last-death-exchange": x,
		} {
			if d.Headers[name] != want {
				c.t.Errorf("header %s is %v, want %s", name, d.Headers[name], want)
			}
		}
		if d.Exchange != graveyard || d.RoutingKey != "key" || d.Redelivered {
			c.t.Errorf("delivered from %q with key %q, redelivered %v", d.Exchange, d.RoutingKey, d.Redelivered)
		}
		c.expectQueue(queue)
	})
}

func TestMessageExpiresByItsOwnTimeOrItsQueues(t *testing.T) {
	onEachBroker(t, func(c *client) {
		brief, briefDead := c.deadLetteringQueue(amqp.Table{"x-message-ttl": 50})
		long, longDead := c.deadLetteringQueue(amqp.Table{"x-message-ttl": 3_600_000})
		c.publish("", brief, amqp.Publishing{Body: []byte("by queue"), Expiration: "3600000"})
		c.publish("", long, amqp.Publishing{Body: []byte("by itself"), Expiration: "50"}, persistent("lives"))
		c.expectDeath(c.expectQueue(briefDead, "by queue")[0], brief, "expired", 1)
		d := c.expectQueue(longDead, "by itself")[0]
		if death := c.expectDeath(d, long, "expired", 1); d.Expiration != "" || death["original-expiration"] != "50" {
			c.t.Errorf("its expiration is %q, and x-death begins %v", d.Expiration, death)
		}
		c.expectQueue(brief)
		c.expectQueue(long, "lives")
	})
}

func TestZeroTimeToLiveReachesOnlyAWaitingConsumer(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue, dead := c.deadLetteringQueue(amqp.Table{"x-message-ttl": 0})
		c.send(queue, "nobody waits")
		c.expectQueue(dead, "nobody waits")
		deliveries := c.consume(queue, 0, nil)
		c.send(queue, "taken at once")
		c.expectDeliveries(deliveries, "taken at once")
	})
}

func TestRetryLoopCountsEachDeath(t *testing.T) {
	onEachBroker(t, func(c *client) {
		wait := uniqueName()
		work := c.queue(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": wait})
		c.must(errorOf(c.QueueDeclare(wait, true, false, false, false, amqp.Table{
			"x-message-ttl": 10, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": work,
		})))
		c.send(work, "job")
		deliveries := c.consume(work, 1, nil)
		for range 3 {
			c.must(next(c.t, deliveries).Nack(false, false))
		}
		d := next(c.t, deliveries)
		c.expectDeath(d, wait, "expired", 3)
		if deaths, _ := d.Headers["x-death"].([]any); len(deaths) != 2 || d.Headers["x-first-death-reason"] != "rejected" {
			c.t.Errorf("headers are %v", d.Headers)
		}
	})
}

func TestDeadLetterCycleWithNoConsumerIsBroken(t *testing.T) {
	onEachBroker(t, func(c *client) {
		x := c.exchange("fanout", nil)
		loop, witness := c.queue(amqp.Table{"x-max-length": 1, "x-dead-letter-exchange": x}), c.boundQueue(x, "", nil)
		c.must(c.QueueBind(loop, "", x, false, nil))
		c.send(loop, "pushed out", "stays")
		c.expectQueue(witness, "pushed out")
		c.expectQueue(loop, "stays")
	})
}

func deliveryCount(d amqp.Delivery) int64 {
	count, _ := d.Headers["x-delivery-count"].(int64)
	return count
}

func TestDeliveryLimitDeadLettersAPoisonMessage(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue, dead := c.deadLetteringQueue(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2})
		c.send(queue, "poison")
		deliveries := c.consume(queue, 1, nil)
		for want := range int64(3) {
			d := next(c.t, deliveries)
			if deliveryCount(d) != want || d.Redelivered != (want > 0) {
				c.t.Errorf("delivery %d has headers %v, redelivered %v", want, d.Headers, d.Redelivered)
			}
			c.must(d.Reject(true))
		}
		c.expectDeath(c.expectQueue(dead, "poison")[0], queue, "delivery_limit", 1)
	})
}
