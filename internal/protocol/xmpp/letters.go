package xmpp

import (
	"encoding/binary"
	"fmt"
	"sync"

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
	if err == nil {
		s.shelve(list)
	}
	return err
}
