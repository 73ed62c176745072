package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func TestGetCountsWhatIsLeftAndPurgeSparesTheUnacknowledged(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue := c.queue(nil)
		c.send(queue, "a", "b", "c")
		d := c.get(queue)
		if d.MessageCount != 2 || d.DeliveryTag != 1 || d.Redelivered || d.RoutingKey != queue {
			c.t.Errorf("got %+v", d)
		}
		if n, err := c.QueuePurge(queue, false); n != 2 || err != nil {
			c.t.Errorf("purged %d, %v; want 2", n, err)
		}
		c.must(d.Reject(true))
		c.expectQueue(queue, "a")
	})
}

func TestPrefetchBoundsAConsumerAndAMultipleAckFreesIt(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue := c.queue(nil)
		c.send(queue, numbered(8)...)
		deliveries := c.consume(queue, 3, nil)
		held := c.expectDeliveries(deliveries, "0", "1", "2")
		c.awaitReady(queue, 5)
		c.must(held[1].Ack(true))
		c.expectDeliveries(deliveries, "3", "4")
		c.awaitReady(queue, 3)
		c.must(c.Ack(0, true)) // Tag 0 means everything so far.
		c.expectDeliveries(deliveries, "5", "6", "7")
	})
}

func TestPrefetchIsPerConsumerUnlessGlobal(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for global, wantHeld := range map[bool]int{false: 4, true: 2} {
			first, second, ch := c.queue(nil), c.queue(nil), c.newChannel()
			c.send(first, numbered(5)...)
			c.send(second, numbered(5)...)
			c.must(ch.Qos(2, 0, global))
			for _, queue := range []string{first, second} {
				c.must(errorOf(ch.Consume(queue, "", false, false, false, false, nil)))
			}
			harness.Eventually(c.t, "the prefetch to fill", func() bool {
				return c.inspect(first).Messages+c.inspect(second).Messages == 10-wantHeld
			})
		}
	})
}

func TestConsumerWithoutAcknowledgementsIgnoresPrefetchAndGivesNothingBack(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue, ch := c.queue(nil), c.newChannel()
		c.send(queue, "a", "b", "c")
		c.must(ch.Qos(1, 0, false))
		deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
		c.must(err)
		c.expectDeliveries(deliveries, "a", "b", "c")
		c.must(ch.Close())
		c.expectQueue(queue)
	})
}

func TestUnacknowledgedMessagesRegainTheirPlacesFlagged(t *testing.T) {
	t.Parallel()
	for name, giveBack := range map[string]func(*client) error{
		"nack":             func(c *client) error { return c.Nack(3, true, true) },
		"recover":          func(c *client) error { return c.Recover(true) }, //nolint:staticcheck // Old clients still send it.
		"channel close":    func(c *client) error { return c.Close() },
		"connection close": func(c *client) error { return c.conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			onEachBroker(t, func(c *client) {
				queue, holder := c.queue(nil), c.newConnection()
				c.send(queue, "a", "b", "c", "d")
				held := []amqp.Delivery{holder.get(queue), holder.get(queue), holder.get(queue)}
				c.must(held[1].Ack(false))
				c.must(giveBack(holder))
				c.awaitReady(queue, 3)
				if got := c.expectQueue(queue, "a", "c", "d"); !got[0].Redelivered || !got[1].Redelivered || got[2].Redelivered {
					c.t.Errorf("redelivered flags are %v %v %v", got[0].Redelivered, got[1].Redelivered, got[2].Redelivered)
				}
			})
		})
	}
}

func TestCancelledConsumerKeepsWhatItHoldsAndGetsNoMore(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue := c.queue(nil)
		c.send(queue, "held")
		held := next(c.t, c.consume(queue, 0, nil))
		c.must(c.Cancel(queue, false))
		c.must(c.Cancel("never was", false))
		c.send(queue, "later")
		c.must(held.Ack(false))
		c.expectQueue(queue, "later")
	})
}

func TestConsumersTakeTurns(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue := c.queue(nil)
		first, second := c.newChannel().consume(queue, 0, nil), c.newConnection().consume(queue, 0, nil)
		c.send(queue, numbered(6)...)
		c.expectDeliveries(first, "0", "2", "4")
		c.expectDeliveries(second, "1", "3", "5")
	})
}

func TestLowPriorityConsumerGetsOnlyTheOverflow(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue := c.queue(nil)
		low := c.newChannel().consume(queue, 0, amqp.Table{"x-priority": -1})
		high := c.newChannel().consume(queue, 2, amqp.Table{"x-priority": 5})
		c.send(queue, numbered(4)...)
		c.expectDeliveries(high, "0", "1")
		c.expectDeliveries(low, "2", "3")
	})
}

func TestSingleActiveConsumerHandsOverWhenItLeaves(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue, first := c.queue(amqp.Table{"x-single-active-consumer": true}), c.newConnection()
		active, standby := first.consume(queue, 2, nil), c.newChannel().consume(queue, 0, nil)
		c.send(queue, "a", "b", "c")
		c.expectDeliveries(active, "a", "b")
		c.awaitReady(queue, 1) // The standby gets nothing, though the active one is full.
		c.must(first.conn.Close())
		c.expectDeliveries(standby, "a", "b", "c")
	})
}

func TestDeletingAQueueCancelsItsConsumers(t *testing.T) {
	onEachBroker(t, func(c *client) {
		queue, consumer := c.queue(nil), c.newConnection()
		c.send(queue, "held", "ready")
		cancelled := consumer.NotifyCancel(make(chan string, 1))
		held := next(c.t, consumer.consume(queue, 1, nil))
		if n, err := c.QueueDelete(queue, false, false, false); n != 1 || err != nil {
			c.t.Errorf("deleted %d messages, %v; want 1", n, err)
		}
		if tag := next(c.t, cancelled); tag != queue {
			c.t.Errorf("cancelled %q", tag)
		}
		c.must(held.Ack(false))
		c.must(errorOf(consumer.QueueDelete(queue, false, false, false))) // The channel lives, and deleting again is no error.
	})
}
