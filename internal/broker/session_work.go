package broker

import "sync/atomic"

// sessionWork counts what a client does on one session. The connection's goroutine
// keeps plain totals and shows them at each Flush, so no message pays for an atomic.
type sessionWork struct {
	published, acknowledged uint64
	unshown                 bool

	shown               struct{ published, acknowledged, lastPublish atomic.Uint64 }
	answered, confirmed atomic.Uint64
}

// working returns the session's totals, for its connection's goroutine to raise.
func (s *Session) working() *sessionWork {
	if !s.work.unshown {
		s.work.unshown, s.client.worked = true, append(s.client.worked, s)
	}
	return &s.work
}

func (c *Client) showWork() {
	for _, s := range c.worked {
		w := &s.work
		w.unshown = false
		show(&w.shown.published, w.published)
		show(&w.shown.acknowledged, w.acknowledged)
		show(&w.shown.lastPublish, s.lastPublish)
	}
	c.worked = reuse(c.worked)
}

func show(shown *atomic.Uint64, total uint64) {
	if shown.Load() != total {
		shown.Store(total)
	}
}

func (w *sessionWork) report(r *SessionReport) {
	answered := w.answered.Load() // Read first, it is never the larger.
	r.Unconfirmed = int(w.shown.lastPublish.Load() - answered)
	r.Published, r.Acknowledged, r.Confirmed = w.shown.published.Load(), w.shown.acknowledged.Load(), w.confirmed.Load()
}

func (t *Transaction) report(r *SessionReport) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r.UncommittedPublishes, r.UncommittedAcks = len(t.published), len(t.acknowledged)+len(t.requeued)+len(t.rejected)
}
