package amqp10

import (
	"fmt"
	"math"
	"net/url"
	"strings"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
)

// The capabilities by which a terminus says what kind of node it means.
const (
	queueCapability     wire.Symbol = "queue"
	topicCapability     wire.Symbol = "topic"
	tempTopicCapability wire.Symbol = "temporary-topic"
	sharedCapability    wire.Symbol = "shared"
	globalCapability    wire.Symbol = "global"
)

// node is an address, understood.
type node struct {
	// For RabbitMQ's forms, which create nothing and are taken literally.
	literal       bool
	exchange, key string // A queue is the default exchange and its name.
	bySubject     bool   // Each message's subject is the key.

	address message.Address // Otherwise. It may be a list.
}

func hintOf(capabilities wire.Symbols) destination.Hint {
	switch {
	case capabilities.Has(topicCapability):
		return destination.Multicast
	case capabilities.Has(queueCapability):
		return destination.Anycast
	}
	return destination.NoHint
}

func (c *conn) resolve(address string, hint destination.Hint, sending bool) (n node, err error) {
	if n, err = rabbitNode(address); err != nil || n.literal {
		return n, err
	}
	if n.address.Name != "" {
		address = n.address.Name
	}
	if (n.address.Name != "" || hint == destination.NoHint) && c.isOneName(address) {
		return c.ensureQueue(address, sending)
	} else if n.address.Name != "" {
		hint = destination.Anycast
	}
	n.address, err = c.destinations.Resolve(address, hint, c.prefixes, sending)
	return n, err
}

// isOneName reports whether address has a comma, and nothing else that marks it
// as JMS's, where a comma makes a list.
func (c *conn) isOneName(address string) bool {
	if !strings.Contains(address, ",") || strings.Contains(address, "://") || c.server.opts.Destinations.ByAddress() {
		return false
	}
	_, hint := c.prefixes.Cut(address)
	return hint == destination.NoHint
}

// ensureQueue returns the queue of exactly this name, after creating it if need be.
func (c *conn) ensureQueue(name string, sending bool) (node, error) {
	n, right := node{literal: true, key: name}, auth.Read
	if sending {
		right = auth.Write
	}
	if n.tooLong() {
		return n, fmt.Errorf("%w: a name of %d bytes, limit %d", destination.ErrInvalid, len(name), destination.MaxNameBytes)
	} else if err := c.client.May(right, message.Address{Name: name}); err != nil {
		return n, err
	}
	return n, c.client.EnsureQueue(name)
}

// rabbitNode reads both versions of RabbitMQ's addresses, and gives the zero node for any other.
func rabbitNode(address string) (n node, err error) {
	path, rooted := strings.CutPrefix(address, "/")
	if !rooted {
		return n, nil
	}
	form, rest, more := strings.Cut(path, "/")
	first, second, two := strings.Cut(rest, "/")
	slashes := func(name string) string { return strings.ReplaceAll(name, "%2F", "/") }
	switch n.literal = true; {
	case form == "queues" && !two:
		n.key, err = url.PathUnescape(first)
	case form == "exchanges" && first != "" && first != "amq.default" && !strings.Contains(second, "/"):
		if n.exchange, err = url.PathUnescape(first); err == nil {
			n.key, err = url.PathUnescape(second)
		}
	case form == "queues" || form == "exchanges":
	case form == "exchange" && more:
		n.exchange, n.key, n.bySubject = slashes(first), slashes(second), second == ""
	case form == "topic" && more:
		n.exchange, n.key = message.TopicExchange, slashes(rest)
	case form == "amq" && first == "queue":
		n.key = slashes(second)
	case form == "queue" && !more:
		n.bySubject = true
	case form == "queue" && rest != "":
		return node{address: message.Address{Name: slashes(rest)}}, nil
	default:
		return node{}, nil
	}
	if err != nil || n.exchange+n.key == "" && !n.bySubject || n.tooLong() {
		return n, fmt.Errorf("%w: %.120q is not /queues/NAME or /exchanges/NAME/KEY, percent-encoded and within the limits on names", destination.ErrInvalid, address)
	}
	return n, nil
}

// tooLong keeps to what AMQP 0-9-1 consumers can be told.
func (n *node) tooLong() bool {
	return len(n.key) > destination.MaxNameBytes || n.exchange != "" && max(len(n.exchange), len(n.key)) > math.MaxUint8
}

// The values of Qpid JMS's annotations for the kind of a destination are those of message.AddressKind.
const (
	destinationKindAnnotation = "x-opt-jms-dest"
	replyKindAnnotation       = "x-opt-jms-reply-to"
)

// neutralReply returns a reply address as message.Standard has it.
func neutralReply(address string, annotations wire.Value) string {
	switch n, err := rabbitNode(address); {
	case err != nil || address == "":
		return address
	case n.exchange == message.TopicExchange:
		return message.Address{Kind: message.Topic, Name: n.key}.String()
	case n.exchange != "": // STOMP has a form for it, and no other protocol does.
		return "/exchange/" + strings.ReplaceAll(n.exchange, "/", "%2F") + "/" + strings.ReplaceAll(n.key, "/", "%2F")
	case n.literal:
		return n.key
	case n.address.Name != "":
		return n.address.Name
	}
	a := message.ParseAddress(strings.TrimPrefix(address, "queue://"))
	kind, _ := annotations.Lookup(replyKindAnnotation)
	if n, _ := kind.Int(); n == int64(message.Topic) && a.Kind == message.Queue {
		a.Kind = message.Topic
	}
	return a.String()
}

// escape percent-encodes all but the characters that URIs leave unreserved.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// replyAddress returns another protocol's reply address in a form that a target takes.
// An AMQP 0-9-1 client's queue is named so that an answer does not create it.
func replyAddress(a message.Address, from message.Format) string {
	switch n, _ := rabbitNode(a.Name); {
	case a.Kind != message.Queue || n != (node{}):
		return a.String()
	case from == message.AMQP091 || strings.HasPrefix(a.Name, "amq."):
		return "/queues/" + escape(a.Name)
	}
	return a.Name
}
