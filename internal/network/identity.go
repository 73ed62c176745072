package network

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"

	"github.com/weftmq/weft/internal/network/routing"
	"github.com/weftmq/weft/internal/store"
)

// The keys of identityTable.
const (
	secretKey = "secret" // See link.Options.
	copiedKey = "copied" // The identity was reset, and the messages are yet to be flagged.
)

func brokerID(identity [16]byte) routing.BrokerID {
	return routing.BrokerID(max(1, binary.BigEndian.Uint64(identity[:])))
}

// IDOf returns the id that Status shows for the broker with a store's identity.
func IDOf(identity [16]byte) string { return formatID(brokerID(identity)) }

// PrepareReset readies a copied store for a new identity. It drops the positions of
// the lanes that led to the old one, and has the next start flag every message as
// redelivered. Lanes that lead away stay: their targets take them for a new sender's.
func PrepareReset(s *store.Store) error {
	var ops store.Batch
	ops.DeletePrefix(numbersTable, nil)
	ops.Delete(identityTable, []byte(secretKey))
	ops.Delete(identityTable, []byte(nameKey))
	ops.Put(identityTable, []byte(copiedKey), nil)
	done := make(chan error, 1)
	s.Commit(&ops, func(err error) { done <- err })
	return <-done
}

// restoreIdentity finishes a reset, and returns the data directory's secret.
func (h *host) restoreIdentity() (secret []byte, err error) {
	copied := false
	if err := h.store.Scan(identityTable, nil, func(key, value []byte) error {
		if copied = copied || string(key) == copiedKey; string(key) == secretKey {
			secret = bytes.Clone(value)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if copied {
		h.suspectAll()
		h.commitLazily(func(ops *store.Batch) { ops.Delete(identityTable, []byte(copiedKey)) })
	}
	if secret == nil {
		secret = []byte(rand.Text())
		h.commitLazily(func(ops *store.Batch) { ops.Put(identityTable, []byte(secretKey), secret) })
	}
	return secret, nil
}

// suspectAll flags the messages of a copy, which its original may deliver too.
func (h *host) suspectAll() {
	for _, q := range h.queues {
		q.Suspect()
	}
}
