package xmpp

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/transport"
)

// The limits on the sessions of one user.
const (
	MaxResources = 10_000
	MaxDetached  = 16 // Of those that wait to be resumed, which no limit on connections counts.
)

// account is the sessions of one user. A nil one has none.
type account struct {
	sessions  map[string]*session // By resource.
	available []*session          // Those that have sent presence.
	detached  []*session          // Those that have lost a connection, oldest first. Some may have resumed.
}

// session is a bound resource. One goroutine at a time holds it: that of its
// connection, or while it has none, whoever resumes or ends it.
type session struct {
	server  *Server
	id      string
	jid     wire.JID
	address string

	// The holder's own. The client acts for the broker: rights are asked of the connection's.
	client    *broker.Client
	consumer  *broker.Session
	flow      *broker.Flow
	reading   bool // It is a consumer of its inbox.
	resumable bool
	handled   uint32

	// Under the server's lock. Only the holder changes them.
	presence   presence // Nil unless it is available.
	priority   int
	interested bool                  // It has asked for the roster.
	directed   map[wire.JID]struct{} // Who else has been told that it is available.
	events     string                // The queue of its own subscriptions, once it has had one.

	mu     sync.Mutex
	holder *hold
	expiry *time.Timer
	ended  bool
	outbox
}

// hold is one goroutine's possession of a session.
type hold struct {
	evict    func(why error) // Asks it to let go.
	released chan struct{}
}

func newHold(evict func(error)) *hold { return &hold{evict, make(chan struct{})} }

func (s *Server) newSession(jid wire.JID, holder *hold) (*session, error) {
	client, err := s.opts.Broker.ConnectInternal(s.opts.VHost)
	if err != nil {
		return nil, err
	}
	made := &session{server: s, id: rand.Text(), jid: jid, address: jid.String(), client: client, holder: holder}
	made.consumer = made.client.OpenSession((*handler)(made))
	made.flow = made.consumer.NewFlow(inboxWindow)
	return made, nil
}

// connected runs under the server's lock, like available.
func (s *Server) connected(jid wire.JID) *session {
	if a := s.online[jid.Bare()]; a != nil {
		return a.sessions[jid.Resource]
	}
	return nil
}

func (s *Server) available(account wire.JID) []*session {
	if a := s.online[account]; a != nil {
		return a.available
	}
	return nil
}

// displace ends the session that has an address, if there is one.
func (s *Server) displace(jid wire.JID) {
	s.mu.RLock()
	old := s.connected(jid)
	s.mu.RUnlock()
	if old != nil {
		old.terminate(errReplaced)
	}
}

// register gives the session its address, and writes first before anything that is sent there.
func (s *session) register(out *transport.Outbound, first *wire.Element) (room bool) {
	server := s.server
	server.mu.Lock()
	for server.connected(s.jid) != nil {
		server.mu.Unlock()
		server.displace(s.jid)
		server.mu.Lock()
	}
	defer server.mu.Unlock()
	a := server.online[s.jid.Bare()]
	if a == nil {
		a = &account{sessions: map[string]*session{}}
		server.online[s.jid.Bare()] = a
	} else if len(a.sessions) >= MaxResources {
		return false
	}
	a.sessions[s.jid.Resource], server.sessions[s.id], s.out = s, s, out
	s.push(first)
	return true
}

// unregister makes new chat wait for h, if the session may have older chat to give back.
func (s *session) unregister(h *hold) {
	server := s.server
	server.mu.Lock()
	defer server.mu.Unlock()
	if server.connected(s.jid) != s {
		return
	}
	a := server.online[s.jid.Bare()]
	if s.managed {
		server.ending[s.jid.Bare()] = append(server.ending[s.jid.Bare()], h)
	}
	delete(a.sessions, s.jid.Resource)
	delete(server.followers, s.events)
	a.detached = slices.DeleteFunc(a.detached, func(other *session) bool { return other == s })
	a.available = slices.DeleteFunc(a.available, func(other *session) bool { return other == s })
	s.withdraw(s.unavailable())
	if len(a.sessions) == 0 {
		delete(server.online, s.jid.Bare())
	}
}

// seize waits until whoever holds the session has let go. It is false if the session has ended.
func (s *session) seize(by *hold, why error) bool {
	for {
		s.mu.Lock()
		holder, ended := s.holder, s.ended
		if holder == nil && !ended {
			s.holder = by
			s.expiry.Stop()
		}
		s.mu.Unlock()
		if holder == nil {
			return !ended
		}
		holder.evict(why)
		<-holder.released
	}
}

// terminate returns when the session has ended.
func (s *session) terminate(why *wire.StreamError) {
	if h := newHold(func(error) {}); s.seize(h, why) {
		s.end(h, why == errShutdown)
	}
}

// detach leaves the session to wait for its client.
func (s *session) detach(h *hold) {
	defer s.limitDetached()
	s.mu.Lock()
	defer s.mu.Unlock()
	var expiry *time.Timer
	expiry = time.AfterFunc(s.server.opts.ResumeTimeout, func() {
		last := newHold(func(error) {})
		s.mu.Lock()
		due := s.expiry == expiry && s.holder == nil && !s.ended
		if due {
			s.holder = last
		}
		s.mu.Unlock()
		if due {
			s.end(last, false)
		}
	})
	s.out, s.holder, s.expiry = nil, nil, expiry
	close(h.released)
}

// limitDetached counts the session among those that wait, and ends the oldest of too many.
func (s *session) limitDetached() {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	if s.server.connected(s.jid) != s {
		return
	}
	a := s.server.online[s.jid.Bare()]
	a.detached = append(slices.DeleteFunc(a.detached, func(other *session) bool {
		other.mu.Lock()
		defer other.mu.Unlock()
		return other == s || other.holder != nil
	}), s)
	if len(a.detached) <= MaxDetached {
		return
	}
	oldest := a.detached[0]
	a.detached = slices.Delete(a.detached, 0, 1)
	oldest.mu.Lock()
	defer oldest.mu.Unlock()
	if oldest.holder == nil {
		oldest.expiry.Reset(0)
	}
}

// end tells others that the resource has gone, and gives back what it has not acknowledged.
func (s *session) end(h *hold, brokerStops bool) {
	defer func() {
		s.server.mu.Lock()
		delete(s.server.sessions, s.id)
		account, ending := s.jid.Bare(), s.server.ending
		if ending[account] = slices.DeleteFunc(ending[account], func(other *hold) bool { return other == h }); len(ending[account]) == 0 {
			delete(ending, account)
		}
		s.server.mu.Unlock()
		s.mu.Lock()
		s.holder = nil
		s.mu.Unlock()
		close(h.released)
	}()
	s.stopReading()
	s.unregister(h)
	s.mu.Lock()
	unacked := s.unacked
	s.ended, s.out, s.unacked = true, nil, nil
	s.mu.Unlock()
	s.giveBack(unacked)
	if brokerStops {
		s.client.Suspend()
	} else {
		s.client.Close()
	}
}

func (s *session) giveBack(unacked []sent) {
	var held []*letter
	for _, x := range unacked {
		if x.letter != nil {
			held = append(held, x.letter)
		} else if x.asker != nil {
			x.asker.push(refuse(serviceUnavailable, "the resource has gone").answer(x.request))
		}
	}
	if orphans := s.server.letters.abandon(held); len(orphans) > 0 {
		s.server.shelve(orphans)
	}
}
