package network

import (
	"cmp"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/routing"
)

// Status describes the whole network, as one broker sees it.
type Status struct {
	Self    string         `json:"self"`
	Brokers []BrokerStatus `json:"brokers"` // By name.
	Links   []LinkStatus   `json:"links"`   // By the name of the broker that dials.
}

// BrokerStatus describes a known broker, which may be absent.
type BrokerStatus struct {
	Name      string `json:"name"`
	ID        string `json:"id"`
	Reachable bool   `json:"reachable"`
	Hops      int    `json:"hops"`
}

// LinkStatus describes a link that some broker is configured to dial.
type LinkStatus struct {
	From    string    `json:"from"`
	To      string    `json:"to"` // The broker last seen at Address, if any ever was.
	Address string    `json:"address"`
	Up      bool      `json:"up"`
	Since   time.Time `json:"since,omitzero"`
	Reason  string    `json:"reason,omitempty"` // Why it is not Up.
	Bridge  bool      `json:"bridge,omitempty"` // One end is another vendor's broker.
	// Sent and Received count the messages of a bridge, as its Weft end sees them.
	Sent, Received uint64 `json:"-"`
}

// Stats counts this broker's own share of the network's work.
type Stats struct {
	Sent          uint64 // Messages that other brokers have acknowledged.
	Received      uint64 // Messages committed here.
	RelayedFrames uint64
	InDoubt       int // Messages sent to a broker that has not answered since.
	LinksUp       int // Dialled or accepted.
	LinksDown     int // Of those that this broker dials.
}

// Status describes every known broker and link.
func (n *Network) Status() Status {
	h, s := n.host, Status{Brokers: []BrokerStatus{}, Links: []LinkStatus{}}
	h.loop.call(func(done func()) {
		defer done()
		s.Self = h.nameOf(h.self)
		for _, b := range h.member.Routing.Brokers() {
			s.Brokers = append(s.Brokers, BrokerStatus{b.Name, formatID(b.ID), b.Reachable, b.Hops})
		}
		for _, l := range h.member.Routing.Links() {
			s.Links = append(s.Links, LinkStatus{From: h.nameOf(l.From), To: h.nameOf(l.To), Address: l.Address, Up: l.Up, Since: l.Since, Reason: l.Reason})
		}
	})
	s.addBridges(n.bridgeStatus())
	slices.SortStableFunc(s.Brokers, func(a, b BrokerStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(s.Links, func(a, b LinkStatus) int { return cmp.Compare(a.From, b.From) })
	return s
}

// Stats returns this broker's counters.
func (n *Network) Stats() (s Stats) {
	h, self := n.host, ""
	h.loop.call(func(done func()) {
		defer done()
		self = h.nameOf(h.self)
		lanes := h.member.Transfer.Stats()
		s = Stats{Sent: lanes.Sent, Received: lanes.Received, RelayedFrames: h.relayed.Load(), InDoubt: lanes.InDoubt}
		for _, l := range h.member.Routing.Links() {
			if l.Up && (l.From == h.self || l.To == h.self) {
				s.LinksUp++
			} else if l.From == h.self {
				s.LinksDown++
			}
		}
	})
	for _, b := range n.bridgeStatus() {
		if b.Up {
			s.LinksUp++
		}
		if b.Up && b.From == self && s.LinksDown > 0 { // Routing has it as a link that is down.
			s.LinksDown--
		}
	}
	return s
}

func (h *host) nameOf(id routing.BrokerID) string {
	name, _ := h.member.Routing.Name(id)
	return name
}
