package xmpp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/weftmq/weft/internal/destination"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

// This file is XEP-0060. A node is a topic, so each can be published and subscribed to before it is created.

const (
	pubsubSpace = "http://jabber.org/protocol/pubsub"
	ownerSpace  = pubsubSpace + "#owner"
	eventSpace  = pubsubSpace + "#event"

	// MaxNodeBytes bounds a node's name, and an item's id.
	MaxNodeBytes = 255
)

var pubsubFeatures = strings.Fields(`access-open auto-create config-node config-node-max create-and-configure create-nodes delete-items
	delete-nodes instant-nodes item-ids persistent-items publish publish-options purge-nodes retract-items retrieve-affiliations
	retrieve-default retrieve-items retrieve-subscriptions subscribe`)

// missingFeatures names the feature that each request lacks.
var missingFeatures = map[[2]string]string{
	{pubsubSpace, "options"}: "subscription-options", {pubsubSpace, "default"}: "retrieve-default-sub",
	{ownerSpace, "subscriptions"}: "manage-subscriptions", {ownerSpace, "affiliations"}: "modify-affiliations",
}

func topic(node string) message.Address { return message.Address{Kind: message.Topic, Name: node} }

// because adds a condition of publish-subscribe.
func (e *stanzaError) because(name string, attrs ...string) *stanzaError {
	e.detail = wire.New(pubsubSpace+"#errors", name, attrs...)
	return e
}

func unsupported(feature string) error {
	return refuse(notImplemented, "%s is not supported", feature).because("unsupported", "feature", feature)
}

func checkNode(name string, wildcards bool) error {
	switch {
	case name == "":
		return refuse(badRequest, "the request names no node").because("nodeid-required")
	case len(name) > MaxNodeBytes || strings.Contains(name, ",") || strings.Contains(name, "://") || strings.TrimSpace(name) != name:
		return refuse(notAcceptable, "a node's name has at most %d bytes, no comma, no :// and no space at its ends", MaxNodeBytes)
	case strings.Contains("."+name+".", ".#."):
		return refuse(notAcceptable, "a level of # in a node's name; the wildcards are * and >")
	case !wildcards && destination.IsWildcard(topic(name)):
		return refuse(notAcceptable, "only a subscription may have wildcards")
	}
	return nil
}

func (c *conn) servePubsub(iq, request *wire.Element) error {
	inside := request.Elements()
	if len(inside) == 0 {
		return refuse(badRequest, "<pubsub> is empty")
	}
	e, set := inside[0], iq.Get("type") == "set"
	var payload *wire.Element
	var err error
	switch feature := missingFeatures[[2]string{e.Space, e.Name}]; {
	case feature != "":
		err = unsupported(feature)
	case len(fieldsOf(request.Child(pubsubSpace, "options"))) > 0:
		err = unsupported("subscription-options")
	case set && e.Is(pubsubSpace, "subscribe"):
		return c.subscribe(iq, e)
	case set && e.Is(pubsubSpace, "unsubscribe"):
		err = c.unsubscribe(e)
	case !set && e.Is(pubsubSpace, "subscriptions"):
		payload = c.listSubscriptions(e.Get("node"))
	case set && e.Is(pubsubSpace, "create"):
		payload, err = c.createNode(cmp.Or(e.Get("node"), strings.ToLower(rand.Text())), request.Child(pubsubSpace, "configure"))
	case e.Is(ownerSpace, "configure"):
		payload, err = c.configure(e, set)
	case !set && e.Is(ownerSpace, "default"):
		payload = wire.New(ownerSpace, "default").Add(defaultSettings.form())
	case !set && e.Is(pubsubSpace, "affiliations"):
		payload = c.listAffiliations(e.Get("node"))
	case !set && e.Is(pubsubSpace, "items"):
		payload, err = c.retrieve(e)
	case set && e.Is(pubsubSpace, "retract"):
		err = c.retract(e)
	case set && (e.Is(ownerSpace, "purge") || e.Is(ownerSpace, "delete")):
		err = c.emptyNode(e)
	default:
		err = refuse(badRequest, "<%.40s> is not a request of this type", e.Name)
	}
	if err == nil {
		c.respond(pubsubResult(iq, payload))
	}
	return err
}

func pubsubResult(iq, payload *wire.Element) *wire.Element {
	if payload == nil {
		return result(iq, nil)
	}
	return result(iq, wire.New(payload.Space, "pubsub").Add(payload))
}

func (c *conn) publishItem(iq, request, publish *wire.Element) error {
	name, items := publish.Get("node"), publish.Elements()
	if err := checkNode(name, false); err != nil {
		return err
	}
	switch {
	case len(items) == 0:
		return refuse(badRequest, "there is no item to publish").because("item-required")
	case len(items) > 1 || !items[0].Is(pubsubSpace, "item") || len(items[0].Elements()) > 1:
		return refuse(badRequest, "one item is published at a time, with one element in it").because("invalid-payload")
	case len(items[0].Elements()) == 0:
		return refuse(badRequest, "the item holds no element").because("payload-required")
	case len(items[0].Get("id")) > MaxNodeBytes:
		return refuse(notAcceptable, "an item's id is longer than the limit of %d bytes", MaxNodeBytes)
	}
	if err := c.meetOptions(name, request.Child(pubsubSpace, "publish-options")); err != nil {
		return err
	}
	id := cmp.Or(items[0].Get("id"), rand.Text())
	m, err := c.newMessage(wire.New(eventSpace, "item", "id", id, "publisher", c.account.String()).Add(items[0].Elements()...))
	if err == nil {
		err = c.publish(topic(name), m)
	}
	if err == nil {
		published := wire.New(pubsubSpace, "publish", "node", name).Add(wire.New(pubsubSpace, "item", "id", id))
		c.expect(iq, answer{element: pubsubResult(iq, published), stored: c.keepItem(name, id, m.Body())})
	} else if refusal, ok := errors.AsType[*stanzaError](err); ok && refusal.condition == policyViolation {
		return refuse(notAcceptable, "%s", refusal.text).because("payload-too-big")
	}
	return err
}
