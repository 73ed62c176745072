package test

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

func serve(t *testing.T, o harness.Options) (*harness.Weft, *client) {
	t.Helper()
	w := harness.Serve(t, o)
	return w, connect(t, w.AMQP)
}

// sync waits until what this channel has sent, acknowledgements included, is on
// disk. A confirm promises that, because the store commits in order.
func (c *client) sync() {
	c.t.Helper()
	c.send(c.queue(nil), "sync")
}

func TestDurableTopologySurvivesAKillAndTheRestDoesNot(t *testing.T) {
	t.Parallel()
	w, c := serve(t, harness.Options{})
	spare, inner := c.exchange("fanout", nil), c.exchange("headers", nil)
	x := c.exchange("topic", amqp.Table{"alternate-exchange": spare})
	c.must(c.ExchangeBind(inner, "h.#", x, false, nil))
	byKey, byHeader, rest := c.boundQueue(x, "k.*", nil), c.boundQueue(inner, "", amqp.Table{"n": 1}), c.boundQueue(spare, "", nil)
	limited := c.queue(amqp.Table{"x-max-length": 1})
	unbound, deleted, deletedExchange := c.boundQueue(x, "#", nil), c.boundQueue(x, "#", nil), c.exchange("direct", nil)
	c.must(c.QueueUnbind(unbound, "#", x, nil))
	c.must(errorOf(c.QueueDelete(deleted, false, false, false)))
	c.must(c.ExchangeDelete(deletedExchange, false, false))
	c.must(errorOf(c.QueueDeclare("transient", false, false, false, false, nil)))
	c.must(errorOf(c.QueueDeclare("exclusive", true, false, true, false, nil)))
	c.must(c.ExchangeDeclare("transient", "direct", false, false, false, false, nil))

	c = restart(t, w)
	for _, key := range []string{"k.1", "h.1", "other"} {
		c.publish(x, key, withHeaders(key, amqp.Table{"n": 1}))
	}
	c.expectQueue(byKey, "k.1")
	c.expectQueue(byHeader, "h.1")
	c.expectQueue(rest, "other")
	c.expectQueue(unbound)
	c.must(errorOf(c.QueueDeclare(limited, true, false, false, false, amqp.Table{"x-max-length": 1})))
	c.send(limited, "old", "new")
	c.expectQueue(limited, "new")
	for _, queue := range []string{deleted, "transient", "exclusive"} {
		c.awaitQueueGone(queue)
	}
	c.awaitExchangeGone(deletedExchange)
	c.awaitExchangeGone("transient")
}

func TestOnlyPersistentUnsettledMessagesSurviveAKill(t *testing.T) {
	t.Parallel()
	w, c := serve(t, harness.Options{})
	queue, purged, redeclared, rich := c.queue(nil), c.queue(nil), c.queue(nil), c.queue(nil)
	c.publish("", queue, persistent("held"), persistent("acknowledged"), persistent("rejected"), amqp.Publishing{Body: []byte("transient")}, persistent("ready"))
	c.get(queue)
	c.must(c.get(queue).Ack(false))
	c.must(c.get(queue).Reject(false))
	c.send(purged, "purged")
	c.must(errorOf(c.QueuePurge(purged, false)))
	c.send(redeclared, "of the old queue")
	c.must(errorOf(c.QueueDelete(redeclared, false, false, false)))
	c.must(errorOf(c.QueueDeclare(redeclared, true, false, false, false, nil)))
	c.publish("", rich, everyProperty())

	c = restart(t, w)
	if !c.expectQueue(queue, "held", "ready")[0].Redelivered {
		t.Error("a message delivered before the kill is not flagged")
	}
	c.expectQueue(purged)
	c.expectQueue(redeclared)
	if got := publishingOf(c.get(rich)); !reflect.DeepEqual(got, everyProperty()) {
		t.Errorf("properties came back as %+v", got)
	}
}

func TestDuplicateKeysSurviveAKillEvenWithoutTheirMessages(t *testing.T) {
	t.Parallel()
	w, c := serve(t, harness.Options{})
	queue := c.queue(nil)
	c.publish("", queue, withKey("consumed", "a"), withKey("waiting", "b"))
	c.must(c.get(queue).Ack(false))
	c.sync()

	c = restart(t, w)
	c.publish("", queue, withKey("a again", "a"), withKey("b again", "b"), withKey("new", "c"))
	c.expectQueue(queue, "waiting", "new")
}

