// Package discovery announces a broker, and finds the addresses of others: in
// Artemis's and ActiveMQ's multicast groups, in DNS, in a cluster's list and from its members.
//
// What it hears is only a hint. An address is probed, with the link's own login,
// and becomes a link only once a broker there has answered. Until then it is
// known to nobody else, costs a bounded amount, and cannot displace a link.
// Between two brokers it keeps one link, whichever of them dialled.
package discovery

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/chans"
	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/link"
	"github.com/weftmq/weft/internal/network/routing"
)

const (
	// MaxFound bounds the links that discovery adds, and the addresses taken from one name.
	MaxFound = 256

	tick = 100 * time.Millisecond
	// leastPause keeps a flood of news from having the tables gone through for each item.
	leastPause = 10 * time.Millisecond
)

// Endpoint is what a Finder needs of a [link.Endpoint].
type Endpoint interface {
	ID() routing.BrokerID
	Probe(context.Context, link.Target) (routing.BrokerID, error)
	Neighbours() []link.Neighbour
	Introductions() []link.Introduction
	Changed() <-chan struct{}
}

// Options configures a Finder. All are required.
type Options struct {
	Identity [16]byte // Artemis's node id.
	Endpoint Endpoint
	// SetLinks is given all the links to dial, whenever they change.
	SetLinks func([]network.Link)
	LookUp   func(ctx context.Context, host string) ([]netip.Addr, error)
	Logger   *slog.Logger
}

// Finder decides which links a broker dials. It is safe for concurrent use.
type Finder struct {
	opts    Options
	start   string // Tells this start's datagrams from those of a copy.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	wake    chans.Signal
	// Each kind of news has a limit of its own, so that a flood of one hides no other.
	strays, unusable, failures, mistakes, news rate.Sometimes

	changing   sync.Mutex // Orders Configure and the calls of SetLinks.
	announcers map[Announcement]func()

	mu       sync.Mutex
	plain    []network.Link // Dialled as they are.
	searches []*search
	waiting  waitingRoom
	probes   probeBudget
	changed  bool // The links are not those last given to SetLinks.
}

// Start returns a Finder that has nothing to do until Configure.
func Start(opts Options) *Finder {
	var start [16]byte
	_, _ = rand.Read(start[:]) // It never fails.
	f := &Finder{
		opts: opts, start: formatUUID(start), wake: chans.NewSignal(),
		strays:     rate.Sometimes{Interval: time.Hour},
		unusable:   rate.Sometimes{Interval: 5 * time.Minute},
		failures:   rate.Sometimes{First: 3, Interval: time.Minute},
		mistakes:   rate.Sometimes{First: 3, Interval: time.Minute},
		news:       rate.Sometimes{First: 100, Interval: time.Second},
		announcers: map[Announcement]func(){}, waiting: newWaitingRoom(), probes: newProbeBudget(),
	}
	f.ctx, f.stop = context.WithCancel(context.Background())
	f.running.Go(f.run)
	return f
}

// Configure replaces what is announced and what is looked for. What is unchanged
// goes on undisturbed. SetLinks has been called when it returns.
func (f *Finder) Configure(announcements []Announcement, searches []Search) {
	f.changing.Lock()
	defer f.changing.Unlock()
	if f.ctx.Err() != nil {
		return
	}
	// Hearing comes first: of two brokers that start together, one then hears the other.
	f.replaceSearches(searches).Wait()
	f.step()
	maps.DeleteFunc(f.announcers, func(a Announcement, end func()) bool {
		unwanted := !slices.Contains(announcements, a)
		if unwanted {
			end() // Its successor may need its port.
		}
		return unwanted
	})
	for _, a := range announcements {
		if f.announcers[a] == nil {
			ctx, cancel := context.WithCancel(f.ctx)
			ended := make(chan struct{})
			f.announcers[a] = func() { cancel(); <-ended }
			f.running.Go(func() { defer close(ended); f.announce(ctx, a) })
		}
	}
}

// Close stops announcing and looking, and leaves the links as they are.
func (f *Finder) Close() {
	f.changing.Lock()
	f.stop()
	f.changing.Unlock()
	f.running.Wait()
}

func (f *Finder) run() {
	var next <-chan time.Time // Nil while there is nothing to look for.
	for {
		select {
		case <-f.ctx.Done():
			return
		case <-f.wake:
		case <-f.opts.Endpoint.Changed():
		case <-next:
		}
		f.changing.Lock()
		if next = nil; f.ctx.Err() == nil && f.step() {
			next = time.After(tick)
		}
		f.changing.Unlock()
		time.Sleep(leastPause)
	}
}

// step brings the links up to date, and reports whether there is any search.
func (f *Finder) step() (searching bool) {
	neighbours, now := f.opts.Endpoint.Neighbours(), time.Now()
	introductions := f.opts.Endpoint.Introductions()
	f.mu.Lock()
	f.hearOfMembers(introductions, now)
	f.review(neighbours, now)
	chosen := f.choose(neighbours, now)
	f.startProbes(now)
	links, changed := slices.Concat(f.plain, chosen), f.changed
	f.changed, searching = false, len(f.searches) > 0
	f.mu.Unlock()
	if changed {
		f.opts.SetLinks(links)
	}
	return searching
}
