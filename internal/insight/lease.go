package insight

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/broker"
)

const (
	// leaseTime is how long a tap outlives the last question about it, so that an asker that dies leaves none behind.
	leaseTime = 6 * time.Second
	// These bound the traces that one broker serves at once, and apart from them the topics that it watches.
	maxTapsInVHost, maxTaps = 16, 64
)

type leaseKey struct {
	kind        string // Of the question.
	vhost       *broker.VHost
	name, queue string
}

// leases holds the taps on this broker's messages.
type leases struct {
	mu     sync.Mutex
	closed bool
	byKey  map[leaseKey]*lease
}

type lease struct {
	value any
	stop  func()
	timer *time.Timer
}

// renew returns what start has made for a key, now or within the last leaseTime.
func renew[T any](ls *leases, key leaseKey, start func() (value T, stop func())) (value T, err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch l := ls.byKey[key]; {
	case l != nil:
		l.timer.Reset(leaseTime)
		return l.value.(T), nil
	case ls.closed:
		return value, errors.New("it is stopping")
	case ls.byKey == nil:
		ls.byKey = map[leaseKey]*lease{}
	}
	if err := ls.roomFor(key); err != nil {
		return value, err
	}
	value, stop := start()
	ls.byKey[key] = &lease{value, stop, time.AfterFunc(leaseTime, func() { ls.end(key) })}
	return value, nil
}

func (ls *leases) roomFor(key leaseKey) error {
	all, inVHost := 0, 0
	for other := range ls.byKey {
		if other.kind != key.kind {
			continue
		}
		if all++; other.vhost == key.vhost {
			inVHost++
		}
	}
	switch {
	case inVHost >= maxTapsInVHost:
		return fmt.Errorf("it watches %s in this virtual host already, which is the limit", plural(inVHost, key.kind))
	case all >= maxTaps:
		return fmt.Errorf("it watches %s already, which is the limit", plural(all, key.kind))
	}
	return nil
}

func (ls *leases) end(key leaseKey) {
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
