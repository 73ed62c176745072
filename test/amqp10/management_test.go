package amqp10

import (
	"testing"

	amqp "github.com/Azure/go-amqp"
)

// manager is a pair of links to the management node, made as RabbitMQ's clients make it.
type manager struct {
	inbox
	requests *amqp.Sender
}

func (c *client) manager() manager {
	c.t.Helper()
	paired, settled := map[string]any{"paired": true}, amqp.SenderSettleModeSettled.Ptr()
	s, err := c.session.NewSender(c.ctx, "/management", &amqp.SenderOptions{Name: "pair", Properties: paired, SettlementMode: settled})
	must(c.t, err)
	return manager{c.receiver("/management", amqp.ReceiverOptions{Name: "pair", Properties: paired, RequestedSenderSettleMode: settled}), s}
}

func (m manager) request(method, path string, body any) (status string, answer any) {
	m.t.Helper()
	id := newName()
	if body == nil {
		body = amqp.Null{}
	}
	must(m.t, m.requests.Send(m.ctx, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: id, Subject: &method, To: &path, ReplyTo: new("$me")}, Value: body}, nil))
	reply := m.hold()
	same(m.t, "the correlation id", reply.Properties.CorrelationID, any(id))
	return *reply.Properties.Subject, reply.Value
}

func (m manager) expect(want, method, path string, body any) any {
	m.t.Helper()
	status, answer := m.request(method, path, body)
	if status != want {
		m.t.Fatalf("%s %s gives %s %v, want %s", method, path, status, answer, want)
	}
	return answer
}

func TestManagementNode(t *testing.T) {
	type fields = map[string]any
	c, q, x := connect(t, shared(t)), newName(), newName()
	m := c.manager()
	m.expect("404", "GET", "/queues/"+q, nil)
	quorum := fields{"arguments": fields{"x-queue-type": "quorum"}}
	same(t, "the type", m.expect("201", "PUT", "/queues/"+q, quorum).(fields)["type"], "quorum")
	m.expect("200", "PUT", "/queues/"+q, quorum)
	m.expect("409", "PUT", "/queues/"+q, fields{"arguments": fields{"x-queue-type": "quorum", "x-max-length": 1}})
	m.expect("400", "PUT", "/queues/"+q, fields{"colour": "red"})
	m.expect("204", "PUT", "/exchanges/"+x, fields{"type": "topic"})
	m.expect("204", "POST", "/bindings", fields{"source": x, "destination_queue": q, "binding_key": "a b.*", "arguments": fields{"n": 1}})

	c.send("/exchanges/"+x+"/a%20b.c", "1", "2", "3")
	same(t, "the routing key", c.from("/queues/" + q).next().Annotations["x-routing-key"], "a b.c")
	same(t, "the depth", m.expect("200", "GET", "/queues/"+q, nil).(fields)["message_count"], any(uint64(2)))
	same(t, "the number purged", m.expect("200", "DELETE", "/queues/"+q+"/messages", nil).(fields)["message_count"], any(uint64(2)))

	search := "/bindings?src=" + x + "&dstq=" + q + "&key=a%20b.%2A"
	m.expect("204", "DELETE", m.expect("200", "GET", search, nil).([]any)[0].(fields)["location"].(string), nil)
	left, _ := m.expect("200", "GET", search, nil).([]any)
	same(t, "the number of bindings", len(left), 0)
	m.expect("204", "DELETE", "/exchanges/"+x, nil)
	m.expect("200", "DELETE", "/queues/"+q, nil)
	m.expect("404", "GET", "/queues/"+q, nil)
	m.expect("400", "PUT", "/auth/tokens", []byte("token"))
}
