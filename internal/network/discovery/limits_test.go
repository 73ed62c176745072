package discovery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/link"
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

// started returns a finder with no search, whose log can be read once all is at rest.
func started(t *testing.T, addresses []netip.Addr) (*Finder, *bytes.Buffer) {
	log := new(bytes.Buffer)
	f := Start(Options{
		Endpoint: &world{}, Logger: slog.New(slog.NewTextHandler(log, nil)), SetLinks: func([]network.Link) {},
		LookUp: func(context.Context, string) ([]netip.Addr, error) { return addresses, nil },
	})
	t.Cleanup(f.Close)
	return f, log
}

func TestOnlySoManyAddressesAreTakenFromANameOrFromMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 256
		var addresses []netip.Addr
		var introduced []link.Introduction
		for n := range limit + 1 {
			addresses = append(addresses, netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}))
			introduced = append(introduced, link.Introduction{Address: addresses[n].String() + ":1", Terms: "terms"})
		}
		f, _ := started(t, addresses)
		f.Configure(nil, []Search{{Name: "many:1"}})
		synctest.Wait()
		members := &search{origin: origin{Members: "terms"}, terms: "terms", candidates: map[hint]*candidate{}}
		(&Finder{searches: []*search{members}}).hearOfMembers(introduced, time.Now())
		f.mu.Lock()
		defer f.mu.Unlock()
		if named := len(f.searches[0].candidates); named != limit || len(members.candidates) != limit {
			t.Errorf("%d are taken from the name and %d from members, want %d", named, len(members.candidates), limit)
		}
	})
}

func TestWhatRecursIsLoggedOnlySoOften(t *testing.T) {
	probeFails := func(err error) func(*Finder) {
		return func(f *Finder) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.probed(&candidate{search: &search{candidates: map[hint]*candidate{}}}, 0, err)
		}
	}
	for _, tc := range []struct {
		name, line string
		happen     func(*Finder)
		atOnce     int
		period     time.Duration
	}{
		{"stray datagrams", "ignoring datagrams", func(f *Finder) { f.receive(new(search), []byte("stray"), netip.AddrPort{}, nil) }, 1, time.Hour},
		{"failed probes", "cannot link", probeFails(errors.New("timed out")), 3, time.Minute},
		{"wrong passwords", "cannot link", probeFails(link.ErrWrongLogin), 3, time.Minute},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, log := started(t, nil)
				var lines [3]int
				for i, pause := range [...]time.Duration{0, tc.period - time.Nanosecond, time.Nanosecond} {
					time.Sleep(pause)
					for range 10 {
						tc.happen(f)
					}
					lines[i] = strings.Count(log.String(), tc.line)
				}
				if want := [...]int{tc.atOnce, tc.atOnce, tc.atOnce + 1}; lines != want {
					t.Errorf("at first, just within %v and after it, the log has %v lines; want %v", tc.period, lines, want)
				}
			})
		})
	}
}
