package rocketmq

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/protocol/rocketmq/wire"
)

const (
	// LockTimeout is how long an orderly consumer holds a queue without asking again. Its lock outlives
	// its connection, because the client goes on consuming for half this time whatever becomes of that.
	LockTimeout = time.Minute
	// MaxLocks bounds those of all groups together.
	MaxLocks = 1_000_000
)

// locks gives each queue to one member of a group at a time. The zero value is ready.
type locks struct {
	mu    sync.Mutex
	held  map[groupQueue]lease
	swept time.Time
}

type lease struct {
	clientID string
	until    time.Time
}

func (l *locks) take(key groupQueue, clientID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) > LockTimeout {
		maps.DeleteFunc(l.held, func(_ groupQueue, held lease) bool { return now.After(held.until) })
		l.swept = now
	}
	held, found := l.held[key]
	if found && held.clientID != clientID && !now.After(held.until) || !found && len(l.held) >= MaxLocks {
		return false
	} else if l.held == nil {
		l.held = map[groupQueue]lease{}
	}
	l.held[key] = lease{clientID, now.Add(LockTimeout)}
	return true
}

func (l *locks) release(key groupQueue, clientID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[key].clientID == clientID {
		delete(l.held, key)
	}
}

// eachLockable calls f for those of a request's queues that exist and that the user may read.
func (s *session) eachLockable(r *wire.Command, f func(key groupQueue, clientID string, named wire.Queue)) error {
	var body wire.Locking
	if err := r.Decode(&body); err != nil {
		return err
	} else if err := cmp.Or(checkClientID(body.ClientID), s.mayUseGroup(body.Group)); err != nil {
		return err
	}
	for _, q := range body.Queues {
		if p, err := s.queue(q.Topic, q.ID, s.mayRead(body.Group, q.Topic)); err == nil {
			f(groupQueue{body.Group, p}, body.ClientID, q)
		}
	}
	return nil
}

func (s *session) lock(r *wire.Command) error {
	granted := []wire.Queue{}
	err := s.eachLockable(r, func(key groupQueue, clientID string, named wire.Queue) {
		if s.server.locks.take(key, clientID) {
			granted = append(granted, named)
		}
	})
	if err != nil {
		return err
	}
	return s.succeed(r, map[string]any{"lockOKMQSet": granted})
}

func (s *session) unlock(r *wire.Command) error {
	s.drain() // The next holder must find this one's last offsets.
	if err := s.eachLockable(r, func(key groupQueue, clientID string, _ wire.Queue) { s.server.locks.release(key, clientID) }); err != nil {
		return err
	}
	return s.succeed(r, nil)
}
