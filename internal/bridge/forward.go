package bridge

import (
	"slices"
	"strings"
	"time"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/protocol/openwire"
	"github.com/weftmq/weft/internal/protocol/openwire/wire"
)

const (
	// replyAddressWait is how long a request waits for the peer to say that it
	// knows the reply address. Its clients refuse to send to one that they have not heard of.
	replyAddressWait = 500 * time.Millisecond
	// returnedSession is added to the session in the id of a message that goes back to the peer it came from.
	returnedSession = 1 << 32
)

// forwarder is the messages on their way to the peer.
type forwarder struct {
	unsent     []delivery
	unanswered map[int32]forwarded // By command id.
}

type forwarded struct {
	tag     uint64
	address message.Address
}

func (s *session) producer() wire.ProducerID {
	return wire.ProducerID{ConnectionID: s.connectionID, SessionID: 1, Value: 1}
}

func (s *session) forward(now time.Time) {
	if !s.up.Load() {
		return
	}
	sent := 0
	var w wire.Message
	for ; sent < len(s.unsent) && !s.wire.Full() && s.replyAddressReady(&s.unsent[sent], now); sent++ {
		d := &s.unsent[sent]
		s.inbox.unsentBytes.Add(-int64(d.Message.Size()))
		if a, crosses := s.convert(&w, d); crosses {
			s.unanswered[s.send(&w)] = forwarded{d.Tag, a}
			s.messagesOut.Add(1)
		} else {
			s.settle(d.Tag)
		}
	}
	if sent == 0 {
		return
	}
	s.unsent = slices.Delete(s.unsent, 0, sent)
	s.conn.Client().Flush()
	if s.inbox.unsentBytes.Load() < maxUnsentBytes && s.inbox.starved.Swap(false) {
		s.conn.Client().Wake()
	}
}

func (s *session) settle(tag uint64) {
	_ = s.broker.Ack(tag, false) // Each tag is the session's, and is settled once.
}

func (s *session) replyAddressReady(d *delivery, now time.Time) bool {
	if !d.Message.Replies {
		return true
	}
	a := message.ParseAddress(d.Message.ReplyTo())
	switch {
	case a.Kind == message.Queue:
		s.offerReplyQueue(a, now)
	case !isTemporary(a) || !s.terms.temporaries || s.mirrors[a] != nil || !s.conn.Exists(a):
	case s.peerKnows.has(a): // The peer drops a reply to a topic that its bridge has yet to subscribe to.
		since, unheard := s.unheard[a]
		return !unheard || now.Sub(since) >= replyAddressWait
	case now.Sub(d.at) < replyAddressWait:
		return false
	}
	return true
}

// convert sets w to what the peer is to get. Only a topic's message may not cross.
func (s *session) convert(w *wire.Message, d *delivery) (a message.Address, crosses bool) {
	a = d.route.address
	if a.Name == "" {
		if a, crosses = d.Message.Address(); !crosses || a.Kind != message.Topic || !nameable(a) || !s.terms.permits(a) || s.conn.Client().May(auth.Read, a) != nil {
			return a, false
		}
	}
	openwire.ToWire(w, &d.Delivery, openwire.DestinationOf(a))
	returning := slices.Contains(w.BrokerPath, wire.BrokerID{Value: string(s.mark)})
	path := slices.DeleteFunc(slices.Clone(w.BrokerPath), isMark)
	if a.Kind == message.Topic && (slices.Contains(path, s.peerID) || !within(s.terms.messageTTL, path)) {
		return a, false
	}
	// ActiveMQ's STOMP clients cannot acknowledge a message whose id has a text of
	// its own, so only a request keeps one, if the reply has nothing else to quote.
	var text string
	if w.ReplyTo.Name != "" && w.CorrelationID == "" && (returning || w.MessageID.TextView != "") {
		text = w.MessageID.String()
	}
	w.MessageID.TextView = text
	if returning { // The peer may still hold the original, take this for a repeat, and then drop both.
		w.MessageID.ProducerID.SessionID += returnedSession
	}
	w.ResponseRequired, w.ProducerID, w.BrokerPath, w.FirstOfGroup = true, s.producer(), append(path, s.ownID), false
	w.RedeliveryCounter = int32(min(d.Deliveries, 1<<30)) // Sending again after a lost answer is no failed delivery.
	return a, true
}

// onAnswer settles the message that the peer has answered. A refused one stays
// in its queue, unless it is one that could never be taken.
func (s *session) onAnswer(id int32, failure *wire.Throwable) error {
	f, isMessage := s.unanswered[id]
	delete(s.unanswered, id)
	switch {
	case !isMessage && failure != nil:
		return refusal(failure)
	case !isMessage:
		if id == s.subscribed {
			s.established()
		}
	case failure == nil, isTemporary(f.address):
		s.settle(f.tag)
	case f.address.Kind == message.Queue:
		s.warn("the peer refused a message, which stays in its queue", failure)
		s.pauseQueue(f.address, refusalPause)
		return s.broker.Release([]uint64{f.tag}, broker.Unseen, "")
	case strings.HasSuffix(failure.Class, "SecurityException"):
		s.warn("the peer refused a topic's message, which is dropped", failure)
		s.settle(f.tag)
	default:
		return refusal(failure)
	}
	return nil
}
