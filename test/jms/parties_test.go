//go:build interop

package jms

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weftmq/weft/test/harness"
)

// letter is a message as the tests see it on any protocol.
type letter struct {
	body        string
	binary      bool
	headers     properties
	correlation string
	lifetime    time.Duration // 0: for ever.
	asks        bool          // It names the sender's own temporary queue for replies.
	replyTo     any           // Of one received, in its protocol's form.
}

// party is a client of one protocol. It names a destination as the Java client does, or by a letter's replyTo.
type party interface {
	listen(destination string)
	send(to any, l letter)
	next() letter
	nextReply() letter
}

var parties = map[string]func(t *testing.T, b broker) party{
	"amqp":     func(t *testing.T, b broker) party { return dialAMQP(t, "guest:guest@"+b.auto) },
	"amqp10":   func(t *testing.T, b broker) party { return dialAMQP10(t, b.auto) },
	"openwire": func(t *testing.T, b broker) party { return &jmsParty{s: connect(t, b.url, autoAck)} },
	"stomp":    func(t *testing.T, b broker) party { return stompParty{dialSTOMP(t, b.stomp)} },
}

type jmsParty struct {
	s       session
	inbox   []consumer
	replies consumer
}

func (p *jmsParty) listen(destination string) { p.inbox = append(p.inbox, p.s.consume(destination)) }

func (p *jmsParty) send(to any, l letter) {
	m := p.s.get("createTextMessage", l.body)
	if l.binary {
		m = p.s.get("createBytesMessage")
		m.call("writeBytes", []byte(l.body))
	}
	for name, value := range l.headers {
		m.call("setObjectProperty", name, value)
	}
	if l.correlation != "" {
		m.call("setJMSCorrelationID", l.correlation)
	}
	if l.asks {
		queue := p.s.get("createTemporaryQueue")
		p.replies = p.s.consume(queue)
		m.call("setJMSReplyTo", queue)
	}
	p.s.producer.call("send", p.s.destination(to), m, persistent, defaultPriority, l.lifetime)
}

func (p *jmsParty) next() letter {
	var m object
	harness.Eventually(p.s.t, "a message", func() (came bool) {
		for i := 0; i < len(p.inbox) && !came; i++ {
			m, came = p.inbox[i].poll(time.Millisecond)
		}
		return came
	})
	return readJMS(m)
}

func (p *jmsParty) nextReply() letter { return readJMS(p.replies.next()) }

func readJMS(m object) letter {
	l := letter{headers: properties{}, replyTo: m.call("getJMSReplyTo")}
	switch body := agent(m.t).call("body", m).(type) {
	case string:
		l.body = body
	case []byte:
		l.body, l.binary = string(body), true
	}
	for _, name := range agent(m.t).call("list", m.get("getPropertyNames")).([]any) {
		l.headers[name.(string)] = m.call("getObjectProperty", name)
	}
	l.correlation, _ = m.call("getJMSCorrelationID").(string)
	l.lifetime = timeLeft(m.call("getJMSExpiration").(int64))
	return l
}

func timeLeft(unixMillis int64) time.Duration {
	if unixMillis == 0 {
		return 0
	}
	return time.Until(time.UnixMilli(unixMillis))
}

type stompParty struct{ c *stompClient }

func stompDestination(name string) string {
	if topic, ok := strings.CutPrefix(name, "topic://"); ok {
		return "/topic/" + topic
	} else if strings.HasPrefix(name, "/") {
		return name
	}
	return "/queue/" + name
}

func (p stompParty) listen(destination string) {
	p.c.do("SUBSCRIBE", "", "id", destination, "destination", stompDestination(destination))
}

