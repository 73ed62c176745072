package protocols

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weftmq/weft/test/harness"
)

// recordClient is a client that knows only its own topics, which are streams.
type recordClient interface {
	create(stream string) error
	consume(stream string) error
	produce(stream, key string, body []byte, headers map[string]string) error
}

// streamClient joins a recordClient to the rest, with the bindings and policies that an operator would make.
type streamClient struct {
	recordClient
	t       *testing.T
	weft    *harness.Weft
	outlets map[string]string // A stream for each exchange that it publishes to.
}

func overStreams(t *testing.T, w *harness.Weft, c recordClient) client {
	return &streamClient{c, t, w, map[string]string{}}
}

// listen gives a topic's address, since a stream's own name does not cross a link.
func (c *streamClient) listen() (string, error) {
	topic := unique("answers.n")
	return "topic://" + topic, c.subscribe(topic)
}

func (c *streamClient) subscribe(topic string) error {
	name := unique("log")
	if err := c.create(name); err != nil {
		return err
	} else if err := c.weft.Channel(c.t).QueueBind(name, topic, "amq.topic", false, nil); err != nil {
		return err
	}
	return c.consume(name)
}

func (c *streamClient) publish(topic string, n note) error { return c.send("amq.topic", topic, n) }

func (c *streamClient) reply(to string, n note) error { return c.send("", to, n) }

func (c *streamClient) send(exchange, key string, n note) error {
	if c.outlets[exchange] == "" {
		name := unique("log")
		if err := c.create(name); err != nil {
			return err
		}
		c.weft.API(c.t, "PUT", "policies/%2F/"+name, fmt.Sprintf(`{"pattern":"^%s$","definition":{"publish-exchange":%q}}`, name, exchange), nil)
		c.outlets[exchange] = name
	}
	headers := n.textHeaders()
	for name, value := range map[string]string{"content-type": n.statedType(), "correlation-id": n.CorrelationID, "reply-to": n.ReplyTo} {
		if value != "" {
			headers[name] = value
		}
	}
	if n.TTL > 0 {
		headers["expires"] = strconv.FormatInt(time.Now().UnixMilli()+n.TTL, 10)
	}
	return c.produce(c.outlets[exchange], key, append([]byte{}, n.Body...), headers)
}

func fromRecord(body []byte, headers map[string]string) note {
	n := newNote()
	for name, value := range headers {
		switch name {
		case "content-type":
			n.ContentType, n.Text = value, isTextual(value)
		case "correlation-id":
			n.CorrelationID = value
		case "reply-to":
			n.ReplyTo = value
		case "expires":
			at, _ := strconv.ParseInt(value, 10, 64)
			n.TTL = millisUntil(time.UnixMilli(at))
		case "message-id", "priority":
		default:
			n.Headers[name] = value
		}
	}
	n.Body = body
	return n
}
