package xmpp

import (
	"errors"
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/store"
)

// Forget removes all that a later user of this name would inherit: sessions, the inbox with its
// subscriptions, the roster, what contacts have granted, and the ownership of nodes.
func (s *Server) Forget(user string) error {
	account := wire.JID{Local: user, Domain: s.domain}
	var sessions []*session
	s.mu.Lock()
	s.deleted[account] = s.opts.Users.Generation()
	if a := s.online[account]; a != nil {
		sessions = slices.Collect(maps.Values(a.sessions))
	}
	ending := slices.Clone(s.ending[account])
	s.mu.Unlock()
	for _, one := range sessions {
		one.terminate(wire.Errorf("not-authorized", "user %q is deleted", user))
	}
	for _, h := range ending {
		<-h.released
	}
	return errors.Join(s.deleteInbox(account), s.change(func(ch *change) error { ch.erase(account); return nil }), s.disown(account))
}

// deletedSince tells a login of a deleted user from one of a later user of the name.
func (s *Server) deletedSince(account wire.JID, generation uint64) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.deleted[account] > generation
}

func (s *Server) deleteInbox(account wire.JID) error {
	s.letters.forget(s.shelf.take(inboxOf(account)))
	if s.opts.Broker.VHost(s.opts.VHost) == nil {
		return nil
	}
	client, err := s.opts.Broker.ConnectInternal(s.opts.VHost)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.DeleteSubscription(inboxOf(account), false)
}

// erase empties an account's roster. Others keep their items for it, with no subscription, request or approval.
func (ch *change) erase(account wire.JID) {
	for other, contacts := range ch.server.rosters {
		if _, knows := contacts[account]; knows {
			ch.unsubscribe(subscriptionStanza("unsubscribe", account, other), account, other)
			ch.cancel(subscriptionStanza("unsubscribed", account, other), account, other)
			ch.cancel(subscriptionStanza("unsubscribed", other, account), other, account)
		}
	}
	for jid := range ch.server.rosters[account] {
		*ch.edit(account, jid) = contact{}
	}
}

// disown leaves an account's nodes to the administrators.
func (s *Server) disown(account wire.JID) error {
	s.lockNodes()
	defer s.changing.Unlock()
	var b store.Batch
	changed := map[string]*node{}
	for name, n := range s.nodes {
		if n.owner == account {
			changed[name] = new(*n)
			changed[name].owner = wire.JID{Domain: s.domain}
			b.Put(nodesTable, []byte(name), changed[name].row())
		}
	}
	if b.Empty() {
		return nil
	}
	err := s.commit(&b)
	if err == nil {
		maps.Copy(s.nodes, changed)
	}
	return err
}
