package xmpp

import (
	"slices"
	"strconv"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/store"
)

// This file serves the requests that make, fill, read and empty nodes.

const (
	// MaxNodes bounds those that have been created.
	MaxNodes = 100_000
	// maxRetrievedBytes bounds the items in one answer, unless it has only one.
	maxRetrievedBytes = 8 << 20
)

func (c *conn) createNode(name string, options *wire.Element) (*wire.Element, error) {
	if err := checkNode(name, false); err != nil {
		return nil, err
	}
	c.server.lockNodes()
	defer c.server.changing.Unlock()
	return wire.New(pubsubSpace, "create", "node", name), c.addNode(name, options)
}

// addNode runs under Server.changing.
func (c *conn) addNode(name string, options *wire.Element) error {
	for _, op := range [...]auth.Op{auth.Configure, auth.Write} {
		if err := c.client.May(op, topic(name)); err != nil {
			return refusalOf(err)
		}
	}
	s := c.server
	if s.nodes[name] != nil {
		return refuse(conflict, "the node %q exists", name)
	} else if len(s.nodes) >= MaxNodes {
		return refuse(notAllowed, "there is the limit of %d nodes", MaxNodes).because("max-nodes-exceeded")
	}
	settings, err := defaultSettings.with(options)
	if err != nil {
		return err
	} else if err := s.checkRoom(name, settings); err != nil {
		return err
	}
	n := &node{owner: c.account, nodeSettings: settings}
	var b store.Batch
	b.Put(nodesTable, []byte(name), n.row())
	if err = s.commit(&b); err == nil {
		s.nodes[name] = n
	}
	return refusalOf(err)
}

// keepItem creates the node if it can. It does not wait: the publish's answer follows what it returns, unless that is nil.
func (c *conn) keepItem(name, id string, text []byte) chan error {
	s := c.server
	s.lockNodes()
	defer s.changing.Unlock()
	n := s.nodes[name]
	if n == nil {
		if len(s.nodes) >= MaxNodes || c.client.May(auth.Configure, topic(name)) != nil {
			return nil
		}
		n = &node{owner: c.account, nodeSettings: defaultSettings}
		s.nodes[name] = n
	} else if !n.persists {
		return nil
	}
	b, done := new(store.Batch), make(chan error, 1)
	if n.publishes == nil {
		n.publishes = new(store.Chain)
		b.Put(nodesTable, []byte(name), n.row()) // This publish may be what creates it.
	}
	b.Follow(n.publishes)
	if i := slices.IndexFunc(n.items, func(old item) bool { return old.id == id }); i >= 0 {
		b.Delete(itemsTable, itemKey(name, n.items[i].number))
		n.items = slices.Delete(n.items, i, i+1)
	}
	n.trim(b, name, n.maxItems-1)
	n.last++
	n.items = append(n.items, item{n.last, id, c.account})
	b.Put(itemsTable, itemKey(name, n.last), append(binenc.AppendString(binenc.AppendString(nil, id), c.account.String()), text...))
	s.opts.Broker.Store().Commit(b, func(err error) {
		if err != nil {
			s.stale.add(name)
		}
		done <- err
	})
	return done
}

// copyOf returns an empty node for one that has gone.
func (s *Server) copyOf(name string) (copied node) {
	s.lockNodes()
	defer s.changing.Unlock()
	if n := s.nodes[name]; n != nil {
		copied = *n
		copied.items = slices.Clone(n.items)
	}
	return copied
}