func (p stompParty) send(to any, l letter) {
	headers := []string{"destination", stompDestination(to.(string)), "persistent", "true"}
	for name, value := range l.headers {
		headers = append(headers, name, fmt.Sprint(value))
	}
	if l.binary {
		headers = append(headers, "content-length", strconv.Itoa(len(l.body)))
	}
	if l.correlation != "" {
		headers = append(headers, "correlation-id", l.correlation)
	}
	if l.lifetime != 0 {
		headers = append(headers, "expires", fmt.Sprint(time.Now().Add(l.lifetime).UnixMilli()))
	}
	if l.asks {
		headers = append(headers, "reply-to", "/temp-queue/replies")
	}
	p.c.do("SEND", l.body, headers...)
}

func (p stompParty) next() letter {
	f := p.c.next()
	l := letter{body: f.body, headers: properties{}, correlation: f.headers["correlation-id"], replyTo: f.headers["reply-to"]}
	// ActiveMQ's clients know text by the lack of a length, and RabbitMQ's by its type.
	l.binary = f.headers["content-length"] != "" && f.headers["content-type"] != "text/plain"
	for name, value := range f.headers {
		l.headers[name] = value
	}
	expires, _ := strconv.ParseInt(f.headers["expires"], 10, 64) // Absent means never.
	l.lifetime = timeLeft(expires)
	return l
}

func (p stompParty) nextReply() letter { return p.next() }

type amqpParty struct {
	t *testing.T
	*amqp.Channel
	inbox chan amqp.Delivery
}

func dialAMQP(t *testing.T, userAndAddress string) amqpParty {
	t.Helper()
	conn, err := amqp.Dial("amqp://" + userAndAddress + "/")
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	must(t, err)
	must(t, channel.Confirm(false))
	return amqpParty{t, channel, make(chan amqp.Delivery, 16)}
}

// declare makes a durable queue, or with no name an exclusive one.
func (p amqpParty) declare(name string) string {
	queue, err := p.QueueDeclare(name, name != "", false, name == "", false, nil)
	must(p.t, err)
	return queue.Name
}

func (p amqpParty) consume(name string) string {
	name = p.declare(name)
	deliveries, err := p.Consume(name, "", true, false, false, false, nil)
	must(p.t, err)
	go func() {
		for d := range deliveries {
			p.inbox <- d
		}
	}()
	return name
}

func (p amqpParty) listen(destination string) {
	if topic, ok := strings.CutPrefix(destination, "topic://"); ok {
		must(p.t, p.QueueBind(p.consume(""), topic, "amq.topic", false, nil))
	} else {
		p.consume(destination)
	}
}

// replyAddress is published to as it is. Any other queue is declared first, as AMQP makes none on first use.
type replyAddress string

func (p amqpParty) send(to any, l letter) {
	m := amqp.Publishing{Body: []byte(l.body), Headers: maps.Clone(l.headers), CorrelationId: l.correlation, DeliveryMode: amqp.Persistent}
	if !l.binary {
		m.ContentType = "text/plain"
	}
	if l.lifetime != 0 {
		m.Expiration = fmt.Sprint(l.lifetime.Milliseconds())
	}
	if l.asks {
		m.ReplyTo = p.consume("")
	}
	exchange := ""
	key, isTopic := strings.CutPrefix(fmt.Sprint(to), "topic://")
	if isTopic {
		exchange = "amq.topic"
	} else if _, isReply := to.(replyAddress); !isReply {
		p.declare(key)
	}
	confirm, err := p.PublishWithDeferredConfirm(exchange, key, false, false, m)
	must(p.t, err)
	same(p.t, "the confirm", confirm.Wait(), true)
}

func (p amqpParty) next() letter {
	select {
	case d := <-p.inbox:
		millis, _ := strconv.Atoi(d.Expiration) // Absent means never.
		return letter{
			body: string(d.Body), binary: d.ContentType != "text/plain", headers: d.Headers, correlation: d.CorrelationId,
			lifetime: time.Duration(millis) * time.Millisecond, replyTo: replyAddress(d.ReplyTo),
		}
	case <-time.After(harness.Patience):
		p.t.Fatalf("no message came in %v", harness.Patience)
		return letter{}
	}
}

func (p amqpParty) nextReply() letter { return p.next() }