func TestDuplicateKeyIsForgottenAfterItsWindow(t *testing.T) {
	t.Parallel()
	const window = 500 * time.Millisecond
	_, c := serve(t, harness.Options{Config: "[limits]\nduplicate_window = \"" + window.String() + "\""})
	queue, began := c.queue(nil), time.Now()
	harness.Eventually(t, "the key to be taken twice", func() bool {
		c.publish("", queue, withKey("m", "k"))
		return c.inspect(queue).Messages == 2
	})
	if waited := time.Since(began); waited < window-time.Millisecond {
		t.Errorf("forgotten after %v", waited)
	}
}

func TestDelaysAndExpiriesRunOnAcrossAKill(t *testing.T) {
	t.Parallel()
	const delay = 1500 * time.Millisecond
	w, c := serve(t, harness.Options{})
	queue := c.queue(nil)
	expiring, dead := c.deadLetteringQueue(amqp.Table{"x-message-ttl": delay.Milliseconds()})
	began := time.Now()
	c.publish("", queue, delayed("tomorrow", 24*time.Hour), persistent("now"), delayed("soon", delay))
	c.send(expiring, "expires")

	c = restart(t, w)
	c.expectQueue(queue, "now", "soon")
	if waited := time.Since(began); waited < delay-time.Millisecond {
		t.Errorf("delivered after %v, before its delay of %v", waited, delay)
	}
	c.must(c.get(dead).Nack(false, true))
	c.sync()

	c = restart(t, w)
	c.expectQueue(queue)
	c.expectDeath(c.expectQueue(dead, "expires")[0], expiring, "expired", 1)
	c.expectQueue(expiring)
}

func TestPrioritiesSurviveAKill(t *testing.T) {
	t.Parallel()
	w, c := serve(t, harness.Options{})
	queue := c.queue(amqp.Table{"x-max-priority": 9})
	c.publish("", queue, withPriority("1", 1), withPriority("5a", 5), withPriority("9", 9), withPriority("5b", 5))

	c = restart(t, w)
	c.publish("", queue, withPriority("5c", 5))
	c.expectQueue(queue, "9", "5a", "5b", "5c", "1")
}

func TestDeliveryCountSurvivesAKillAndIsNotRaisedByIt(t *testing.T) {
	t.Parallel()
	w, c := serve(t, harness.Options{})
	queue, dead := c.deadLetteringQueue(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2})
	c.send(queue, "poison")
	c.must(c.get(queue).Reject(true))
	c.must(c.get(queue).Reject(true))
	c.sync()

	c = restart(t, w)
	d := c.get(queue)
	if deliveryCount(d) != 2 || !d.Redelivered {
		t.Errorf("headers are %v, redelivered %v", d.Headers, d.Redelivered)
	}
	c.must(d.Reject(true))
	c.expectDeath(c.expectQueue(dead, "poison")[0], queue, "delivery_limit", 1)
}

func TestUncommittedTransactionLeavesNothingAfterAKill(t *testing.T) {
	t.Parallel()
	w, c := serve(t, harness.Options{})
	from, to, tx := c.queue(nil), c.queue(nil), c.newChannel()
	c.send(from, "moved", "stays")
	c.must(tx.Tx())
	for _, commit := range []bool{true, false} {
		d := tx.get(from)
		c.must(d.Ack(false))
		c.must(tx.Publish("", to, false, false, persistent(string(d.Body))))
		if commit {
			c.must(tx.TxCommit())
		}
	}
	c.sync()

	c = restart(t, w)
	c.expectQueue(from, "stays")
	c.expectQueue(to, "moved")
}

func TestSIGTERMTellsClientsAndKeepsEverything(t *testing.T) {
	t.Parallel()
	w, c := serve(t, harness.Options{})
	queue := c.queue(nil)
	c.send(queue, "acknowledged", "held", "ready")
	c.must(c.get(queue).Ack(false))
	c.get(queue)
	dialRaw(t, w.AMQP) // A client that has said nothing must not hold the broker up.

	c.must(w.Stop())
	c.expectRefusal(nil, amqp.ConnectionForced, "CONNECTION_FORCED - ")
	if log := w.Log(); strings.Contains(log, "level=ERROR") {
		t.Errorf("a clean stop logged an error:\n%s", log)
	}
	c = restart(t, w)
	if !c.expectQueue(queue, "held", "ready")[0].Redelivered {
		t.Error("a message delivered before the stop is not flagged")
	}
}

func TestSecondBrokerCannotOpenTheSameData(t *testing.T) {
	t.Parallel()
	w, c := serve(t, harness.Options{})
	queue := c.queue(nil)
	c.send(queue, "safe")
	second, err := harness.NewWeft(harness.Binary(t), t.TempDir(), harness.Options{})
	c.must(err)
	c.must(os.Symlink(w.DataDir, second.DataDir))
	defer second.Kill()
	if err := second.Start(); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("the second broker's start gave: %v", err)
	}
	restart(t, w).expectQueue(queue, "safe")
}