func (c *conn) retrieve(request *wire.Element) (*wire.Element, error) {
	name, most := request.Get("node"), maxItems
	if err := checkNode(name, false); err != nil {
		return nil, err
	} else if err := c.client.May(auth.Read, topic(name)); err != nil {
		return nil, refusalOf(err)
	} else if !c.hasNode(name) {
		return nil, errNoNode(name)
	}
	if text := request.Get("max_items"); text != "" {
		if most, _ = strconv.Atoi(text); most < 1 {
			return nil, refuse(badRequest, "max_items is %.40q, not a number above zero", text)
		}
	}
	wanted := map[string]bool{}
	for _, e := range request.All(pubsubSpace, "item") {
		wanted[e.Get("id")] = true
	}
	var newest [][]byte
	var matches, size int
	err := c.server.opts.Broker.Store().Scan(itemsTable, itemsKey(name), func(_, value []byte) error {
		r := binenc.NewReader(value)
		if id, _ := r.Text(), r.Bytes(); len(wanted) > 0 && !wanted[id] {
			return nil
		}
		text := slices.Clone(r.Rest())
		newest, matches, size = append(newest, text), matches+1, size+len(text)
		for len(newest) > most || len(newest) > 1 && size > maxRetrievedBytes {
			size -= len(newest[0])
			newest = slices.Delete(newest, 0, 1)
		}
		return nil
	})
	if err != nil {
		return nil, refusalOf(err)
	} else if len(newest) < min(matches, most) {
		return nil, refuse(policyViolation, "the items are larger than the limit of %d bytes: ask for the last %d, or by id", maxRetrievedBytes, len(newest))
	}
	found := wire.New(pubsubSpace, "items", "node", name)
	for _, text := range newest {
		e, err := wire.Parse(text, wire.ClientSpace)
		if err != nil {
			return nil, refusalOf(err)
		}
		e.Space = pubsubSpace
		found.Add(e)
	}
	return found, nil
}

// editNode commits what edit adds to the batch, and then calls what it returns.
func (c *conn) editNode(name string, edit func(n *node, owns bool, b *store.Batch) (apply func(), err error)) error {
	if err := checkNode(name, false); err != nil {
		return err
	} else if err := c.client.May(auth.Write, topic(name)); err != nil {
		return refusalOf(err)
	}
	s := c.server
	s.lockNodes()
	defer s.changing.Unlock()
	n := s.nodes[name]
	if n == nil {
		return errNoNode(name)
	}
	var b store.Batch
	apply, err := edit(n, n.owner == c.account || c.administers(), &b)
	if err != nil {
		return err
	}
	if err = s.commit(&b); err == nil {
		apply()
	}
	return refusalOf(err)
}

func (c *conn) administers() bool {
	user, exists := c.User.Current()
	return exists && user.HasTag(auth.TagAdministrator)
}

func (c *conn) retract(request *wire.Element) error {
	name, id := request.Get("node"), request.Child(pubsubSpace, "item").Get("id")
	if id == "" && name != "" {
		return refuse(badRequest, "the request names no item").because("item-required")
	}
	err := c.editNode(name, func(n *node, owns bool, b *store.Batch) (func(), error) {
		i := slices.IndexFunc(n.items, func(kept item) bool { return kept.id == id })
		if i < 0 {
			return nil, refuse(itemNotFound, "the node has no item %.80q", id)
		} else if !owns && n.items[i].publisher != c.account {
			return nil, refuse(forbidden, "only its publisher or the node's owner may retract an item")
		}
		b.Delete(itemsTable, itemKey(name, n.items[i].number))
		return func() { n.items = slices.Delete(n.items, i, i+1) }, nil
	})
	if notify := request.Get("notify"); err == nil && (notify == "" || isTrue(notify)) {
		c.tell(name, wire.New(eventSpace, "items", "node", name).Add(wire.New(eventSpace, "retract", "id", id)))
	}
	return err
}

// emptyNode serves purge and delete.
func (c *conn) emptyNode(request *wire.Element) error {
	name, deletes := request.Get("node"), request.Name == "delete"
	err := c.editNode(name, func(n *node, owns bool, b *store.Batch) (func(), error) {
		if !owns {
			return nil, refuse(forbidden, "only its owner may %s a node", request.Name)
		}
		if b.DeletePrefix(itemsTable, itemsKey(name)); !deletes {
			return func() { n.items = nil }, nil
		}
		b.Delete(nodesTable, []byte(name))
		return func() { delete(c.server.nodes, name) }, nil
	})
	if err != nil {
		return err
	}
	news := wire.New(eventSpace, request.Name, "node", name)
	if redirect := request.Child(ownerSpace, "redirect"); redirect != nil {
		news.Add(wire.New(eventSpace, "redirect", "uri", redirect.Get("uri")))
	}
	if deletes {
		return c.dismiss(name, news)
	}
	c.tell(name, news)
	return nil
}
