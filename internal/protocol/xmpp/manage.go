package xmpp

import (
	"strconv"
	"time"

	"github.com/weftmq/weft/internal/protocol/xmpp/wire"
)

// This file is XEP-0198.

const managementSpace = "urn:xmpp:sm:3"

var errResumed = wire.Errorf("conflict", "another connection has resumed this session")

func acknowledgement(handled uint32) *wire.Element {
	return wire.New(managementSpace, "a", "h", countText(handled))
}

func countText(n uint32) string { return strconv.FormatUint(uint64(n), 10) }

func isTrue(text string) bool { return text == "true" || text == "1" }

func managementFailure(c condition) *wire.Element {
	return wire.New(managementSpace, "failed").Add(wire.New(stanzaErrorSpace, c.name))
}

func (c *conn) manage(e *wire.Element) error {
	switch s := c.session; {
	case e.Name == "enable" && s != nil && !s.managed:
		return c.enable(isTrue(e.Get("resume")))
	case e.Name == "resume" && s == nil && c.User != nil:
		return c.resume(e)
	case e.Name == "enable" || e.Name == "resume":
		c.respond(managementFailure(unexpectedRequest))
	case s == nil || !s.managed:
		return wire.Errorf("unsupported-stanza-type", "stream management is not enabled")
	case e.Name == "r":
		c.respond(acknowledgement(s.handled))
	case e.Name == "a":
		return s.acknowledge(e)
	default:
		return wire.Errorf("unsupported-stanza-type", "<%.40s> is not part of stream management", e.Name)
	}
	return nil
}

func (c *conn) enable(resumable bool) error {
	if err := c.settle(); err != nil {
		return err
	}
	s, enabled := c.session, wire.New(managementSpace, "enabled")
	if s.resumable, s.handled = resumable, 0; resumable {
		seconds := (c.server.opts.ResumeTimeout + time.Second - 1) / time.Second
		enabled.Set("id", s.id).Set("resume", "true").Set("max", countText(uint32(seconds)))
	}
	s.stopReading() // From here on its deliveries await acknowledgement.
	s.mu.Lock()
	s.managed = true
	c.say(enabled)
	s.mu.Unlock()
	return s.startReading()
}

func (c *conn) resume(e *wire.Element) error {
	if err := c.checkRights(); err != nil {
		return err
	}
	c.server.mu.RLock()
	s := c.server.sessions[e.Get("previd")] // Only a resumable session's id is ever shown.
	c.server.mu.RUnlock()
	if s == nil || s.jid.Bare() != c.account || !s.seize(c.takeHold(), errResumed) {
		c.say(managementFailure(itemNotFound))
		return nil
	}
	if err := c.adopt(s); err != nil {
		return err
	}
	if err := s.acknowledge(e); err != nil {
		return err
	}
	c.say(wire.New(managementSpace, "resumed", "previd", s.id, "h", countText(s.handled)))
	s.mu.Lock()
	s.out, s.asked = c.Out, false
	for _, x := range s.unacked {
		c.Out.End(append(c.Out.Begin(len(x.text)), x.text...))
	}
	s.flush()
	s.mu.Unlock()
	s.client.Wake()
	return nil
}

// acknowledge forgets the stanzas that the client says it has handled.
func (s *session) acknowledge(e *wire.Element) error {
	count, err := strconv.ParseUint(e.Get("h"), 10, 32)
	if err != nil {
		return wire.Errorf(wire.BadFormat, "h is %.40q, not a count of stanzas", e.Get("h"))
	}
	s.mu.Lock()
	n, total, wasSlow := uint32(count)-s.acked, s.acked+uint32(len(s.unacked)), s.slow()
	if n > total-s.acked {
		s.mu.Unlock()
		wrong := wire.Errorf("undefined-condition", "%d stanzas are acknowledged, but %d were sent", count, total)
		wrong.Detail = wire.New(managementSpace, "handled-count-too-high", "h", countText(uint32(count)), "send-count", countText(total))
		return wrong
	}
	done := s.unacked[:n]
	for _, x := range done {
		if s.unackedBytes -= len(x.text) + sentBytes; x.letter != nil {
			s.heldLetters--
		}
	}
	if s.unacked, s.acked, s.asked = s.unacked[n:], uint32(count), false; len(s.unacked) == 0 {
		s.unacked = nil
	} else if n > 0 { // Asking a client that has made no progress would go round for ever.
		s.flush()
	}
	s.mu.Unlock()

	var letters []*letter
	for _, x := range done {
		if x.letter != nil {
			letters = append(letters, x.letter)
		} else if x.tag != 0 {
			_ = s.consumer.Ack(x.tag, false) // Each tag is settled only here, and once.
		}
	}
	clear(done)
	s.server.letters.forget(letters)
	if wasSlow {
		s.client.Wake()
	}
	return nil
}
