package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// publishKeys sends one message for each key, with the key as its body.
func (c *client) publishKeys(exchange string, keys ...string) {
	c.t.Helper()
	for _, key := range keys {
		c.publish(exchange, key, persistent(key))
	}
}

func TestBuiltInExchangesExist(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for name, kind := range map[string]string{
			"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
		} {
			c.must(c.ExchangeDeclare(name, kind, true, false, false, false, nil))
		}
	})
}

func TestDirectExchangeMatchesWholeKeys(t *testing.T) {
	onEachBroker(t, func(c *client) {
		x := c.exchange("direct", nil)
		first, second, star := c.boundQueue(x, "a", nil), c.boundQueue(x, "a", nil), c.boundQueue(x, "*", nil)
		c.must(c.QueueBind(second, "b", x, false, nil))
		c.publishKeys(x, "a", "b", "a.b", "A", "*")
		c.expectQueue(first, "a")
		c.expectQueue(second, "a", "b")
		c.expectQueue(star, "*")
	})
}

func TestFanoutExchangeGivesEachQueueOneCopy(t *testing.T) {
	onEachBroker(t, func(c *client) {
		x := c.exchange("fanout", nil)
		once, twice := c.boundQueue(x, "ignored", nil), c.boundQueue(x, "one", nil)
		c.must(c.QueueBind(twice, "two", x, false, nil))
		c.publishKeys(x, "a", "")
		c.expectQueue(once, "a", "")
		c.expectQueue(twice, "a", "")
	})
}

func TestTopicExchangeWildcards(t *testing.T) {
	onEachBroker(t, func(c *client) {
		keys := []string{"", "a", "a.b", "a.b.c", "a..c", "b.c", "ab"}
		matches := map[string][]string{
			"#": keys, "": {""}, "*": {"a", "ab"}, "a.*": {"a.b"}, "a.#": {"a", "a.b", "a.b.c", "a..c"},
			"#.c": {"a.b.c", "a..c", "b.c"}, "a.*.c": {"a.b.c", "a..c"}, "#.b.#": {"a.b", "a.b.c", "b.c"},
			"*.#.*": {"a.b", "a.b.c", "a..c", "b.c"}, "a*": nil,
		}
		x, queues := c.exchange("topic", nil), map[string]string{}
		for pattern := range matches {
			queues[pattern] = c.boundQueue(x, pattern, nil)
		}
		c.publishKeys(x, keys...)
		for pattern, want := range matches {
			c.t.Run("pattern "+pattern, func(t *testing.T) { connect(t, c.address).expectQueue(queues[pattern], want...) })
		}
	})
}

func TestHeadersExchangeMatchesAllOrAny(t *testing.T) {
	onEachBroker(t, func(c *client) {
		x := c.exchange("headers", nil)
		all := c.boundQueue(x, "", amqp.Table{"colour": "red", "size": int64(2)})
		anyOf := c.boundQueue(x, "", amqp.Table{"x-match": "any", "colour": "red", "size": int64(2)})
		withoutX := c.boundQueue(x, "", amqp.Table{"x-match": "all", "colour": "red", "x-zone": "eu"})
		withX := c.boundQueue(x, "", amqp.Table{"x-match": "all-with-x", "colour": "red", "x-zone": "eu"})
		c.publish(x, "",
			withHeaders("both", amqp.Table{"colour": "red", "size": int16(2), "x-zone": "eu"}),
			withHeaders("colour", amqp.Table{"colour": "red", "size": "2"}),
			withHeaders("size", amqp.Table{"colour": "blue", "size": int32(2)}),
			persistent("neither"))
		c.expectQueue(all, "both")
		c.expectQueue(anyOf, "both", "colour", "size")
		c.expectQueue(withoutX, "both", "colour")
		c.expectQueue(withX, "both")
	})
}

func TestExchangesBoundInARingGiveOneCopy(t *testing.T) {
	onEachBroker(t, func(c *client) {
		first, second := c.exchange("topic", nil), c.exchange("fanout", nil)
		c.must(c.ExchangeBind(second, "a.*", first, false, nil))
		c.must(c.ExchangeBind(first, "", second, false, nil))
		behind, both := c.boundQueue(second, "", nil), c.boundQueue(second, "", nil)
		c.must(c.QueueBind(both, "#", first, false, nil))
		c.publishKeys(first, "a.1", "b.1")
		c.must(c.ExchangeUnbind(second, "a.*", first, false, nil))
		c.publishKeys(first, "a.2")
		if d := c.expectQueue(behind, "a.1")[0]; d.Exchange != first || d.RoutingKey != "a.1" {
			c.t.Errorf("delivered as from %q with key %q", d.Exchange, d.RoutingKey)
		}
		c.expectQueue(both, "a.1", "b.1", "a.2")
	})
}

func TestAlternateExchangeTakesOnlyWhatIsUnroutable(t *testing.T) {
	onEachBroker(t, func(c *client) {
		last := c.exchange("fanout", nil)
		middle := c.exchange("direct", amqp.Table{"alternate-exchange": last})
		x := c.exchange("direct", amqp.Table{"alternate-exchange": middle})
		known, second, rest := c.boundQueue(x, "a", nil), c.boundQueue(middle, "b", nil), c.boundQueue(last, "", nil)
		c.publishKeys(x, "a", "b", "c")
		c.expectQueue(known, "a")
		c.expectQueue(second, "b")
		c.expectQueue(rest, "c")
	})
}

func TestCCAndBCCAddKeysAndBCCIsHidden(t *testing.T) {
	onEachBroker(t, func(c *client) {
		to, cc, bcc := c.queue(nil), c.queue(nil), c.queue(nil)
		c.publish("", to, withHeaders("m", amqp.Table{"CC": []any{cc, to}, "BCC": []any{bcc}}))
		for _, queue := range []string{to, cc, bcc} {
			if d := c.expectQueue(queue, "m")[0]; d.Headers["BCC"] != nil || d.Headers["CC"] == nil {
				c.t.Errorf("headers are %v", d.Headers)
			}
		}
	})
}

func TestBindingsGoWithUnbindAndWithEitherEnd(t *testing.T) {
	onEachBroker(t, func(c *client) {
		x := c.exchange("direct", nil)
		unbound, deleted, orphan := c.boundQueue(x, "k", nil), c.boundQueue(x, "k", nil), c.boundQueue(x, "k", nil)
		c.must(c.QueueBind(unbound, "k", x, false, nil)) // The same binding again is still one.
		c.must(c.QueueUnbind(unbound, "k", x, nil))
		c.must(errorOf(c.QueueDelete(deleted, false, false, false)))
		c.must(errorOf(c.QueueDeclare(deleted, true, false, false, false, nil)))
		c.publish(x, "k", persistent("before"))
		c.must(c.ExchangeDelete(x, false, false))
		c.must(c.ExchangeDeclare(x, "direct", true, false, false, false, nil))
		c.publish(x, "k", persistent("after"))
		c.expectQueue(unbound)
		c.expectQueue(deleted)
		c.expectQueue(orphan, "before")
	})
}

func TestAutoDeleteExchangeGoesWithItsLastBinding(t *testing.T) {
	onEachBroker(t, func(c *client) {
		x := uniqueName()
		c.must(c.ExchangeDeclare(x, "fanout", true, true, false, false, nil))
		first, second := c.boundQueue(x, "", nil), c.boundQueue(x, "", nil)
		c.must(c.QueueUnbind(first, "", x, nil))
		c.publish(x, "", persistent("still here"))
		c.must(errorOf(c.QueueDelete(second, false, false, false)))
		c.awaitExchangeGone(x)
	})
}
