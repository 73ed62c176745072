package network

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/weftmq/weft/internal/network/link"
)

// bridgedReason is what other brokers hear of a link that is a bridge. No path
// leads over it, so to them it is down.
const bridgedReason = "another vendor's broker answers; the broker that dials shows the state of its bridge"

// Bridges joins other vendors' brokers, which take no part in routing.
type Bridges interface {
	// Dial is given an address of l at which no Weft answers. See [link.Foreign].
	Dial(ctx context.Context, l Link, dial func() (net.Conn, error)) (serve func() error, err error)
	// Status lists this broker's bridges. One that it dialled has its Link's Address.
	Status() []LinkStatus
}

// SetBridges must come before SetLinks.
func (n *Network) SetBridges(b Bridges) { n.bridges.Store(&b) }

func (n *Network) dialForeign(ctx context.Context, key string, dial func() (net.Conn, error)) (func() error, error) {
	bridges := n.bridges.Load()
	l, configured := (*n.links.Load())[key]
	if bridges == nil || !configured {
		return nil, nil
	}
	serve, err := (*bridges).Dial(ctx, l, dial)
	if err != nil {
		return nil, errors.New(link.Reason(err))
	} else if serve == nil {
		return nil, nil
	}
	return func() error {
		n.host.dialFailed(key, bridgedReason)
		reason := link.Reason(serve())
		n.host.dialFailed(key, reason)
		return errors.New(reason)
	}, nil
}

func (h *host) dialFailed(key, reason string) {
	h.loop.post(func() { h.member.Routing.DialFailed(key, reason, time.Now()) })
}

func (n *Network) bridgeStatus() []LinkStatus {
	if bridges := n.bridges.Load(); bridges != nil {
		return (*bridges).Status()
	}
	return nil
}

// addBridges puts each bridge in the place of the link that it stands in for, if any.
func (s *Status) addBridges(bridges []LinkStatus) {
	for _, b := range bridges {
		i := slices.IndexFunc(s.Links, func(l LinkStatus) bool {
			return b.From == s.Self && l.From == b.From && l.Address == b.Address && !l.Up && !l.Bridge
		})
		replaced := slices.ContainsFunc(s.Brokers, func(other BrokerStatus) bool { return other.Reachable && other.Name == b.From })
		if i >= 0 {
			s.Links[i] = b
		} else if b.Up || !replaced {
			s.Links = append(s.Links, b)
		}
	}
}
