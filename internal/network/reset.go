package network

import (
	"encoding/binary"

	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/store"
)

// IDOf returns the id that Status shows for the broker with a store's identity.
func IDOf(identity [16]byte) string {
	return formatID(routing.BrokerID(max(1, binary.BigEndian.Uint64(identity[:]))))
}

// ForgetInbound drops, from a store that has a new identity, the positions of the
// lanes that led to the old one. Lanes and outboxes that lead away stay: their
// targets take them for a new sender's, so their messages go again, flagged.
func ForgetInbound(s *store.Store) error {
	var ops store.Batch
	if err := s.Scan(numbersTable, nil, func(key, _ []byte) error {
		ops.Delete(numbersTable, key)
		return nil
	}); err != nil {
		return err
	}
	done := make(chan error, 1)
	s.Commit(&ops, func(err error) { done <- err })
	return <-done
}
