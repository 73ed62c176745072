package xmpp

import (
	"fmt"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/broker"
)

const shelveRetry = time.Second

// shelf is the stored letters that no session holds, and that their inboxes could not yet take.
type shelf struct {
	mu      sync.Mutex
	waiting map[string][]*letter // By inbox, oldest first.
	retry   *time.Timer
	closed  bool
}

// shelve moves letters into their inboxes. Those that it cannot move stay stored, and are tried again.
func (s *Server) shelve(list []*letter) {
	f := &s.shelf
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	for _, l := range list {
		f.waiting[l.message.Key] = append(f.waiting[l.message.Key], l)
	}
	for inbox, waiting := range f.waiting {
		if left, err := s.fillInbox(inbox, waiting); err != nil {
			f.waiting[inbox] = left
			s.warn("unacknowledged chat waits for its inbox", "queue", inbox, "error", err)
		} else {
			delete(f.waiting, inbox)
		}
	}
	if f.retry != nil {
		f.retry.Stop()
	}
	if len(f.waiting) > 0 {
		f.retry = time.AfterFunc(shelveRetry, func() { s.shelve(nil) })
	}
}

// fillInbox passes the inbox's length limit, as a requeue does: the letters have been confirmed.
func (s *Server) fillInbox(inbox string, list []*letter) (left []*letter, err error) {
	const commitBytes = 512 << 10
	client, err := s.opts.Broker.ConnectInternal(s.opts.VHost)
	if err != nil {
		return list, err
	}
	defer client.Close()
	for len(list) > 0 {
		if err := client.EnsureQueue(inbox); err != nil {
			return list, err
		}
		q := client.VHost().Queue(inbox)
		if q == nil {
			return list, fmt.Errorf("queue %q has no part on this broker", inbox)
		}
		b, n, done := s.opts.Broker.NewBatch(), 0, make(chan error, 1)
		for bytes := 0; n < len(list) && bytes < commitBytes; n++ {
			b.Arrive(q, broker.Arrival{Message: list[n].message, Redelivered: true, Way: broker.Pushed})
			b.Ops().Delete(lettersTable, list[n].key())
			bytes += list[n].message.Size()
		}
		b.Commit(nil, func(err error) { done <- err })
		if err := <-done; err != nil {
			return list, err
		}
		list = list[n:]
	}
	return nil, nil
}

// take returns the letters that wait for an inbox, which are then the caller's.
func (f *shelf) take(inbox string) []*letter {
	f.mu.Lock()
	defer f.mu.Unlock()
	list := f.waiting[inbox]
	delete(f.waiting, inbox)
	return list
}

// close leaves what waits for the next start.
func (f *shelf) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed = true; f.retry != nil {
		f.retry.Stop()
	}
}
