package stream

import "sync"

// watchers is the channels of those who wait for a change. The zero value is ready.
type watchers struct {
	mu  sync.Mutex
	all map[chan<- struct{}]struct{}
}

func (w *watchers) add(c chan<- struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[chan<- struct{}]struct{}{}
	}
	w.all[c] = struct{}{}
}

func (w *watchers) remove(c chan<- struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.all, c)
}

func (w *watchers) signal() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c := range w.all {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}
