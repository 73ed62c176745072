package node

import (
	"errors"
	"fmt"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/store"
)

// ResetIdentity makes the stopped broker whose data is in dir a new one to the
// network, with all its queues and messages. It returns the ids that status shows.
func ResetIdentity(dir string) (was, is string, err error) {
	if !store.Exists(dir) {
		return "", "", fmt.Errorf("%s is not a Weft data directory; name one with --data or --config", dir)
	}
	s, err := store.Open(store.Options{Dir: dir})
	if err != nil {
		return "", "", fmt.Errorf("opening the data directory, whose broker must be stopped: %w", err)
	}
	was = network.IDOf(s.Identity())
	var identity [16]byte
	if err = network.PrepareReset(s); err == nil { // First, so that a crash leaves a copy that is still kept out.
		identity, err = s.ResetIdentity()
	}
	return was, network.IDOf(identity), errors.Join(err, s.Close())
}
