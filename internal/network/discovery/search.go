package discovery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/weftmq/weft/internal/network"
	"github.com/weftmq/weft/internal/network/link"
)

// Search is a configured link, and where its addresses come from. With no Group
// and no Name that is its own Address, which for a cluster's link may be this
// broker's, or a name with several addresses.
type Search struct {
	Link    network.Link
	Group   Group
	Timeout time.Duration // How long an address is kept after Group last announced it.
	Name    string        // NAME:PORT, for a link to each address of NAME.
}

// origin is what a search must keep in order to keep what it has found.
type origin struct {
	Group         Group
	Timeout       time.Duration
	Name, Address string
	Members       string // The terms of a list, if these are the addresses that its members introduce.
	Login         link.Login
	link.Credentials
}

type search struct {
	origin     origin
	template   network.Link
	terms      string
	candidates map[hint]*candidate
	ctx        context.Context
	stop       context.CancelFunc
}

func (f *Finder) replaceSearches(wanted []Search) (joining *sync.WaitGroup) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.wake.Raise()
	old, joining := f.searches, new(sync.WaitGroup)
	f.plain, f.searches, f.changed = nil, nil, true
	put := func(o origin, l network.Link) {
		var s *search
		if i := slices.IndexFunc(old, func(s *search) bool { return s.origin == o }); i >= 0 {
			s = old[i]
			old = slices.Delete(old, i, i+1)
		} else {
			s = f.startSearch(o, joining)
		}
		if s.template, s.terms = l, termsOf(l); !l.OneWay { // Each end needs its own one-way link.
			s.template.Trust.Terms = s.terms
		}
		f.searches = append(f.searches, s)
	}
	for _, w := range wanted {
		l := w.Link
		if l.Address != "" && (l.Trust.Login != link.ProveCluster || len(l.Standby) > 0) {
			f.plain = append(f.plain, l)
			continue
		}
		if l.Trust.Login == link.SendPassword && l.Password != "" { // Whatever the caller says, an address that was found is sent no password.
			l.Trust.Login = link.ProveUser
		}
		login := link.Credentials{User: l.User, Password: l.Password}
		put(origin{Group: w.Group, Timeout: w.Timeout, Name: w.Name, Address: l.Address, Login: l.Trust.Login, Credentials: login}, l)
		members := origin{Members: termsOf(l), Login: l.Trust.Login, Credentials: login}
		if l.Address != "" && !l.OneWay && !slices.ContainsFunc(f.searches, func(s *search) bool { return s.origin == members }) {
			put(members, l)
		}
	}
	for _, s := range old {
		s.stop()
		for _, c := range s.candidates {
			f.remove(c)
		}
	}
	return joining
}

func (f *Finder) startSearch(o origin, joining *sync.WaitGroup) *search {
	s := &search{origin: o, candidates: map[hint]*candidate{}}
	s.ctx, s.stop = context.WithCancel(f.ctx)
	switch {
	case o.Group.Address.IsValid():
		joining.Add(1)
		f.running.Go(func() { f.hear(s.ctx, s, sync.OnceFunc(joining.Done)) })
	case o.Members != "":
	case o.Name != "":
		f.running.Go(func() { f.lookUp(s.ctx, s, o.Name, false) })
	default:
		h := hint{address: o.Address}
		s.candidates[h] = &candidate{search: s, hint: h, listed: true}
		if host, _, _ := net.SplitHostPort(o.Address); host != "localhost" && net.ParseIP(host) == nil {
			f.running.Go(func() { f.lookUp(s.ctx, s, o.Address, true) })
		}
	}
	return s
}

// termsOf sums up all of a link but where it leads and its secrets.
func termsOf(l network.Link) string {
	l.Address, l.Password, l.TLS = "", "", nil
	sum := sha256.Sum256(fmt.Appendf(nil, "%+v", l))
	return hex.EncodeToString(sum[:12])
}

// linkTo returns the search's link for one address.
func (s *search) linkTo(h hint) network.Link {
	l := s.template
	l.Address = h.address
	name, _, _ := net.SplitHostPort(cmp.Or(s.origin.Name, s.origin.Address))
	switch {
	case l.TLS == nil && h.tls: // A proof says more about the peer than a certificate would.
		l.TLS = &tls.Config{InsecureSkipVerify: l.Trust.Login != link.SendPassword}
	case l.TLS != nil && l.TLS.ServerName == "" && name != "":
		l.TLS = l.TLS.Clone()
		l.TLS.ServerName = name
	}
	return l
}

// note takes in a hint that holds for some time. One from DNS has no sender.
func (f *Finder) note(s *search, h hint, sender netip.AddrPort, life time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	leaving := h.leaving
	h.leaving = false
	c := s.candidates[h]
	if leaving {
		if c != nil && c.sender == sender {
			c.expires = time.Time{}
		}
		return
	}
	if c == nil {
		if s.ctx.Err() != nil || !f.makeRoom(sender) {
			return
		}
		c = &candidate{search: s, hint: h, sender: sender}
		s.candidates[h] = c
		f.waiting.enter(c)
		f.wake.Raise()
	} else if c.repeated = true; c.sender != sender && f.waiting.compareLoad(sender, c.sender) < 0 {
		f.waiting.move(c, sender) // Else a flood could take a real broker's address down with it.
	}
	c.expires = time.Now().Add(life)
}

func (f *Finder) remove(c *candidate) {
	f.waiting.leave(c)
	delete(c.search.candidates, c.hint)
	f.changed = f.changed || c.dialled
}
