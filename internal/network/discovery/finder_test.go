package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/link"
	"github.com/weftmq/weft/internal/network/routing"
)

const (
	self    = 5
	timeout = 10 * time.Second
)

// world is the links and the other brokers. A probe of any other address hangs.
type world struct {
	*Finder
	changed chan struct{}

	mu       sync.Mutex
	brokers  map[string]routing.BrokerID
	dialled  []network.Link
	accepted []link.Neighbour
	sets     int
	probed   []link.Target
}

// newWorld has one search, whose hints are the test's to give.
func newWorld(t *testing.T, l network.Link, brokers map[string]routing.BrokerID) *world {
	w := &world{changed: make(chan struct{}), brokers: brokers}
	w.Finder = Start(Options{
		Endpoint: w, Logger: slog.New(slog.DiscardHandler),
		SetLinks: func(links []network.Link) { w.with(func() { w.dialled = links; w.sets++ }) },
		LookUp:   func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such name") },
	})
	t.Cleanup(w.Close)
	w.Configure(nil, []Search{{Link: l, Name: "nothing:1"}})
	return w
}

func (w *world) with(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) ID() routing.BrokerID               { return self }
func (w *world) Changed() <-chan struct{}           { return w.changed }
func (w *world) Introductions() []link.Introduction { return nil }

func (w *world) Probe(ctx context.Context, target link.Target) (peer routing.BrokerID, err error) {
	w.with(func() { peer, w.probed = w.brokers[target.Address], append(w.probed, target) })
	switch peer {
	case self:
		return 0, link.ErrSelf
	case 0:
		select {
		case <-time.After(link.HandshakeTimeout):
		case <-ctx.Done():
		}
		return 0, errors.New("timed out")
	}
	return peer, nil
}

func (w *world) Neighbours() (list []link.Neighbour) {
	w.with(func() {
		list = slices.Clone(w.accepted)
		for _, l := range w.dialled {
			if peer := w.brokers[l.Address]; peer != 0 {
				list = append(list, link.Neighbour{Peer: peer, Address: l.Address, Terms: l.Trust.Terms})
			}
		}
	})
	return list
}

func (w *world) hears(sender string, addresses ...string) {
	for _, address := range addresses {
		w.note(w.searches[0], hint{address: address}, netip.MustParseAddrPort(sender), timeout)
	}
}

func (w *world) wantAfter(t *testing.T, pause time.Duration, want string) {
	t.Helper()
	time.Sleep(pause)
	var got []string
	w.with(func() {
		for _, l := range w.dialled {
			got = append(got, l.Address)
		}
	})
	if strings.Join(got, " ") != want {
		t.Fatalf("dialling %q, want %q", got, want)
	}
}

func TestOfTwoLinksTheLowerIDKeepsItsOwn(t *testing.T) {
	for _, tc := range []struct {
		name       string
		oneWay     bool
		otherTerms string
		want       string
	}{
		{name: "the same terms", want: "higher:1"},
		{name: "other terms", otherTerms: "x", want: "higher:1 lower:1"},
		{name: "one-way links", oneWay: true, want: "higher:1 lower:1"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, network.Link{OneWay: tc.oneWay}, map[string]routing.BrokerID{"lower:1": 1, "higher:1": 9, "other-name:1": 9, "own:1": self})
				w.hears("10.0.0.1:1", "lower:1", "higher:1", "own:1")
				w.wantAfter(t, time.Second, "higher:1 lower:1")
				w.hears("10.0.0.1:1", "other-name:1")
				w.with(func() {
					terms := w.dialled[0].Trust.Terms + tc.otherTerms
					w.accepted = []link.Neighbour{{Peer: 1, Terms: terms}, {Peer: 9, Terms: terms}}
				})
				w.wantAfter(t, time.Second, tc.want)
				w.with(func() { w.accepted = nil })
				w.wantAfter(t, time.Second, "higher:1 lower:1")
			})
		})
	}
}

