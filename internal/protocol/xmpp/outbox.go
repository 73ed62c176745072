package xmpp

import (
	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
	"github.com/weftmq/weft/internal/transport"
)

const (
	// maxUnackedBytes is how much a client may leave unacknowledged before it counts as slow.
	maxUnackedBytes = 4 << 20
	// maxPiledBytes is how much more is sent to a slow client before senders are refused.
	// What cannot be refused ends the session at twice that.
	maxPiledBytes = 8 << 20
	sentBytes     = 96 // What a stanza costs beside its text, while it awaits an acknowledgement.
)

var (
	errTooSlow = wire.Errorf("resource-constraint", "the client is too far behind in reading or acknowledging stanzas")
	ackRequest = wire.New(managementSpace, "r").Bytes()
)

// outbox is a session's way to its client, under the session's lock.
type outbox struct {
	out   *transport.Outbound // Nil while it has no connection.
	piled int

	managed      bool // Only the holder changes it, and so may read it without the lock.
	unacked      []sent
	unackedBytes int
	heldLetters  int    // Among unacked.
	acked        uint32 // The client's last count.
	asked        bool   // A request for the next is under way.
}

// sent is a stanza, and what depends on whether the client gets it.
type sent struct {
	text    []byte
	tag     uint64  // Of a delivery from the inbox, or zero.
	letter  *letter // Or it is chat,
	asker   *session
	request *wire.Element // or the asker's request.
}

func (o *outbox) slow() bool {
	return o.unackedBytes >= maxUnackedBytes || o.out != nil && o.out.Full()
}

func (o *outbox) add(x sent) {
	if o.managed {
		o.unacked, o.unackedBytes = append(o.unacked, x), o.unackedBytes+len(x.text)+sentBytes
		if x.letter != nil {
			o.heldLetters++
		}
	}
	if o.out != nil {
		o.out.End(append(o.out.Begin(len(x.text)), x.text...))
	}
}

func (o *outbox) flush() {
	if o.out == nil {
		return
	}
	if len(o.unacked) > 0 && !o.asked {
		o.asked = true
		o.out.Send(ackRequest)
	}
	o.out.Flush()
}

// pile reports whether n more bytes are within a limit.
func (o *outbox) pile(n, limit int) bool {
	if !o.slow() {
		o.piled = 0
		return true
	} else if o.piled >= limit {
		return false
	}
	o.piled += n + sentBytes
	return true
}

// offer sends a stanza unless the client is too far behind. A letter needs the server's lock.
func (s *session) offer(x sent) (taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || !s.pile(len(x.text), maxPiledBytes) {
		return false
	}
	if x.letter != nil {
		s.server.letters.hand(x.letter, s.managed)
	}
	s.add(x)
	s.flush()
	return true
}

// push sends a stanza that nobody could be asked to send again, and returns its size.
func (s *session) push(e *wire.Element) int { return s.pushText(e.Bytes()) }

func (s *session) pushText(text []byte) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended:
	case s.pile(len(text), 2*maxPiledBytes):
		s.add(sent{text: text})
		s.flush()
	case s.holder != nil:
		s.holder.evict(errTooSlow)
	default:
		s.expiry.Reset(0)
	}
	return len(text)
}

func (s *session) isSlow() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slow()
}

// prefersInbox is true if chat may come back from the session. From the inbox it regains its place,
// while a letter goes to the end, so the inbox must not be used behind a letter.
func (s *session) prefersInbox() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.managed && s.heldLetters == 0
}
