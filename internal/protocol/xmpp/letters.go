package xmpp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/weftmq/weft/internal/broker"
	"github.com/weftmq/weft/internal/message"
	"github.com/weftmq/weft/internal/store"
)

// letter is chat that went straight to sessions which have yet to acknowledge it. It is
// stored before its sender hears anything more, and goes to the inbox if none of them does.
// A row's key is a number (8), and its value the message, addressed to that inbox.
type letter struct {
	message *message.Message
	row     uint64 // Zero until it is stored.
	holders int
	arrived bool
}

// letters guards every letter. Commits begin under its lock, so a row's deletion follows its writing.
type letters struct {
	store   *store.Store
	mu      sync.Mutex
	lastRow uint64
}

func (l *letter) key() []byte { return binary.BigEndian.AppendUint64(nil, l.row) }

// hand notes that a session has been sent l. One that acknowledges nothing has it at once.
func (all *letters) hand(l *letter, acknowledges bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if acknowledges {
		l.holders++
	} else {
		l.arrived = true
	}
}

// keep returns when each letter has arrived or is stored.
func (all *letters) keep(list []*letter) error {
	var b store.Batch
	var scratch []byte
	var waits bool
	done := make(chan error, 1)
	all.mu.Lock()
	for _, l := range list {
		if waits = waits || !l.arrived; !l.arrived && l.row == 0 {
			all.lastRow++
			l.row, scratch = all.lastRow, l.message.AppendTo(scratch[:0])
			b.Put(lettersTable, l.key(), scratch)
		}
	}
	if waits {
		all.store.Commit(&b, func(err error) { done <- err })
	} else {
		done <- nil
	}
	all.mu.Unlock()
	return <-done
}

// forget is for letters that have been acknowledged.
func (all *letters) forget(list []*letter) {
	var b store.Batch
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, l := range list {
		if !l.arrived && l.row != 0 {
			b.Delete(lettersTable, l.key())
		}
		l.arrived = true
	}
	if !b.Empty() {
		all.store.CommitLazy(&b)
	}
}

// abandon is for the letters of a session that has ended. It returns those that no other may yet acknowledge.
func (all *letters) abandon(list []*letter) (orphans []*letter) {
	all.mu.Lock()
	for _, l := range list {
		if l.holders--; l.holders == 0 && !l.arrived {
			orphans = append(orphans, l)
		}
	}
	all.mu.Unlock()
	_ = all.keep(orphans) // Each now has a row, which its sender will not write later. Shelving meets the same error.
	return orphans
}

// shelve moves letters into their inboxes. Those that it cannot move stay stored, for the next start.
func (s *Server) shelve(client *broker.Client, list []*letter) {
	const commitBytes = 512 << 10
	var failure error
	for len(list) > 0 {
		t := client.Begin()
		for bytes := 0; len(list) > 0 && bytes < commitBytes; list = list[1:] {
			l := list[0]
			err := client.EnsureQueue(l.message.Key)
			if err == nil {
				err = t.PublishEnsured(l.message)
			}
			if bytes += l.message.Size(); err != nil {
				failure = err
			} else {
				t.BeforeCommit(func(b *store.Batch) { b.Delete(lettersTable, l.key()) })
			}
		}
		t.Commit(client, func(err error) { failure = errors.Join(failure, err) })
		client.Drain()
	}
	if failure != nil {
		s.warn("unacknowledged chat could not be put into its inbox", "error", failure)
	}
}

func (s *Server) recoverLetters() error {
	var list []*letter
	err := s.letters.store.Scan(lettersTable, nil, func(key, value []byte) error {
		m, err := message.Decode(value)
		if err != nil || len(key) != 8 {
			return fmt.Errorf("stored chat %x is damaged", key)
		}
		s.letters.lastRow = binary.BigEndian.Uint64(key)
		list = append(list, &letter{message: m, row: s.letters.lastRow})
		return nil
	})
	if err != nil || list == nil {
		return err
	}
	client, err := s.opts.Broker.ConnectInternal(s.opts.VHost)
	if err != nil {
		s.warn("unacknowledged chat could not be put into its inbox", "error", err)
		return nil
	}
	defer client.Close()
	s.shelve(client, list)
	return nil
}
