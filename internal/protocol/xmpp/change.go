package xmpp

import (
	"crypto/rand"
	"fmt"

	"github.com/weftmq/weft/internal/binenc"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/store"
)

// A contact's row. Strings have a varint length, and the request is XML or nothing.
//
//	account contact  →  flags name groups request

// pair names what an account knows of a contact.
type pair struct{ account, contact wire.JID }

// change is an edit of rosters, in one commit, and the stanzas that tell of it once it is safe.
type change struct {
	server *Server
	edits  map[pair]*contact
	then   []func() // They run under the server's lock.
}

func (s *Server) change(plan func(*change) error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	ch := &change{server: s, edits: map[pair]*contact{}}
	if err := plan(ch); err != nil {
		return err
	}
	var b store.Batch
	for p, c := range ch.edits {
		before, existed := s.rosters[p.account][p.contact]
		key := binenc.AppendString(binenc.AppendString(nil, p.account.String()), p.contact.String())
		switch row := c.row(); {
		case string(row) == string(before.row()):
		case c.isBlank():
			b.Delete(rostersTable, key)
		case !existed && len(s.rosters[p.account]) >= MaxContacts:
			return refuse(notAllowed, "the roster of %s has the limit of %d contacts", p.account, MaxContacts)
		default:
			b.Put(rostersTable, key, row)
		}
	}
	if !b.Empty() {
		if err := s.commit(&b); err != nil {
			return refusalOf(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for p, c := range ch.edits {
		s.install(p, *c)
	}
	for _, tell := range ch.then {
		tell()
	}
	return nil
}

func (s *Server) install(p pair, c contact) {
	switch own := s.rosters[p.account]; {
	case c.isBlank():
		if delete(own, p.contact); len(own) == 0 {
			delete(s.rosters, p.account)
		}
	case own == nil:
		s.rosters[p.account] = roster{p.contact: c}
	default:
		own[p.contact] = c
	}
}

// edit returns the change's own copy of a contact.
func (ch *change) edit(account, jid wire.JID) *contact {
	p := pair{account, jid}
	if ch.edits[p] == nil {
		ch.edits[p] = new(ch.server.rosters[account][jid])
	}
	return ch.edits[p]
}

// push tells an account of a contact as it is at this point, if it is an item of the roster.
func (ch *change) push(account, jid wire.JID) {
	if c := ch.edit(account, jid); c.listed {
		ch.announce(account, c.item(jid))
	}
}

func (ch *change) announce(account wire.JID, item *wire.Element) {
	ch.each(account, func(s *session) {
		if s.interested {
			s.push(wire.New(wire.ClientSpace, "iq", "type", "set", "id", rand.Text(), "to", s.address).Add(wire.New(rosterSpace, "query").Add(item)))
		}
	})
}

// each has f called for the sessions that an account has when the change is safe.
func (ch *change) each(account wire.JID, f func(*session)) {
	ch.then = append(ch.then, func() {
		if a := ch.server.online[account]; a != nil {
			for _, s := range a.sessions {
				f(s)
			}
		}
	})
}

func (c *contact) isBlank() bool { return !c.listed && c.request == nil }

func (c *contact) row() []byte {
	row := binenc.AppendStrings(binenc.AppendString([]byte{binenc.Bits(c.listed, c.to, c.from, c.asked, c.approved)}, c.name), c.groups)
	if c.request != nil {
		row = c.request.Append(row, wire.ClientSpace)
	}
	return row
}

func (s *Server) loadRosters() error {
	return s.opts.Broker.Store().Scan(rostersTable, nil, func(key, value []byte) (err error) {
		var c contact
		names, r := binenc.NewReader(key), binenc.NewReader(value)
		r.Bits(&c.listed, &c.to, &c.from, &c.asked, &c.approved)
		c.name, c.groups = r.Text(), r.Strings()
		if request := r.Rest(); len(request) > 0 {
			c.request, err = wire.Parse(request, wire.ClientSpace)
		}
		p := pair{wire.SplitJID(names.Text()), wire.SplitJID(names.Text())}
		if err != nil || names.End() != nil || r.Err() != nil {
			return fmt.Errorf("the roster's row %q is damaged", key)
		}
		s.install(p, c)
		return nil
	})
}
