package discovery

import (
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/routing"
)

func TestEachSenderHasItsShareOfProbesAndOfWaitingAddresses(t *testing.T) {
	at := func(host, port int) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(host >> 8), byte(host)}), uint16(port))
	}
	for _, tc := range []struct {
		name            string
		sender          func(n int) netip.AddrPort
		probes, waiting int
	}{
		{"one socket", func(int) netip.AddrPort { return at(1, 1) }, MaxProbesPerSocket, MaxWaitingPerSocket},
		{"one machine", func(n int) netip.AddrPort { return at(1, n) }, MaxProbesPerHost, MaxWaitingPerHost},
		{"many machines", func(n int) netip.AddrPort { return at(n, 1) }, MaxProbes, MaxWaiting},
	} {
		budget, f := newProbeBudget(), &Finder{waiting: newWaitingRoom()}
		for n := range MaxWaiting + 1 {
			budget.take(tc.sender(n), time.Unix(int64(n+1), 0))
			if f.makeRoom(tc.sender(n)) {
				f.waiting.enter(&candidate{sender: tc.sender(n), probing: true}) // So none gives way.
			}
		}
		if len(budget.senders) != tc.probes || f.waiting.total != tc.waiting {
			t.Errorf("%s has %d probes and %d addresses, want %d and %d", tc.name, len(budget.senders), f.waiting.total, tc.probes, tc.waiting)
		}
	}
}

func TestOnlySoManyAddressesAreKeptAndDialled(t *testing.T) {
	for _, tc := range []struct {
		name              string
		broker            func(n int) routing.BrokerID
		announced         int
		answered, dialled int
	}{
		{"of one broker", func(int) routing.BrokerID { return 1000 }, maxAliases + 1, maxAliases, 1},
		{"of many", func(n int) routing.BrokerID { return routing.BrokerID(1000 + n) }, MaxFound + 1, MaxFound + 1, MaxFound},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				brokers := map[string]routing.BrokerID{}
				for n := range tc.announced {
					brokers[fmt.Sprintf("b%d:1", n)] = tc.broker(n)
				}
				w := newWorld(t, network.Link{}, brokers)
				for n := range tc.announced {
					w.hears(fmt.Sprintf("10.0.%d.%d:1", n>>8, n&0xff), fmt.Sprintf("b%d:1", n))
				}
				time.Sleep(2*time.Second + time.Duration(tc.announced)*time.Second/ProbesPerSecond)
				answered := 0
				w.Finder.mu.Lock()
				for _, c := range w.searches[0].candidates {
					if c.answered {
						answered++
					}
				}
				w.Finder.mu.Unlock()
				w.with(func() {
					if answered != tc.answered || len(w.dialled) != tc.dialled {
						t.Errorf("%d addresses count and %d are dialled, want %d and %d", answered, len(w.dialled), tc.answered, tc.dialled)
					}
				})
			})
		})
	}
}