func TestAddressIsForgottenOnlyWhenSilentAndDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, network.Link{}, map[string]routing.BrokerID{"a:1": 1})
		w.hears("10.0.0.1:1", "a:1")
		w.wantAfter(t, time.Second, "a:1")
		w.note(w.searches[0], hint{address: "a:1", leaving: true}, netip.MustParseAddrPort("10.0.0.1:1"), timeout)
		w.wantAfter(t, 3*timeout, "a:1")
		w.with(func() { delete(w.brokers, "a:1") })
		w.wantAfter(t, 2*tick, "")
		w.with(func() { w.brokers["a:1"] = 1 })
		w.wantAfter(t, 3*timeout, "")
	})
}

func TestFoundAddressIsNeverSentAPassword(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, network.Link{User: "hub", Password: "secret"}, map[string]routing.BrokerID{"a:1": 1})
		w.hears("10.0.0.1:1", "a:1")
		w.wantAfter(t, time.Second, "a:1")
		w.with(func() {
			if w.probed[0].Trust.Login != link.ProveUser || w.dialled[0].Trust.Login != link.ProveUser {
				t.Errorf("probed as %v, dialled as %v", w.probed[0].Trust, w.dialled[0].Trust)
			}
		})
	})
}

func TestFloodIsBoundedAndCrowdsNobodyOut(t *testing.T) {
	for name, tc := range map[string]struct {
		sender func(n int) string
		within time.Duration
	}{
		"one socket of the same machine": {func(int) string { return "10.0.0.1:9" }, time.Second},
		"many sockets of another":        {func(n int) string { return fmt.Sprint("10.0.0.2:", 1+n%60000) }, time.Second},
		"many machines":                  {func(n int) string { return fmt.Sprintf("10.1.0.%d:%d", n%100, 1+n%60000) }, 2 * link.HandshakeTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, network.Link{}, map[string]routing.BrokerID{"real:1": 1})
				n, began := 0, time.Now()
				flood := func(period time.Duration) {
					for range period / tick {
						for range 100 {
							n++
							w.hears(tc.sender(n), fmt.Sprintf("false%d:1", n))
						}
						time.Sleep(tick)
					}
				}
				flood(3 * time.Second)
				w.hears("10.0.0.1:1", "real:1") // Once is enough.
				flood(tc.within)
				w.wantAfter(t, 0, "real:1")

				w.Finder.mu.Lock()
				held := len(w.searches[0].candidates)
				w.Finder.mu.Unlock()
				w.with(func() {
					if most := MaxProbesPerHost + int(time.Since(began).Seconds()*ProbesPerSecond); held > MaxWaiting+1 || len(w.probed) > most || w.sets != 2 {
						t.Errorf("%d addresses are held after %d probes, and the links were set %d times", held, len(w.probed), w.sets)
					}
				})
			})
		})
	}
}

func TestRelaysToOneBrokerGiveOneLinkAndAFailedOneGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, network.Link{}, map[string]routing.BrokerID{"relay:1": 1, "real:1": 1})
		w.hears("10.0.0.2:1", "relay:1")
		w.wantAfter(t, time.Second, "relay:1")
		w.hears("10.0.0.1:1", "real:1")
		w.wantAfter(t, time.Second, "relay:1")
		w.with(func() { delete(w.brokers, "relay:1") })
		w.wantAfter(t, Patience+time.Second, "real:1")
	})
}

func TestAnotherNodeOfACellTakesOverAtOnceAndKeepsTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, network.Link{}, map[string]routing.BrokerID{"a:1": 1, "b:1": 1, "c:1": 1})
		var list []Search
		for _, address := range []string{"a:1", "b:1", "c:1"} {
			list = append(list, Search{Link: network.Link{Address: address, Trust: link.Trust{Login: link.ProveCluster}}})
		}
		w.with(func() { delete(w.brokers, "b:1"); delete(w.brokers, "c:1") })
		w.Configure(nil, list)
		w.wantAfter(t, time.Second, "a:1")
		w.with(func() { w.brokers["b:1"], w.brokers["c:1"] = 1, 1 })
		w.wantAfter(t, 3*link.HandshakeTimeout, "a:1")
		w.with(func() { delete(w.brokers, "a:1") })
		w.wantAfter(t, 2*tick, "b:1")
		w.wantAfter(t, Patience+2*link.HandshakeTimeout, "a:1 b:1") // A listed address at which nobody answers is shown as down.
		w.with(func() { w.brokers["a:1"] = 1 })
		w.wantAfter(t, time.Second, "b:1")
	})
}
