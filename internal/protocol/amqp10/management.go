package amqp10

import (
	"errors"
	"net/url"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// This file serves RabbitMQ 4's management node, through which its AMQP 1.0
// clients declare things. A request is HTTP in a message: the subject is the method
// and 'to' the path. Its answer goes out on the link of the same name.

const (
	managementAddress = "/management"
	pairedProperty    = "paired"
	// maxReplies bounds the answers that wait for credit.
	maxReplies = 256
)

// replies is the answers that wait on a management link.
type replies []broker.Delivery

func (r *replies) Next(limit int) (found []broker.Delivery) {
	n := min(limit, len(*r))
	found, *r = (*r)[:n], (*r)[n:]
	return found
}

// partner returns the link on which the requests of in are answered.
func (in *inlet) partner() (*outlet, *replies) {
	for _, l := range in.session.links {
		if l.outlet != nil && l.name == in.name && !l.detached {
			if waiting, ok := l.outlet.polled.(*replies); ok {
				return l.outlet, waiting
			}
		}
	}
	return nil, nil
}

func (in *inlet) manage(d *draft, body []byte) error {
	c := in.session.conn
	out, waiting := in.partner()
	if out == nil {
		return fail(wire.PreconditionFailed, "no link named %.80q receives from %s", in.name, managementAddress)
	} else if len(*waiting) >= maxReplies {
		return fail(wire.ResourceLimitExceeded, "%d answers are waiting for credit", maxReplies)
	}
	if len(body) > MaxHeadBytes {
		return fail(wire.ResourceLimitExceeded, "a request has %d bytes, limit %d", len(body), MaxHeadBytes)
	}
	var fields message.Table
	for content := range wire.Body(body) {
		fields, _ = tableValue(content).(message.Table)
	}
	c.catchUp()
	status, answer, err := manager{c.client, c.server.opts.BrokerName}.serve(string(d.properties.Subject), string(d.properties.To), fields)
	if err != nil {
		status, answer = statusOf(err), strings.ToValidUTF8(err.Error(), "")
	}
	raw := wire.Append(make([]byte, prefixBytes), wire.Compose(wire.CodeProperties, nil, nil, nil, status, nil, d.properties.ID))
	raw = wire.Append(wire.AppendDescriptor(raw, wire.CodeApplication), wire.Map{{Key: "http:response", Value: "1.1"}})
	m := &message.Message{Format: message.AMQP10, BodyAt: uint32(len(raw)), Raw: wire.Append(wire.AppendDescriptor(raw, wire.CodeValue), answer)}
	*waiting = append(*waiting, broker.Delivery{Message: m})
	out.markCredited()
	in.answer(in.current, wire.Accepted)
	return nil
}

func statusOf(err error) string {
	refusal, ok := errors.AsType[*broker.Error](err)
	switch {
	case !ok:
	case refusal.Fault == broker.NotFound:
		return "404"
	case refusal.Fault == broker.AccessRefused:
		return "403"
	case refusal.Fault == broker.StoreFailed:
		return "503"
	case strings.HasPrefix(refusal.Text, "inequivalent"):
		return "409"
	}
	return "400"
}

// serve returns the status and the body of the answer.
func (m manager) serve(method, target string, fields message.Table) (status string, answer any, err error) {
	path, query, _ := strings.Cut(target, "?")
	kind, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	segment, part, _ := strings.Cut(rest, "/")
	route := method + " " + kind
	if part != "" {
		route += "/" + part
	}
	name, err := url.PathUnescape(segment)
	if kind == "queues" || kind == "exchanges" {
		err = errors.Join(err, checkName(name))
	}
	if err != nil {
		return "", nil, err
	}
	switch route {
	case "GET queues":
		answer, err = m.describeQueue(name)
		return "200", answer, err
	case "PUT queues":
		return m.declareQueue(name, fields)
	case "DELETE queues":
		return counted(m.client.DeleteQueue(name, false, false))
	case "DELETE queues/messages":
		return counted(m.client.PurgeQueue(name))
	case "PUT exchanges":
		return "204", nil, m.declareExchange(name, fields)
	case "DELETE exchanges":
		return "204", nil, m.client.DeleteExchange(name, false)
	case "POST bindings":
		return "204", nil, m.bind(fields)
	case "GET bindings":
		answer, err = m.listBindings(query)
		return "200", answer, err
	case "DELETE bindings":
		return "204", nil, m.unbind(segment)
	}
	return "", nil, fail(wire.NotImplemented, "%.20s %.200s is not served", method, target)
}
