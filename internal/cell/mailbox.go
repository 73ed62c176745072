package cell

import (
	"sync"

	"github.com/weftmq/weft/internal/chans"
)

// mailbox passes values between a life's goroutines, none of which may wait for
// another. Raft's limits bound what gathers in one, as a node whose disk stalls takes no entries.
type mailbox[T any] struct {
	filled chans.Signal

	mu     sync.Mutex
	values []T
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{filled: chans.NewSignal()} }

func (m *mailbox[T]) put(values ...T) {
	if len(values) == 0 {
		return
	}
	m.mu.Lock()
	m.values = append(m.values, values...)
	m.mu.Unlock()
	m.filled.Raise()
}

func (m *mailbox[T]) take() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	values := m.values
	m.values = nil
	return values
}
