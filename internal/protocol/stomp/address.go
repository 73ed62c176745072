package stomp

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

// The forms of a destination.
const (
	queuePrefix           = "/queue/"
	topicPrefix           = "/topic/"
	tempQueuePrefix       = "/temp-queue/"
	tempTopicPrefix       = "/temp-topic/"
	remoteTempQueuePrefix = "/remote-temp-queue/"
	remoteTempTopicPrefix = "/remote-temp-topic/"
	exchangePrefix        = "/exchange/"
	amqQueuePrefix        = "/amq/queue/"
	replyQueuePrefix      = "/reply-queue/"
)

var kindPrefixes = [...]string{
	message.Queue: queuePrefix, message.Topic: topicPrefix,
	message.TempQueue: remoteTempQueuePrefix, message.TempTopic: remoteTempTopicPrefix,
}

// target is a destination header, understood.
type target struct {
	// For RabbitMQ's own forms, which create nothing and are taken literally.
	literal       bool
	exchange, key string // A queue is the default exchange and its name.

	address message.Address // Otherwise. It may be a list.
	written string          // Set for an address of Artemis's, which resolve turns into the above.
}

// unescape undoes RabbitMQ's way of writing a slash.
func unescape(name string) string { return strings.ReplaceAll(name, "%2F", "/") }

func literalTarget(text string) (t target, err error) {
	if rest, found := strings.CutPrefix(text, exchangePrefix); found {
		exchange, key, _ := strings.Cut(rest, "/")
		t = target{literal: true, exchange: unescape(exchange), key: unescape(key)}
		if len(t.exchange) > math.MaxUint8 || len(t.key) > math.MaxUint8 {
			return t, fmt.Errorf("%w: an exchange or routing key of more than 255 bytes", destination.ErrInvalid)
		}
	}
	for _, prefix := range [...]string{amqQueuePrefix, replyQueuePrefix} {
		if name, found := strings.CutPrefix(text, prefix); found {
			t = target{literal: true, key: unescape(name)}
		}
	}
	if t.literal && (t.exchange+t.key == "" || len(t.key) > destination.MaxNameBytes) {
		return t, fmt.Errorf("%w: %.80q needs a name of 1 to %d bytes", destination.ErrInvalid, text, destination.MaxNameBytes)
	}
	return t, nil
}

// parseTarget creates the temporary destinations that text names.
func (c *conn) parseTarget(text string) (target, error) {
	if text = strings.TrimSpace(text); c.isAddress(text) {
		return target{written: text}, nil
	}
	t, err := literalTarget(text)
	if err != nil || t.literal {
		return t, err
	}
	if strings.Count(text, ",") >= destination.MaxComposite {
		return t, fmt.Errorf("%w: more than the limit of %d in one list", destination.ErrInvalid, destination.MaxComposite)
	}
	var names []string
	for item := range strings.SplitSeq(text, ",") {
		if t.address, err = c.parseAddress(strings.TrimSpace(item)); err != nil {
			return t, err
		}
		names = append(names, t.address.String())
	}
	if len(names) > 1 {
		t.address = message.Address{Name: strings.Join(names, ",")}
	}
	return t, nil
}

// parseAddress takes a name with no known prefix as ActiveMQ does: as a queue's,
// unless it starts like topic://.
func (c *conn) parseAddress(text string) (message.Address, error) {
	for kind, prefix := range kindPrefixes {
		if name, found := strings.CutPrefix(text, prefix); found {
			a := message.Address{Kind: message.AddressKind(kind), Name: unescape(name)}
			if a.Kind == message.Queue && strings.Contains(a.Name, "://") { // It must not turn into another kind.
				return a, fmt.Errorf("%w: a queue's name cannot hold ://", destination.ErrInvalid)
			}
			return a, nil
		}
	}
	if strings.HasPrefix(text, tempQueuePrefix) {
		return c.temporary(text, message.TempQueue)
	} else if strings.HasPrefix(text, tempTopicPrefix) {
		return c.temporary(text, message.TempTopic)
	}
	if t, _ := literalTarget(text); t.literal {
		return message.Address{}, fmt.Errorf("%w: %.80q cannot be part of a list", destination.ErrInvalid, text)
	}
	return message.ParseAddress(strings.TrimPrefix(text, "queue://")), nil
}

