package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/stomp/wire"
	"github.com/weftmq/weft/internal/selector"
)

// The prefetch of a subscription that names none, as in ActiveMQ.
const (
	DefaultQueuePrefetch = 1000
	DefaultTopicPrefetch = 32767
)

const advisoryPrefix = "ActiveMQ.Advisory."

type ackMode uint8

const (
	ackAuto ackMode = iota
	ackCumulative
	ackIndividual
)

var ackModes = map[string]ackMode{"auto": ackAuto, "client": ackCumulative, "client-individual": ackIndividual}

// subscription is one SUBSCRIBE. What deliveries read of it is fixed before the first.
type subscription struct {
	serial      uint64 // Never used again on the connection, unlike id.
	id          string
	hasID       bool // In 1.0 it may have none.
	destination string
	prefix      *string // Set if that is an address of Artemis's: what stands before it.
	mode        ackMode
	ofQueues    bool // Its deliveries name the queue that they came from.
	follows     bool // It has a wildcard for queues, which may come and go.
	// lingers keeps its deliveries open to acknowledgement after it ends, as in RabbitMQ.
	lingers  bool
	implicit bool // A reply-to made it.
	ended    bool

	// One of these is set.
	jms     *destination.Subscription
	queue   string // Read by a consumer of its own.
	browser *browser

	unsettled []delivered // In tag order, under the connection's lock.
}

// subscriptionKey keeps ids apart from the destinations that stand in for them.
func subscriptionKey(id string, hasID bool, text string) string {
	if hasID {
		return "id " + id
	}
	return "to " + text
}

func (s *subscription) key() string { return subscriptionKey(s.id, s.hasID, s.destination) }

func (s *subscription) tag() string { return "stomp " + strconv.FormatUint(s.serial, 10) }

func (c *conn) subscribe(f *wire.Frame) error {
	sub, r, err := c.readSubscription(f)
	if err != nil {
		return err
	}
	to, err := c.parseTarget(sub.destination)
	if to.written != "" {
		name, _ := c.server.prefixes.Cut(to.written)
		sub.prefix, err = new(strings.TrimSuffix(to.written, name)), c.resolve(&to, f, subscriptionTypeHeader)
		if to.address.Kind != message.Topic || strings.Contains(name, "::") { // A named queue lasts anyway.
			r.Durable = ""
		}
		sub.follows = strings.HasSuffix(name, "#")
	}
	if err != nil {
		return err
	}
	if strings.Contains(sub.destination, tempQueuePrefix) {
		c.speaksActiveMQ = true
		if implicit := c.subscriptions[subscriptionKey(sub.destination, true, "")]; implicit != nil && implicit.implicit {
			c.stop(implicit)
		}
	}
	if err := c.register(sub); err != nil {
		return err
	}
	c.client.Drain()
	if a := to.address; a.Kind == message.Topic && r.Durable == "" && to.written == "" && needsBoundQueue(f, a.Name) {
		if to, err = literalTarget(exchangePrefix + message.TopicExchange + "/" + strings.ReplaceAll(a.Name, "/", "%2F")); err != nil {
			return err
		}
		to.key = destination.WithLastLevel(to.key, ">", "#")
	}
	var start func()
	switch {
	case flag(f, browserHeader, false):
		start, err = c.browse(sub, to, r.Selector)
	case to.literal:
		start, err = c.consumeLiterally(f, sub, to, &r)
	default:
		start, err = c.consume(f, sub, to.address, &r)
	}
	if err == nil {
		c.promise(f) // Before the first message.
		start()
	}
	return err
}

func (c *conn) register(sub *subscription) error {
	if len(c.bySerial) >= MaxSubscriptions {
		return fmt.Errorf("a connection may have at most %d subscriptions", MaxSubscriptions)
	}
	if c.subscriptions[sub.key()] != nil {
		return fmt.Errorf("subscription %.80q exists already", cmp.Or(sub.id, sub.destination))
	}
	c.lastSerial++
	sub.serial = c.lastSerial
	c.subscriptions[sub.key()], c.bySerial[sub.serial] = sub, sub
	return nil
}

func (c *conn) readSubscription(f *wire.Frame) (sub *subscription, r destination.Request, err error) {
	sub = &subscription{destination: strings.TrimSpace(f.Text(destinationHeader))}
	if sub.destination == "" {
		return nil, r, missing(f, destinationHeader)
	}
	if _, sub.hasID = f.Lookup(idHeader); sub.hasID || c.version > wire.V10 {
		if sub.id, err = identifier(f, idHeader); err != nil {
			return nil, r, err
		}
	}
	for i := 0; i < len(f.Headers) && err == nil; i++ {
		err = c.readSubscribeHeader(sub, &r, f.Headers[i])
	}
	r.Durable, r.NoAck, r.Paused, r.Data = durableName(f), sub.mode == ackAuto, true, sub
	return sub, r, err
}

func durableName(f *wire.Frame) string {
	// The second is a misspelling that ActiveMQ took for years, and the rest are Artemis's.
	return cmp.Or(f.Text("activemq.subscriptionName"), f.Text("activemq.subcriptionName"), f.Text("durable-subscription-name"), f.Text("durable-subscriber-name"))
}

