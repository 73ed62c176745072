package api

import (
	"encoding/base64"
	"errors"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
)

const (
	// One get stops at either of these, and leaves the rest in the queue.
	maxGetMessages = 10_000
	maxGetBytes    = 64 << 20

	maxCrowdedWait = 5 * time.Second
)

// outcome hears what became of a session's one publish.
type outcome struct{ returned, refused bool }

func (o *outcome) Confirm(_ uint64, _, accepted bool)      { o.refused = !accepted }
func (o *outcome) Return(*message.Message)                 { o.returned = true }
func (*outcome) Full() bool                                { return false }
func (*outcome) Deliver(*broker.Consumer, broker.Delivery) {}
func (*outcome) Cancelled(*broker.Consumer)                {}
func (*outcome) Flush()                                    {}

func (a *API) publish(r *request) error {
	return a.act(r, func(client *broker.Client) error {
		m, err := a.readMessage(r)
		if err != nil {
			return err
		}
		routed, err := send(r, client, m)
		if refusal, ok := errors.AsType[*broker.Error](err); ok && refusal.Fault == broker.AccessRefused {
			return badRequest("403 ACCESS_REFUSED - %v", err) // RabbitMQ passes its channel's error on.
		} else if err != nil {
			return err
		}
		return r.reply(object{{"routed", routed}})
	})
}

func (a *API) readMessage(r *request) (*message.Message, error) {
	b := r.bodyUpTo(2*int64(a.MaxMessageBytes)+maxBodyBytes, "routing_key", "payload", "payload_encoding")
	key, properties, payload := b.name("routing_key"), b.table("properties"), []byte(b.text("payload"))
	switch b.text("payload_encoding") {
	case "string":
	case "base64":
		var err error
		if payload, err = base64.StdEncoding.AppendDecode(nil, payload); err != nil {
			b.fail("the payload is not Base64: %v", err)
		}
	default:
		b.fail(`unsupported_encoding: "payload_encoding" must be "string" or "base64"`)
	}
	if len(payload) > a.MaxMessageBytes {
		b.fail("message size %d is larger than configured max size %d", len(payload), a.MaxMessageBytes)
	}
	if b.err != nil {
		return nil, b.err
	}
	m, err := a.Compose(r.user, r.exchangeNamed("exchange"), key, properties, payload)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	return m, nil
}

// send returns once a publisher would have its confirm.
func send(r *request, client *broker.Client, m *message.Message) (routed bool, err error) {
	if block := client.Blocked(); block != nil {
		return false, &statusError{http.StatusServiceUnavailable, "service_unavailable", "publishing is blocked: " + block.Reason}
	}
	var result outcome
	session := client.OpenSession(&result)
	if err := session.SelectConfirms(); err != nil {
		return false, err
	}
	if err := session.Publish(m, true); err != nil {
		return false, err
	}
	if client.Drain(); result.refused {
		return false, badRequest("Unable to publish message. Check queue limits.")
	}
	if block := client.TakeCrowding(); block != nil { // The answer is all that can hold this producer back.
		select {
		case <-block.Lifted:
		case <-time.After(maxCrowdedWait):
		case <-r.Context().Done():
		}
	}
	return !result.returned, nil
}

// ackModes holds what each mode of a get does with all that it has taken.
var ackModes = map[string]func(s *broker.Session, lastTag uint64) error{
	"ack_requeue_true":     func(s *broker.Session, tag uint64) error { return s.Reject(tag, true, true) },
	"reject_requeue_true":  func(s *broker.Session, tag uint64) error { return s.Reject(tag, true, true) },
	"ack_requeue_false":    func(s *broker.Session, tag uint64) error { return s.Ack(tag, true) },
	"reject_requeue_false": func(s *broker.Session, tag uint64) error { return s.Reject(tag, true, false) },
}

type getRequest struct {
	count         int
	settle        func(*broker.Session, uint64) error
	alwaysBase64  bool
	truncateBytes int // Negative for no limit.
}

func readGet(r *request) (getRequest, error) {
	b := r.body("count", "ackmode", "encoding")
	get := getRequest{count: b.integer("count"), settle: ackModes[b.text("ackmode")], alwaysBase64: b.text("encoding") == "base64", truncateBytes: -1}
	if b.has("truncate") {
		get.truncateBytes = b.integer("truncate")
	}
	switch {
	case get.count < 0:
		b.fail(`"count" must not be negative`)
	case get.settle == nil:
		b.fail(`"ackmode" must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false`)
	case !get.alwaysBase64 && b.text("encoding") != "auto":
		b.fail(`"encoding" must be "auto" or "base64"`)
	}
	return get, b.err
}

func (a *API) getMessages(r *request) error {
	get, err := readGet(r)
	if err != nil {
		return err
	}
	var rows []object
	err = a.act(r, func(client *broker.Client) (err error) {
		rows, err = a.take(r, client.OpenSession(new(outcome)), get)
		return err
	})
	if err == nil {
		writeRows(r, nil, rows, func(row object) any { return row }, "")
	}
	return err
}

// take leaves the messages unsettled if it fails, so that they go back to the queue.
func (a *API) take(r *request, session *broker.Session, get getRequest) (rows []object, err error) {
	var last broker.Delivery
	for bytes, left := 0, 0; len(rows) < min(get.count, maxGetMessages) && bytes < maxGetBytes; bytes += last.Message.Size() {
		found, err := session.Get(r.named("queue"), false, func(d broker.Delivery, ready int) { last, left = d, ready })
		if err != nil {
			return nil, err
		} else if !found {
			break
		}
		rows = append(rows, a.messageRow(last, left, get))
	}
	if err := r.Context().Err(); err != nil {
		return nil, badRequest("the client has gone")
	} else if len(rows) == 0 {
		return nil, nil
	}
	return rows, get.settle(session, last.Tag)
}

func (a *API) messageRow(d broker.Delivery, left int, get getRequest) object {
	properties, payload := a.Decompose(d)
	row := object{
		{"payload_bytes", len(payload)}, {"redelivered", d.Redelivered}, {"exchange", d.Message.Exchange}, {"routing_key", d.Message.Key},
		{"message_count", left}, {"properties", tableRow(properties)},
	}
	if get.truncateBytes >= 0 {
		payload = payload[:min(len(payload), get.truncateBytes)]
	}
	if get.alwaysBase64 || !utf8.Valid(payload) {
		return row.with("payload", base64.StdEncoding.EncodeToString(payload)).with("payload_encoding", "base64")
	}
	return row.with("payload", string(payload)).with("payload_encoding", "string")
}
