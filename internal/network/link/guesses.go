package link

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// A machine may fail guessBurst proofs at once, and then one each guessInterval.
	guessBurst    = 32
	guessInterval = 500 * time.Millisecond
	// maxGuessers bounds the machines that are counted apart. The rest count as one.
	maxGuessers = 1024
)

var errTooManyGuesses = fmt.Errorf("%w, or another program on one of their machines has a wrong password: "+
	"so many proofs between the two have failed that this one was not tried", ErrWrongLogin)

// guesses slows those who try one password after another. A proof is paid for
// before its outcome is known, so connections in parallel gain nothing.
type guesses struct {
	mu     sync.Mutex
	paidAt map[netip.Prefix]time.Time // When a machine will have its whole burst again.
}

// spend allows one proof with a peer, and returns what to call if it succeeds.
func (g *guesses) spend(peer net.Addr) (refund func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	machine, now := machineOf(peer), time.Now()
	if g.paidAt == nil {
		g.paidAt = map[netip.Prefix]time.Time{}
	}
	if _, known := g.paidAt[machine]; !known && len(g.paidAt) >= maxGuessers {
		if maps.DeleteFunc(g.paidAt, func(_ netip.Prefix, at time.Time) bool { return !at.After(now) }); len(g.paidAt) >= maxGuessers {
			machine = netip.Prefix{}
		}
	}
	owed := max(0, g.paidAt[machine].Sub(now)) + guessInterval
	if owed > guessBurst*guessInterval {
		return nil, errTooManyGuesses
	}
	g.paidAt[machine] = now.Add(owed)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if at, known := g.paidAt[machine]; known {
			g.paidAt[machine] = at.Add(-guessInterval)
		}
	}, nil
}

// machineOf takes an IPv6 subnet for one machine, which may use any address in it.
func machineOf(peer net.Addr) netip.Prefix {
	ip := ipOf(peer)
	machine, _ := ip.Prefix(min(ip.BitLen(), 64))
	return machine
}

// ipOf returns the zero address for a peer that is not reached over IP.
func ipOf(peer net.Addr) netip.Addr {
	address, _ := netip.ParseAddrPort(peer.String())
	return address.Addr().Unmap()
}