func (c *conn) readSubscribeHeader(sub *subscription, r *destination.Request, h wire.Header) (err error) {
	var n int64
	name := string(h.Name)
	c.speaksActiveMQ = c.speaksActiveMQ || strings.HasPrefix(name, "activemq.")
	switch name {
	case ackHeader:
		var known bool
		if sub.mode, known = ackModes[string(h.Value)]; !known {
			err = fmt.Errorf("ack is %.40q, not auto, client or client-individual", h.Value)
		}
	case "selector":
		r.Selector, err = selector.Parse(selector.ConvertStrings + strings.TrimPrefix(string(h.Value), selector.ConvertStrings))
	case "activemq.prefetchSize": // Zero would need pulls, which STOMP lacks.
		n, err = number(h, 1, math.MaxInt32)
		r.Window = int(n)
	case "prefetch-count":
		n, err = number(h, 0, math.MaxInt32)
		r.Window, sub.lingers = cmp.Or(int(n), broker.Unlimited), true
	case "activemq.priority", "x-priority":
		n, err = number(h, math.MinInt32, math.MaxInt32)
		r.Priority = int(n)
	case "activemq.maximumPendingMessageLimit":
		n, err = number(h, math.MinInt32, math.MaxInt32)
		r.PendingLimit = int(n)
	case "activemq.exclusive":
		r.Sole = isTrue(h.Value)
	case "activemq.noLocal", "no-local":
		if isTrue(h.Value) {
			r.NoLocal = c.id + ":"
		}
	case transformHeader:
		err = checkTransformation(h.Value)
	case streamOffsetHeader, streamFilterHeader, streamUnfilteredHeader:
		r.From = cmp.Or(r.From, new(broker.StreamStart))
		err = readStreamHeader(r.From, h)
	}
	return err
}

func (c *conn) consume(f *wire.Frame, sub *subscription, a message.Address, r *destination.Request) (start func(), err error) {
	list, err := destination.Split(a)
	if err != nil {
		return nil, err
	}
	if hasQueueHeaders(f) {
		if err := c.declareQueue(f, a); err != nil {
			return nil, err
		}
	}
	var names []string
	sub.ofQueues = true
	for _, one := range list {
		if one.Kind == message.Topic {
			if strings.HasPrefix(one.Name, advisoryPrefix) {
				return nil, fmt.Errorf("%w: advisories over STOMP", destination.ErrUnsupported)
			}
			one.Name = destination.WithLastLevel(one.Name, "#", ">") // RabbitMQ's wildcard.
		}
		sub.ofQueues = sub.ofQueues && (one.Kind == message.Queue || one.Kind == message.TempQueue)
		sub.follows = sub.follows || one.Kind == message.Queue && destination.IsWildcard(one)
		names = append(names, one.String())
	}
	r.Address = message.Address{Name: strings.Join(names, ",")}
	if sub.ofQueues {
		r.Window = cmp.Or(r.Window, DefaultQueuePrefetch)
	} else {
		r.Window, sub.lingers = cmp.Or(r.Window, DefaultTopicPrefetch), sub.lingers && r.Durable == ""
	}
	if sub.jms, err = c.destinations.Subscribe(c.session, *r); err != nil {
		return nil, err
	}
	return sub.jms.Resume, nil
}

func (c *conn) consumeLiterally(f *wire.Frame, sub *subscription, to target, r *destination.Request) (start func(), err error) {
	if r.Durable != "" || r.NoLocal != "" || r.PendingLimit > 0 {
		return nil, errors.New("ActiveMQ's headers for topics cannot be mixed with RabbitMQ's destinations or queue headers")
	}
	queue, sel := to.key, r.Selector
	if to.exchange != "" {
		if queue, err = c.declareBoundQueue(f, to, sel.String()); err != nil {
			return nil, err
		}
		sel = nil
	}
	flow := c.session.NewFlow(0)
	sub.queue, sub.lingers = queue, true
	_, err = c.session.Subscribe(broker.Subscription{
		Queue: queue, Tag: sub.tag(), Flow: flow, NoAck: r.NoAck, Sole: r.Sole, Priority: r.Priority, Selector: sel, From: r.From, Data: sub,
	})
	return func() { flow.SetWindow(cmp.Or(r.Window, broker.Unlimited)) }, err
}

// listenForReplies subscribes to a temporary queue that a reply-to names, as
// RabbitMQ does, unless the client is the kind that subscribes by itself.
func (c *conn) listenForReplies(name string, a message.Address) (err error) {
	if c.speaksActiveMQ || c.subscriptions[subscriptionKey(name, true, "")] != nil {
		return nil
	}
	sub := &subscription{id: name, hasID: true, destination: name, ofQueues: true, implicit: true}
	if err := c.register(sub); err != nil {
		return err
	}
	sub.jms, err = c.destinations.Subscribe(c.session, destination.Request{Address: a, Window: broker.Unlimited, NoAck: true, Data: sub})
	return err
}
