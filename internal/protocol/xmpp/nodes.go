package xmpp

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/store"
)

// A node that has been created has an owner, and keeps the last items that were published to it here.
// Their rows, in which strings have a varint length:
//
//	name            →  owner...
//	name number(8)  →  id publisher item...

// The limits on created nodes.
const (
	MaxNodes  = 100_000
	KeptItems = 20 // Of each.
)

type node struct {
	owner wire.JID
	items []item // Oldest first. Their XML stays in the store.
	last  uint64
}

type item struct {
	number    uint64
	id        string
	publisher wire.JID
}

func itemsKey(node string) []byte { return binenc.AppendString(nil, node) }

func itemKey(node string, number uint64) []byte {
	return binary.BigEndian.AppendUint64(itemsKey(node), number)
}

func (s *Server) loadNodes() error {
	err := s.opts.Broker.Store().Scan(nodesTable, nil, func(key, value []byte) error {
		s.nodes[string(key)] = &node{owner: wire.SplitJID(string(value))}
		return nil
	})
	if err != nil {
		return err
	}
	return s.opts.Broker.Store().Scan(itemsTable, nil, func(key, value []byte) error {
		names, r := binenc.NewReader(key), binenc.NewReader(value)
		n, number := s.nodes[names.Text()], names.Rest()
		if n == nil || len(number) != 8 {
			return fmt.Errorf("the item's row %q is damaged", key)
		}
		n.last = binary.BigEndian.Uint64(number)
		n.items = append(n.items, item{n.last, r.Text(), wire.SplitJID(r.Text())})
		return r.Err()
	})
}

func (c *conn) createNode(name string) (*wire.Element, error) {
	if err := checkNode(name, false); err != nil {
		return nil, err
	}
	for _, op := range [...]auth.Op{auth.Configure, auth.Write} {
		if err := c.client.May(op, topic(name)); err != nil {
			return nil, refusalOf(err)
		}
	}
	s := c.server
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.nodes[name] != nil {
		return nil, refuse(conflict, "the node %q exists", name)
	} else if len(s.nodes) >= MaxNodes {
		return nil, refuse(notAllowed, "there is the limit of %d nodes", MaxNodes).because("max-nodes-exceeded")
	}
	var b store.Batch
	b.Put(nodesTable, []byte(name), []byte(c.account.String()))
	if err := s.commit(&b); err != nil {
		return nil, refusalOf(err)
	}
	s.nodes[name] = &node{owner: c.account}
	return wire.New(pubsubSpace, "create", "node", name), nil
}

// keepItem creates the node if it can. It does not wait: the publish's answer follows what it returns, unless that is nil.
func (c *conn) keepItem(name, id string, text []byte) chan error {
	s := c.server
	s.changing.Lock()
	defer s.changing.Unlock()
	n := s.nodes[name]
	if n == nil {
		if len(s.nodes) >= MaxNodes || c.client.May(auth.Configure, topic(name)) != nil {
			return nil
		}
		n = &node{owner: c.account}
		s.nodes[name] = n
	}
	b, done := new(store.Batch), make(chan error, 1)
	b.Put(nodesTable, []byte(name), []byte(n.owner.String())) // Each time, as the commit that created it may yet fail.
	i := slices.IndexFunc(n.items, func(old item) bool { return old.id == id })
	if i >= 0 || len(n.items) >= KeptItems {
		i = max(i, 0)
		b.Delete(itemsTable, itemKey(name, n.items[i].number))
		n.items = slices.Delete(n.items, i, i+1)
	}
	n.last++
	n.items = append(n.items, item{n.last, id, c.account})
	b.Put(itemsTable, itemKey(name, n.last), append(binenc.AppendString(binenc.AppendString(nil, id), c.account.String()), text...))
	s.opts.Broker.Store().Commit(b, func(err error) { done <- err })
	return done
}

func (s *Server) itemsOf(name string) []item {
	s.changing.Lock()
	defer s.changing.Unlock()
	if n := s.nodes[name]; n != nil {
		return slices.Clone(n.items)
	}
	return nil
}

func (c *conn) retrieve(request *wire.Element) (*wire.Element, error) {
	name, most := request.Get("node"), KeptItems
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
	wanted, found := request.All(pubsubSpace, "item"), wire.New(pubsubSpace, "items", "node", name)
	err := c.server.opts.Broker.Store().Scan(itemsTable, itemsKey(name), func(_, value []byte) error {
		r := binenc.NewReader(value)
		id, _ := r.Text(), r.Bytes()
		if len(wanted) > 0 && !slices.ContainsFunc(wanted, func(e *wire.Element) bool { return e.Get("id") == id }) {
			return nil
		}
		e, err := wire.Parse(r.Rest(), wire.ClientSpace)
		if err == nil {
			e.Space = pubsubSpace
			found.Add(e)
		}
		return err
	})
	found.Children = found.Children[max(0, len(found.Children)-most):]
	return found, refusalOf(err)
}

// editNode commits what edit adds to the batch, and then calls what it returns.
func (c *conn) editNode(name string, edit func(n *node, owns bool, b *store.Batch) (apply func(), err error)) error {
	if err := checkNode(name, false); err != nil {
		return err
	} else if err := c.client.May(auth.Write, topic(name)); err != nil {
		return refusalOf(err)
	}
	s := c.server
	s.changing.Lock()
	defer s.changing.Unlock()
	n := s.nodes[name]
	if n == nil {
		return errNoNode(name)
	}
	var b store.Batch
	user, exists := c.user.Current()
	apply, err := edit(n, n.owner == c.account || exists && user.HasTag(auth.TagAdministrator), &b)
	if err != nil {
		return err
	}
	if err = s.commit(&b); err == nil {
		apply()
	}
	return refusalOf(err)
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
		return c.tell(name, wire.New(eventSpace, "items", "node", name).Add(wire.New(eventSpace, "retract", "id", id)))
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
	return c.tell(name, news)
}
