package discovery

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/link"
	"github.com/weftmq/weft/internal/network/routing"
)

// Patience is how long a link may be down before its address must answer a probe again.
const Patience = 5 * time.Second

// candidate is an address at which one search may find a broker.
type candidate struct {
	search *search
	hint
	listed   bool // In the configuration, so it does not expire.
	sender   netip.AddrPort
	repeated bool
	expires  time.Time
	waiting  bool

	probing, tried bool
	probeAt        time.Time
	pause          time.Duration
	failure        string // The last that was logged.
	answered       bool
	peer           routing.BrokerID // Zero if nobody has answered, or another vendor's broker.

	dialled, up bool
	upAt        time.Time // When it was last up, or else first dialled.
	upSince     time.Time // Zero unless it is up.
	lost        bool      // Its link has gone down, and no probe has been answered since.
}

func (f *Finder) all(yield func(*candidate) bool) {
	for _, s := range f.searches {
		for _, c := range s.candidates {
			if !yield(c) {
				return
			}
		}
	}
}

// review learns from the links that are up, and forgets the addresses that have
// fallen silent. A link that is up needs no announcements.
func (f *Finder) review(neighbours []link.Neighbour, now time.Time) {
	peers := map[link.Neighbour]routing.BrokerID{}
	for _, n := range neighbours {
		peers[link.Neighbour{Address: n.Address, Terms: n.Terms}] = n.Peer
	}
	for c := range f.all {
		peer, up := peers[link.Neighbour{Address: c.address, Terms: c.search.template.Trust.Terms}]
		if !up {
			_, up = peers[link.Neighbour{Address: c.address}] // A bridge has no terms.
			up = up && c.answered && c.peer == 0
		}
		if c.up && c.dialled && !up {
			f.lose(c, now)
		}
		if c.up = up && c.dialled; !c.up {
			c.upSince = time.Time{}
		} else if c.upSince.IsZero() {
			c.upSince = now
		}
		switch {
		case c.up:
			c.answered, c.peer, c.upAt, c.probeAt, c.lost = true, peer, now, now.Add(Patience), false
		case !c.listed && now.After(c.expires):
			if f.remove(c); !c.upAt.IsZero() || c.answered {
				f.news.Do(func() { f.opts.Logger.Info("forgetting an address that has fallen silent", "address", c.address) })
			}
		case !c.listed && c.dialled && now.Sub(c.upAt) > Patience:
			f.doubt(c)
		}
	}
}

// lose lets another address of the same broker take over at once, as the nodes of
// a cell do for each other. Those may have gone too, so they are probed again.
func (f *Finder) lose(c *candidate, now time.Time) {
	c.lost = true
	for other := range f.all {
		if other != c && other.peer == c.peer && c.peer != 0 {
			other.probeAt = now
		}
	}
}

// choose returns the links to dial: one for each broker and set of terms, unless
// that broker has dialled this one. If both have dialled, the lower id keeps its link.
func (f *Finder) choose(neighbours []link.Neighbour, now time.Time) (links []network.Link) {
	type pairing struct {
		peer  routing.BrokerID
		terms string
	}
	accepted, taken := map[pairing]bool{}, map[pairing]bool{}
	for _, n := range neighbours {
		if n.Address == "" {
			accepted[pairing{n.Peer, n.Terms}] = true
		}
	}
	var contenders []*candidate
	for c := range f.all {
		if c.answered || c.dialled || c.listed && c.tried {
			contenders = append(contenders, c)
		}
	}
	lively := func(c *candidate) bool { return c.dialled && now.Sub(c.upAt) <= Patience }
	slices.SortStableFunc(contenders, func(a, b *candidate) int {
		return cmp.Or(trueFirst(a.up, b.up), a.upSince.Compare(b.upSince), trueFirst(!a.lost, !b.lost), trueFirst(lively(a), lively(b)),
			trueFirst(a.listed, b.listed), cmp.Compare(a.address, b.address))
	})
	self, found := f.opts.Endpoint.ID(), 0
	for _, c := range contenders {
		p := pairing{c.peer, c.search.terms}
		wanted := c.listed || c.answered && found < MaxFound
		if c.peer != 0 {
			wanted = wanted && c.peer != self && !taken[p] && (!accepted[p] || lively(c) && self < c.peer)
		}
		if wanted != c.dialled {
			c.dialled, c.upAt, f.changed = wanted, now, true
		}
		if wanted {
			taken[p], links = true, append(links, c.search.linkTo(c.hint))
		}
		if wanted && !c.listed {
			found++
		}
	}
	// The network tells links to one address apart by their order.
	slices.SortFunc(links, func(a, b network.Link) int {
		if a.Address != b.Address {
			return cmp.Compare(a.Address, b.Address)
		}
		return cmp.Compare(termsOf(a), termsOf(b))
	})
	return links
}
