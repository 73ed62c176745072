package openwire

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	loginTimeout = 10 * time.Second
	// So many connections may outstay loginTimeout.
	maxUnused           = 10_000
	maxUnusedPerAddress = 1024
)

var tooManyUnused = fmt.Sprintf("there was no login within %v, and only %d connections from one address, and %d in all, may stay without one",
	loginTimeout, maxUnusedPerAddress, maxUnused)

// lobby bounds the connections that have never logged in. ActiveMQ's client logs in only when its
// connection is first used, which may be days later, and without failover: it does not connect again.
// So the deadline spares as many as applications plausibly hold. The zero value is ready.
type lobby struct {
	mu        sync.Mutex
	total     int
	byAddress map[netip.Addr]int
}

// enter calls expel after loginTimeout, unless leave came first or there is room to stay. leave may be called again.
func (l *lobby) enter(from net.Addr, expel func(reason string)) (leave func()) {
	peer, _ := netip.ParseAddrPort(from.String()) // A pipe has none.
	address := peer.Addr().Unmap()
	var stays, left bool
	deadline := time.AfterFunc(loginTimeout, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		switch {
		case left:
		case l.total >= maxUnused || l.byAddress[address] >= maxUnusedPerAddress:
			expel(tooManyUnused)
		default:
			stays = true
			l.count(address, 1)
		}
	})
	return func() {
		deadline.Stop()
		l.mu.Lock()
		defer l.mu.Unlock()
		if stays && !left {
			l.count(address, -1)
		}
		left = true
	}
}

func (l *lobby) count(address netip.Addr, n int) {
	if l.byAddress == nil {
		l.byAddress = map[netip.Addr]int{}
	}
	l.total += n
	if l.byAddress[address] += n; l.byAddress[address] == 0 {
		delete(l.byAddress, address)
	}
}
