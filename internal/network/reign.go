package network

import (
	"context"
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/store"
)

// This file is what a broker needs in order to be one of a cell's successive leaders.

// The keys of identityTable that concern cells.
const (
	nameKey = "name" // What the broker was last called.
	termKey = "term" // Written only to learn whether a commit succeeds.
)

// KeepName stores a broker's name, and returns it. With inherit, a name that is
// already stored takes its place: a cell's nodes differ in their default names,
// and its peers must know it by one.
func KeepName(s *store.Store, name string, inherit bool) (string, error) {
	var stored string
	if err := s.Scan(identityTable, []byte(nameKey), func(key, value []byte) error {
		if string(key) == nameKey {
			stored = string(value)
		}
		return nil
	}); err != nil {
		return "", fmt.Errorf("reading the broker's name: %w", err)
	}
	if stored == name || inherit && stored != "" {
		return stored, nil
	}
	var ops store.Batch
	ops.Put(identityTable, []byte(nameKey), []byte(name))
	s.CommitLazy(&ops)
	return name, nil
}

// leads reports whether a commit that begins now succeeds. See link.Options.
func (h *host) leads(ctx context.Context, term uint64) bool {
	ops, done := new(store.Batch), make(chan error, 1)
	ops.Put(identityTable, []byte(termKey), fmt.Append(nil, term))
	h.store.Commit(ops, func(err error) { done <- err })
	select {
	case err := <-done:
		return err == nil
	case <-ctx.Done():
		return false
	}
}

// onLoop returns a commit's callback, which runs done on the loop.
//
// A commit that ends with store.ErrClosed may have taken effect under a cell's next
// leader. To act on it as a failure would skip a lane's numbers or disown messages
// that were taken, so the loop stops instead, and tells no peer anything more.
func (h *host) onLoop(done func(error)) func(error) {
	return func(err error) {
		if errors.Is(err, store.ErrClosed) {
			h.loop.halt()
			return
		}
		h.loop.post(func() { done(err) })
	}
}
