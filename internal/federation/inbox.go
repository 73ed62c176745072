package federation

import (
	"sync"

	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/federation/site"
)

// inboxBytes is how much may wait in an inbox before its consumer is paused.
const inboxBytes = 32 << 20

// inbox gathers what both sites send, so that neither ever waits for the mover,
// and the mover takes all that came while it was busy as one batch.
type inbox struct {
	wake chans.Signal

	mu       sync.Mutex
	messages []*site.Message
	bytes    int
	answers  []site.Answer
}

func (in *inbox) Deliver(m *site.Message) {
	size := m.Size()
	in.mu.Lock()
	in.messages, in.bytes = append(in.messages, m), in.bytes+size
	first, full := len(in.messages) == 1, in.bytes >= inboxBytes
	in.mu.Unlock()
	if first || full {
		in.wake.Raise()
	}
}

func (in *inbox) Full() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.bytes >= inboxBytes
}

func (in *inbox) len() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.messages)
}

func (in *inbox) takeMessages() (messages []*site.Message, wasFull bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	messages, wasFull = in.messages, in.bytes >= inboxBytes
	in.messages, in.bytes = nil, 0
	return messages, wasFull
}

func (in *inbox) answer(a site.Answer) {
	in.mu.Lock()
	if n := len(in.answers); n > 0 && in.answers[n-1].Accepted == a.Accepted {
		in.answers[n-1] = a
	} else {
		in.answers = append(in.answers, a)
	}
	in.mu.Unlock()
	in.wake.Raise()
}

func (in *inbox) takeAnswers() (answers []site.Answer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	answers, in.answers = in.answers, nil
	return answers
}