// temporary returns the destination behind a name that only this connection knows.
func (c *conn) temporary(name string, kind message.AddressKind) (message.Address, error) {
	a, known := c.temporaries[name]
	switch {
	case known:
		return a, nil
	case len(name) > destination.MaxNameBytes:
		return a, fmt.Errorf("%w: a name of %d bytes, limit %d", destination.ErrInvalid, len(name), destination.MaxNameBytes)
	case len(c.temporaries) >= MaxTemporaries:
		return a, fmt.Errorf("a connection may have at most %d temporary destinations", MaxTemporaries)
	}
	a = message.Address{Kind: kind, Name: c.id + ":" + strconv.Itoa(len(c.temporaries)+1)}
	if err := c.destinations.Create(a); err != nil {
		return a, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.temporaries == nil {
		c.temporaries, c.ownNames = map[string]message.Address{}, map[message.Address]string{}
	}
	name = strings.Clone(name)
	c.temporaries[name], c.ownNames[a] = a, name
	return a, nil
}

// replyAddress returns a reply-to header as message.Standard has it.
func (c *conn) replyAddress(text string) (string, error) {
	text = strings.TrimSpace(text)
	t, err := literalTarget(text)
	switch {
	case err != nil || len(text) > 2*destination.MaxNameBytes:
		return "", fmt.Errorf("%w: reply-to %.80q", destination.ErrInvalid, text)
	case t.literal && t.exchange == "":
		return t.key, nil
	case t.literal && t.exchange == message.TopicExchange:
		return message.Address{Kind: message.Topic, Name: t.key}.String(), nil
	case t.literal: // Only another STOMP client can use it.
		return text, nil
	}
	if text != "" && c.isAddress(text) {
		a, err := c.destinations.Resolve(text, destination.NoHint, c.server.prefixes, false)
		return a.String(), err
	}
	a, err := c.parseAddress(text)
	if err == nil && strings.HasPrefix(text, tempQueuePrefix) {
		err = c.listenForReplies(text, a)
	}
	return a.String(), err
}

// appendAddress appends a header that names a as this client would.
func (c *conn) appendAddress(buf []byte, header string, a message.Address) []byte {
	prefix, name := kindPrefixes[a.Kind], a.Name
	if a.Kind == message.TempQueue || a.Kind == message.TempTopic {
		if own := c.ownNames[a]; own != "" {
			prefix, name = "", own
		}
	}
	return append(wire.AppendValue(append(wire.AppendName(buf, c.version, header), prefix...), c.version, name), '\n')
}

// appendRoute appends a header that says where a message was published.
func (c *conn) appendRoute(buf []byte, header, exchange, key string) []byte {
	if a, ok := (&message.Message{Exchange: exchange, Key: key}).Address(); ok {
		return c.appendAddress(buf, header, a)
	}
	text := exchangePrefix + strings.ReplaceAll(exchange, "/", "%2F")
	if key != "" {
		text += "/" + strings.ReplaceAll(key, "/", "%2F")
	}
	return wire.AppendHeader(buf, c.version, header, text)
}

// appendReplyTo appends a reply address in a form that SEND takes. An AMQP
// client's queue is named so that an answer neither creates it nor fails if it has gone.
func (c *conn) appendReplyTo(buf []byte, replyTo string, format message.Format) []byte {
	a := message.ParseAddress(replyTo)
	switch {
	case replyTo == "":
		return buf
	case a.Kind == message.Queue && format != message.OpenWire && isDestinationText(replyTo):
		return wire.AppendHeader(buf, c.version, replyToHeader, replyTo)
	case a.Kind == message.Queue && (format == message.AMQP091 || strings.HasPrefix(replyTo, "amq.")):
		return wire.AppendHeader(buf, c.version, replyToHeader, replyQueuePrefix+strings.ReplaceAll(replyTo, "/", "%2F"))
	}
	return c.appendAddress(buf, replyToHeader, a)
}

func isDestinationText(text string) bool {
	for _, prefix := range [...]string{queuePrefix, topicPrefix, exchangePrefix, amqQueuePrefix, replyQueuePrefix} {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
