package pake

import (
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// GuessBurst is how many proofs a machine may fail at once.
	GuessBurst = 32
	// GuessInterval is how often it may fail one after that.
	GuessInterval = 500 * time.Millisecond
	// maxGuessers bounds the machines that are counted apart. The rest count as one.
	maxGuessers = 1024
)

// Guesses slows those who try one password after another. A proof is paid for
// before its outcome is known, so connections in parallel gain nothing.
type Guesses struct {
	mu     sync.Mutex
	paidAt map[netip.Prefix]time.Time // When a machine will have its whole burst again.
}

// Spend reports whether one more proof with a peer is allowed, and returns what to call if it succeeds.
func (g *Guesses) Spend(peer net.Addr) (refund func(), allowed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	machine, now := MachineOf(peer), time.Now()
	if g.paidAt == nil {
		g.paidAt = map[netip.Prefix]time.Time{}
	}
	if _, known := g.paidAt[machine]; !known && len(g.paidAt) >= maxGuessers {
		if maps.DeleteFunc(g.paidAt, func(_ netip.Prefix, at time.Time) bool { return !at.After(now) }); len(g.paidAt) >= maxGuessers {
			machine = netip.Prefix{}
		}
	}
	owed := max(0, g.paidAt[machine].Sub(now)) + GuessInterval
	if owed > GuessBurst*GuessInterval {
		return nil, false
	}
	g.paidAt[machine] = now.Add(owed)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if at, known := g.paidAt[machine]; known {
			g.paidAt[machine] = at.Add(-GuessInterval)
		}
	}, true
}

// MachineOf takes an IPv6 subnet for one machine, which may use any address in it.
// All peers that are not reached over IP are one machine.
func MachineOf(peer net.Addr) netip.Prefix {
	address, _ := netip.ParseAddrPort(peer.String())
	ip := address.Addr().Unmap()
	machine, _ := ip.Prefix(min(ip.BitLen(), 64))
	return machine
}
