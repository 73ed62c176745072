package discovery

import (
	"net"
	"time"

	"github.com/weftmq/weft/internal/network/link"
)

// memberLife is how long a member's address is tried after the links that told of
// it have gone, so that it is fetched back even if all that it lists is down.
const memberLife = 10 * time.Minute

// hearOfMembers gives each cluster's list the addresses that its members have introduced.
func (f *Finder) hearOfMembers(introductions []link.Introduction, now time.Time) {
	for _, s := range f.searches {
		if s.origin.Members == "" {
			continue
		}
		for _, i := range introductions {
			host, port, _ := net.SplitHostPort(i.Address)
			address, ok := joinAddress(host, port)
			if !ok || i.Terms != s.terms {
				continue
			}
			h := hint{address: address}
			if s.candidates[h] == nil && len(s.candidates) < MaxFound {
				s.candidates[h] = &candidate{search: s, hint: h}
			}
			if c := s.candidates[h]; c != nil {
				c.expires = now.Add(memberLife)
			}
		}
	}
}
