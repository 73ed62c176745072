package demo

import (
	"fmt"
	"sync"
)

// tally sums up a ledger.
type tally struct {
	confirmed int
	received  int // Different messages.
	lost      int // Confirmed, and not received so far.
	repeated  int // Deliveries after a message's first.
}

func (t tally) verdict() error {
	if t.lost > 0 || t.repeated > 0 {
		return fmt.Errorf("%d messages were lost and %d repeated", t.lost, t.repeated)
	}
	return nil
}

// ledger follows each numbered message from its confirm to its deliveries,
// which may come in either order.
type ledger struct {
	mu       sync.Mutex
	messages []fate
	sum      tally
}

type fate struct {
	confirmed, received bool
}

func newLedger(messages int) *ledger {
	return &ledger{messages: make([]fate, messages)}
}

func (l *ledger) confirm(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages[n].confirmed = true
	l.sum.confirmed++
	if !l.messages[n].received {
		l.sum.lost++
	}
}

func (l *ledger) receive(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.messages[n].received {
		l.sum.repeated++
		return
	}
	l.messages[n].received = true
	l.sum.received++
	if l.messages[n].confirmed {
		l.sum.lost--
	}
}

func (l *ledger) tally() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sum
}
