package amqp10

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/amqp10/wire"
	"github.com/weftmq/weft/internal/selector"
)

// This file turns the source of an attach into a consumer.

const copyMode wire.Symbol = "copy"

func (l *link) openOutlet(request *wire.Attach, source *wire.Terminus) (_ wire.Value, err error) {
	o := &outlet{
		link: l, presettled: request.SendMode == wire.SendSettled, maxBytes: request.MaxMessageBytes,
		priority: consumerPriority(request.Properties), defaultOutcome: wire.State{Outcome: wire.CodeModified, Failed: true},
	}
	l.outlet = o
	if code, _ := source.DefaultOutcome.Described(); code >= wire.CodeAccepted && code <= wire.CodeModified {
		err = o.defaultOutcome.Parse(source.DefaultOutcome)
		o.defaultOutcome.Annotations, o.defaultOutcome.Error = nil, nil // They lie in the read buffer.
	}
	switch {
	case err != nil:
	case source.Code != wire.CodeSource:
		err = o.resumeByName(request, source)
	case source.Address == managementAddress:
		o.polled, o.presettled = new(replies), request.SendMode != wire.SendUnsettled
	case source.Dynamic:
		if err = l.makeDynamic(source); err == nil {
			err = o.openSource(source)
		}
	default:
		err = o.openSource(source)
	}
	if err != nil {
		return nil, err
	}
	return source.Encode(), nil
}

// consumerPriority reads a link's properties, by Artemis's name or RabbitMQ's.
func consumerPriority(properties wire.Value) int {
	value, found := properties.Lookup("priority")
	if !found {
		value, _ = properties.Lookup("rabbitmq:priority")
	}
	n, _ := value.Int()
	return int(min(max(n, math.MinInt32), math.MaxInt32))
}

func (o *outlet) openSource(source *wire.Terminus) error {
	c := o.session.conn
	sel, err := c.readFilters(source)
	if err != nil {
		return err
	}
	start, err := streamStart(source)
	if err != nil {
		return err
	}
	from, err := c.resolve(source.Address, hintOf(source.Capabilities), false)
	if err != nil {
		return err
	}
	o.literal = from.literal
	topic := from.address.Kind == message.Topic || from.address.Kind == message.TempTopic
	namesQueue := c.server.opts.Destinations.ByAddress() && strings.Contains(from.address.Name, "::")
	switch shared := source.Capabilities.Has(sharedCapability); {
	case from.literal && from.exchange != "":
		source.Durable, source.Expiry = 0, "link-detach" // Whatever was asked for.
		return o.bind(&from, sel)
	case source.Distribution == copyMode && !topic:
		return o.browse(&from, sel)
	case from.literal:
		return o.consume(broker.Subscription{Queue: from.key, Selector: sel, From: start})
	case topic && !namesQueue && (shared || source.Durable > 0):
		name := destination.SubscriptionName{ClientID: c.container, Name: o.name, Durable: source.Durable > 0, Shared: shared}
		if shared {
			if name.Name, _, _ = strings.Cut(o.name, "|"); source.Capabilities.Has(globalCapability) {
				name.ClientID = ""
			}
		}
		return o.join(name, from.address, sel)
	}
	request := destination.Request{Address: from.address, Selector: sel, NoAck: o.forgets(), Priority: o.priority, From: start, Data: o}
	if o.subscription, err = c.destinations.Subscribe(o.session.broker, request); err == nil {
		o.credit = o.subscription.Flow()
	}
	return err
}

func (o *outlet) consume(s broker.Subscription) (err error) {
	session := o.session.broker
	s.Tag, s.Flow, s.NoAck, s.Data = "link-"+strconv.FormatUint(uint64(o.handle), 10), session.NewFlow(0), o.forgets(), o
	s.Priority = o.priority
	if o.consumer, err = session.Subscribe(s); err == nil {
		o.credit = s.Flow
	}
	return err
}

// bind gives the link a queue of its own on an exchange, with the rights that an AMQP 0-9-1 client would need.
func (o *outlet) bind(from *node, sel *selector.Selector) error {
	client := o.session.conn.client
	info, err := client.DeclareQueue(broker.QueueSpec{Exclusive: true})
	if err != nil {
		return err
	}
	o.private = info.Name
	b := broker.Binding{Source: from.exchange, Key: from.key, Target: broker.Target{Kind: broker.ToQueue, Name: info.Name}}
	if sel != nil {
		b.Args = message.Table{broker.SelectorArgument: sel.String()}
	}
	if err := client.Bind(b); err != nil {
		return err
	}
	return o.consume(broker.Subscription{Queue: info.Name})
}

func (o *outlet) browse(from *node, sel *selector.Selector) (err error) {
	c := o.session.conn
	var browser pollable
	switch {
	case c.browsers >= MaxBrowsers:
		err = fail(wire.ResourceLimitExceeded, "a connection may have %d browsers", MaxBrowsers)
	case from.literal:
		browser, err = c.client.Browse(from.key, sel)
	default:
		browser, err = c.destinations.Browse(from.address, sel)
	}
	if err == nil {
		o.polled, o.browses = browser, true
		c.browsers++
	}
	return err
}

func (o *outlet) join(name destination.SubscriptionName, topics message.Address, sel *selector.Selector) (err error) {
	const tries = 3 // A subscription that is not durable goes with its last consumer, which may be just now.
	for range tries {
		if o.kept, err = o.session.conn.destinations.Keep(name, topics, sel); err == nil {
			err = o.consume(broker.Subscription{Queue: o.kept.Queue, Trusted: true})
		}
		if refusal, ok := errors.AsType[*broker.Error](err); !ok || refusal.Fault != broker.NotFound || name.Durable {
			break
		}
	}
	return err
}

// resumeByName serves an attach with no source, which asks for the durable
// subscription of the link's name, most often in order to delete it.
func (o *outlet) resumeByName(request *wire.Attach, source *wire.Terminus) (err error) {
	c := o.session.conn
	clientID, name := c.container, o.name
	if request.Desired.Has(globalCapability) || strings.HasSuffix(name, "|global") {
		clientID = ""
	}
	if o.kept, err = c.destinations.Resume(clientID, name); errors.Is(err, destination.ErrNoSubscription) {
		name, _, _ = strings.Cut(name, "|")
		o.kept, err = c.destinations.Resume(clientID, name)
	}
	if err != nil {
		return err
	}
	const unsettledState = 2
	*source = wire.Terminus{
		Code: wire.CodeSource, Address: o.kept.Topics, Durable: unsettledState, Expiry: "never",
		Distribution: copyMode, Capabilities: wire.Symbols{topicCapability},
	}
	if o.byName = true; o.kept.Shared {
		source.Capabilities = append(source.Capabilities, sharedCapability)
	}
	source.Filter = c.filtersOf(o.kept.Selector)
	return o.consume(broker.Subscription{Queue: o.kept.Queue, Trusted: true})
}

// unsubscribe follows the closing of a link. A member of a shared subscription
// just leaves it to the others, unless it came only to delete it.
func (o *outlet) unsubscribe() error {
	if o.kept == nil || !o.kept.Durable {
		return nil
	}
	err := o.kept.Delete()
	if errors.Is(err, destination.ErrInUse) && !o.byName {
		return nil
	}
	return err
}
