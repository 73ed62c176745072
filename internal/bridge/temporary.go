package bridge

import (
	"fmt"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

const (
	// mirrorArgument is on a temporary destination that stands for a peer's, and holds that peer's mark.
	mirrorArgument = "x-bridged-from"
	// unannouncedLife is how long after the last request a reply address is
	// served, if the peer never announced it and so will not say when it goes.
	unannouncedLife = 5 * time.Minute
)

// mirror is one of the peer's temporary destinations. One bridge in the network
// owns a temporary destination of the same name, and forwards what reaches it.
type mirror struct {
	route     *route // Nil unless this bridge is the owner.
	announced bool
	lastUsed  time.Time // By a request that came over this bridge.
}

// mirrorOf reports whether a exists in Weft, and if it is a mirror, whose.
func (s *session) mirrorOf(a message.Address) (owner mark, exists bool) {
	state, exists := s.conn.Client().Lookup(a.String())
	text, _ := state.Spec.Args[mirrorArgument].(string)
	return mark(text), exists
}

func (s *session) onPeerTemporary(info *wire.DestinationInfo) error {
	a := openwire.AddressOf(info.Destination)
	if !isTemporary(a) || !nameable(a) || !s.terms.temporaries {
		return nil
	}
	s.staleAdverts.add(a)
	if info.Operation == wire.RemoveDestination {
		delete(s.peerKnows, a)
		delete(s.unheard, a)
		s.dropMirror(a)
		return nil
	}
	if len(s.peerKnows) >= MaxPeerConsumers {
		return fmt.Errorf("the peer has more than the limit of %d temporary destinations", MaxPeerConsumers)
	}
	// On a duplex bridge the demand is ahead of the request anyway, and is not echoed.
	if a.Kind == message.TempTopic && !s.terms.duplex && !s.peerKnows.has(a) {
		s.unheard[a] = time.Now()
	}
	s.peerKnows.add(a)
	if owner, exists := s.mirrorOf(a); s.heeds(info.BrokerPath) && (!exists || owner != "") {
		s.noteMirror(a).announced = true
		s.serveMirror(a)
	}
	return nil
}

// expectReplies makes sure that a request's reply address exists before the
// request does, though the peer's advisory may be behind it or on another bridge.
func (s *session) expectReplies(a message.Address) {
	if s.mirrors[a] != nil || s.terms.temporaries && len(s.mirrors) < MaxPeerConsumers && !s.conn.Exists(a) {
		s.noteMirror(a).lastUsed = time.Now()
		s.serveMirror(a)
	}
}

func (s *session) noteMirror(a message.Address) *mirror {
	if s.mirrors[a] == nil {
		s.mirrors[a] = new(mirror)
	}
	return s.mirrors[a]
}

// serveMirror creates a mirror that no broker has. Unless a request needs it
// now, that is left to the carrier, so that two seldom do so at once.
func (s *session) serveMirror(a message.Address) {
	m := s.mirrors[a]
	if m == nil || m.route != nil || m.lastUsed.IsZero() && !s.carryingOut || s.conn.Exists(a) {
		return
	}
	err := s.conn.Client().May(auth.Configure, a)
	if err == nil {
		spec := broker.QueueSpec{Name: a.String(), Exclusive: true, Args: message.Table{mirrorArgument: string(s.mark)}}
		if _, err = s.conn.Client().DeclareSubscription(spec, nil); err != nil {
			return // Another bridge was first.
		}
		err = s.conn.Create(a)
	}
	if err == nil {
		m.route, err = s.openRoute(a, s.mark.selectorFor(wants{all: true}, wants{all: true}))
	}
	if err != nil {
		s.warn("replies cannot reach a temporary destination on the peer", err)
	}
}

func (s *session) dropMirror(a message.Address) {
	if m := s.mirrors[a]; m != nil && m.route != nil {
		s.closeRoute(m.route)
		if err := s.conn.Delete(a); err != nil {
			s.warn("a temporary destination outlasts the peer's", err)
		}
	}
	delete(s.mirrors, a)
}

func (s *session) expireMirrors(now time.Time) {
	for a, m := range s.mirrors {
		if !m.announced && now.Sub(m.lastUsed) > unannouncedLife {
			s.dropMirror(a)
		}
	}
}
