package xmpp

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/store"
)

// This file is a node's configuration, in the forms of XEP-0004.

const (
	formSpace = "jabber:x:data"

	titleField, persistField, maxItemsField = "pubsub#title", "pubsub#persist_items", "pubsub#max_items"

	defaultItems = 20
	maxItems     = 1000
	// maxExtraItems bounds what all nodes together may keep beyond their default.
	maxExtraItems = 1_000_000
)

// nodeSettings is what an owner can choose.
type nodeSettings struct {
	title    string
	persists bool
	maxItems int
}

var defaultSettings = nodeSettings{persists: true, maxItems: defaultItems}

// fixedFields say how every node behaves, because it is a topic. A form may repeat them.
var fixedFields = map[string]string{
	"pubsub#access_model": "open", "pubsub#publish_model": "open", "pubsub#node_type": "leaf", "pubsub#notification_type": "headline",
	"pubsub#send_last_published_item": "never", "pubsub#deliver_notifications": "1", "pubsub#deliver_payloads": "1", "pubsub#subscribe": "1",
	"pubsub#notify_delete": "1", "pubsub#notify_retract": "1", "pubsub#notify_config": "0", "pubsub#presence_based_delivery": "0",
}

func (s nodeSettings) kept() int {
	if !s.persists {
		return 0
	}
	return s.maxItems
}

func (s nodeSettings) form() *wire.Element {
	form := wire.New(formSpace, "x", "type", "form")
	add := func(name, kind, text string) {
		field := wire.New(formSpace, "field", "var", name, "type", kind).Add(wire.New(formSpace, "value").AddText(text))
		if form.Add(field); kind == "list-single" {
			field.Add(wire.New(formSpace, "option").Add(wire.New(formSpace, "value").AddText(text)))
		}
	}
	add("FORM_TYPE", "hidden", pubsubSpace+"#node_config")
	add(titleField, "text-single", s.title)
	add(persistField, "boolean", asDigit(strconv.FormatBool(s.persists)))
	add(maxItemsField, "text-single", strconv.Itoa(s.maxItems))
	for _, name := range slices.Sorted(maps.Keys(fixedFields)) {
		if text := fixedFields[name]; text == "0" || text == "1" {
			add(name, "boolean", text)
		} else {
			add(name, "list-single", text)
		}
	}
	return form
}

// asDigit leaves alone what is not a boolean.
func asDigit(text string) string {
	switch text {
	case "true":
		return "1"
	case "false":
		return "0"
	}
	return text
}

// fieldsOf returns what the form inside e sets.
func fieldsOf(e *wire.Element) []*wire.Element {
	form := e.Child(formSpace, "x")
	return slices.DeleteFunc(form.All(formSpace, "field"), func(field *wire.Element) bool {
		return form.Get("type") == "cancel" || field.Get("var") == "FORM_TYPE" || field.Get("var") == ""
	})
}

// with returns the settings as the form inside e changes them.
func (s nodeSettings) with(e *wire.Element) (nodeSettings, error) {
	for _, field := range fieldsOf(e) {
		name, text := field.Get("var"), field.Child(formSpace, "value").Text()
		switch word := asDigit(strings.TrimSpace(text)); name {
		case titleField:
			if s.title = text; len(text) > MaxLabelBytes {
				return s, refuse(notAcceptable, "the title is longer than the limit of %d bytes", MaxLabelBytes)
			}
		case persistField:
			if s.persists = word == "1"; !s.persists && word != "0" {
				return s, refuse(notAcceptable, "%s is %.40q, not true or false", name, text)
			}
		case maxItemsField:
			if s.maxItems, _ = strconv.Atoi(word); word == "max" {
				s.maxItems = maxItems
			} else if s.maxItems < 1 || s.maxItems > maxItems {
				return s, refuse(notAcceptable, "%s is %.40q, not max or a number from 1 to %d", name, text, maxItems)
			}
		default:
			if err := checkFixed(name, word); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func checkFixed(name, word string) error {
	fixed, known := fixedFields[name]
	if !known {
		return refuse(notAcceptable, "a node has no option %.80q", name)
	} else if word == fixed {
		return nil
	}
	refusal := refuse(notAcceptable, "%s can only be %s: a node is a topic, which the broker's permissions govern", name, fixed)
	if name == "pubsub#access_model" {
		return refusal.because("unsupported-access-model")
	}
	return refusal
}

// checkRoom runs under Server.changing, before a node gets new settings.
func (s *Server) checkRoom(name string, wanted nodeSettings) error {
	extra := wanted.kept() - defaultItems
	if extra <= 0 {
		return nil
	}
	for other, n := range s.nodes {
		if other != name {
			extra += max(0, n.kept()-defaultItems)
		}
	}
	if extra > maxExtraItems {
		return refuse(notAcceptable, "all nodes together may keep %d items more than %d each", maxExtraItems, defaultItems)
	}
	return nil
}

// configure shows an owner the form, or takes it back.
func (c *conn) configure(request *wire.Element, set bool) (shown *wire.Element, err error) {
	name := request.Get("node")
	if set && request.Child(formSpace, "x") == nil {
		return nil, refuse(badRequest, "the request holds no form")
	}
	err = c.editNode(name, func(n *node, owns bool, b *store.Batch) (func(), error) {
		if !owns {
			return nil, refuse(forbidden, "only its owner may configure a node")
		} else if !set {
			shown = wire.New(ownerSpace, "configure", "node", name).Add(n.form())
			return func() {}, nil
		}
		changed := *n
		var err error
		if changed.nodeSettings, err = n.with(request); err != nil {
			return nil, err
		}
		changed.items = slices.Clone(n.items)
		changed.trim(b, name, changed.kept())
		b.Put(nodesTable, []byte(name), changed.row())
		return func() { *n = changed }, c.server.checkRoom(name, changed.nodeSettings)
	})
	return shown, err
}

// meetOptions creates a node as a publish's options say, or checks that it is so.
func (c *conn) meetOptions(name string, options *wire.Element) error {
	if len(fieldsOf(options)) == 0 {
		return nil
	}
	c.server.lockNodes()
	defer c.server.changing.Unlock()
	n := c.server.nodes[name]
	if n == nil {
		return c.addNode(name, options)
	} else if wanted, err := n.with(options); err != nil || wanted != n.nodeSettings {
		return refuse(conflict, "the node is not configured as the options say").because("precondition-not-met")
	}
	return nil
}

// listAffiliations knows only owners. Other rights come from the broker's permissions.
func (c *conn) listAffiliations(only string) *wire.Element {
	var owned []string
	c.server.lockNodes()
	for name, n := range c.server.nodes {
		if n.owner == c.account && (only == "" || name == only) {
			owned = append(owned, name)
		}
	}
	c.server.changing.Unlock()
	slices.Sort(owned)
	list := wire.New(pubsubSpace, "affiliations", "node", only)
	for _, name := range owned {
		list.Add(wire.New(pubsubSpace, "affiliation", "node", name, "affiliation", "owner"))
	}
	return list
}
