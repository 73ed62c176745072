package insight

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// leaseTime is how long a tap outlives the last question about it, so that an asker that dies leaves none behind.
	leaseTime = 6 * time.Second
	// maxTaps bounds the traces and topics that one broker watches at once.
	maxTaps = 16
)

// leases holds the taps on this broker's messages.
type leases struct {
	mu     sync.Mutex
	closed bool
	byKey  map[any]*lease
}

type lease struct {
	value any
	stop  func()
	timer *time.Timer
}

// renew returns what start has made for a key, now or within the last leaseTime.
func renew[T any](ls *leases, key any, start func() (value T, stop func())) (value T, err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch l := ls.byKey[key]; {
	case l != nil:
		l.timer.Reset(leaseTime)
		return l.value.(T), nil
	case ls.closed:
		return value, errors.New("it is stopping")
	case len(ls.byKey) >= maxTaps:
		return value, fmt.Errorf("it watches %d traces and topics already, which is the limit", maxTaps)
	case ls.byKey == nil:
		ls.byKey = map[any]*lease{}
	}
	value, stop := start()
	ls.byKey[key] = &lease{value, stop, time.AfterFunc(leaseTime, func() { ls.end(key) })}
	return value, nil
}

func (ls *leases) end(key any) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.byKey[key]; l != nil {
		l.timer.Stop()
		l.stop()
		delete(ls.byKey, key)
	}
}

func (ls *leases) close() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byKey {
		l.timer.Stop()
		l.stop()
	}
	ls.closed, ls.byKey = true, nil
}

func (ls *leases) count() int {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return len(ls.byKey)
}
