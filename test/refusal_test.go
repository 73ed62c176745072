package test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// In each text, {Q} is a queue that holds a message, {X} a direct exchange, and {N} a name that nothing has.
var refusals = []struct {
	name string
	do   func(c *client, q, x, n string) error
	code int
	text string
}{
	{"passive declaration of a missing queue", func(c *client, _, _, n string) error {
		return errorOf(c.QueueDeclarePassive(n, false, false, false, false, nil))
	}, 404, "NOT_FOUND - no queue '{N}' in vhost '/'"},
	{"consuming from a missing queue", func(c *client, _, _, n string) error {
		return errorOf(c.Consume(n, "", false, false, false, false, nil))
	}, 404, "NOT_FOUND - no queue '{N}' in vhost '/'"},
	{"purging a missing queue", func(c *client, _, _, n string) error {
		return errorOf(c.QueuePurge(n, false))
	}, 404, "NOT_FOUND - no queue '{N}' in vhost '/'"},
	{"publishing to a missing exchange", func(c *client, _, _, n string) error {
		return c.Publish(n, "", false, false, persistent(""))
	}, 404, "NOT_FOUND - no exchange '{N}' in vhost '/'"},
	{"binding to a missing exchange", func(c *client, q, _, n string) error {
		return c.QueueBind(q, "", n, false, nil)
	}, 404, "NOT_FOUND - no exchange '{N}' in vhost '/'"},
	{"an empty name with no queue declared", func(c *client, _, _, _ string) error {
		return errorOf(c.QueuePurge("", false))
	}, 404, "NOT_FOUND - no previously declared queue"},

	{"a reserved queue name", func(c *client, _, _, n string) error {
		return errorOf(c.QueueDeclare("amq."+n, true, false, false, false, nil))
	}, 403, "ACCESS_REFUSED - queue name 'amq.{N}' contains reserved prefix 'amq.*'"},
	{"a reserved exchange name", func(c *client, _, _, n string) error {
		return c.ExchangeDeclare("amq."+n, "direct", true, false, false, false, nil)
	}, 403, "ACCESS_REFUSED - exchange name 'amq.{N}' contains reserved prefix 'amq.*'"},
	{"binding to the default exchange", func(c *client, q, _, _ string) error {
		return c.QueueBind(q, "k", "", false, nil)
	}, 403, "ACCESS_REFUSED - operation not permitted on the default exchange"},
	{"deleting a built-in exchange", func(c *client, _, _, _ string) error {
		return c.ExchangeDelete("amq.direct", false, false)
	}, 403, "ACCESS_REFUSED - deletion of system exchange 'amq.direct' in vhost '/' not allowed"},
	{"publishing to an internal exchange", func(c *client, _, _, n string) error {
		c.must(c.ExchangeDeclare(n, "fanout", true, false, true, false, nil))
		return c.Publish(n, "", false, false, persistent(""))
	}, 403, "ACCESS_REFUSED - cannot publish to internal exchange '{N}' in vhost '/'"},
	{"joining an exclusive consumer", func(c *client, q, _, _ string) error {
		c.must(errorOf(c.newChannel().Consume(q, "", false, true, false, false, nil)))
		return errorOf(c.Consume(q, "", false, false, false, false, nil))
	}, 403, "ACCESS_REFUSED - queue '{Q}' in vhost '/' in exclusive use"},
	{"an exclusive consumer beside another", func(c *client, q, _, _ string) error {
		c.newChannel().consume(q, 1, nil)
		return errorOf(c.Consume(q, "", false, true, false, false, nil))
	}, 403, "ACCESS_REFUSED - queue '{Q}' in vhost '/' in exclusive use"},

	{"another connection's exclusive queue", func(c *client, _, _, n string) error {
		c.must(errorOf(c.newConnection().QueueDeclare(n, false, false, true, false, nil)))
		return errorOf(c.Consume(n, "", false, false, false, false, nil))
	}, 405, "RESOURCE_LOCKED - cannot obtain exclusive access to locked queue '{N}' in vhost '/'"},

	{"a queue of another durability", func(c *client, q, _, _ string) error {
		return errorOf(c.QueueDeclare(q, false, false, false, false, nil))
	}, 406, "PRECONDITION_FAILED - inequivalent arg 'durable' for queue '{Q}' in vhost '/': received 'false' but current is 'true'"},
	{"a queue with another argument", func(c *client, q, _, _ string) error {
		return errorOf(c.QueueDeclare(q, true, false, false, false, amqp.Table{"x-message-ttl": int32(5)}))
	}, 406, "PRECONDITION_FAILED - inequivalent arg 'x-message-ttl' for queue '{Q}' in vhost '/': received the value '5' of type 'signedint' but current is none"},
	{"an argument of the wrong type", func(c *client, _, _, n string) error {
		return errorOf(c.QueueDeclare(n, true, false, false, false, amqp.Table{"x-max-length": "ten"}))
	}, 406, "PRECONDITION_FAILED - invalid arg 'x-max-length' for queue '{N}' in vhost '/'"},
	{"a negative time to live", func(c *client, _, _, n string) error {
		return errorOf(c.QueueDeclare(n, true, false, false, false, amqp.Table{"x-message-ttl": -1}))
	}, 406, "PRECONDITION_FAILED - invalid arg 'x-message-ttl' for queue '{N}' in vhost '/'"},
	{"an exclusive quorum queue", func(c *client, _, _, n string) error {
		return errorOf(c.QueueDeclare(n, true, false, true, false, amqp.Table{"x-queue-type": "quorum"}))
	}, 406, "PRECONDITION_FAILED - invalid property 'exclusive-owner' for queue '{N}' in vhost '/'"},
	{"an exchange of another type", func(c *client, _, x, _ string) error {
		return c.ExchangeDeclare(x, "topic", true, false, false, false, nil)
	}, 406, "PRECONDITION_FAILED - inequivalent arg 'type' for exchange '{X}' in vhost '/': received 'topic' but current is 'direct'"},
	{"an unknown exchange type", func(c *client, _, _, n string) error {
		return c.ExchangeDeclare(n, "sideways", true, false, false, false, nil)
	}, 406, "PRECONDITION_FAILED - unknown exchange type 'sideways'"},
	{"deleting a queue that is not empty", func(c *client, q, _, _ string) error {
		return errorOf(c.QueueDelete(q, false, true, false))
	}, 406, "PRECONDITION_FAILED - queue '{Q}' in vhost '/' not empty"},
	{"deleting a queue in use", func(c *client, q, _, _ string) error {
		c.newChannel().consume(q, 1, nil)
		return errorOf(c.QueueDelete(q, true, false, false))
	}, 406, "PRECONDITION_FAILED - queue '{Q}' in vhost '/' in use"},
	{"deleting an exchange in use", func(c *client, q, x, _ string) error {
		c.must(c.QueueBind(q, "k", x, false, nil))
		return c.ExchangeDelete(x, true, false)
	}, 406, "PRECONDITION_FAILED - exchange '{X}' in vhost '/' in use"},
	{"acknowledging twice", func(c *client, q, _, _ string) error {
		d := c.get(q)
		c.must(d.Ack(false))
		return d.Ack(false)
	}, 406, "PRECONDITION_FAILED - unknown delivery tag 1"},
	{"another user's id", func(c *client, q, _, _ string) error {
		return c.Publish("", q, false, false, amqp.Publishing{UserId: "other"})
	}, 406, "PRECONDITION_FAILED - user_id property set to 'other' but authenticated user was 'guest'"},
	{"an expiration that is no number", func(c *client, q, _, _ string) error {
		return c.Publish("", q, false, false, amqp.Publishing{Expiration: "soon"})
	}, 406, "PRECONDITION_FAILED - invalid expiration 'soon'"},
	{"a message above 16 MiB", func(c *client, q, _, _ string) error {
		return c.Publish("", q, false, false, amqp.Publishing{Body: make([]byte, 16<<20+1)})
	}, 406, "PRECONDITION_FAILED - message size 16777217 is larger than configured max size 16777216"},
	{"a commit outside a transaction", func(c *client, _, _, _ string) error {
		return c.TxCommit()
	}, 406, "PRECONDITION_FAILED - channel is not transactional"},
	{"confirms in a transaction", func(c *client, _, _, _ string) error {
		c.must(c.Tx())
		return c.Confirm(false)
	}, 406, "PRECONDITION_FAILED - cannot switch from tx to confirm mode"},
	{"direct reply-to without its consumer", func(c *client, q, _, _ string) error {
		return c.Publish("", q, false, false, amqp.Publishing{ReplyTo: directReplyTo})
	}, 406, "PRECONDITION_FAILED - fast reply consumer does not exist"},
	{"direct reply-to with acknowledgements", func(c *client, _, _, _ string) error {
		return errorOf(c.Consume(directReplyTo, "", false, false, false, false, nil))
	}, 406, "PRECONDITION_FAILED - reply consumer cannot acknowledge"},

	{"a consumer tag in use", func(c *client, q, _, _ string) error {
		c.consume(q, 1, nil)
		return errorOf(c.Consume(q, q, false, false, false, false, nil))
	}, 530, "NOT_ALLOWED - attempt to reuse consumer tag '{Q}'"},
	{"pausing a channel", func(c *client, _, _, _ string) error {
		return c.Flow(false)
	}, 540, "NOT_IMPLEMENTED - active=false"},
	{"recovering without requeueing", func(c *client, _, _, _ string) error {
		return c.Recover(false) //nolint:staticcheck // Old clients still send it.
	}, 540, "NOT_IMPLEMENTED - requeue=false"},
	{"the immediate flag", func(c *client, q, _, _ string) error {
		return c.Publish("", q, false, true, persistent(""))
	}, 540, "NOT_IMPLEMENTED - immediate=true"},
}

func TestRefusalsHaveRabbitMQsCodesAndTexts(t *testing.T) {
	t.Parallel()
	for _, tc := range refusals {
		t.Run(tc.name, func(t *testing.T) {
			onEachBroker(t, func(c *client) {
				q, x, n := c.queue(nil), c.exchange("direct", nil), uniqueName()
				c.send(q, "message")
				offender := c.newChannel()
				offender.expectRefusal(tc.do(offender, q, x, n), tc.code, strings.NewReplacer("{Q}", q, "{X}", x, "{N}", n).Replace(tc.text))
				_, err := c.QueueDeclarePassive(q, true, false, false, false, nil)
				if survived, hard := err == nil, tc.code >= 500; survived == hard {
					c.t.Errorf("after a %d the connection's other channel says: %v", tc.code, err)
				}
			})
		})
	}
}
