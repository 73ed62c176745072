package stream

import "github.com/weftmq/weft/internal/store"

// Write is changes to any streams, offsets and transactions, which take effect in
// one commit. A method that fails adds nothing, and leaves the rest standing.
type Write struct {
	logs     *Logs
	ops      *store.Batch
	era      uint64
	now      int64
	advanced []*Partition
	bounds   []Bounds // Theirs, as of this write.
	then     []func()
	repeated bool
}

// Begin starts a write, which ops may share with the caller's own state. No other
// starts until its Commit, so the caller must not wait for anything meanwhile.
func (l *Logs) Begin(ops *store.Batch) *Write {
	l.mu.Lock()
	ops.AlsoFollow(l.chain)
	return &Write{logs: l, ops: ops, era: l.era, now: now()}
}

// Do commits what f adds, even if f fails, and waits. It must not be called on the store's goroutine.
func (l *Logs) Do(f func(*Write) error) error {
	w, done := l.Begin(new(store.Batch)), make(chan error, 1)
	refusal := f(w)
	w.Commit(func(err error) { done <- err })
	if err := <-done; err != nil {
		return err
	}
	return refusal
}

// Ops is where the caller adds its own state to the commit.
func (w *Write) Ops() *store.Batch { return w.ops }

// Then has f run if the commit succeeds, before any reader sees it. f must not block.
func (w *Write) Then(f func()) { w.then = append(w.then, f) }

// Era changes after a commit has failed. Writes of earlier eras that are not yet done will fail.
func (w *Write) Era() uint64 { return w.era }

// Commit hands the write to the store. done runs on the store's goroutine, after
// that of every earlier write, and must not block.
func (w *Write) Commit(done func(error)) {
	l := w.logs
	defer l.mu.Unlock()
	w.bounds = make([]Bounds, len(w.advanced))
	for i, p := range w.advanced {
		w.bounds[i], p.staged.write = p.staged.bounds(), nil
	}
	l.store.Commit(w.ops, func(err error) {
		if err == nil {
			w.show()
		} else {
			l.endEra(w.era)
		}
		done(err)
	})
}

func (w *Write) show() {
	for _, f := range w.then { // First, so that a transaction's offsets are there before its records.
		f()
	}
	for i, p := range w.advanced {
		p.show(w.bounds[i])
	}
}

func (l *Logs) endEra(era uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.era == era {
		l.era, l.chain = era+1, new(store.Chain)
	}
}

// open returns a partition's staged state, which the write may go on to change.
func (w *Write) open(p *Partition) (*staged, error) {
	if p.stream.Deleted() {
		return nil, ErrGone
	}
	s := &p.staged
	if s.era != w.era {
		if err := p.load(); err != nil {
			return nil, err
		}
	}
	if s.write != w {
		s.write, w.advanced = w, append(w.advanced, p)
	}
	return s, nil
}
