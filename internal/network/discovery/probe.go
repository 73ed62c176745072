package discovery

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftmq/weft/internal/network/link"
	"github.com/weftmq/weft/internal/network/routing"
)

// The limits on probes of announced addresses, which bound what false ones can
// make this broker do to others.
const (
	ProbesPerSecond    = 50
	MaxProbes          = 256
	MaxProbesPerHost   = 64
	MaxProbesPerSocket = 2

	firstProbePause = 100 * time.Millisecond
	maxProbePause   = 2 * time.Second
	// recheckAfter is how long an answer holds for an address that is not dialled.
	recheckAfter = 30 * time.Second
	// maxAliases bounds the announced addresses that count as one broker's.
	maxAliases = 4
)

var errNeedsClearPassword = errors.New("ActiveMQ answers there, which would need the password in clear, and an address that was found is never sent it; " +
	"list that broker by its address, or let it dial this one")

// probeBudget counts the probes under way, by who announced their addresses.
type probeBudget struct {
	rate    *rate.Limiter
	senders []netip.AddrPort
}

func newProbeBudget() probeBudget {
	return probeBudget{rate: rate.NewLimiter(ProbesPerSecond, MaxProbesPerHost)}
}

func (b *probeBudget) take(sender netip.AddrPort, now time.Time) bool {
	if !sender.IsValid() { // The operator named it.
		return true
	}
	if len(b.senders) >= MaxProbes || b.rate.TokensAt(now) < 1 {
		return false
	}
	sameHost, sameSocket := 0, 0
	for _, other := range b.senders {
		if other.Addr() == sender.Addr() {
			sameHost++
		}
		if other == sender {
			sameSocket++
		}
	}
	if sameHost >= MaxProbesPerHost || sameSocket >= MaxProbesPerSocket {
		return false
	}
	b.senders = append(b.senders, sender)
	return b.rate.AllowN(now, 1)
}

func (b *probeBudget) release(sender netip.AddrPort) {
	if i := slices.Index(b.senders, sender); i >= 0 {
		b.senders = slices.Delete(b.senders, i, i+1)
	}
}

func (f *Finder) startProbes(now time.Time) {
	var due []*candidate
	for c := range f.all {
		// A listed address is dialled even if nobody answers, and may yet turn out to be this broker's.
		if !c.probing && !c.up && (!c.dialled || c.listed) && !now.Before(c.probeAt) {
			due = append(due, c)
		}
	}
	slices.SortFunc(due, func(a, b *candidate) int {
		if order := f.waiting.compare(a, b); order != 0 {
			return order
		}
		return a.probeAt.Compare(b.probeAt)
	})
	for _, c := range due {
		sender := c.sender
		if !f.probes.take(sender, now) {
			continue
		}
		c.probing = true
		l := c.search.linkTo(c.hint)
		f.running.Go(func() {
			peer, err := f.opts.Endpoint.Probe(c.search.ctx, link.Target{Address: l.Address, User: l.User, Password: l.Password, TLS: l.TLS, Trust: l.Trust})
			f.mu.Lock()
			defer f.mu.Unlock()
			f.probes.release(sender)
			if c.probing = false; c.search.ctx.Err() == nil && c.search.candidates[c.hint] == c {
				f.probed(c, peer, err)
			}
			f.wake.Raise()
		})
	}
}

func (f *Finder) probed(c *candidate, peer routing.BrokerID, err error) {
	activeMQ := errors.Is(err, link.ErrOpenWire) || c.detects && link.HungUp(err)
	switch login := c.search.origin.Login; {
	case errors.Is(err, link.ErrSelf):
		peer, err = f.opts.Endpoint.ID(), nil
	case activeMQ && login == link.SendPassword:
		err = nil
	case activeMQ && login == link.ProveUser:
		err = errNeedsClearPassword
	}
	c.tried = true
	if err == nil && (!c.waiting || f.hasRoomFor(c.search, peer)) {
		c.answered, c.peer, c.pause, c.failure, c.probeAt = true, peer, 0, "", time.Now().Add(recheckAfter)
		c.lost = false
		f.waiting.leave(c)
		return
	}
	f.doubt(c)
	if err == nil || err.Error() == c.failure || c.search.origin.Address != "" || errors.Is(err, link.ErrIsCopy) {
		return // A listed address has a dialler that says why, and a copy has said so itself.
	}
	limit := &f.failures
	if errors.Is(err, link.ErrWrongLogin) || errors.Is(err, errNeedsClearPassword) {
		limit = &f.mistakes
	}
	limit.Do(func() {
		c.failure = err.Error()
		f.opts.Logger.Warn("cannot link to an address that was found", "address", c.address, "reason", c.failure)
	})
}

// hasRoomFor keeps relays to one real broker from filling the tables. Peer 0
// stands for all other vendors' brokers.
func (f *Finder) hasRoomFor(s *search, peer routing.BrokerID) bool {
	count := 0
	for _, c := range s.candidates {
		if c.answered && c.peer == peer {
			count++
		}
	}
	return count < maxAliases || peer == 0 && count < MaxFound/2
}

// doubt takes back whatever an address has shown, until its next probe.
func (f *Finder) doubt(c *candidate) {
	c.answered, c.peer, c.pause = false, 0, min(max(2*c.pause, firstProbePause), maxProbePause)
	c.probeAt = time.Now().Add(c.pause - rand.N(c.pause/4))
	f.waiting.enter(c)
}
