package federation

import (
	"cmp"
	"crypto/rand"
	"time"

	"github.com/weftmq/weft/internal/federation/params"
	"github.com/weftmq/weft/internal/federation/site"
)

// This file takes a mover's messages from its inbox to their acknowledgement.

func (m *mover) forward() error {
	if m.retrying {
		return m.retry()
	}
	messages, wasFull := m.inbox.takeMessages()
	if len(messages) == 0 {
		return nil
	}
	err := m.publish(messages)
	if m.destination.Flush(); wasFull {
		m.source.Wake()
	}
	if m.mode != params.OnConfirm {
		m.inbox.wake.Raise() // No answer will, and the limit may have been reached.
		return cmp.Or(err, m.conclude(site.Answer{Number: m.sent, Accepted: true}))
	}
	if err == nil && len(m.unsettled) > 0 && !m.unsettled[0].sent { // No answer will come for it.
		m.inbox.wake.Raise()
		err = m.conclude(site.Answer{Number: m.unsettled[0].number, Accepted: true})
	}
	return err
}

func (m *mover) publish(messages []*site.Message) error {
	for _, msg := range messages {
		if m.surplus = m.surplus || m.counted >= m.remaining && m.mode != params.NoAck; m.surplus {
			return nil
		}
		if err := m.send(msg, m.prepare(msg)); err != nil {
			return err
		}
	}
	return nil
}

// retry sends the refused messages again, once all that was sent has been answered.
func (m *mover) retry() error {
	if len(m.unsettled) > 0 {
		return nil
	}
	defer m.destination.Flush()
	refused := m.refused
	m.refused = nil
	for _, msg := range refused {
		if msg.RetryKey == "" {
			msg.RetryKey = rand.Text()
		}
		if err := m.send(msg, true); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) send(msg *site.Message, wanted bool) (err error) {
	u := unsettled{message: msg}
	if wanted {
		if u.sent, err = m.destination.Publish(msg); err != nil {
			m.surplus = true
			return err
		}
		if u.sent {
			m.sent++
		} else {
			m.gauge.repeats.Add(1)
		}
	}
	if u.number, u.counted = m.sent, u.sent || m.countRepeats; u.counted {
		m.counted++
	}
	m.unsettled = append(m.unsettled, u)
	return nil
}

// settle passes every answer on, even after a failure, so that the destination's ledger is whole.
func (m *mover) settle() (err error) {
	for _, a := range m.inbox.takeAnswers() {
		err = cmp.Or(err, m.destination.Answered(a), m.conclude(a))
		if !a.Accepted {
			m.refusedUntil = time.Now().Add(refusalPause)
		}
	}
	return err
}

// conclude acknowledges at the source what an answer accepts. A message that was
// not sent is done with as soon as those before it are answered.
func (m *mover) conclude(a site.Answer) (err error) {
	var forwarded int
	var through uint64
	for len(m.unsettled) > 0 && m.unsettled[0].number <= a.Number {
		u := m.unsettled[0]
		m.unsettled[0].message = nil
		m.unsettled = m.unsettled[1:]
		if u.counted {
			m.counted--
		}
		if u.sent && !a.Accepted {
			m.refused, m.retrying = append(m.refused, u.message), true
			continue
		}
		if u.counted && m.remaining != noLimit {
			m.remaining--
		}
		if u.sent {
			forwarded++
		}
		if m.retrying {
			err = cmp.Or(err, m.source.Ack(u.message.Tag, false))
		} else {
			through = u.message.Tag
		}
	}
	if through != 0 && m.mode != params.NoAck {
		err = cmp.Or(err, m.source.Ack(through, true))
	}
	m.retrying = m.retrying && len(m.refused)+len(m.unsettled) > 0
	m.gauge.count(forwarded, m.remaining)
	return err
}
