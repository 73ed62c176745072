package network

import (
	"errors"
	"fmt"
)

// Why Forget refuses.
var (
	ErrUnknownBroker = errors.New("no such broker")
	ErrBrokerAlive   = errors.New("the broker is alive")
)

// ErrStopped says that the network was closed first.
var ErrStopped = errors.New("the broker is stopping")

// Forget removes every absent broker of a name, or the one with an id, from the
// whole network. What waits for it goes to other parts of its queues, which are
// made where there is none. It returns once this broker has that on disk.
func (n *Network) Forget(name string) error {
	h, err := n.host, fmt.Errorf("%w: %q", ErrUnknownBroker, name)
	finished := h.loop.call(func(done func()) {
		for _, b := range h.member.Routing.Brokers() {
			switch {
			case b.Name != name && formatID(b.ID) != name:
			case h.member.Routing.Forget(b.ID):
				h.logger.Warn("forgetting an absent broker, as an operator asked", "broker", b.Name, "id", formatID(b.ID))
				err = nil
			case err != nil:
				err = fmt.Errorf("%w: %q can be reached, so drain it or stop it first", ErrBrokerAlive, name)
			}
		}
		h.member.Flush()
		h.Sync(done)
	})
	if !finished {
		return ErrStopped
	}
	return err
}
