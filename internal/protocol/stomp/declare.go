package stomp

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
)

// This file declares queues as RabbitMQ's headers describe them, with the
// permissions that an AMQP client would need.

const subscriptionQueuePrefix = "stomp-subscription-"

type argumentKind uint8

const (
	notArgument argumentKind = iota
	textArgument
	numberArgument
)

func argumentOf(name []byte) argumentKind {
	switch string(name) {
	case "x-dead-letter-exchange", "x-dead-letter-routing-key", "x-overflow", "x-queue-type", "x-max-age":
		return textArgument
	case "x-expires", "x-max-length", "x-max-length-bytes", "x-max-priority", "x-message-ttl":
		return numberArgument
	}
	return notArgument
}

func describesQueue(name []byte) bool {
	switch string(name) {
	case durableHeader, autoDeleteHeader, exclusiveHeader:
		return true
	}
	return argumentOf(name) != notArgument
}

func hasQueueHeaders(f *wire.Frame) bool {
	return slices.ContainsFunc(f.Headers, func(h wire.Header) bool { return describesQueue(h.Name) })
}

// describeQueue lays a frame's headers over the defaults in spec.
func describeQueue(f *wire.Frame, spec broker.QueueSpec) (_ broker.QueueSpec, err error) {
	if len(spec.Name) > math.MaxUint8 {
		return spec, fmt.Errorf("%w: a queue declared by headers may have a name of at most 255 bytes", destination.ErrInvalid)
	}
	spec.Durable, spec.AutoDelete = flag(f, durableHeader, spec.Durable), flag(f, autoDeleteHeader, spec.AutoDelete)
	spec.Exclusive, spec.Args = flag(f, exclusiveHeader, spec.Exclusive), message.Table{}
	for _, h := range f.Headers {
		if kind := argumentOf(h.Name); kind == textArgument {
			spec.Args[string(h.Name)] = strings.TrimSpace(string(h.Value))
		} else if kind == numberArgument && err == nil {
			spec.Args[string(h.Name)], err = number(h, 0, math.MaxInt64)
		}
	}
	return spec, err
}

// declareQueue does nothing unless a is one queue.
func (c *conn) declareQueue(f *wire.Frame, a message.Address) error {
	if list, err := destination.Split(a); err != nil || len(list) > 1 || list[0] != a || a.Kind != message.Queue || destination.IsWildcard(a) {
		return err
	}
	spec, err := describeQueue(f, broker.QueueSpec{Name: a.Name, Durable: true})
	if err == nil {
		_, err = c.client.DeclareQueue(spec)
	}
	return err
}

// isDurable also takes RabbitMQ's older word, but only where it must mean that.
func isDurable(f *wire.Frame) bool {
	return flag(f, durableHeader, flag(f, persistentHeader, false) && !flag(f, autoDeleteHeader, true))
}

// needsBoundQueue reports whether a subscription to a topic asks for what only RabbitMQ's kind has.
func needsBoundQueue(f *wire.Frame, topic string) bool {
	_, named := f.Lookup(queueNameHeader)
	return named || hasQueueHeaders(f) || strings.Contains("."+topic, ".#.")
}

// boundQueueName returns "" for a queue that the broker is to name.
func boundQueueName(f *wire.Frame, key string) (string, error) {
	if name := f.Text(queueNameHeader); strings.Contains(name, "://") {
		return "", fmt.Errorf("%w: a queue's name cannot hold ://", destination.ErrInvalid)
	} else if name != "" || !isDurable(f) {
		return name, nil
	}
	id, ok := f.Lookup(idHeader)
	if !ok {
		return "", fmt.Errorf("a durable subscription needs the header %q or %q", idHeader, queueNameHeader)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(key), key, id))
	return subscriptionQueuePrefix + base64.RawURLEncoding.EncodeToString(sum[:16]), nil
}

// declareBoundQueue returns the queue of a subscription to an exchange.
func (c *conn) declareBoundQueue(f *wire.Frame, to target, selector string) (string, error) {
	name, err := boundQueueName(f, to.key)
	if err != nil {
		return "", err
	}
	spec, err := describeQueue(f, broker.QueueSpec{Name: name, Durable: isDurable(f), AutoDelete: true, Exclusive: name == ""})
	if err != nil {
		return "", err
	}
	existed := name != "" && c.client.QueueExists(name)
	info, err := c.client.DeclareQueue(spec)
	if err != nil {
		return "", err
	}
	b := broker.Binding{Source: to.exchange, Key: to.key, Target: broker.Target{Kind: broker.ToQueue, Name: info.Name}}
	if selector != "" {
		b.Args = message.Table{broker.SelectorArgument: selector}
	}
	if err = c.client.Bind(b); err != nil && !existed {
		_, _ = c.client.DeleteQueue(info.Name, true, true) // If someone has come to use it, it stays.
	}
	return info.Name, err
}
