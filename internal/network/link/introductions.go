package link

import (
	"maps"
	"slices"

	"github.com/weftmq/weft/internal/network/routing"
)

// When a cluster's link comes up, each end tells the other the addresses that its
// other neighbours on the same terms advertise. So a broker that knows of one
// member comes to know them all.

// maxIntroductions bounds the addresses that are taken from one link.
const maxIntroductions = 256

// Introduction is an address that a member of the cluster has given for itself or
// for another, on a link with these terms. The address has not been checked.
type Introduction struct{ Address, Terms string }

// Advertise sets the address that links made from now on give for this broker. It may be empty.
func (e *Endpoint) Advertise(address string) { e.advertised.Store(&address) }

// Introductions lists what has been heard on the links that are up, in no order.
func (e *Endpoint) Introductions() []Introduction {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.introduced))
}

func (c *Conn) takesIntroductions() bool { return c != nil && c.ofCluster && c.terms != "" }

// introduceTo, note and forgetIntroductions need the endpoint's lock.
func (e *Endpoint) introduceTo(c *Conn) {
	e.note(c, c.peer.Address)
	for n := range e.neighbours {
		if other := n.conn; other.takesIntroductions() && other.terms == c.terms && other.Peer != c.Peer && other.peer.Address != "" {
			c.sendControl(controlIntroduction, other.peer.Address)
		}
	}
}

func (e *Endpoint) note(c *Conn, address string) {
	if c.takesIntroductions() && address != "" && len(address) <= routing.MaxNameBytes && len(c.introduced) < maxIntroductions {
		i := Introduction{address, c.terms}
		c.introduced = append(c.introduced, i)
		e.introduced[i]++
	}
}

func (e *Endpoint) forgetIntroductions(c *Conn) {
	for _, i := range c.introduced {
		if e.introduced[i]--; e.introduced[i] == 0 {
			delete(e.introduced, i)
		}
	}
}

func (c *Conn) hearIntroduction(address string) {
	c.endpoint.changeNeighbours(func() { c.endpoint.note(c, address) })
}
